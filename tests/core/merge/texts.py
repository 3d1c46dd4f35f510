"""Short ways to write the texts that are merged and compared."""

from hypothesis import strategies as st


def text(lines):
    """A text from lines, or from a string with `|` between them."""
    if isinstance(lines, str):
        lines = lines.split("|")
    return "".join(f"{line}\n" for line in lines)


ANY_LINES = st.lists(
    st.sampled_from(["", "```", "# A", "# B", "<!-- c -->", *(f"- {c}" for c in "abcdefgh")]), max_size=9
)
