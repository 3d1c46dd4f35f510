"""A prompt that is sent back unchanged, whole or in parts, adds no line to the memory and loses none."""

import itertools

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from memory import Agent
from memory.core.markdown.outline import outline
from tests.fuzzing.test_recall import memories, phrases
from tests.support import make_agent

NAMES = (f"agent{number}" for number in itertools.count())


@pytest.mark.slow
@given(
    text=memories(),
    message=st.just("") | phrases,
    share=st.integers(60, 250),
    fields=st.sampled_from(["text", "stable recalled", "stable", "recalled"]),
)
@example(  # the prompt has only the start of the code block
    text="```\ntea tea 会議 n0x0\n\n  tea tea 会議 n0x1\n```\n\n"
    "- tea n1x0\n  - tea n1x1\n    - tea n1x2\n  - tea n1x3\n"
    + "".join(f"\n# tea n{number}x0\n" for number in range(2, 14))
    + "\n## tea n14x0\n",
    message="",
    share=60,
    fields="stable recalled",
)
def test_an_echo_leaves_every_fact_as_it_was(root, text, message, share, fields):
    name = next(NAMES)
    path = make_agent(root, name, text, config={"workingMemoryTokens": share})
    agent = Agent.open(name)
    prompt = agent.build_prompt(query=message)
    if content := "\n".join(getattr(prompt, field) for field in fields.split()).strip():
        agent.call_tool({"name": "update_working_memory", "input": {"content": content}})
    assert list(outline(path.read_text()).fact_keys.values()) == list(outline(text).fact_keys.values())
