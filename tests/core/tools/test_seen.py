from hypothesis import given
from hypothesis import strategies as st

from memory.core.merge.three_way import merged_text
from memory.core.prompt.counter import TokenCounter
from memory.core.prompt.cut import cut
from memory.core.tools import seen

LINES = st.lists(
    st.sampled_from(["", "## A", "## B", *(f"- fact {n} is kept" for n in range(20))]), max_size=25
)


@given(LINES, LINES, st.integers(200, 2000))
def test_no_rewrite_of_a_cut_prompt_loses_a_line_that_was_not_shown(lines, rewrite, budget):
    text = "".join(f"{line}\n" for line in lines)
    made = cut(text, budget, TokenCounter())
    result = merged_text(seen.after_prompt(None, text, made), "\n".join(rewrite), text).splitlines()
    assert {line for line in lines if line and line not in made.text} <= set(result)
