import json
import os

import pytest

from memory.core.errors import AlreadyExists, Ambiguous, InvalidInput, NotFound
from memory.core.runtimes.wunderland_projects import Mode, clean_id
from memory.core.store.catalog import Catalog
from memory.core.store.snapshot import Snapshot
from tests.support import make_agent


def ids():
    return [location.id for location in Catalog().all()]


def start_project(home, seed_id, folder="shop", **config):
    path = home / folder / "agent.config.json"
    path.parent.mkdir()
    path.write_text(json.dumps(config))
    (home / ".wunderland").mkdir(exist_ok=True)
    (home / ".wunderland/agent-history.json").write_text(
        json.dumps([7, {"seedId": seed_id, "configPath": str(path)}])
    )
    return path


def test_agents_are_found_in_the_documented_root_and_in_the_runtimes(default_roots):
    documented, runtime = default_roots
    make_agent(documented, "ada")
    make_agent(runtime, "bob")
    make_agent(runtime, "chat-shop")
    (documented / ".git").mkdir()
    (documented / "notes.txt").touch()
    assert {found.id: found.runtime.usage.mode for found in Catalog().all()} == {
        "ada": None,
        "bob": Mode.SERVER,
        "chat-shop": Mode.CHAT,
    }


def test_the_first_workspace_variable_that_is_set_moves_the_runtimes_root(
    default_roots, tmp_path, monkeypatch
):
    monkeypatch.setenv("AGENTOS_WORKSPACES_DIR", str(tmp_path / "second"))
    monkeypatch.setenv("AGENTOS_AGENT_WORKSPACES_DIR", str(tmp_path / "third"))
    make_agent(tmp_path / "second/agents", "bob")
    make_agent(tmp_path / "third/agents", "cy")
    assert ids() == ["bob"]


@pytest.mark.parametrize("seed_id", ["seed_ada", "Ada Desk!"])
def test_a_folder_with_only_a_database_is_one_agent_with_its_runtime_file(default_roots, seed_id):
    documented, runtime = default_roots
    make_agent(documented, seed_id, None, {"displayName": "Ada"}).with_name("agent.db").touch()
    expected = runtime / clean_id(seed_id) / "working-memory.md"
    assert [found.memory_path for found in Catalog().all()] == [expected]

    make_agent(runtime, clean_id(seed_id))
    assert ids() == [clean_id(seed_id)]
    assert Snapshot.take(Catalog().find(clean_id(seed_id))).name == "Ada"


def test_a_projects_server_and_chat_memories_share_its_config(default_roots, home):
    path = start_project(home, "seed_shop")
    make_agent(default_roots[1], "seed_shop")
    make_agent(default_roots[1], "chat-shop")
    catalog = Catalog()
    assert {found.config_path for found in catalog.all()} == {path}
    assert catalog.twin(catalog.find("seed_shop")).id == "chat-shop"
    assert catalog.twin(catalog.find("chat-shop")).id == "seed_shop"


def test_a_running_daemon_makes_a_project_known(default_roots, home):
    path = start_project(home, "other")
    daemon = home / ".wunderland/daemons/one/daemon.json"
    daemon.parent.mkdir(parents=True)
    daemon.write_text(json.dumps({"seedId": "bob", "configPath": str(path)}))
    (home / ".wunderland/agent-history.json").write_text("[{")
    make_agent(default_roots[1], "bob")
    assert Catalog().find("bob").config_path == path


def test_namesakes_are_told_apart_by_root(default_roots):
    paths = [make_agent(root, "ada") for root in default_roots]
    assert ids() == ["ada@wunderland", "ada@AgentOS"]
    assert [Catalog().find(agent_id).memory_path for agent_id in ids()] == paths
    with pytest.raises(Ambiguous, match="ada@wunderland or ada@AgentOS"):
        Catalog().find("ada")


@pytest.mark.parametrize(
    "agent_id", ["..", ".", "", "../outside", "ada/../../outside", "..\\outside", "ada\0", "..@agents"]
)
def test_no_id_reaches_outside_the_roots(root, tmp_path, agent_id):
    make_agent(root)
    make_agent(tmp_path, "outside")
    for candidate in (agent_id, str(tmp_path / "outside")):
        with pytest.raises(NotFound, match="There is no agent"):
            Catalog().find(candidate)
        with pytest.raises(InvalidInput, match="cannot be an agent's id"):
            Catalog().new(candidate)


@pytest.mark.parametrize("agent_id", ["NUL", "con.md", "a.", "a b", "a@b", "-a", "a" * 81])
def test_a_new_id_is_safe_on_every_system(agent_id):
    with pytest.raises(InvalidInput, match="letters, digits"):
        Catalog().new(agent_id)


def test_a_new_id_may_not_differ_from_an_old_one_by_case_alone(root):
    make_agent(root, "ada")
    with pytest.raises(AlreadyExists, match="“ada” already exists"):
        Catalog().new("Ada")


def test_a_folder_whose_name_is_not_text_is_reported_and_skipped(root):
    make_agent(root)
    make_agent(root, os.fsdecode(b"caf\xe9"))
    assert ids() == ["ada"]
    assert "Rename it" in Catalog().listings[root].problem
