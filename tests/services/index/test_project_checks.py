"""Dead references in the findings of agents, on this machine and on one that syncs."""

import json

import pytest

from memory.core.errors import InvalidInput
from memory.core.git import Repository
from memory.core.store import discovery, mirrors
from memory.services.agents import added_agents
from memory.services.index import scan
from memory.services.review import open_findings
from memory.sync.local_agents import ChangeDetector
from tests.callers import live
from tests.repositories import Repo
from tests.reviewing import queue, sign_off
from tests.runtimes import add, claude_code, snapshot_of
from tests.support import open_agent, owner, run, run_failing
from tests.sync.fleet import AGENT, Computer, Dashboard

pytestmark = pytest.mark.django_db

SCRIPT = "scripts/deploy.sh"
MEMORY = {"MEMORY.md": f"- Likes tea\n- Deploy with `{SCRIPT}`\n"}
FILES = {SCRIPT: "echo private source\n", "README.md": "An example.\n"}


def waiting():
    return [(each.kind, each.line, each.message) for entry in queue() for each in entry.findings]


def removed_in(commit):
    return f"“{SCRIPT}” was removed in commit {commit[:10]}. Correct or remove the reference."


def test_a_commit_gives_a_memory_a_finding_until_a_reviewer_signs_it_off(home):
    repo = Repo.create(home / "code/shop", FILES)
    add(claude_code(home, MEMORY))
    scan.scan()
    assert waiting() == []

    commit = repo.commit({SCRIPT: None})
    scan.scan()
    assert waiting() == [("dead_reference", 2, removed_in(commit))]
    assert not queue()[0].risky

    sign_off(open_agent(AGENT), 1)
    repo.commit({"README.md": "Changed.\n"})
    scan.scan()
    assert waiting() == []
    assert [each.kind for each in open_findings.all_findings(open_agent(AGENT))] == ["dead_reference"]


def test_committed_rules_have_the_finding_and_stay_out_of_the_inbox(home):
    repo = Repo.create(home / "code/shop", {**FILES, "CLAUDE.md": f"Deploy with `{SCRIPT}`.\n"})
    rules = added_agents.add(owner(), discovery.rules_of(repo.path))
    commit = repo.commit({SCRIPT: None})
    scan.scan()
    assert [each.message for each in open_findings.all_findings(open_agent(rules.id))] == [removed_in(commit)]
    assert queue() == []


def test_a_tool_call_asks_git_nothing_and_the_finding_follows_its_line(home, monkeypatch):
    Repo.create(home / "code/shop", FILES).commit({SCRIPT: None})
    add(claude_code(home, MEMORY))
    scan.scan()
    with monkeypatch.context() as patch:
        patch.delattr(Repository, "ask")
        live(name=AGENT).replace("- Likes tea\n", "- Likes tea\n- Likes cake\n")
        scan.index_stale()
    assert [(kind, line) for kind, line, _ in waiting()] == [("dead_reference", 3)]


def test_an_index_link_to_no_file_is_reported_once(home):
    Repo.create(home / "code/shop", {"notes.md": "x\n", "README.md": "y\n"}).commit({"notes.md": None})
    add(claude_code(home, {"MEMORY.md": "- [Notes](notes.md)\n"}))
    scan.scan()
    assert [kind for kind, _, _ in waiting()] == ["runtime"]


def test_a_laptop_sends_only_the_finding_when_its_repository_changes(tmp_path):
    repo = Repo.create(tmp_path / "laptop/code/shop", FILES)
    laptop = Computer(tmp_path, "laptop", MEMORY)
    laptop.sync()
    assert waiting() == []

    commit = repo.commit({SCRIPT: None})
    laptop.sync()
    assert waiting() == [("dead_reference", 2, removed_in(commit))]
    profile = (Dashboard(laptop).open().snapshot.location.folder / mirrors.PROFILE_NAME).read_text()
    assert SCRIPT not in profile
    assert "private source" not in profile

    repo.commit(FILES)
    laptop.sync()
    assert waiting() == []


def test_a_running_sync_notices_a_commit(home, monkeypatch):
    repo = Repo.create(home / "code/shop", FILES)
    monkeypatch.setattr("memory.core.files.Stamp.recent", False)
    detector = ChangeDetector.over_agent(snapshot_of(claude_code(home, MEMORY)).location)
    assert not detector.changed
    repo.commit({SCRIPT: None})
    assert detector.changed


@pytest.mark.parametrize(
    "dead", [[], {"x": {"commit": "", "new_name": ""}}, {"a" * 32: {"commit": "<b>", "new_name": ""}}]
)
def test_a_machines_malformed_findings_are_refused(dead):
    profile = mirrors.Profile("claude-code", "MEMORY.md", "Shop", 100, "").dump()
    assert mirrors.Profile.load(profile).dead_paths == {}
    with pytest.raises(InvalidInput):
        mirrors.Profile.load(profile | {"dead_paths": dead})


@pytest.mark.slow
def test_lint_fails_a_pull_request_and_says_what_a_shallow_clone_hides(tmp_path):
    repo = Repo.create(tmp_path / "shop", {**FILES, "AGENTS.md": f"Deploy with `{SCRIPT}`.\n"})
    commit = repo.commit({SCRIPT: None})
    done = run_failing("lint", "--file", "AGENTS.md", cwd=repo.path)
    assert done.stdout == f"AGENTS.md:1: dead_reference: {removed_in(commit)}\n"

    clone = repo.clone(tmp_path / "clone", "--depth", "1")
    done = run("lint", "--file", "AGENTS.md", "--json", cwd=clone.path)
    assert json.loads(done.stdout) == []
    assert "shallow clone" in done.stderr
