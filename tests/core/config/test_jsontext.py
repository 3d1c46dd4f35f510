import json

from hypothesis import given
from hypothesis import strategies as st

from memory.core.config import agent_config, jsontext

KEYS = st.sampled_from(["memory", "retrievalBudgetTokens", "a", '"}', "//"])
VALUES = st.recursive(
    st.none() | st.integers() | st.text(), lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner)
)


@given(st.dictionaries(KEYS, VALUES), st.sampled_from([None, 2]))
def test_setting_a_value_changes_that_value_alone(data, indent):
    memory = data["memory"] if isinstance(data.get("memory"), dict) else {}
    edited = jsontext.with_value(json.dumps(data, indent=indent), agent_config.BUDGET_KEY, 5)
    assert json.loads(edited) == data | {"memory": memory | {"retrievalBudgetTokens": 5}}
