"""Markdown that is awkward on purpose."""

from hypothesis import strategies as st

_INDENTS = st.sampled_from(["", "", "", "", " ", "  ", "   ", "    ", "\t"])
_MARKS = st.sampled_from(
    [
        "",
        "- ",
        "- ",
        "* ",
        "1. ",
        "> ",
        "# ",
        "## ",
        "## ",
        "#",
        "####### ",
        "```",
        "````",
        "~~~",
        "---",
        "===",
        "|",
    ]
)
_WORDS = st.sampled_from(
    [
        "",
        "",
        "Facts",
        "Tasks",
        "port: 9000",
        "port: 8001",
        "x",
        "`",
        "#",
        "<!-- hint -->",
        "y <!-- pinned -->",
    ]
) | st.text(" \t\x0b\x0c\x1c\x85\xa0\u2028\u3000#`~-=aé語", max_size=4)

LINE = st.builds("{}{}{}".format, _INDENTS, _MARKS, _WORDS)
LINES = st.lists(LINE, max_size=14)


def text(lines):
    return "".join(f"{line}\n" for line in lines)


@st.composite
def edited(draw, lines, side):
    """`lines` after a few additions, edits, removals and moves."""
    lines = list(lines)
    for turn in range(draw(st.integers(0, 4))):
        at = draw(st.integers(0, len(lines)))
        to = draw(st.integers(0, len(lines)))
        match draw(st.sampled_from(["add", "add own", "edit", "remove", "move"])):
            case "add":
                lines[at:at] = [draw(LINE)]
            case "add own":
                lines[at:at] = [f"{draw(_INDENTS)}{draw(_MARKS)}{side} {turn}"]
            case "edit":
                lines[at : at + 1] = [f"{line} ({side})" for line in lines[at : at + 1]]
            case "remove":
                del lines[at : at + draw(st.integers(1, 3))]
            case "move":
                span = slice(at, at + draw(st.integers(1, 4)))
                block = lines[span]
                lines[span] = []
                lines[to:to] = block
    return lines
