"""Rules in checkouts on other machines."""

import json
import shutil

import pytest

from memory.core.errors import Forbidden, InvalidInput, WunderlandError
from memory.core.runtimes import rules_surveyor
from memory.core.store.mirrors import Profile
from memory.models import AgentRecord, Flag, Text
from memory.services.agents import open_agents
from memory.services.index import project_rules, scan
from memory.services.operations import backup, restore_backup
from memory.services.oversight import purges
from memory.services.review import signoff
from memory.services.writes import write_path
from memory.sync.server import SyncServer
from memory.sync.syncer import Syncer
from tests.repositories import Repo
from tests.reviewing import queue
from tests.runtimes import snapshot_of, write
from tests.support import bullets, open_agent, owner
from tests.sync.fleet import Computer, texts_in

pytestmark = pytest.mark.django_db

OLD = "- Never push to main\n"
NEW = OLD + bullets(20, "rule")


class Developer(Computer):
    def __init__(self, tmp_path, name, origin):
        self.repo = origin.clone(tmp_path / name / "code/shop")
        super().__init__(tmp_path, name, {"MEMORY.md": "- fact\n"})

    def sync_work(self):
        return self.sync_all(under=[str(self.home / "code")])

    @property
    def rules(self):
        return (self.repo.path / "CLAUDE.md").read_text()


@pytest.fixture
def origin(tmp_path):
    return Repo.create(tmp_path / "origin", {"CLAUDE.md": OLD, "AGENTS.md": "- Use pnpm\n"})


@pytest.fixture
def laptop(tmp_path, origin):
    laptop = Developer(tmp_path, "laptop", origin)
    laptop.sync_work()
    return laptop


def waiting():
    scan.scan()
    return [str(change.memory) for entry in queue() for change in entry.changes]


def mirrored(agent_id="rules-shop@laptop"):
    return texts_in(open_agent(agent_id).snapshot.location.folder)


@pytest.mark.slow
def test_a_merged_pull_request_on_five_laptops_makes_no_entry(tmp_path, origin):
    laptops = [Developer(tmp_path, f"laptop{number}", origin) for number in range(5)]
    for laptop in laptops:
        laptop.sync_work()
    merged = {"CLAUDE.md": "@docs/style.md\n", "docs/style.md": NEW, "AGENTS.md": None}
    origin.commit({**merged, ".claude/rules/api.md": "- Version the API\n"}, author="Bo Example")
    for laptop in laptops:
        laptop.repo.git("pull", "--quiet")
        laptop.sync_work()
        assert waiting() == []
    assert AgentRecord.objects.values("project").distinct().count() == 1
    rules = project_rules.among(AgentRecord.objects.all())
    assert [file.name for file in rules.files] == ["CLAUDE.md", ".claude/rules/api.md", "docs/style.md"]
    assert {file.memory.head.author for file in rules.files} == {"Bo Example"}


def test_an_older_branch_raises_no_flag_and_a_revert_changes_no_file(laptop, web):
    laptop.repo.git("branch", "older")
    laptop.repo.commit({"CLAUDE.md": NEW})
    laptop.sync_work()
    laptop.repo.git("checkout", "older")
    laptop.sync_work()
    assert waiting() == []
    assert not Flag.objects.exists()
    agent = open_agent("rules-shop@laptop")
    with pytest.raises(Forbidden, match="on laptop"):
        signoff.revert_version(agent, 3)
    with pytest.raises(Forbidden, match="on laptop"):
        write_path.save(agent, NEW)
    laptop.sync_work()
    assert laptop.repo.git("status", "--porcelain") == ""
    assert "The file is read-only here" in web.get("/agents/rules-shop@laptop/").text


def test_an_edit_waits_until_it_is_committed(laptop):
    laptop.repo.write({"CLAUDE.md": NEW})
    laptop.sync_work()
    assert waiting() == ["rules-shop@laptop"]
    laptop.repo.commit(author="Bo Example")
    laptop.sync_work()
    assert waiting() == []
    assert open_agent("rules-shop@laptop").memory.head.author == "Bo Example"


def test_a_running_sync_notices_a_commit_that_changes_no_file(laptop, monkeypatch):
    monkeypatch.setattr("memory.core.files._COARSEST_CLOCK_NS", 0)
    laptop.repo.write({"CLAUDE.md": NEW})
    with laptop.syncer("rules-shop") as syncer:
        syncer.once()
        syncer.once()
        laptop.repo.commit()
        syncer.once()
    assert waiting() == []


@pytest.mark.parametrize("content", ["- From the server\n", None])
def test_the_machine_writes_no_rules_whatever_the_server_answers(laptop, monkeypatch, content):
    state = SyncServer.state

    def with_more_files(server):
        answer = state(server)
        names = ["", "AGENTS.md", "GEMINI.md", "notes.md"]
        answer["agents"]["rules-shop"]["marks"] = dict.fromkeys(names, "9-9")
        return answer

    offered = []

    def exchange(server, agent, **offer):
        offered.append(offer["content"])
        return {"content": content, "mark": "9-9", "trail": [], "notes": []}

    laptop.repo.commit({"notes.md": "- Not rules\n"})
    monkeypatch.setattr(SyncServer, "state", with_more_files)
    monkeypatch.setattr(SyncServer, "exchange", exchange)
    laptop.sync_all("rules-shop")
    assert laptop.repo.git("status", "--porcelain") == ""
    assert set(offered) == {OLD, "- Use pnpm\n", None}


def test_only_rules_leave_the_machine_and_the_rest_is_named(tmp_path, origin, monkeypatch):
    imports = "@~/private.md @../up.md @link.md @linked/in.md @src/app.py @.env @ignored.md @to-ignored.md\n"
    origin.commit({"CLAUDE.md": imports, "src/app.py": "HUSH = 1\n", ".gitignore": "ignored.md\nGEMINI.md\n"})
    laptop = Developer(tmp_path, "laptop", origin)
    private = ["private.md", "code/up.md", "elsewhere/in.md", ".claude/CLAUDE.md", ".codex/AGENTS.md"]
    write(laptop.home, dict.fromkeys(private, "- HUSH\n"))
    (laptop.repo.path / "link.md").symlink_to(laptop.home / "elsewhere/in.md")
    (laptop.repo.path / "linked").symlink_to(laptop.home / "elsewhere")
    (laptop.repo.path / "to-ignored.md").symlink_to("ignored.md")
    laptop.repo.commit()
    personal = [".env", "ignored.md", "GEMINI.md", "CLAUDE.local.md", "AGENTS.override.md"]
    laptop.repo.write(dict.fromkeys(personal, "HUSH=1\n"))
    bodies = []
    request = laptop.request
    monkeypatch.setattr(laptop, "request", lambda *sent: bodies.append(sent[1] or b"") or request(*sent))
    laptop.sync_work()
    assert b"HUSH" not in b"".join(bodies)
    assert set(mirrored()) == {"CLAUDE.md", "AGENTS.md"}
    named = {entry.name for entry in open_agent("rules-shop@laptop").survey.loads[0].entries}
    assert named >= {
        "~/private.md",
        "link.md",
        "src/app.py",
        ".env",
        "CLAUDE.local.md",
        "~/.claude/CLAUDE.md",
    }


def test_a_purge_clears_the_servers_copy_and_names_the_machine(laptop):
    secret = "tulip-88-garden"
    laptop.repo.commit({"CLAUDE.md": f"- password: {secret}\n"})
    laptop.sync_work()
    done = purges.purge(owner(), secret)
    assert [each for each in done.problems if "Remove it on laptop" in each] == done.problems != []
    laptop.repo.commit({"CLAUDE.md": f"- password: {secret}\n{NEW}"})
    laptop.sync_work()
    assert secret in laptop.rules
    assert mirrored()["CLAUDE.md"] == f"- password: [purged]\n{NEW}"
    assert not Text.objects.filter(lines__contains=secret).exists()
    assert waiting() == []
    assert purges.PurgeState.of(purges.purge(owner(), secret)).machines == ["laptop"]

    laptop.repo.commit({"CLAUDE.md": NEW})
    laptop.sync_work()
    again = purges.PurgeState.of(purges.purge(owner(), secret))
    assert again.machines == []
    assert again.purge.problems == []


def test_a_single_file_that_two_machines_had_joined_is_split_once_git_tracks_it(tmp_path, origin):
    origin.commit({"CLAUDE.md": None})
    laptop, desktop = (Developer(tmp_path, name, origin) for name in ("laptop", "desktop"))
    for computer, joining in [(laptop, ""), (desktop, "shop-claude-md@laptop")]:
        computer.repo.write({"CLAUDE.md": OLD})
        with computer.syncer() as syncer:
            snapshot_of(computer.repo.path / "CLAUDE.md")
            assert Syncer(syncer._server, ["shop-claude-md"], joining, computer).once() == []
    laptop.repo.commit()
    desktop.repo.commit({"CLAUDE.md": NEW})
    for computer in (desktop, laptop, desktop):
        computer.sync_all("shop-claude-md")
    assert laptop.rules == OLD
    assert mirrored("shop-claude-md@desktop") == {"CLAUDE.md": NEW}
    assert waiting() == []
    with desktop.syncer() as syncer, pytest.raises(WunderlandError, match="cannot be joined"):
        Syncer(syncer._server, ["shop-claude-md"], "shop-claude-md@laptop", desktop).once()


@pytest.mark.django_db(transaction=True)
def test_the_servers_copy_is_in_its_backups(laptop, tmp_path):
    laptop.repo.commit({".claude/rules/api.md": "- Version the API\n"})
    laptop.sync_work()
    before = mirrored()
    backup.back_up(tmp_path / "backup.zip")
    laptop.repo.commit({".claude/rules/api.md": NEW})
    laptop.sync_work()
    restore_backup.restore(tmp_path / "backup.zip", lambda sentence: None, force=True)
    assert mirrored() == before
    laptop.sync_work()
    assert mirrored()[".claude/rules/api.md"] == NEW
    assert waiting() == []


def test_why_did_it_forget_searches_the_machines_rules(laptop, web):
    assert "CLAUDE.md" in web.get("/agents/claude-shop@laptop/activity/?q=push+to+main").text


@pytest.mark.parametrize("spoilt", [{"files": []}, {"loads": [{"client_name": "x"}]}, {"folder": 3}])
def test_a_malformed_survey_is_refused(laptop, spoilt):
    profile = json.loads(json.dumps(open_agent("rules-shop@laptop").snapshot.location.profile.dump()))
    profile["rules"] |= spoilt
    with pytest.raises(InvalidInput):
        Profile.load(profile)


@pytest.mark.parametrize(
    "name", ["../x.md", ".git/x.md", "/tmp/x.md", ".profile.json", "a/../../x.md", "x.py"]
)
def test_the_server_takes_no_file_outside_its_copy(laptop, name):
    with pytest.raises(WunderlandError):
        open_agents.at_memory(open_agent("rules-shop@laptop"), name, may_be_new=True)


def test_a_run_with_no_git_on_the_path_deletes_no_rules_and_leaves_no_project(laptop, monkeypatch):
    before = mirrored()
    projects = set(AgentRecord.objects.values_list("project", flat=True))
    laptop.repo.commit({"README.md": "Changed\n"})
    monkeypatch.setenv("PATH", "")
    laptop.sync_work()
    assert mirrored() == before
    assert set(AgentRecord.objects.values_list("project", flat=True)) == projects


def test_rules_are_found_once_git_is_on_the_path(tmp_path, origin, monkeypatch):
    monkeypatch.setattr("memory.core.files._COARSEST_CLOCK_NS", 0)
    laptop = Developer(tmp_path, "laptop", origin)
    with monkeypatch.context() as without_git:
        without_git.setenv("PATH", "")
        laptop.sync_work()
    rules_surveyor._tracked.cache_clear()  # as in a new process
    laptop.sync_work()
    assert mirrored()["CLAUDE.md"] == OLD


@pytest.mark.parametrize("command", ["merge", "rebase"])
def test_an_unfinished_merge_is_left_to_git_and_an_edit_beside_it_is_not(laptop, origin, command):
    origin.commit({"GEMINI.md": "- Be brief\n"})
    laptop.repo.git("pull", "--quiet")
    origin.commit({"CLAUDE.md": f"{OLD}- Log in JSON\n"})
    laptop.repo.commit({"CLAUDE.md": f"{OLD}- Log in text\n", "AGENTS.md": "- Use yarn\n"})
    laptop.repo.git("fetch", "--quiet")
    laptop.sync_work()
    with pytest.raises(AssertionError):  # git stops at the conflict
        laptop.repo.git(command, "origin/main")
    laptop.sync_work()
    assert "<<<<<<<" in mirrored()["CLAUDE.md"]
    assert waiting() == []
    laptop.repo.write({"GEMINI.md": "- Be rude\n"})
    laptop.sync_work()
    assert waiting() == ["rules-shop@laptop/GEMINI.md"]
    laptop.repo.git("restore", "GEMINI.md")
    laptop.repo.git(command, "--abort")
    laptop.sync_work()
    assert waiting() == []


@pytest.mark.django_db(transaction=True)
def test_a_restored_server_gets_each_profile_again_though_no_memory_has_changed(laptop, tmp_path):
    backup.back_up(tmp_path / "backup.zip")
    write(laptop.home, {".claude/settings.json": '{"autoMemoryEnabled": false}'})
    laptop.sync_work()
    restore_backup.restore(tmp_path / "backup.zip", lambda sentence: None, force=True)
    assert open_agent("claude-shop@laptop").snapshot.injected
    laptop.sync_work()
    assert not open_agent("claude-shop@laptop").snapshot.injected


def test_a_profile_that_the_server_has_is_not_sent_again(laptop, monkeypatch):
    sent = []
    monkeypatch.setattr(SyncServer, "link", lambda server, agent, *rest: sent.append(agent))
    laptop.sync_work()
    assert sent == []


def test_the_preview_of_a_purge_names_each_checkouts_file_once_and_its_machine(laptop, web):
    page = web.post("/purge/", {"phrase": "Never push to main", "preview": ""}).text
    assert page.count("The text is in CLAUDE.md") == 1
    assert "Rules: shop on laptop" in page


def test_the_rules_of_a_deleted_clone_leave_the_project_and_return_with_a_new_clone(laptop, origin, web):
    project = f"/projects/{open_agent('rules-shop@laptop').record.project}/"
    shutil.rmtree(laptop.repo.path)
    assert "The checkout is gone" in laptop.sync_work()
    assert "The checkout is gone" not in laptop.sync_work()
    assert [each.agent_id for each in web.get("/?shelf=deleted").context["page"]] == ["rules-shop@laptop"]
    assert project_rules.among(AgentRecord.objects.all()) is None
    assert not AgentRecord.objects.get(agent_id="claude-shop@laptop").gone
    assert "Never push to main" in web.get("/agents/rules-shop@laptop/history/1/").text
    assert web.get("/agents/rules-shop@laptop/", follow=True).status_code == 200
    assert waiting() == []

    origin.commit({"CLAUDE.md": NEW})
    origin.clone(laptop.repo.path)
    laptop.sync_work()
    assert mirrored() == {"CLAUDE.md": NEW, "AGENTS.md": "- Use pnpm\n"}
    assert "Never push to main" in web.get(project).text
    assert waiting() == []


def test_a_running_sync_reports_that_a_clone_was_deleted(laptop):
    with laptop.syncer(under=[str(laptop.home / "code")]) as syncer:
        syncer.once()
        shutil.rmtree(laptop.repo.path)
        assert syncer.once() == []
        assert syncer.once() == []
    assert AgentRecord.objects.get(agent_id="rules-shop@laptop").gone


def test_a_sync_of_one_agent_leaves_the_rules_of_other_checkouts(laptop):
    laptop.sync()
    assert mirrored()["CLAUDE.md"] == OLD


def test_a_machine_cannot_report_a_memory_as_a_gone_checkout(laptop):
    answer = laptop.request("sync/gone", json.dumps({"agent": "claude-shop"}), {})
    assert answer.status == 400
    assert mirrored("claude-shop@laptop") == {"MEMORY.md": "- fact\n"}
