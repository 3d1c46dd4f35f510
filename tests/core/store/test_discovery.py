import json

import pytest

from memory.core.errors import AlreadyExists, InvalidInput, NotFound
from memory.core.store import added, discovery
from memory.core.store.catalog import Catalog
from tests.runtimes import claude_code, hermes, openclaw, snapshot_of, write
from tests.support import make_agent

INDEX = {"MEMORY.md": "- fact\n"}


def found():
    return {each.candidate.id: each.candidate.runtime.path for each in discovery.discover()}


def test_each_runtimes_agents_are_found_with_readable_names(home):
    elsewhere = write(home / "work", INDEX)
    expected = {
        "claude-my-shop": claude_code(home, INDEX, "code/my-shop"),
        "claude-my-shop-2": claude_code(home, INDEX, "old/my.shop"),
        "hermes": hermes(home, INDEX),
        "hermes-coder": hermes(home, INDEX, profile="coder"),
        "openclaw": openclaw(
            home, INDEX, {"agents": {"entries": {"main": {}, "work": {"workspace": "~/work"}}}}
        ),
        "openclaw-work": elsewhere,
        "openclaw-family": openclaw(home, INDEX, workspace="workspace-family"),
    }
    claude_code(home, {}, "code/no-memory-yet")
    assert found() == expected
    assert discovery.discover()[1].candidate.name == "Claude Code: my.shop"


def test_each_runtimes_variable_moves_its_folder(tmp_path, monkeypatch):
    places = {
        "CLAUDE_CONFIG_DIR": "projects/-home-ann-shop/memory",
        "HERMES_HOME": "memories",
        "OPENCLAW_STATE_DIR": "workspace",
    }
    for variable, below in places.items():
        monkeypatch.setenv(variable, str(tmp_path / variable))
        write(tmp_path / variable / below, INDEX)
    assert list(found()) == ["claude-shop", "hermes", "openclaw"]


def test_a_moved_auto_memory_is_found(home):
    write(home / ".claude", {"settings.json": json.dumps({"autoMemoryDirectory": "~/notes"})})
    folder = write(home / "notes", INDEX)
    assert found() == {"claude-notes": folder}


def test_a_path_tells_its_runtime(home):
    claude, claw, herm = claude_code(home, INDEX), openclaw(home, INDEX, {}), hermes(home, INDEX)
    rules = write(home / "code/shop", {"CLAUDE.md": "- rule\n"}) / "CLAUDE.md"
    given = [claude, claude.parent, claude / "MEMORY.md", claw, claw.parent, herm, herm.parent, rules]
    runtimes = [discovery.candidate_at(path).runtime for path in given]
    assert [(each.name, each.path) for each in runtimes] == [
        *[("claude-code", claude)] * 3,
        *[("openclaw", claw)] * 2,
        *[("hermes", herm)] * 2,
        ("markdown", rules),
    ]
    assert discovery.candidate_at(home / "code/shop", "claude-code").runtime.path == claude


def test_what_cannot_be_added_gets_its_cause_and_its_fix(home, root):
    folder = write(home / "notes", {"MEMORY.md": "", ".env": "KEY=1"})
    with pytest.raises(InvalidInput, match="Give --runtime"):
        discovery.candidate_at(folder)
    with pytest.raises(InvalidInput, match="not a markdown file"):
        discovery.candidate_at(folder / ".env", "markdown")
    with pytest.raises(InvalidInput, match="Name one markdown file"):
        discovery.candidate_at(folder, "markdown")
    with pytest.raises(NotFound, match="does not exist"):
        discovery.candidate_at(folder / "nothing.md")
    with pytest.raises(AlreadyExists, match="already listed"):
        discovery.register(discovery.candidate_at(make_agent(root), "markdown"))


def test_adding_twice_changes_nothing_and_no_file_gets_two_agents(home):
    folder = claude_code(home, INDEX)
    candidate = discovery.candidate_at(folder)
    assert discovery.register(candidate, "shop") == discovery.register(candidate)
    with pytest.raises(AlreadyExists, match="already added as “shop”"):
        discovery.register(candidate, "other")
    with pytest.raises(AlreadyExists, match="would share a file"):
        discovery.register(discovery.candidate_at(folder / "MEMORY.md", "markdown"))
    assert [(each.candidate.id, each.added) for each in discovery.discover()] == [("shop", True)]


@pytest.mark.parametrize("agent_id", ["ADA", "../x", "a/b", ""])
def test_an_id_must_be_free_and_safe(home, root, agent_id):
    make_agent(root)
    with pytest.raises((AlreadyExists, InvalidInput)):
        discovery.register(discovery.candidate_at(hermes(home, INDEX)), agent_id)


def test_a_later_namesake_under_a_root_takes_nothing_over(home, root):
    snapshot_of(hermes(home, INDEX))
    make_agent(root, "hermes")
    assert [location.id for location in Catalog().all()] == [f"hermes@{root.parent.name}", "hermes@hermes"]


def test_a_damaged_list_is_reported_and_not_overwritten(home, root, tmp_path):
    make_agent(root)
    (tmp_path / "data" / added.FILE_NAME).write_text('[{"id": 1}]')
    assert [location.id for location in Catalog().all()] == ["ada"]
    assert "is damaged" in Catalog().problem
    with pytest.raises(Exception, match="is damaged"):
        snapshot_of(hermes(home, INDEX))


@pytest.mark.parametrize("target", ["../../../.credentials.json", "keys.json"])
def test_a_link_to_anything_but_markdown_in_the_folder_is_not_read(home, target):
    folder = claude_code(home, INDEX)
    (folder / target).write_text("tulip-88-garden")
    (folder / "topic.md").symlink_to(target)
    snapshot = snapshot_of(folder, "topic.md")
    assert snapshot.contents is None
    assert "is a link" in str(snapshot.error)
