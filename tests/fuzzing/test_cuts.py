"""In every kind of cut, each delivered line has the parents that it has in the file."""

from fractions import Fraction

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from memory.core.buffer.model import BufferType, Item, Priority
from memory.core.markdown import expiry
from memory.core.markdown.outline import Outline
from memory.core.markdown.pin_marker import PIN
from memory.core.prompt import fitting, long_facts, parts
from memory.core.prompt.counter import TokenCounter
from memory.core.prompt.cut import budget_for, is_warning
from memory.core.prompt.newer_facts import is_note
from memory.core.recall.cue import Cue

WORDS = ["tea", "invoice", "Porto", "deploy", "allergy", "train"]
EXPIRED = "<!-- until 2001-01-31 -->"
ENDINGS = [*[""] * 9, f" {PIN}", f" {PIN}", f" {EXPIRED}", " and so on" * 40]
SHAPES = [
    "# {}",
    "## {}",
    "### {}",
    "{}\n---",
    "- {}",
    "- {}\n- {}",
    "  - {}",
    "- {}\n  - {}\n    - {}\n  - {}",
    "- {}\n  - {}\n   - {}\n    - {}",
    "1. {}\n   {}\n   - {}",
    "{}",
    "{}",
    "> {}",
    "{name}:",
    "**{name}**\n- {}\n- {}",
    "{name}:\n- {}\n- {}",
    "| {name} | b |\n|---|---|\n| 1 | {}\n| 2 | {}",
    "```\n{}\n\n  {}\n```",
    "- {}\n  ```\n  {}\n  ```",
    "<!--\n{name}\n{name}b\n-->",
    "<!-- {name} " + "hint " * 60 + "-->",
]
COUNTER = TokenCounter()
ITEM = Item("1", "the invoice", next(iter(BufferType)), Priority.HIGH, (), Fraction(1))
CUES = [Cue(), Cue("tea or a train"), Cue("so on to Porto"), Cue("xyzzy", [ITEM])]


@st.composite
def memories(draw):
    """Each line with words has a name, by which it is found again."""
    random = draw(st.randoms(use_true_random=True))
    text = ""
    for at in range(random.randint(4, 20)):
        lines = (f"§{at}x{each} {random.choice(WORDS)}{random.choice(ENDINGS)}" for each in range(4))
        text += random.choice(SHAPES).format(*lines, name=f"§{at}") + random.choice(["\n", "\n\n", "\n\n"])
    return text


def paths(text):
    shape = Outline(text)
    named = [index for index in shape.written if "§" in shape.lines[index]]
    return {shape.lines[index]: [shape.lines[above] for above in shape.ancestors(index)] for index in named}


def written_lines(text):
    return {line.rstrip() for line in text.splitlines() if line.strip()}


def assert_keeps_parents(text, delivered):
    in_file = paths(text)
    for line, path in paths(delivered).items():
        if not (line.endswith("…") or is_warning(line) or is_note(line) or long_facts.MARK in line):
            assert path == in_file[line]
    lines = text.splitlines()
    assert paths(delivered).keys().isdisjoint(lines[index] for index in expiry.left_out(text))


@pytest.mark.parametrize("query", ["", "tea or a train"])
@given(memories(), st.integers(1, 400))
@example(f"> §0 {EXPIRED}\n§1\n---\n- §2\n", 400)
@example(f"> §0 {EXPIRED}\n| §1 | b |\n|---|---|\n| §2 | c |\n", 400)
@example(f"- §0\n- §1 {EXPIRED}\n  ```\n  §2\n  ```\n§3\n---\n- §4\n", 400)
def test_a_prompt_keeps_each_line_under_its_parents(query, text, limit):
    cut = fitting.delivered(text, budget_for(limit), COUNTER, Cue(query))
    assert COUNTER.count(cut.text) <= limit
    assert COUNTER.count(cut.stable) + COUNTER.count(cut.recalled) <= limit
    for delivered in (cut.text, cut.stable, cut.recalled):
        assert_keeps_parents(text, delivered.partition("\n")[2])
    assert written_lines(cut.text) == written_lines(cut.stable + cut.recalled)


@given(memories(), st.integers(1, 400))
def test_the_stable_part_is_the_same_for_any_message_and_buffer(text, limit):
    cuts = [fitting.delivered(text, budget_for(limit), COUNTER, cue) for cue in CUES]
    assert len({cut.stable for cut in cuts}) == 1


@given(memories(), memories(), memories(), st.integers(1, 900))
def test_the_stable_part_of_several_memories_is_the_same_for_any_message(shared, own, users, limit):
    labels = [parts.shared_label("team"), parts.OWN_LABEL, parts.USERS_LABEL]
    three = [
        parts.MemoryPart(label, label, text) for label, text in zip(labels, [shared, own, users], strict=True)
    ]
    divisions = [parts.divided(three, budget_for(limit), COUNTER, cue) for cue in CUES]
    assert len({division.stable for division in divisions}) == 1
    for division in divisions:
        assert COUNTER.count(division.stable) + COUNTER.count(division.recalled) <= limit
        assert written_lines(division.text) == written_lines(division.stable + division.recalled)


@given(memories(), st.sampled_from(WORDS))
def test_a_search_keeps_each_line_under_its_parents(text, query):
    assert_keeps_parents(text, fitting.found(text, 4000, COUNTER, Cue(query)).text)


@given(memories(), memories(), st.integers(1, 600), st.sampled_from(["", "tea"]))
def test_each_of_several_memories_keeps_each_line_under_its_parents(own, users, limit, query):
    both = [parts.MemoryPart("own", parts.OWN_LABEL, own), parts.MemoryPart("user", parts.USERS_LABEL, users)]
    division = parts.divided(both, budget_for(limit), COUNTER, Cue(query))
    assert COUNTER.count(division.text) <= limit
    for part, cut in division.rows:
        assert_keeps_parents(part.text, cut.text.partition("\n")[2])
        assert not cut.text or part.title in [section.title for section in Outline(division.text).sections]
