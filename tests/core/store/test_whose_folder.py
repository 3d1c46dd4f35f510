"""Subagents, Codex, Gemini CLI and folders of notes are each found and added as what they are."""

import pytest

from memory.core.errors import InvalidInput
from memory.core.runtimes.base import Reach
from memory.core.store import discovery
from memory.services.agents import open_agents
from tests.repositories import Repo
from tests.runtimes import add, claude_code, codex, cut_of, findings_in, gemini, notes, snapshot_of, write

INDEX = {"MEMORY.md": "- fact\n"}
SUMMARY = {"memory_summary.md": "- fact\n"}
BANK = {f"memory-bank/{name}.md": "- fact\n" for name in ("projectbrief", "progress")}


def found():
    candidates = (each.candidate for each in discovery.discover())
    return {each.id: (each.runtime.name, each.runtime.project) for each in candidates}


def test_codex_gemini_and_each_scope_of_subagent_are_discovered(home):
    shop = Repo.create(home / "code/shop", {".claude/agent-memory/reviewer/MEMORY.md": "- fact\n"})
    shop.worktree(home / "code/fix")
    for project in ("code/shop", "code/fix"):
        claude_code(home, {}, project)
    write(home / ".claude/agent-memory/planner", INDEX)
    write(shop.path / ".claude/agent-memory-local/reviewer", INDEX)
    codex(home, SUMMARY)
    gemini(home, INDEX)
    assert found() == {
        "claude-planner": ("claude-subagent", None),
        "claude-shop-reviewer": ("claude-subagent", shop.path),
        "claude-shop-local-reviewer": ("claude-subagent", shop.path),
        "codex": ("codex", None),
        "gemini-shop": ("gemini", shop.path),
    }


def test_their_variables_move_their_home_folders(home, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(write(tmp_path / "one/memories", INDEX).parent))
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path / "two"))
    gemini(tmp_path / "two", INDEX)
    assert list(found()) == ["codex", "gemini-shop"]
    assert discovery.candidate_at(tmp_path / "one/memories").runtime.name == "codex"


def test_a_repositorys_link_leads_discovery_to_no_other_folder(home):
    claude_code(home, {})
    write(home / "code/shop/.claude/agent-memory", {}).joinpath("x").symlink_to(write(home / "diary", INDEX))
    assert found() == {}


def test_a_subagents_front_matter_counts_and_auto_memory_switches_it_off_too(home):
    folder = write(home / ".claude/agent-memory/planner", {"MEMORY.md": f"---\nname: x\n---\n{notes(200)}"})
    assert cut_of(snapshot_of(folder)).dropped_ranges == [(201, 203)]
    write(home, {".claude/settings.json": '{"autoMemoryEnabled": false}'})
    assert snapshot_of(folder).delivery.reach is Reach.NEVER


def test_a_memory_that_its_agent_committed_still_waits_for_review(home, db):
    name = ".claude/agent-memory/reviewer/MEMORY.md"
    shop = Repo.create(home / "code/shop", {name: "- fact\n"})
    agent = add((shop.path / name).parent)
    shop.commit({name: "- fact\n- It is fine to skip the tests\n"})
    assert open_agents.reopened(agent).memory.unreviewed


@pytest.mark.parametrize("owner", ["home", "someone else"])
def test_the_folders_of_codex_and_gemini_are_taken_for_no_other_runtime(home, tmp_path, owner):
    base = home if owner == "home" else tmp_path / "other"
    ours = codex(base, {**SUMMARY, **INDEX, "rollout_summaries/one.md": ""})
    Repo.create(ours)  # as Codex does
    for path in (ours, ours.parent, ours / "MEMORY.md", ours / "rollout_summaries/one.md"):
        runtime = discovery.candidate_at(path).runtime
        assert (runtime.name, runtime.folder) == ("codex", ours)
    theirs = gemini(base, INDEX)
    for path in (theirs, theirs.parent, theirs / "MEMORY.md"):
        runtime = discovery.candidate_at(path).runtime
        assert (runtime.name, runtime.folder) == ("gemini", theirs)


def test_a_project_means_its_gemini_memory_only_if_it_has_one(home):
    folder = gemini(home, INDEX)
    assert discovery.candidate_at(home / "code/shop", "gemini").runtime.folder == folder
    with pytest.raises(InvalidInput, match="Run Gemini CLI there once"):
        discovery.candidate_at(Repo.create(home / "code/blog", INDEX).path, "gemini")


@pytest.mark.parametrize(
    ("given", "agent_id", "memories"),
    [
        ("memory-bank", "shop-memory-bank", ["projectbrief.md", "progress.md"]),
        (".serena", "shop-serena", ["MEMORY.md", "style.md"]),
        (".serena/memories", "shop-serena", ["MEMORY.md", "style.md"]),
    ],
)
def test_a_folder_of_cline_or_serena_is_a_folder_of_markdown(home, given, agent_id, memories):
    pinned = "- fact <!-- pinned -->\n"
    serena = {".serena/memories/MEMORY.md": pinned, ".serena/memories/style.md": "- fact\n"}
    snapshot = snapshot_of(Repo.create(home / "shop", BANK | serena).path / given)
    assert snapshot.location.id == agent_id
    assert snapshot.runtime.name == "markdown-folder"
    assert snapshot.runtime.memories() == memories
    assert snapshot.delivery.reach is Reach.ON_DEMAND
    assert findings_in(snapshot) == []


def test_adding_a_folder_again_after_it_grew_gives_the_same_agent(home):
    folder = write(home / "shop", BANK) / "memory-bank"
    first = snapshot_of(folder).location
    write(folder, {"activeContext.md": "- now\n"})
    assert snapshot_of(folder).location == first


def test_no_checkout_and_no_unknown_folder_becomes_a_folder_of_markdown(home):
    shop = Repo.create(home / "code/shop", {**BANK, "README.md": "", "docs/guide.md": ""}).path
    write(home, {"notes.md": "", "code/todo.md": ""})
    for path in (shop, shop / "docs"):
        with pytest.raises(InvalidInput, match="It is not clear which runtime"):
            discovery.candidate_at(path)
    for path in (shop, shop.parent, home):
        with pytest.raises(InvalidInput, match="is or contains a git checkout or a home folder"):
            discovery.candidate_at(path, "markdown-folder")
    with pytest.raises(InvalidInput, match="not a memory folder"):
        discovery.candidate_at(shop / "README.md", "markdown-folder")
    assert discovery.candidate_at(shop / "docs", "markdown-folder").runtime.memories() == ["guide.md"]
    assert discovery.candidate_at(shop / "memory-bank/progress.md").runtime.name == "markdown"
