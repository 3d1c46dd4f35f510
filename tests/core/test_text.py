from hypothesis import given
from hypothesis import strategies as st

from memory.core.text import decode


@given(st.text("ab\r\n", max_size=30), st.text("ab\n", max_size=30))
def test_line_ends_survive_a_save_and_never_change_the_text(original, edited):
    source = decode(original.encode(), "file")
    assert source.encode(source.text) == original.encode()
    assert decode(source.encode(edited), "file").text == edited
