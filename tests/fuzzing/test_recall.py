"""What holds of every prompt whose lines are chosen for a message."""

from hypothesis import given
from hypothesis import strategies as st

from memory.core.markdown.outline import outline
from memory.core.markdown.pin_marker import PIN, is_pinned
from memory.core.prompt import fitting, long_facts
from memory.core.prompt.counter import TokenCounter, counter_for
from memory.core.prompt.cut import budget_for
from memory.core.prompt.newer_facts import is_note
from memory.core.recall.cue import Cue

WORDS = ["tea", "invoice", "Porto", "deploy", "会議", "отпуск", "allergy", "train"]
SHAPES = [
    "# {}",
    "## {}",
    "### {}",
    "{}\n---",
    "- {}",
    "- {}",
    f"- {{}} {PIN}",
    "- {}\n  - {}\n    - {}\n  - {}",
    "1. {}\n   {}",
    "{}",
    "{}:\n- {}\n- {}",
    "| {} | b |\n|---|---|\n| {} | 1 |\n| {} | 2 |",
    "```\n{}\n\n  {}\n```",
]
phrases = st.lists(st.sampled_from(WORDS), min_size=1, max_size=4).map(" ".join)


@st.composite
def memories(draw):
    """No two lines with words are alike, so that each can be found again in the prompt."""
    blocks = []
    for at, shape in enumerate(draw(st.lists(st.sampled_from(SHAPES), min_size=12, max_size=25))):
        phrase = draw(phrases)
        blocks.append(shape.format(*(f"{phrase} n{at}x{each}" for each in range(4))))
    return "\n\n".join(blocks) + "\n"


def paths(text):
    shape = outline(text)
    named = [index for index in shape.written if "x" in shape.lines[index]]
    return {shape.lines[index]: [shape.lines[above] for above in shape.ancestors(index)] for index in named}


@given(memories(), phrases, st.integers(1, 160), st.booleans())
def test_chosen_lines_keep_the_cap_the_pins_their_order_and_their_headings(text, query, limit, exact):
    counter = counter_for() if exact else TokenCounter()
    cut = fitting.delivered(text, budget_for(limit), counter, Cue(query))
    assert cut.tokens == counter.count(cut.text)
    assert cut.tokens <= limit
    if cut.choice is None:
        assert cut == fitting.delivered(text, budget_for(limit), counter)
        return

    shown = cut.text.splitlines()[1:]
    *body, warning = [line for line in shown if long_facts.MARK not in line and not is_note(line)]
    lines = text.splitlines()
    kept = [line for number, line in enumerate(lines, 1) if line and number not in cut.dropped_lines]
    assert [line for line in body if line] == kept
    missing_pins = [number for number, line in enumerate(lines, 1) if is_pinned(line) and line not in body]
    assert list(cut.dropped_pins) == missing_pins
    assert paths("\n".join(body) + "\n").items() <= paths(text).items()
    assert warning == "[truncated]" or counter.count(warning) <= limit // 6
