"""What every prompt has of a memory that is over its share, and how the prompt is split in two."""

import pytest

from memory import Agent
from memory.core.markdown.pin_marker import PIN
from memory.core.markdown.template import DEFAULT_TEMPLATE
from memory.core.prompt import fitting, long_facts
from memory.core.recall.cue import Cue
from memory.core.store.catalog import Catalog
from memory.core.store.snapshot import Snapshot
from memory.core.tools.hook_output import served_to_hook
from tests.support import bullets, make_agent

ALLERGY = "- Allergic to peanuts\n"
DINNERS = "".join(f"- Cooked dinner number {number} with rice\n" for number in range(40))
QUESTION = "What should I cook for dinner?"


@pytest.fixture
def delivered(counter):
    return lambda text, message=QUESTION: fitting.delivered(text, 4000, counter, Cue(message))


@pytest.mark.parametrize("message", [QUESTION, "xyzzy", ""])
def test_an_allergy_in_the_first_section_arrives_whatever_the_message(root, message):
    make_agent(root, text=f"## User Preferences\n{ALLERGY}\n## Dinners\n{DINNERS}")
    prompt = Agent.open("ada").begin_turn(message)
    assert prompt.stable == f"## Persistent Memory\n## User Preferences\n{ALLERGY}"
    assert prompt.recalled.startswith("## Persistent Memory\n## Dinners\n- Cooked dinner")
    assert prompt.text.startswith(prompt.stable)
    assert prompt.text.count("## Persistent Memory") == 1


@pytest.mark.parametrize(
    ("top", "standing"),
    [
        (f"# Working Memory\n\n## Me\n{ALLERGY}", f"# Working Memory\n## Me\n{ALLERGY}"),
        (f"## Working Memory\n## Me\n{ALLERGY}", f"## Me\n{ALLERGY}"),
        (ALLERGY, ALLERGY),
        (f"# Working Memory\n{ALLERGY}", f"# Working Memory\n{ALLERGY}"),
        (f"Kept by Ada.\n## Me\n{ALLERGY}", f"Kept by Ada.\n## Me\n{ALLERGY}"),
        (f"## Me\n### Health\n{ALLERGY}", f"## Me\n### Health\n{ALLERGY}"),
        (f"## Me\n<!-- a hint -->\n{ALLERGY}", f"## Me\n{ALLERGY}"),
        (f"## Me\n- {'word ' * 300}\n{ALLERGY}", f"## Me\n{ALLERGY}"),
        (f"## Me\n- Away <!-- until 2001-01-31 -->\n{ALLERGY}", f"## Me\n{ALLERGY}"),
    ],
    ids=["title", "bare heading", "no heading", "under title", "intro", "nested", "hint", "long", "expired"],
)
def test_the_first_section_is_found_in_any_usual_layout(delivered, top, standing):
    assert delivered(f"{top}\n## Dinners\n{DINNERS}").stable == f"## Persistent Memory\n{standing}"


@pytest.mark.parametrize(
    "text",
    [DINNERS, f"## Dinners\n{DINNERS}", f"# Memory\n## Dinners\n{DINNERS}", DEFAULT_TEMPLATE + DINNERS],
)
def test_nothing_stands_of_a_single_section_or_when_the_first_is_empty(delivered, text):
    cut = delivered(text)
    assert cut.stable == ""
    assert cut.recalled == cut.text


@pytest.mark.parametrize("message", [QUESTION, ""])
def test_a_section_whose_heading_is_pinned_stands_with_its_subsections(delivered, message):
    health = f"## Health {PIN}\n{ALLERGY}### Drugs\n- No penicillin\n"
    cut = delivered(f"## Dinners\n{DINNERS}\n{health}\n## Trips\n- Porto\n", message)
    assert cut.stable.endswith(health)
    assert health in cut.text
    assert "Porto" not in cut.stable


def test_a_pinned_heading_stops_no_write_under_it(root):
    path = make_agent(root, text=f"## Dinners\n{DINNERS}\n## Health {PIN}\n{ALLERGY}- Has asthma\n")
    agent = Agent.open("ada")
    for change in (
        {"append": "- No penicillin", "section": "Health"},
        {"old": "peanuts", "new": "all nuts"},
        {"old": "- Has asthma", "new": ""},
    ):
        assert agent.call_tool({"name": "edit_working_memory", "input": change})["success"]
    health = f"## Health {PIN}\n- Allergic to all nuts\n- No penicillin\n"
    assert path.read_text().endswith(health)
    assert health in agent.build_prompt(query=QUESTION).stable


def test_sections_take_at_most_half_of_the_share_and_the_rest_of_them_is_recalled(delivered, counter):
    cut = delivered(f"## Me\n{bullets(40)}- Drives a Volvo\n## Dinners\n{DINNERS}", "Which Volvo?")
    assert 85 < counter.count(cut.stable) <= 100
    assert 42 in cut.split.left_over
    assert cut.recalled.startswith("## Persistent Memory\n## Me\n")
    assert "- Drives a Volvo\n" in cut.recalled
    assert cut.text.count("## Me\n") == 1


def test_a_long_pinned_section_does_not_keep_out_a_short_first_one(delivered):
    assert ALLERGY in delivered(f"## Me\n{ALLERGY}## Dinners {PIN}\n{DINNERS}").stable


def test_a_pin_that_is_larger_than_the_share_does_not_turn_recall_off(delivered):
    cut = delivered(f"- {'word ' * 300}{PIN}\n{bullets(60)}- Drives a Volvo\n", "Which Volvo?")
    assert "Volvo" in cut.text
    assert cut.dropped_pins == (1,)


def test_a_memory_that_fits_is_stable_and_the_buffer_is_recalled(root):
    make_agent(root, text=ALLERGY, config={"systemPrompt": "Be kind."})
    agent = Agent.open("ada")
    agent.buffer.store_item("Book the train")
    prompt = agent.build_prompt(query=QUESTION)
    assert prompt.stable == f"Be kind.\n\n## Persistent Memory\n{ALLERGY}"
    assert prompt.recalled == "## Active Context\n- Book the train\n"
    assert prompt.text == f"{prompt.stable}\n{prompt.recalled}"


def test_a_hook_that_must_lower_the_share_keeps_the_standing_sections(root):
    text = f"## Me\n{ALLERGY}## Dinners\n{DINNERS * 20}## Health {PIN}\n- No penicillin\n"
    make_agent(root, text=text, config={"workingMemoryTokens": 20_000})
    prompt, _ = served_to_hook(Snapshot.take(Catalog().find("ada")), Cue(QUESTION), None)
    assert prompt.persistent.truncated
    assert ALLERGY in prompt.text
    assert "No penicillin" in prompt.text


WAFFLE = "Nothing of note was said. " * 150
LONG_FACTS = {
    "item": f"- {WAFFLE}The boiler code is 7731. {WAFFLE}",
    "paragraph": f"{WAFFLE}The boiler code is 7731. {WAFFLE}",
    "row": f"| Day | Notes |\n|---|---|\n| Monday | {WAFFLE}The boiler code is 7731. {WAFFLE} |",
    "code": "Log:\n```\n" + "nothing\n" * 900 + "The boiler code is 7731.\n" + "nothing\n" * 900 + "```",
}


@pytest.mark.parametrize("kind", LONG_FACTS)
def test_a_matching_fact_that_is_larger_than_the_share_arrives_as_a_marked_excerpt(delivered, counter, kind):
    text = f"## Me\n{ALLERGY}## House\n{LONG_FACTS[kind]}\n\n## Dinners\n{DINNERS}"
    cut = delivered(text, "What is the boiler code?")
    (line,) = [line for line in cut.recalled.splitlines() if "7731" in line]
    assert f"{long_facts.MARK} …" in line
    assert "## House\n" in cut.recalled
    assert counter.count(cut.stable) + counter.count(cut.recalled) <= 200
    assert cut.choice.excerpts[0][0] in cut.dropped_lines
    assert "7731" in fitting.found(text, 4000, counter, Cue("boiler")).text


def test_a_long_fact_that_does_not_match_gets_no_excerpt(delivered):
    assert long_facts.MARK not in delivered(f"{LONG_FACTS['item']}\n{DINNERS}", "rice").text


def test_a_long_fact_with_the_rarest_words_is_not_crowded_out_by_many_weaker_matches(delivered):
    text = f"## Dinners\n{DINNERS * 5}## House\n{LONG_FACTS['item']}\n"
    assert "7731" in delivered(text, "Before I cook dinner, what is the boiler code?").text
