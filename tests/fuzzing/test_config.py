import json

from hypothesis import given
from hypothesis import strategies as st

from memory.core.config import agent_config, jsontext
from memory.core.errors import Unreadable

KEYS = st.one_of(
    st.sampled_from(["displayName", "systemPrompt", "llmModel", "workingMemoryTemplate"]),
    st.sampled_from(["memory", "retrievalBudgetTokens", "personality", "hexacoTraits", "openness"]),
    st.sampled_from(["workingMemoryBuffer", "decay", "boost", "maxAge", "baseCapacity"]),
    st.sampled_from(["//", "/*", '"', "\\", "}"]),
)
STRINGS = st.text('ab/*"\\,]}\n\0\ud800\u2028é', max_size=6)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | STRINGS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)
OBJECTS = st.dictionaries(KEYS, VALUES, max_size=4)
FILLERS = st.sampled_from(
    ["", "", "", " ", "\n", "\r\n", "\r", '// a "remark, }\n', "// old Mac\r", "/* , ] */", "/**/"]
)
JUNK = st.binary(max_size=3) | st.sampled_from(
    [
        b",",
        b'"',
        b"{",
        b"]",
        b"/*",
        b"//",
        b"1e999",
        b"NaN",
        b"9" * 5_000,
        b"[" * 70,
        b"\xef\xbb\xbf",
        b"\xff\xfe",
    ]
)


@st.composite
def as_people_save_it(draw, value):
    """JSON with comments, trailing commas and any line ends."""

    def written(value):
        if isinstance(value, dict):
            members = [f"{json.dumps(key)}{draw(FILLERS)}:{written(each)}" for key, each in value.items()]
            return "{" + listed(members) + "}"
        if isinstance(value, list):
            return "[" + listed([written(each) for each in value]) + "]"
        return json.dumps(value)

    def listed(members):
        trailing = "," if members and draw(st.booleans()) else ""
        return (
            ",".join(f"{draw(FILLERS)}{member}{draw(FILLERS)}" for member in members)
            + trailing
            + draw(FILLERS)
        )

    return draw(FILLERS) + written(value) + draw(FILLERS)


def set_budget(path):
    """As a person would, who agrees to replace what is in the way."""
    try:
        agent_config.set_value(path, agent_config.BUDGET_KEY, 1234)
    except agent_config.WouldReplace as error:
        agent_config.set_value(path, agent_config.BUDGET_KEY, 1234, replacing=error.found)


def parsed(path):
    return jsontext.parse(jsontext.strict_form(path.read_text(encoding="utf-8")), path.name)


@given(OBJECTS, st.data())
def test_the_way_a_config_is_written_does_not_change_what_it_says(tmp_path, value, data):
    plain = tmp_path / "plain.json"
    loose = tmp_path / "loose.json"
    plain.write_text(json.dumps(value))
    loose.write_bytes(data.draw(as_people_save_it(value)).encode())
    assert vars(agent_config.load(loose)) | {"deviations": ()} == vars(agent_config.load(plain))


@given(OBJECTS, st.data())
def test_setting_one_key_changes_no_other(tmp_path, value, data):
    path = tmp_path / "agent.config.json"
    path.write_bytes(data.draw(as_people_save_it(value)).encode())
    set_budget(path)
    group = value["memory"] if isinstance(value.get("memory"), dict) else {}
    assert parsed(path) == value | {"memory": group | {"retrievalBudgetTokens": 1234}}


@given(OBJECTS, st.data())
def test_a_damaged_config_is_reported_and_never_overwritten(tmp_path, value, data):
    path = tmp_path / "agent.config.json"
    damaged = bytearray(data.draw(as_people_save_it(value)).encode())
    at = data.draw(st.integers(0, len(damaged)))
    damaged[at : at + data.draw(st.integers(0, 2))] = data.draw(JUNK)
    path.write_bytes(damaged)
    before = agent_config.load(path)
    try:
        set_budget(path)
    except Unreadable as error:
        assert before.problems == (str(error),)  # noqa: PT017
        assert path.read_bytes() == damaged
    else:
        assert agent_config.load(path).budget == 1234


def test_a_comma_in_an_empty_object_is_an_error(tmp_path):
    (tmp_path / "config").write_text("{,}")
    assert "line 1, column 2" in agent_config.load(tmp_path / "config").problems[0]
