"""Strips the parts of the prompt that a model sends back as if they were memory."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise

from memory.core.buffer.model import Item
from memory.core.errors import InvalidInput
from memory.core.markdown.lines import as_bullet, has_words
from memory.core.markdown.outline import ROOT, outline
from memory.core.messages import quoted
from memory.core.prompt.agent_prompt import RECALLED_TAG
from memory.core.prompt.assembly import ACTIVE_HEADING
from memory.core.prompt.cut import HEADING, is_warning
from memory.core.prompt.long_facts import MARK, passage_in
from memory.core.prompt.newer_facts import is_note
from memory.core.prompt.news import is_news
from memory.core.prompt.parts import is_label
from memory.core.runtimes.cut_modes import View
from memory.core.store.snapshot import Snapshot
from memory.core.text import split_lines
from memory.core.tool_input import prompt_parts

_SHORTEST_FRAGMENT = 20

_NEWS_NOTE = "The notice about your proposal is not memory, and was not stored."
_NEWER_NOTE = "Your prompt's notes on which line is newer are not memory, and were not stored."
_TOP_NOTE = f"The top of your prompt, with “{HEADING}”, is not memory and was not stored."
_CONTEXT_NOTE = f"“{ACTIVE_HEADING}” is your buffer, not your memory, and was not stored."
_LABELS_NOTE = "The prompt's labels and read-only memories cannot be written, and were not stored."
_WARNING_NOTE = "The truncation warning is not part of the memory, and was not stored."
_EXCERPT_NOTE = "An excerpt was not stored. Its full passage is unchanged."
_JOINED_NOTE = "Your prompt has the memory in two parts. They were joined in the file's order."


def without_prompt(
    text: str, argument: str, snapshot: Snapshot, items: Sequence[Item], notes: list[str]
) -> str:
    """`text` without the echoed parts, each noted in `notes`. `argument` names the text in errors."""
    current = split_lines(snapshot.text)

    def noted(before: str, after: str, note: str) -> str:
        if after != before and note not in notes:
            notes.append(note)
        return after

    text = noted(text, _without_lines(text, current, is_news), _NEWS_NOTE)
    text = noted(text, _without_lines(text, current, is_note), _NEWER_NOTE)
    parts = []
    for part in _in_parts(text, current, snapshot):
        no_top = noted(part, _without_top(part, argument, current, snapshot), _TOP_NOTE)
        no_context = _without_context(no_top, argument, current, items, is_echo=no_top != part)
        parts.append(noted(no_top, no_context, _CONTEXT_NOTE))
    own_parts = _without_other_memories(parts, argument, current, snapshot)
    if own_parts != parts:
        notes.append(_LABELS_NOTE)
    parts = [noted(part, _without_warning(part, current), _WARNING_NOTE) for part in own_parts]
    parts = [noted(part, _without_excerpts(part, argument, snapshot.text), _EXCERPT_NOTE) for part in parts]
    if argument == "content" and text.strip() and snapshot.text.strip() and not "".join(parts).strip():
        raise InvalidInput(
            "`content` has only parts of your prompt that are not memory, so it would empty the memory. "
            "Nothing was written. Call read_working_memory for the text to change."
        )
    if len(parts) == 1 and not _repeats_a_standing_parent(parts[0], snapshot):
        return parts[0]
    notes.append(_JOINED_NOTE)
    return prompt_parts.joined(parts, snapshot.text, argument)


def without_remarks(new: str, known: str, notes: list[str]) -> str:
    """The `new` of an edit, without the notices and warnings that a prompt adds to the memory."""
    current = split_lines(known)
    lines = new.split("\n")
    for is_ours, note in ((is_news, _NEWS_NOTE), (is_note, _NEWER_NOTE), (is_warning, _WARNING_NOTE)):
        kept = [line for line in lines if line in current or not is_ours(line)]
        if kept != lines:
            notes.append(note)
        lines = kept
    cleaned = "\n".join(lines)
    if new.strip() and not cleaned.strip():
        raise InvalidInput(
            "`new` has only parts of your prompt that are not memory. Nothing was written. "
            "Send the text that is to replace `old`, or an empty `new` to remove it."
        )
    return cleaned


def _without_lines(text: str, current: list[str], is_ours: Callable[[str], bool]) -> str:
    kept = "\n".join(line for line in text.split("\n") if not is_ours(line) or line in current)
    return text if kept == text else kept.rstrip("\n") + "\n"


def _in_parts(text: str, current: list[str], snapshot: Snapshot) -> list[str]:
    """Split a text where the recalled part of a prompt starts. A text with no such place is one part."""
    if HEADING not in text and RECALLED_TAG not in text:
        return [text]
    own = {line.rstrip() for line in current}
    tags = {f"<{RECALLED_TAG}>", f"</{RECALLED_TAG}>"} - own
    lines = [line for line in text.split("\n") if line.strip() not in tags]
    shape = outline("\n".join(lines))
    headings = [index for index in sorted(shape.levels) if lines[index].rstrip() == HEADING]
    if headings and HEADING not in own:
        above, below = lines[: headings[-1]], lines[headings[-1] :]
        known = set(filter(has_words, current))
        # A model may also start a section of that name, but then it has none of the memory's lines.
        goes_on = any(line in known or is_warning(line) for line in below)
        was_split = len(headings) > 1 or snapshot.cut(snapshot.text, view=View.STANDARD).split
        if goes_on and was_split and not known.isdisjoint(above):
            return ["\n".join([*above, ""]), "\n".join(below)]
    return ["\n".join(lines)]


def _repeats_a_standing_parent(text: str, snapshot: Snapshot) -> bool:
    """Whether the text is both parts of a prompt, with the heading between them left out."""
    sent, memory = outline(text), outline(snapshot.text)
    parents = Counter(sent.fact_keys[index] for index in sent.children if index != ROOT)
    repeated = {key for key, count in parents.items() if count > 1}
    if not repeated:
        return False
    surplus = parents - Counter(memory.fact_keys.values())
    split = snapshot.cut(snapshot.text, view=View.STANDARD).split
    standing = {memory.fact_keys.get(number - 1) for number in split.standing_lines} if split else set()
    return any(key in surplus for key in repeated & standing)


def _without_top(text: str, argument: str, current: list[str], snapshot: Snapshot) -> str:
    """Strip the prompt's heading and what is above it. The memory's own heading of that name stays."""
    if HEADING not in text:
        return text
    shape = outline(text)
    headings = [index for index in shape.levels if shape.lines[index].rstrip() == HEADING]
    surplus = len(headings) - [line.rstrip() for line in current].count(HEADING)
    if surplus <= 0:
        return text
    above = shape.lines[: headings[0]]
    preamble = "\n".join(above).strip()
    follows_system = bool(preamble) and preamble == snapshot.prompt("").system
    is_at_top = follows_system or (not preamble and argument == "content")
    known = set(filter(has_words, current))
    below = (line for line in shape.lines[headings[0] :] if line.strip() and line.rstrip() != HEADING)
    opens_memory = known.isdisjoint(above) and next(below, "") in known
    echoes = {index for index in headings[:surplus] if index not in shape.children}
    if is_at_top or opens_memory:
        echoes.add(headings[0])
        # The heading piles up if the model sends it back turn after turn.
        echoes.update(
            later for earlier, later in pairwise(headings[:surplus]) if earlier not in shape.children
        )
    if not echoes:
        return text
    start = headings[0] if follows_system or not preamble else 0
    return "\n".join(
        line for index, line in enumerate(text.split("\n")) if index >= start and index not in echoes
    ).lstrip("\n")


def _without_context(
    text: str, argument: str, current: list[str], items: Sequence[Item], *, is_echo: bool
) -> str:
    """Strip the buffer's section. If it has no item of the buffer, the model wrote it, and it stays."""
    if ACTIVE_HEADING not in text:
        return text
    shape = outline(text)
    sections = [
        each for each in shape.sections if each.level and shape.lines[each.start].rstrip() == ACTIVE_HEADING
    ]
    if len(sections) <= [line.rstrip() for line in current].count(ACTIVE_HEADING):
        return text
    section = sections[-1]
    bullets = {as_bullet(item.content) for item in items}
    body = [line.rstrip() for line in shape.lines[section.start + 1 : section.end] if line.strip()]
    others = [line for line in body if line not in bullets]
    if not others:
        above = "\n".join(shape.lines[: section.start]).rstrip("\n")
        below = shape.lines[section.end :]
        return "\n".join([above, "", *below, ""] if below else [above, ""]).lstrip("\n")
    if is_echo or len(others) < len(body):
        raise InvalidInput(
            f"“{ACTIVE_HEADING}” is your buffer, not your memory. Nothing was written. "
            f"Send `{argument}` again without that section. "
            f"To keep {quoted(others[0])}, put it under another heading."
        )
    return text


def _without_other_memories(
    parts: list[str], argument: str, current: list[str], snapshot: Snapshot
) -> list[str]:
    """Strip the read-only memories. What is left is the text under each label of the writable one."""
    if not snapshot.is_divided:
        return parts
    lines = "\n".join(parts).split("\n")
    labels = [index for index, line in enumerate(lines) if is_label(line) and line not in current]
    if not labels:
        return parts
    *others, own = snapshot.parts("")
    own_parts = []
    elsewhere = lines[: labels[0]]
    for start, end in pairwise([*labels, len(lines)]):
        if lines[start].rstrip() == own.label:
            own_parts.append("\n".join(lines[start + 1 : end]))
        else:
            elsewhere += lines[start + 1 : end]
    theirs = {line for part in others for line in split_lines(part.text)}
    elsewhere = _without_warning("\n".join(elsewhere), list(theirs)).split("\n")
    unknown = [line for line in elsewhere if has_words(line) and line not in theirs and MARK not in line]
    if unknown or not own_parts:
        raise InvalidInput(
            f"Only the text under “{own.label}” can be written. Nothing was written. Send `{argument}` "
            "again with just that memory, and without the labels."
        )
    return own_parts


def _without_excerpts(text: str, argument: str, memory: str) -> str:
    """Strip each excerpt of a long fact. An edited excerpt is refused, since the edit would be lost."""
    if MARK not in text:
        return text
    present = set(split_lines(memory))
    in_one_line = " ".join(memory.split())
    kept = []
    for line in text.split("\n"):
        passage = None if line in present else passage_in(line)
        if passage is None:
            kept.append(line)
        elif passage not in in_one_line:
            raise InvalidInput(
                f"The line with “{MARK}” is an excerpt of a passage, and you changed it. Nothing was "
                f"written. Send `{argument}` again without that line. To change the passage, call "
                "edit_working_memory with `old` and `new`."
            )
    return "\n".join(kept)


def _without_warning(text: str, current: list[str]) -> str:
    """Strip the warning about left-out lines, and any shortened copy of a long line."""
    if "truncated" not in text and "…" not in text:
        return text
    lines = text.split("\n")
    present = set(current)
    unsent = sorted(present.difference(lines))

    def is_fragment(line: str) -> bool:
        if len(line) <= _SHORTEST_FRAGMENT or not line.endswith("…"):
            return False
        at = bisect_left(unsent, line[:-1])
        return at < len(unsent) and unsent[at].startswith(line[:-1])

    return "\n".join(line for line in lines if line in present or not (is_warning(line) or is_fragment(line)))
