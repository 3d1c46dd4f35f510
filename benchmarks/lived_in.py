"""What reaches the prompt of a memory that was written through the tools, and in which facts have changed.

The memory and its questions, in `lived_in.toml`, are made up and model-labelled. The writers are scripts.

Of its 300 lines, twelve are standing facts and 30 change a fact in other words, half of them under another
heading. A writer that heeds `related` removes the outdated line if it is quoted. Then come a question on
each changed fact, and 20 conversations whose follow-ups do not name their subject.
"""

import random
import tomllib
from collections import Counter
from pathlib import Path

from memory import Agent

DATA = Path(__file__).with_suffix(".toml")
STANDING_SECTION = "User Preferences"
OTHER_SECTION = "Key Facts"
HEADER = (
    "A memory that is lived in, at the default limit. The data is made up and model-labelled.\n\n"
    "| Lines chosen by | Writer | Old line quoted | Only the outdated fact | The current fact "
    "| Standing facts | Follow-ups |\n|---|---|---|---|---|---|---|"
)


def edit(agent, **arguments):
    answer = agent.call_tool({"name": "edit_working_memory", "input": arguments})
    if not answer["success"]:
        raise RuntimeError(answer["error"])
    return answer["output"]


def writes(data):
    """In their order, each as its section, its line, and the line that it outdates.

    Facts change in the second half of the time. Every other change goes to another section than the old fact.
    """
    chance = random.Random(1)
    timed = [(chance.random(), STANDING_SECTION, fact, None) for fact in data["standing"]]
    for section, facts in data["background"].items():
        timed += [(chance.random(), section, fact, None) for fact in facts]
    for number, (section, old, new, _) in enumerate(data["changes"]):
        timed.append((chance.uniform(0, 0.5), section, old, None))
        timed.append((chance.uniform(0.5, 1), OTHER_SECTION if number % 2 else section, new, old))
    return [(section, f"- {fact}", old and f"- {old}") for _, section, fact, old in sorted(timed)]


def grow(agent, data, *, heeds):
    """A writer that heeds `related` removes the outdated line if it is quoted. Returns how many were."""
    quoted = 0
    for section, line, outdated in writes(data):
        answer = edit(agent, append=line, section=section)
        if outdated in [each["text"] for each in answer["related"]]:
            quoted += 1
            if heeds:
                edit(agent, old=f"{outdated}\n", new="")
    return quoted


def ask(agent, data):
    counts = Counter()

    def delivered(conversation, message):
        lines = {line.removeprefix("- ") for line in conversation.begin_turn(message).text.splitlines()}
        counts["prompts"] += 1
        counts["with all standing"] += lines.issuperset(data["standing"])
        return lines

    for number, (_, old, new, question) in enumerate(data["changes"]):
        lines = delivered(agent.for_session(f"change-{number}"), question)
        counts["current"] += new in lines
        counts["only outdated"] += old in lines and new not in lines
    for number, (message, follow_ups, fact) in enumerate(data["follow_ups"]):
        conversation = agent.for_session(f"follow-up-{number}")
        delivered(conversation, message)
        kept = [fact in delivered(conversation, follow_up) for follow_up in follow_ups]
        counts["kept"] += all(kept)
    return counts


def print_rows(title):
    data = tomllib.loads(DATA.read_text(encoding="utf-8"))
    changes = len(data["changes"])
    for writer, heeds in (("Heeds `related`", True), ("Ignores it", False)):
        agent = Agent.create(f"{title} {heeds}".lower().replace(" ", "-"))
        quoted = grow(agent, data, heeds=heeds)
        counts = ask(agent, data)
        cells = [
            f"{quoted} of {changes}",
            f"{counts['only outdated']} of {changes}",
            f"{counts['current']} of {changes}",
            f"All, in {counts['with all standing']} of {counts['prompts']} prompts",
            f"{counts['kept']} of {len(data['follow_ups'])}",
        ]
        print(f"| {title} | {writer} | {' | '.join(cells)} |", flush=True)
