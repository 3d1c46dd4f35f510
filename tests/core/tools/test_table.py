import json

import jsonschema
import pytest

from memory import Agent, InvalidInput, tool_schemas
from memory.core.tools import guidance
from memory.core.tools.table import TOOLS, load_call, parse_call, tools_in
from tests.support import make_agent


def test_schemas_are_valid_in_both_formats():
    openai = tool_schemas("openai")
    anthropic = tool_schemas("anthropic")
    assert [tool["function"]["parameters"] for tool in openai] == [tool["input_schema"] for tool in anthropic]
    for tool in anthropic:
        jsonschema.Draft202012Validator.check_schema(tool["input_schema"])
    assert [tool["name"] for tool in anthropic] == list(TOOLS)
    assert len(tool_schemas("openai", "memory")) == 3


@pytest.mark.parametrize(("group", "for_tools", "for_guidance"), [("all", 1160, 150), ("memory", 320, 115)])
def test_the_tools_and_their_guidance_cost_few_tokens(counter, group, for_tools, for_guidance):
    assert counter.count(json.dumps(tool_schemas("openai", group))) <= for_tools
    assert counter.count(guidance.instructions(group, model_ticks=True)) <= for_guidance
    assert counter.count(guidance.instructions(group, model_ticks=False)) <= for_guidance


@pytest.mark.parametrize("model_ticks", [True, False])
@pytest.mark.parametrize("group", ["memory", "buffer", "all"])
def test_a_model_is_told_only_of_the_tools_that_it_has(group, model_ticks):
    offered = tools_in(group, model_ticks=model_ticks)
    told = guidance.instructions(group, model_ticks=model_ticks)
    told += json.dumps([[tool.description, tool.schema] for tool in offered])
    assert {name for name in TOOLS if name in told} <= {tool.name for tool in offered}
    assert ("buffer" in told) == (group != "memory")


def test_a_model_that_gets_no_prompt_is_told_to_read_and_is_promised_no_prompt():
    told = guidance.instructions("memory", model_ticks=True)
    assert "when a conversation starts" in told
    assert "prompt" not in told


@pytest.mark.parametrize("block", [{}, {"type": "tool_use", "id": "t1"}], ids=["call", "block"])
@pytest.mark.parametrize("key", ["user", "user_id", "endUser", "session", "memory", "section"])
def test_a_key_beside_the_input_that_would_change_its_meaning_is_refused(root, block, key):
    path = make_agent(root)
    call = {"name": "edit_working_memory", "input": {"append": "- Private"}, key: "ed"}
    assert key in Agent.open("ada").call_tool(block | call)["error"]["message"]
    assert path.read_text() == "- base\n"


def test_a_tool_use_block_may_have_other_keys_of_its_api():
    block = {"type": "tool_use", "id": "t1", "name": "buffer_status", "input": {}, "cache_control": None}
    assert parse_call(block) == (TOOLS["buffer_status"], {})


def test_a_key_that_is_given_twice_is_refused():
    with pytest.raises(InvalidInput, match="append"):
        load_call(b'{"name": "edit_working_memory", "input": {"append": "a", "append": "b"}}')
