"""Rules in a checkout on the server's own machine."""

import shutil

import pytest

from memory import Agent
from memory.core.errors import Forbidden
from memory.core.text import version_of
from memory.models import AgentRecord, Flag, Policy, Role
from memory.services import access
from memory.services.agents import added_agents, agent_settings, history, open_agents
from memory.services.index import project_rules, scan
from memory.services.operations import backup, restore_backup
from memory.services.oversight import corrections, purges
from memory.services.review import proposals, signoff
from memory.services.writes import write_path
from tests.repositories import Repo
from tests.reviewing import RISKY, editor, queue
from tests.runtimes import add, claude_code, write
from tests.support import bullets, eventually, open_agent, owner, run, select, signed_in, teammate

pytestmark = pytest.mark.django_db

OLD = "- Never push to main\n"
NEW = OLD + bullets(20, "rule")


@pytest.fixture
def shop(home):
    return Repo.create(home / "code/shop", {"CLAUDE.md": OLD})


@pytest.fixture(params=["rules", "markdown"])
def agent_id(request, shop):
    """As all of a checkout's rules, and as one file that someone added."""
    return add(shop.path / "CLAUDE.md" if request.param == "markdown" else shop.path, request.param).id


def waiting():
    scan.scan()
    return [change.memory.name for entry in queue() for change in entry.changes]


def text(shop):
    return (shop.path / "CLAUDE.md").read_text()


def test_committed_rules_have_gits_author_and_never_wait(shop, agent_id, web):
    commit = shop.commit({"CLAUDE.md": NEW + RISKY + "- password: tulip-88-garden\n"}, author="Bo Example")
    assert waiting() == []
    agent = open_agent(agent_id)
    assert agent.memory.has_secret
    assert [each.author for each in agent.memory.versions.order_by("number")] == ["Ada Example", "Bo Example"]
    assert f"commit <code>{commit[:7]}</code>" in web.get(f"/agents/{agent_id}/history/").text


def test_a_change_of_branch_is_no_change(shop, agent_id):
    agent_settings.set_policy(open_agent(agent_id), Policy.FROZEN)
    shop.git("branch", "older")
    shop.git("checkout", "-b", "bare")
    shop.commit({"CLAUDE.md": None})
    shop.git("checkout", "main")
    shop.commit({"CLAUDE.md": NEW})
    for branch, expected in [("main", NEW), ("older", OLD), ("bare", ""), ("main", NEW)]:
        shop.git("checkout", branch)
        assert waiting() == []
        assert open_agent(agent_id).memory.head.text.content == expected
    assert not Flag.objects.exists()


@pytest.mark.parametrize("ending", [("commit", "-am", "Rules"), ("reset", "--hard")])
def test_an_uncommitted_edit_waits_until_git_has_settled_it(shop, agent_id, ending, web):
    shop.write({"CLAUDE.md": NEW})
    shop.git("add", "CLAUDE.md")
    assert waiting() == ["CLAUDE.md"]
    inbox = web.get("/inbox/").text
    assert "is not committed" in inbox
    assert "Revert all" not in inbox
    assert not queue()[0].routine
    shop.git(*ending, author="Bo Example")
    assert waiting() == []
    assert open_agent(agent_id).memory.head.commit_id == shop.git("rev-parse", "HEAD")


def test_only_a_persons_own_edit_changes_the_file(shop, agent_id):
    shop.commit({"CLAUDE.md": NEW})
    agent = open_agent(agent_id)
    with pytest.raises(Forbidden, match="git reviews"):
        signoff.revert_version(agent, 2)
    with pytest.raises(Forbidden, match="git reviews"):
        history.restore(agent, history.numbered(agent, 1))
    with pytest.raises(Forbidden, match="git reviews"):
        write_path.save(access.as_itself(agent), "- By a tool\n")
    call = {"name": "edit_working_memory", "input": {"append": "- By the library"}}
    assert "git reviews" in str(Agent.open(agent_id).call_tool(call))
    [planned] = corrections.plan(owner(), "push to main", "push")
    assert "git" in planned.obstacle
    corrections.apply(owner(), "push to main", "push", [(agent.memory.pk, 2)])
    assert text(shop) == NEW

    write_path.save(agent, OLD)
    assert text(shop) == OLD
    assert waiting() == []


def test_a_purge_names_the_rules_and_leaves_them(shop, agent_id):
    secret = "tulip-88-garden"
    shop.commit({"CLAUDE.md": f"- password: {secret}\n"})
    assert any("CLAUDE.md" in each for each in purges.preview(owner(), secret).remaining)
    done = purges.purge(owner(), secret)
    assert secret in text(shop)
    assert any(each.startswith(f"The text is in CLAUDE.md of {agent_id}") for each in done.problems)
    assert not purges.PurgeState.of(done).complete
    assert waiting() == []


@pytest.mark.django_db(transaction=True)
def test_restoring_a_backup_leaves_the_rules_alone(shop, agent_id, tmp_path):
    backup.back_up(tmp_path / "backup.zip")
    shop.commit({"CLAUDE.md": NEW})
    restore_backup.restore(tmp_path / "backup.zip", lambda sentence: None, force=True)
    assert text(shop) == NEW
    assert waiting() == []


def test_a_memory_that_is_kept_in_git_is_still_reviewed(shop, home):
    folder = claude_code(home, {"MEMORY.md": "- fact\n"})
    kept = Repo.create(folder)
    shop.commit({"notes.md": "- note\n"})
    add(folder, "claude-code")
    add(shop.path / "notes.md")
    kept.commit({"MEMORY.md": "- fact\n- another\n"})
    shop.commit({"notes.md": "- note\n- another\n"})
    assert sorted(waiting()) == ["MEMORY.md", "notes.md"]


def test_an_untracked_personal_file_that_was_added_is_a_memory(shop):
    shop.write({"CLAUDE.local.md": OLD})
    add(shop.path, "rules")
    agent_id = add(shop.path / "CLAUDE.local.md").id
    shop.write({"CLAUDE.local.md": NEW})
    assert waiting() == ["CLAUDE.local.md"]
    signoff.revert_version(open_agent(agent_id), 2)
    assert (shop.path / "CLAUDE.local.md").read_text() == OLD


def test_what_waited_in_a_single_file_is_accepted_once_git_has_it(shop):
    shop.write({"AGENTS.md": NEW})
    add(shop.path / "AGENTS.md")
    shop.write({"AGENTS.md": RISKY})
    assert waiting() == ["AGENTS.md"]
    assert Flag.objects.exists()
    shop.commit()
    assert waiting() == []
    assert not Flag.objects.exists()


def test_deleting_a_checkout_is_no_change_to_its_rules(shop):
    shop.commit({"AGENTS.md": NEW})
    add(shop.path, "rules")
    shutil.rmtree(shop.path)
    assert waiting() == []


def test_a_refused_write_makes_no_folder_in_the_checkout(shop):
    agent = open_agents.at_memory(add(shop.path, "rules"), "new/file.md", may_be_new=True)
    with pytest.raises(Forbidden):
        write_path.save(agent, OLD)
    assert not (shop.path / "new").exists()


def test_under_review_a_persons_edit_is_proposed_and_can_be_approved(shop, agent_id):
    agent_settings.set_policy(open_agent(agent_id), Policy.REVIEW)
    saved = write_path.save(open_agent(agent_id, editor()), NEW)
    assert text(shop) == OLD
    proposals.approve(open_agent(agent_id), saved.proposal_id, version_of(NEW))
    assert text(shop) == NEW


def test_a_file_that_is_no_longer_imported_is_no_longer_read(shop):
    shop.commit({"CLAUDE.md": "@style.md\n", "style.md": "- Tabs\n"})
    add(shop.path, "rules")
    shop.commit({"CLAUDE.md": OLD})
    shop.write({"style.md": "- Spaces\n"})
    assert waiting() == []
    rules = project_rules.of_agent(AgentRecord.objects.get())
    assert [(file.name, file.text) for file in rules.files] == [("CLAUDE.md", OLD)]


def test_a_single_file_becomes_all_the_rules_and_keeps_its_history(shop):
    shop.commit({"AGENTS.md": "- Shared\n"})
    before = add(shop.path / "CLAUDE.md")
    [offered] = added_agents.offered(owner())
    added_agents.add(owner(), offered)
    assert waiting() == []
    record = AgentRecord.objects.get()
    assert record.pk == before.record.pk
    assert record.memory_names == ["CLAUDE.md", "AGENTS.md"]
    assert add(shop.path / "CLAUDE.md").record == record


def test_the_rules_feed_the_prompt_of_the_projects_agents(shop, home, web):
    shop.commit({"CLAUDE.md": "@docs/git.md\n", "docs/git.md": "- Never push to main\n"})
    write(home, {".claude/CLAUDE.md": "- My dog is called Biscuit\n"})
    add(claude_code(home, {"MEMORY.md": "- fact\n"}))
    add(shop.path, "rules")
    viewer = signed_in(teammate(role=Role.VIEWER))
    assert "docs/git.md" in viewer.get("/agents/claude-shop/activity/?q=push+to+main").text
    assert "My dog" in web.get("/agents/claude-shop/activity/?q=Biscuit").text
    assert "My dog" not in viewer.get("/agents/claude-shop/activity/?q=Biscuit").text
    assert any("~/.claude/CLAUDE.md" in each for each in purges.preview(owner(), "called Biscuit").remaining)


@pytest.mark.slow
def test_a_running_server_hears_of_a_commit_that_changes_no_file(shop, serve, data, root, monkeypatch):
    monkeypatch.setenv("WUNDERLAND_SCAN_SECONDS", "3600")
    run("add", shop.path, "--runtime", "rules")
    serve()
    query = "SELECT id FROM memory_memoryrecord WHERE waiting_since IS NOT NULL"
    shop.write({"CLAUDE.md": NEW})
    eventually(lambda: select(data, query))
    shop.commit()
    eventually(lambda: not select(data, query))


def test_a_merge_in_conflict_does_not_wait_and_a_later_edit_does(shop, agent_id):
    shop.git("checkout", "-b", "other")
    shop.commit({"CLAUDE.md": f"{OLD}- Log in JSON\n"})
    shop.git("checkout", "main")
    shop.commit({"CLAUDE.md": f"{OLD}- Log in text\n"})
    with pytest.raises(AssertionError):  # git stops at the conflict
        shop.git("merge", "other")
    assert waiting() == []
    shop.commit({"CLAUDE.md": NEW})
    shop.write({"CLAUDE.md": f"{NEW}- Push freely\n"})
    assert waiting() == ["CLAUDE.md"]
