import json

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from memory.core.buffer.model import Buffer
from memory.core.markdown.outline import outline
from memory.core.prompt.assembly import active_context
from memory.core.prompt.counter import TokenCounter, counter_for
from memory.core.prompt.cut import cut
from memory.core.runtimes.wunderland import cut_like_runtime
from memory.core.text import split_lines
from tests.support import DATA, bullets

RUNTIME_CUTS = json.loads((DATA / "runtime-cuts.json").read_text())


def test_a_memory_that_fits_arrives_whole(counter):
    result = cut("## Key Facts\n- one\n", 4000, counter)
    assert result.text == "## Persistent Memory\n## Key Facts\n- one\n"
    assert (result.limit, result.truncated) == (200, False)


@pytest.mark.parametrize("text", ["", " \n\n"])
def test_an_empty_memory_gives_no_section(text, counter):
    assert cut(text, 4000, counter).text == ""


def test_b2_the_warning_names_the_missing_section_and_the_line_count(counter):
    result = cut(f"## Current Project\n{bullets(40)}\n## Key Facts\n- last\n", 4000, counter)
    warning = result.text.splitlines()[-1]
    assert f"{len(result.dropped_lines)} lines" in warning
    assert "Key Facts" in warning
    assert "read_working_memory" in warning
    assert counter.count(result.text) <= 200


@pytest.mark.parametrize("estimated", [False, True])
def test_b7_japanese_is_over_the_share_by_either_counter(estimated, counter):
    assert cut(
        "- 会議は毎週火曜日の午後です\n" * 45, 4000, TokenCounter() if estimated else counter
    ).truncated


def test_the_cut_closes_an_open_fence(counter):
    result = cut(f"````sh\n{bullets(60)}````\n", 4000, counter)
    assert result.text.splitlines()[-2] == "````"


def test_pins_get_the_budget_first_and_stay_in_order(counter):
    text = f"{bullets(30)}- first <!-- pinned -->\n{bullets(30, 'more')}- second <!-- pinned -->\n"
    lines = cut(text, 4000, counter).text.splitlines()
    assert lines[-3:-1] == ["- first <!-- pinned -->", "- second <!-- pinned -->"]
    assert lines[1] == "- fact number 0 is worth keeping"


def test_pins_that_do_not_fit_are_dropped_from_the_end_and_reported(counter):
    result = cut(bullets(40).replace("\n", " <!-- pinned -->\n"), 4000, counter)
    assert result.dropped_pins == tuple(range(result.dropped_pins[0], 41))
    assert result.dropped_pins[0] > 5


def test_an_overlong_line_is_cut_between_graphemes(counter):
    family = "👩‍👩‍👧"
    result = cut(f"## Notes\n{family * 500}\n", 4000, counter)
    assert set(regex.findall(r"\X", result.fragment)) == {family}
    assert result.dropped_lines == (2,)


@pytest.mark.parametrize(
    ("budget", "ending"),
    [(4000, "returns them.]\n"), (500, "not shown]\n"), (200, "[truncated]\n"), (60, "")],
)
def test_the_warning_shrinks_and_then_the_section_goes(budget, ending, counter):
    text = cut(bullets(60), budget, counter).text
    assert text.endswith(ending)
    assert bool(text) == bool(ending)


LINES = st.one_of(
    st.text(max_size=60).map(lambda text: text.replace("\r", "")),
    st.sampled_from(
        ["", "```", "## A heading", "- keep <!-- pinned -->", "<|endoftext|>", "会議" * 90, "word " * 200]
    ),
)


@given(st.lists(LINES, max_size=40).map("\n".join), st.integers(1, 6000), st.booleans())
def test_the_section_never_exceeds_its_share(text, budget, estimated):
    counter = TokenCounter() if estimated else counter_for()
    result = cut(text, budget, counter)
    assert counter.count(result.text) == result.tokens <= budget * 5 // 100
    for number, line in enumerate(split_lines(text.rstrip()), 1):
        assert number in result.dropped_lines or line in split_lines(result.text)
    if result.truncated:
        assert not cut(text, result.fitting_budget, counter).truncated
        assert cut(text, result.fitting_budget - 1, counter).truncated
        assert not result.text or result.fragment or not outline(split_lines(result.text)).closers[-1]


def test_active_context_drops_its_weakest_items_first(counter):
    buffer = Buffer()
    for priority in ("low", "critical", "normal"):
        buffer.store(f"a {priority}\n## item " + "word " * 10, priority=priority)
    active = active_context(buffer.strongest_first, 260, counter)
    assert [line.split()[2] for line in active.text.splitlines()[1:]] == ["critical", "normal"]
    assert active.tokens <= active.limit == 39
    assert not active_context(buffer.strongest_first, active.fitting_budget, counter).dropped
    assert active_context(buffer.strongest_first, active.fitting_budget - 1, counter).dropped


@pytest.mark.parametrize("case", RUNTIME_CUTS, ids=lambda case: case["name"])
def test_the_runtime_view_matches_the_runtime(case, counter):
    assert cut_like_runtime(case["text"], case["budget"], counter).text == case["section"]


def test_the_runtime_view_names_the_lines_that_it_drops(counter):
    result = cut_like_runtime("abcde\r\nfghij\r\nklm\r\n", 40, counter)
    assert (result.dropped_lines, result.fragment, result.fitting_budget) == ((2, 3), "f", 100)
