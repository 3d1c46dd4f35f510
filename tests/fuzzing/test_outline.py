import random
import re

from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from memory.core.markdown import blocks
from memory.core.markdown.equivalence import gist
from memory.core.markdown.outline import outline
from memory.core.markdown.sections import append_to_section
from memory.core.prompt.cut import cut
from memory.core.text import split_lines
from tests.fuzzing.texts import LINES, text

FLAT_LINES = st.lists(
    st.sampled_from(
        [
            "",
            "words",
            "# A",
            "## B ##",
            "#no",
            "   ## C",
            "```",
            "````",
            "```js",
            "``` a`b",
            "~~~",
            "    ```",
            " ```",
            "---",
            "===",
            "<!--",
            "-->",
            "- item",
            "  # nested",
            "> # quoted",
        ]
    ),
    max_size=12,
)


@given(LINES)
def test_sections_cover_each_line_once(lines):
    shape = outline(text(lines))
    covered = [index for section in shape.sections for index in range(section.start, section.end)]
    assert covered == list(range(len(lines)))
    assert len(shape.closers) == len(lines)


@given(FLAT_LINES)
@example(["    ```", "# A"])
@example(["```", "    ```", "# A"])
def test_the_headings_are_those_that_another_commonmark_parser_finds(lines):
    tokens = MarkdownIt().parse(text(lines))
    theirs = [token.map[0] for token in tokens if token.type == "heading_open" and token.level == 0]
    assert [section.start for section in outline(text(lines)).sections if section.level] == theirs


@given(LINES, st.sampled_from(["Facts", "Other", "x"]))
@example(["#x", "- "], "x")
def test_an_appended_line_lands_in_its_section_and_displaces_nothing(lines, title):
    result = split_lines(append_to_section(text(lines), title, "- the addition"))
    shape = outline(text(result))
    at = result.index("- the addition")
    assert gist(shape.section_at(at).title) == gist(title)  # a name need not have the punctuation
    assert not shape.in_code(at)
    remaining = iter(result)
    for line in lines:
        assert line in remaining  # `in` advances the iterator, so this also checks the order


@given(LINES, st.integers(1, 1_200))
def test_a_cut_keeps_to_its_share_and_shows_each_line_that_it_does_not_report(counter, lines, budget):
    made = cut(text(lines), budget, counter)
    assert counter.count(made.text) == made.tokens <= made.limit
    written = split_lines(text(lines).rstrip())
    shown = iter(split_lines(made.text))
    for number, line in enumerate(written, 1):
        if number not in made.dropped_lines:
            assert line in shown  # `in` advances the iterator, so this also checks the order


def test_a_fence_may_be_indented_inside_a_list():
    shape = outline("1. Run:\n\n    ```\n    # a comment\n    ```\n# A\n")
    assert [section.title for section in shape.sections] == ["", "A"]
    assert shape.in_code(3)


def test_a_fence_ends_with_its_list_item():
    assert append_to_section("1. ```sh\n   make\n## B\n", "B", "- new") == "1. ```sh\n   make\n## B\n- new\n"


def test_a_plain_text_is_read_without_the_parser_exactly_as_with_it(monkeypatch):
    chance = random.Random(1)
    starts = [
        "",
        "# ",
        "### ",
        "- ",
        "  * ",
        "      + ",
        "1. ",
        "    ",
        "**",
        "- **",
        "<!-- a --> ",
        "<!---->",
    ]
    ends = ["a", "é | b", "a ```", "a <!--", "a -->", "a #", "a\\", "a: <div>", "a ---", "a [b]: c", "a `"]
    texts = [
        [chance.choice(starts) + chance.choice(ends) if chance.random() < 0.8 else "" for _ in range(8)]
        for _ in range(2_000)
    ]
    assert all(blocks._PLAIN.match(line) for lines in texts for line in lines)
    without = [vars(blocks.Blocks(lines)) for lines in texts]
    monkeypatch.setattr(blocks, "_PLAIN", re.compile("(?!)"))
    assert [vars(blocks.Blocks(lines)) for lines in texts] == without
