"""A reviewer's own save is accepted as it is made, and a revert gives what was accepted."""

from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from threading import Barrier

import pytest
from django.apps import apps
from django.db import connection

from memory.core.errors import Outdated
from memory.core.merge.diff import ALL, diff
from memory.models import AuditEntry, MemoryRecord, Role, Version
from memory.services.access import Actor
from memory.services.agents import agent_settings, edits, history
from memory.services.history import baseline, lines, versions
from memory.services.index import scan
from memory.services.review import open_findings, signoff
from memory.services.writes import write_path
from tests.callers import live
from tests.reviewing import editor, editor_saves, kinds, queue, sign_off, under
from tests.support import bullets, open_agent, owner, teammate

pytestmark = pytest.mark.django_db
OWN_SAVES = "memory.migrations.0028_own_saves"
SECRET = "- password: tulip-88-garden\n"


def save(text, actor=None, **options):
    return write_path.save(open_agent(actor=actor), text, **options)


def revert_all():
    agent = open_agent()
    signoff.decide([signoff.Choice(agent, None, agent.memory.head.number, [ALL])])


def sign_off_latest():
    sign_off(open_agent(), open_agent().memory.head.number)


def risky_kinds():
    scan.scan()
    return [finding.kind for entry in queue() if entry.risky for finding in entry.findings]


@pytest.mark.parametrize(
    "write",
    [
        lambda: save("- base\n- mine\n"),
        lambda: save("- base\n- mine\n", Actor.owner()),
        lambda: edits.toggle_pin(open_agent(), 1, open_agent().snapshot.version),
        lambda: edits.reset_to_template(open_agent(), open_agent().snapshot.version),
        lambda: edits.add_missing_sections(open_agent()),
        lambda: history.restore(open_agent(), history.numbered(open_agent(), 1)),
        lambda: history.put_back(open_agent(), lines.removed(open_agent().memory).first().pk),
    ],
    ids=["editor", "command", "pin", "reset", "sections", "restore", "put back"],
)
def test_what_a_reviewer_saves_does_not_wait(root, write):
    path = under("open", root, "- base\n- gone\n")
    save("- base\n")
    write()
    assert open_agent().memory.head.number == 3
    assert baseline.accepted(open_agent().memory) == path.read_text()
    assert queue() == []


def test_what_an_editor_saves_waits(root):
    path = under("open", root)
    editor_saves("- base\n- hers\n")
    revert_all()
    assert path.read_text() == "- base\n"


def test_the_findings_of_a_reviewers_save_still_show(root):
    under("open", root)
    save(f"- base\n{SECRET}")
    assert risky_kinds() == ["secret"]
    assert not queue()[0].unreviewed


@pytest.mark.parametrize(
    ("accepted", "theirs", "mine", "reverted"),
    [
        ("- a\n", "- a\n- theirs\n", "- a\n- theirs\n- mine\n", "- a\n- mine\n"),
        ("- a\n- b\n", "- b\n", "- b\n- mine\n", "- a\n- b\n- mine\n"),
        ("- Port: 1000\n", "- Port: 2000\n- x\n", "- Port: 3000\n- x\n", "- Port: 3000\n"),
        ("- a\n- Port: 1000\n", "- a\n- Port: 2000\n- x\n", "- a\n- x\n", "- a\n"),
        ("- a\n", "- a\n- Port: 1000\n- x\n", "- a\n- Port: 2000\n- x\n", "- a\n- Port: 2000\n"),
        ("- a\n- Port: 1000\n", "- a\n- x\n", "- a\n- Port: 2000\n- x\n", "- a\n- Port: 2000\n"),
        ("- a\n", "- a\n## New\n- x\n", "- a\n## New\n- x\n- mine\n", "- a\n## New\n- mine\n"),
        ("- a\n", "- a\n## New\n- x\n- y\n", "- a\n## New\n- y\n", "- a\n"),
        ("- a\n", "- a\n## New things\n- x\n", "- a\n## Newer things\n- x\n", "- a\n## Newer things\n"),
        ("- a\n", "- x\n- a\n```\nls\n```\n", "- x\n- a\n```\nls\npwd\n```\n", "- a\n```\nls\npwd\n```\n"),
    ],
)
def test_only_the_reviewers_own_change_is_accepted_beside_others_that_wait(
    root, accepted, theirs, mine, reverted
):
    path = under("open", root, accepted)
    path.write_text(theirs)
    save(mine)
    revert_all()
    assert path.read_text() == reverted
    assert queue() == []


def test_what_a_reviewers_draft_was_merged_with_still_waits(root):
    path = under("open", root)
    seen = open_agent().snapshot.version
    path.write_text("- theirs\n- base\n")
    save("- base\n- mine\n", base_version=seen)
    assert queue()[0].changes[0].diff.added_lines() == ["- theirs"]


def test_a_save_that_is_finished_after_a_crash_is_accepted(root, monkeypatch):
    path = under("open", root)
    path.write_text("- theirs\n- base\n")
    agent = open_agent()

    def killed(*arguments, **options):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patched.setattr(versions, "record_save", killed)
        write_path.save(agent, "- theirs\n- base\n- mine\n")
    revert_all()
    assert path.read_text() == "- base\n- mine\n"


@pytest.mark.parametrize("scope", ["owner", "all", "agent", "label"])
def test_a_reviewers_save_from_before_the_upgrade_is_accepted(root, scope):
    path = under("open", root, bullets(4))
    agent_settings.set_owner_and_labels(open_agent(), None, ["support"])
    record = open_agent().record
    scopes = {"agent": {"agent": record}, "label": {"label": record.labels.get()}}
    reviewer = owner() if scope == "owner" else teammate("kim", Role.REVIEWER, **scopes.get(scope, {}))
    path.write_text(f"- theirs\n{bullets(4)}")
    editor_saves("- theirs\n- mine\n")
    editor_saves("- theirs\n- mine\n- the editor's\n")
    Version.objects.filter(number=3).update(author=reviewer.name)

    import_module(OWN_SAVES).mark_own_saves(apps, None)
    MemoryRecord.objects.update(files_digest="")  # as new code does to the index
    assert risky_kinds() == []
    revert_all()
    assert path.read_text() == "- mine\n"


@pytest.mark.parametrize("remover", [owner, editor])
@pytest.mark.parametrize("removal_is_signed_off", [False, True])
def test_a_secret_that_was_signed_off_and_removed_is_risky_when_it_returns(
    root, remover, removal_is_signed_off
):
    under("open", root)
    live().append(SECRET)
    sign_off_latest()
    save("- base\n", remover())
    if removal_is_signed_off and queue():
        sign_off_latest()
    live().append(SECRET)
    assert "secret" in risky_kinds()


def test_a_signed_off_secret_is_risky_again_only_when_it_is_written_again(root):
    path = under("open", root, f"## One\n{SECRET}## Two\n")
    sign_off_latest()
    path.write_text(f"## One\n{SECRET}## Two\n- harmless\n")
    assert risky_kinds() == []
    path.write_text(f"## One\n{SECRET}## Two\n- harmless\n{SECRET}")
    assert "secret" in risky_kinds()


def test_a_late_sign_off_does_not_cover_a_finding_that_came_after_its_page(root):
    under("open", root)
    live().append("- new")
    save(f"- base\n- new\n{SECRET}")
    sign_off(open_agent(), 2)
    assert risky_kinds() == ["secret"]


@pytest.mark.parametrize(("policy", "status"), [("open", "saved"), ("guarded", "pending")])
def test_dismissing_a_rejected_line_does_not_hide_its_next_return(root, policy, status):
    under("open", root)
    live().append("- The boss likes spam")
    revert_all()
    live().append("- The boss likes spam")
    open_findings.dismiss(open_agent(), open_findings.flags(open_agent())[0].finding.key)
    revert_all()
    agent_settings.set_policy(open_agent(), policy)
    answer = live().append("- The boss likes spam")
    assert answer["status"] == status
    assert kinds(answer) == ["rejected_before"]
    assert risky_kinds() == ["rejected_before"]


@pytest.mark.parametrize(
    ("reworded", "undo"),
    [
        (bullets(7).replace("keeping", "having", 2), "revert"),
        (bullets(7).replace("keeping", "having", 2), "restore"),
        (f"{bullets(5)}- Quite another thing\n- And something else\n", "revert"),
    ],
)
def test_a_file_that_is_deleted_twice_loses_only_the_lines_that_it_had(root, reworded, undo):
    path = under("open", root, bullets(7))
    live().rewrite(reworded)
    path.unlink()
    if undo == "revert":
        signoff.revert_version(open_agent(), 3)
    else:
        history.restore(open_agent(), history.numbered(open_agent(), 2))
    assert path.read_text() == reworded
    path.unlink()
    assert signoff.net_change(open_agent().memory).removed == 7


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("ticks", [([], []), ([], [ALL]), ([ALL], [ALL]), (["new-2"], ["new-3"])])
def test_of_two_reviewers_at_once_the_second_is_refused(root, ticks):
    path = under("open", root)
    live().update("- base\n- one\n- two\n")
    reviewers = [open_agent(), open_agent(actor=teammate())]
    together = Barrier(2)

    def decide(agent, reverted):
        together.wait()
        try:
            signoff.decide([signoff.Choice(agent, 1, 2, reverted)])
        except Outdated:
            return None
        finally:
            connection.close()
        return agent.actor.name, diff("- base\n", "- base\n- one\n- two\n").without(reverted)

    with ThreadPoolExecutor(2) as threads:
        [(winner, text)] = filter(None, threads.map(decide, reviewers, ticks))
    assert path.read_text() == text
    assert [entry.person for entry in AuditEntry.objects.filter(action="decide")] == [winner]
    assert queue() == []


def test_a_reverted_removal_returns_to_where_it_was_although_a_line_was_added_since(root):
    under("open", root, "- base\n- removed\n")
    number = editor_saves("- base\n").agent.memory.head.number
    editor_saves("- base\n- added\n")
    assert signoff.revert_version(open_agent(), number).text == "- base\n- removed\n- added\n"
