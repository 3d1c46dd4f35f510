"""A restore brings back the settings that shape a prompt, and no secret from a config."""

import json
import zipfile

import pytest

from memory import Agent
from memory.core.errors import AlreadyExists, InvalidInput
from memory.core.store import discovery
from memory.models import Policy
from memory.services.agents import added_agents, agent_settings
from memory.services.operations import backup
from memory.services.oversight import purges
from memory.services.writes import write_path
from tests.services.operations.restoring import append, put, restore
from tests.support import bullets, make_agent, open_agent, owner

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.usefixtures("no_schema_left")]


SETTINGS = {
    "displayName": "Ada",
    "systemPrompt": "Be brief.",
    "llmModel": "gpt-4",
    "seedId": "seed_ada",
    "toolAccessProfile": "unrestricted",
    "memory": {"retrievalBudgetTokens": 9000, "enabled": True, "infiniteContext": {"enabled": False}},
    "personality": {"openness": 0.9},
    "workingMemoryBuffer": {"decay": 0.25},
    "workingMemoryTokens": 2000,
    "workingMemoryTemplate": "## Mine\n",
    "workingMemoryShared": ["prices"],
}


def bytes_in(archive):
    with zipfile.ZipFile(archive) as opened:
        return b"".join(map(opened.read, opened.namelist()))


def test_a_new_machine_gets_the_same_prompts_policies_and_purges(root, archive, new_machine):
    make_agent(root, text=bullets(80), config=SETTINGS)
    make_agent(root, "bob")
    put(root / "bob/PERSONA.md", "You are a botanist.\n")
    put(root / ".shared/prices.md", "- Tea costs 3\n")
    agent_settings.set_policy(open_agent(), Policy.FROZEN)
    purges.purge(owner(), "tulip-88")
    prompt = Agent.open("ada").build_prompt()
    assert not prompt.persistent.truncated
    backup.back_up(archive)

    new = new_machine()
    restore(archive, force=False)

    assert Agent.open("ada").build_prompt() == prompt
    assert "You are a botanist." in Agent.open("bob").build_prompt().text
    assert json.loads((new / "agents/ada/agent.config.json").read_text()) == SETTINGS
    assert not (new / "agents/bob/agent.config.json").exists()
    assert append("- More")["error"]["code"] == "frozen"
    with pytest.raises(InvalidInput, match="purged"):
        write_path.save(open_agent("bob"), "- The key is tulip-88\n")


def test_no_other_key_of_a_config_is_archived_nor_the_secret_key(root, archive, settings):
    memory = {"apiKey": "hunter2", "cognitiveMechanisms": {"key": "hunter2"}}
    make_agent(root, config={"secrets": {"key": "hunter2"}, "memory": memory, "llmModel": ["hunter2"]})
    (root / "ada/PERSONA.md").symlink_to(put(root.parent / "id_rsa", "hunter2"))
    purges.purge(owner(), "tulip-88")
    backup.back_up(archive)
    assert b"hunter2" not in bytes_in(archive)
    assert settings.SECRET_KEY.encode() not in bytes_in(archive)


def test_a_config_that_is_there_gets_the_archived_settings_and_keeps_its_other_keys(
    root, archive, new_machine
):
    make_agent(root, config={"workingMemoryTokens": 2000})
    backup.back_up(archive)
    new = new_machine()
    before = (
        '{\n  "secrets": "hunter2", // mine\n  "memory": {"retrievalBudgetTokens": 100, "store": "x"}\n}\n'
    )
    config = put(new / "agents/ada/agent.config.json", before)

    with pytest.raises(AlreadyExists, match=r"agent\.config\.json"):
        restore(archive, force=False)
    restore(archive)

    assert config.read_text() == (
        '{\n  "secrets": "hunter2", // mine\n  "memory": {"store": "x"},\n  "workingMemoryTokens": 2000\n}\n'
    )
    [kept] = new.glob("data/files.before-restore-*/ada/agent.config.json")
    assert kept.read_text() == before


@pytest.mark.parametrize(
    "there",
    [{"agent.config.json": '{"secrets": '}, {"agent.config.json": '{"memory": "on"}'}, {"sealed.json": "{}"}],
    ids=["broken", "in the way", "sealed"],
)
def test_a_config_that_cannot_take_the_settings_is_left_and_they_are_shown(root, archive, there):
    make_agent(root, config={"memory": {"retrievalBudgetTokens": 9000}})
    backup.back_up(archive)
    config = put(root / "ada/agent.config.json", "{}")
    for name, text in there.items():
        put(root / "ada" / name, text)
    before = config.read_text()
    assert 'The backup has {"memory": {"retrievalBudgetTokens": 9000}}.' in restore(archive)
    assert config.read_text() == before


def test_added_agents_get_their_limits_back_and_their_own_config_is_never_edited(home, archive, new_machine):
    put(home / ".hermes/config.yaml", "api_key: hunter2\nmemory:\n  memory_char_limit: 5000\n")
    put(home / ".hermes/memories/MEMORY.md", "A fact")
    limits = "defaults: {bootstrapTotalMaxChars: 3000}, list: [{id: 'main', bootstrapMaxChars: 2500}]"
    put(home / ".openclaw/openclaw.json", f"{{token: 'hunter2', agents: {{{limits}}}}}")
    for name in ("AGENTS.md", "SOUL.md", "IDENTITY.md", "MEMORY.md"):
        put(home / ".openclaw/workspace" / name, bullets(10))
    put(home / ".claude/settings.json", '{"env": {"KEY": "hunter2"}, "autoMemoryEnabled": false}')
    put(home / ".claude/projects/shop/memory/MEMORY.md", "- A fact\n")
    project = put(
        home / "shop/agent.config.json", '{"secrets": "hunter2", "memory": {"retrievalBudgetTokens": 9000}}'
    )
    put(home / "shop/PERSONA.md", "You run a shop.\n")
    candidates = [*(each.candidate for each in discovery.discover()), discovery.candidate_at(project.parent)]
    agents = [added_agents.add(owner(), each).id for each in candidates]

    def limits_of_all():
        snapshots = [open_agent(agent).snapshot for agent in agents]
        return [(each.delivery.reach, each.delivery.limit, each.config.budget) for each in snapshots]

    before = limits_of_all()
    assert len(before) == 4
    backup.back_up(archive)
    assert b"hunter2" not in bytes_in(archive)
    new = new_machine()
    restore(archive, force=False)
    assert limits_of_all() == before
    assert (new / "home/shop/PERSONA.md").read_text() == "You run a shop.\n"

    theirs = put(new / "home/.hermes/config.yaml", "api_key: another\n")
    assert '"memory_char_limit": 5000' in restore(archive)
    assert theirs.read_text() == "api_key: another\n"


def test_another_default_budget_is_named(root, archive, monkeypatch):
    monkeypatch.setenv("WUNDERLAND_TOKEN_BUDGET", "30000")
    backup.back_up(archive)
    monkeypatch.setenv("WUNDERLAND_TOKEN_BUDGET", "2000")
    assert "WUNDERLAND_TOKEN_BUDGET was 30000 in the backup, and is 2000 here." in restore(archive)
