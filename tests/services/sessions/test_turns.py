import pytest

from memory import Agent
from memory.core.errors import InvalidInput
from memory.core.text import utf16_length
from memory.core.tools.delivery import HOOK_UNITS
from memory.services.accounts import access_tokens
from memory.services.sessions import buffers, commands
from memory.services.sessions.commands import Invocation
from tests.support import bullets, make_agent, open_agent, owner

pytestmark = pytest.mark.django_db


def run(command, **given):
    return commands.run("ada", owner(), Invocation(command, session="s", **given))


def ages():
    return [item.age for item in buffers.load(open_agent(), "s").buffer.items]


def test_only_a_turn_that_is_served_and_may_write_ticks(root, client):
    make_agent(root)
    run("tool", call={"name": "store_item", "input": {"content": "in mind"}})

    def post(token, **body):
        headers = {"Authorization": f"Bearer {token}"}
        return client.post("/api/v1/agents/ada/turn?session=s", body, "application/json", headers=headers)

    token = access_tokens.create(open_agent())
    assert post(token, message="Hello").json()["text"].endswith("- in mind\n")
    assert ages() == [1]
    assert post(token, message="Hello", budget=0).status_code == 400
    read_only = access_tokens.create(open_agent(), read_only=True)
    assert post(read_only, message="Hello").json()["text"].endswith("- in mind\n")
    run("turn", message=None, from_hook=True)
    assert ages() == [1]


def test_a_turns_prompt_has_what_its_tick_consolidated(root):
    config = {"workingMemoryBuffer": {"autoConsolidateTicks": 1}}
    make_agent(root, config=config)
    run("tool", call={"name": "store_item", "input": {"content": "on the server", "priority": "critical"}})
    assert "- on the server" in run("turn", message="")["prompt"]["persistent"]["text"]

    agent = Agent.open("ada")
    agent.buffer.store_item("in the library", priority="critical")
    assert "- in the library" in agent.begin_turn("Hello").persistent.text
    with pytest.raises(InvalidInput, match="must be text"):
        agent.begin_turn(None)


def test_a_hook_gets_a_prompt_that_fits_and_an_update_keeps_what_it_left_out(root):
    config = {"systemPrompt": "Be brief. " * 2000, "memory": {"retrievalBudgetTokens": 1_000_000}}
    path = make_agent(root, text=f"{bullets(600)}- last <!-- pinned -->\n", config=config)
    text = run("turn", message="Hello", from_hook=True)["prompt"]["text"]
    assert 0.8 * HOOK_UNITS < utf16_length(text) <= HOOK_UNITS
    assert "- last" in text
    assert "[Memory truncated" in text

    run("tool", call={"name": "update_working_memory", "input": {"content": "- new\n"}}, connection="1")
    assert "number 0 " not in path.read_text()
    assert "number 599 " in path.read_text()
