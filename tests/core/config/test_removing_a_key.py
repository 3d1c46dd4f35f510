import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.core.config import jsontext


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('{"k": 1}', "{}"),
        ('{"k": 1, "a": 2}', '{"a": 2}'),
        ('{"a": 1, "k": [2, 3], "b": 4}', '{"a": 1, "b": 4}'),
        ('{ "a": 1, "k": 2 }', '{ "a": 1 }'),
        ('{\n  "a": 1, // one, two\n  "k": 2\n}', '{\n  "a": 1 // one, two\n}'),
        ('{\n  "a": 1,\n  "k": 2,\n}', '{\n  "a": 1,\n}'),
        ('{\n  "k": 1, // why\n  "a": 2\n}', '{\n  // why\n  "a": 2\n}'),
        ('{"k" /* a: b */: 1, "a": 2}', '{ /* a: b */  "a": 2}'),
        ('{"k": 1, "a": {"k": 2}, "\\u006b": 3}', '{"a": {"k": 2}}'),
    ],
)
def test_only_the_key_its_value_and_its_comma_go(source, expected):
    assert jsontext.without_key(source, "k") == expected


GAPS = st.sampled_from(["", " ", "\n  ", "/*,*/", " // ,}\n"])
MEMBERS = st.tuples(GAPS, st.sampled_from(['"k"', '"a"']), GAPS, st.just(":"), GAPS, st.just('","'), GAPS)


@given(st.lists(MEMBERS, min_size=1, max_size=4), st.sampled_from(["", ","]))
def test_every_other_key_and_every_comment_stays(members, trailing_comma):
    source = "{" + ",".join(map("".join, members)) + trailing_comma + "}"
    expected = json.loads(jsontext.strict_form(source))
    expected.pop("k", None)
    edited = jsontext.without_key(source, "k")
    assert json.loads(jsontext.strict_form(edited)) == expected
    assert edited.count("/") == source.count("/")
