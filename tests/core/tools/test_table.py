import jsonschema

from memory import tool_schemas
from memory.core.tools.table import TOOLS


def test_schemas_are_valid_in_both_formats():
    openai = tool_schemas("openai")
    anthropic = tool_schemas("anthropic")
    assert [tool["function"]["parameters"] for tool in openai] == [tool["input_schema"] for tool in anthropic]
    for tool in anthropic:
        jsonschema.Draft202012Validator.check_schema(tool["input_schema"])
    assert [tool["name"] for tool in anthropic] == list(TOOLS)
    assert len(tool_schemas("openai", "memory")) == 3
