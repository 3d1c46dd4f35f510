"""What retention takes, what it never takes, and that what stays still works."""

from datetime import timedelta
from io import StringIO
from uuid import uuid4

import pytest
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.db import connection
from django.db.models import F
from django.utils import timezone

from memory import models
from memory.core import deltas
from memory.core.errors import InvalidInput
from memory.core.markdown.excerpts import excerpts
from memory.core.markdown.layout import ENTRIES
from memory.core.markdown.outline import outline
from memory.models import AuditEntry, Line, Policy, Proposal, Receipt, Role, SyncConflict, Text, Version
from memory.services.agents import agent_settings, history
from memory.services.history import baseline, lines
from memory.services.oversight import corrections, purges
from memory.services.retention import batches, prune, unused_texts
from memory.services.review import comments, outcomes, proposals
from memory.services.writes import write_path
from tests.callers import live
from tests.doors import output
from tests.reviewing import decide, editor, sign_off
from tests.services.machines.test_exchange import Machine
from tests.support import bullets, facts, make_agent, open_agent, owner, teammate

pytestmark = pytest.mark.django_db
BASE = bullets(8)


@pytest.fixture
def keep(settings):
    def for_30_days(*kinds):
        for kind in kinds:
            setattr(settings, f"KEEP_{kind}_DAYS", "30")

    return for_30_days


def save(*texts, name="ada", actor=None):
    for text in texts:
        write_path.save(open_agent(name, actor), text)


def sign_off_latest(name="ada"):
    if open_agent(name).awaits_review:
        sign_off(open_agent(name), open_agent(name).memory.head.number)


def age(days=40, **which):
    """Make versions that old, and all of one day."""
    noon = timezone.now().replace(hour=12) - timedelta(days=days)
    Version.objects.filter(**which).update(created_at=noon)


def kept(name="ada"):
    connection.check_constraints()
    return {version.number: version.text.content for version in history.versions(open_agent(name))}


def statuses(count):
    return [f"{BASE}- Status is at step {number}\n" for number in range(count)]


def command(*arguments):
    out = StringIO()
    call_command("prune", *arguments, stdout=out, stderr=out)
    return out.getvalue()


def test_old_versions_are_thinned_to_the_last_of_each_day_and_only_when_asked(root, keep, web, monkeypatch):
    monkeypatch.setattr(deltas, "MOST_BURDEN", 15_000)  # so that whole texts go too
    monkeypatch.setattr(batches, "SIZE", 3)
    make_agent(root, text=BASE)
    save(*statuses(13))
    sign_off_latest()
    age(41, number__lte=7)
    age(40, number__range=(8, 11))
    before = kept()
    assert "All history is kept" in command()
    keep("VERSIONS")
    assert "Would prune 8 versions, 0 removed lines" in command("--dry-run")
    assert kept() == before

    assert "Pruned 8 versions" in command()
    assert kept() == {number: before[number] for number in (1, 7, 11, 12, 13, 14)}
    assert Text.objects.count() == 6
    assert not Text.objects.filter(lines__contains="step 3").exists()
    assert AuditEntry.objects.filter(action="prune").count() == 1
    assert "Pruned 0 versions" in command()
    page = web.get("/agents/ada/history/11/").text
    assert "compared with 7" in page
    assert "3 pruned versions" in page
    assert "has been pruned" in web.get("/agents/ada/history/9/").text
    save(before[9], before[7])
    assert kept()[16] == before[7]


def test_nothing_is_pruned_from_the_last_sign_off_on(root, keep):
    keep("VERSIONS", "REMOVED_LINES")
    make_agent(root, text=BASE)
    save(*statuses(6), actor=editor())
    sign_off(open_agent(), 4)
    age()
    assert "Kept until the inbox is signed off: 3 old versions" in command()
    assert sorted(kept()) == [1, 4, 5, 6, 7]
    assert [line.removed_in.number for line in lines.removed(open_agent().memory)] == [7, 6, 5]
    assert baseline.accepted(open_agent().memory) == statuses(3)[2]


def test_blame_keeps_its_writers_and_every_removed_line_goes_back_under_its_parents(root, keep, web):
    keep("VERSIONS")
    start = "# People\n\nAnn\n---\n- tea\n\n## Bob\n- coffee\n\n| Day | Room |\n|---|---|\n| Mon | 1 |\n"
    full = (
        start.replace("- tea\n", "- tea\n- Health\n  - nuts\n")
        + "| Tue | 2 |\n\n## Cyd\nNever:\n- call late\n\n```\nport: 80\n```\n"
    )
    path = make_agent(root, text=start)
    save(full)
    save(start + "\n- by the teammate\n", actor=teammate())
    save(start + "\n- by the teammate\n- last\n")
    sign_off_latest()
    age()
    assert prune.prune().versions == 2

    agent = open_agent()
    blamed = {
        each.text: each.version for each in lines.blame(agent.memory, agent.snapshot.text, range(1, 16))
    }
    assert blamed["- by the teammate"].author == "mate"
    for tab in ("blame", "removed"):
        page = web.get(f"/agents/ada/{tab}/").text
        assert "mate" in page
        assert "/history/3/" not in page
    while line := lines.removed(agent.memory).last():
        history.put_back(open_agent(), line.pk)
    assert facts(path.read_text()) == facts(full) | {"People > Bob > by the teammate", "People > Bob > last"}


def test_an_entry_is_kept_whole_for_putting_back():
    text = "first\n§\nBob likes\nstrong tea\n§\nlast\n"
    key = outline(text).fact_keys[3]
    assert excerpts(text, {key}, ENTRIES) == {key: "Bob likes\nstrong tea\n"}


@pytest.mark.django_db(transaction=True)
def test_a_pruned_line_is_still_purged_and_with_its_own_setting_goes_altogether(root, keep):
    keep("VERSIONS")
    make_agent(root, text=BASE)
    save(f"{BASE}- Wifi Tulip-88\n", *statuses(2))
    sign_off_latest()
    age()
    prune.prune()
    assert purges.PurgeState.of(purges.purge(owner(), "Tulip-88")).complete
    saved = history.put_back(open_agent(), Line.objects.get(text="- Wifi [purged]").pk)
    assert "- Wifi [purged]\n" in saved.in_file

    keep("REMOVED_LINES")
    assert prune.prune().removed_lines == 1
    assert not Line.objects.filter(text__contains="step 0").exists()


def test_closed_proposals_go_and_what_is_open_stays_with_its_versions(root, keep):
    make_agent(root, text=BASE)
    agent_settings.set_policy(open_agent(), Policy.REVIEW)
    answers = []
    for number in range(5):
        for line in (f"- Idea {number}", f"- Revised {number}"):
            answer = output(live(f"s{number}").call_tool, "edit_working_memory", append=line)
        answers.append(answer)
        if number != 1:
            decide(proposals.approve, answer)
    pending, discussed = (Proposal.objects.get(pk=answers[each]["proposal_id"]) for each in (1, 3))
    comments.start(open_agent(), "Why?", proposal=discussed)
    was = (
        pending.base,
        pending.content,
        pending.revisions.get().content,
        outcomes.of(discussed).applied[0].diff.added_lines(),
    )
    age()
    Proposal.objects.update(decided_at=F("decided_at") - timedelta(days=40))
    keep("VERSIONS")
    assert prune.prune().versions == 0  # each proposal still shows what it changed

    keep("PROPOSALS")
    foreseen = prune.prune(dry_run=True)
    assert prune.prune() == foreseen == prune.Pruned(versions=1, proposals=3)
    assert sorted(kept()) == [1, 3, 4, 5]
    pending, discussed = Proposal.objects.order_by("pk")
    assert was == (
        pending.base,
        pending.content,
        pending.revisions.get().content,
        outcomes.of(discussed).applied[0].diff.added_lines(),
    )
    decide(proposals.approve, answers[1])
    assert "- Revised 1\n" in open_agent().snapshot.text


def test_a_correction_can_still_be_undone_and_a_deleted_file_restored(root, keep):
    keep("VERSIONS")
    path = make_agent(root, text=BASE)
    save(f"{BASE}- Lyon\n", f"{BASE}- Paris\n")
    made = corrections.apply(owner(), "paris", "Rome", [(open_agent().memory.pk, 3)])
    save(f"- a\n{BASE}- Rome\n", f"- a\n- b\n{BASE}- Rome\n")
    path.unlink()
    sign_off_latest()
    age()
    prune.prune()
    assert sorted(kept()) == [1, 3, 4, 6, 7]
    history.restore(open_agent(), history.numbered(open_agent(), 6))
    corrections.undo(owner(), made.pk)
    assert path.read_text() == f"- a\n- b\n{BASE}- Paris\n"


def test_a_session_that_read_a_pruned_version_still_removes_only_what_it_saw(root, keep):
    keep("VERSIONS")
    path = make_agent(root, text=BASE)
    save(f"{BASE}- Seen\n")
    caller = live()
    caller.read()
    save(f"{BASE}- Seen\n- Unseen\n")
    sign_off_latest()
    age()
    assert prune.prune().versions == 1
    output(caller.call_tool, "update_working_memory", content=BASE)
    assert path.read_text() == f"{BASE}- Unseen\n"


def test_a_machine_that_is_behind_keeps_its_base_and_its_receipts(root, keep):
    keep("VERSIONS")
    laptop = Machine(teammate("ann", Role.VIEWER))
    laptop.link()
    for text in statuses(3):
        laptop.offer(text)
    save(*(f"- Server {number}\n{statuses(3)[2]}" for number in range(2)), name="ada@laptop")
    sign_off_latest("ada@laptop")
    age()
    laptop.mark = Version.objects.get(number=3).mark  # which has its time in it
    laptop.post("arrived", marks={"": laptop.mark})
    long_ago = timezone.now() - timedelta(days=40)
    Receipt.objects.update(created_at=long_ago)
    models.Machine.objects.update(last_seen_at=long_ago)
    assert "Kept until every machine has synced: 2 old versions" in command()
    assert sorted(kept("ada@laptop")) == [1, 3, 4, 5]
    assert Receipt.objects.count() == 3
    assert laptop.offer(BASE)["content"] == f"- Server 1\n{BASE}"

    models.Token.objects.update(revoked_at=long_ago)
    assert "machine" not in command()
    assert Receipt.objects.count() == 1


def test_leftovers_go_with_no_setting(root):
    laptop = Machine(teammate("ann", Role.VIEWER))
    laptop.link()
    laptop.offer("- Port: 80\n")
    save("- Port: 443\n", name="ada@laptop")
    laptop.offer("- Port: 8080\n")
    sign_off_latest("ada@laptop")
    long_ago = timezone.now() - timedelta(days=40)
    for model in (Receipt, SyncConflict):
        model.objects.update(created_at=long_ago)
    recent = Receipt.objects.create(memory=open_agent("ada@laptop").memory, draft=uuid4(), attempt=uuid4())
    Session.objects.create(session_key="expired", expire_date=long_ago)
    prune.prune()
    assert Receipt.objects.get() == recent
    assert not Session.objects.exists()
    assert SyncConflict.objects.get().mine == "- Port: 8080\n"  # the file still has both sides

    save("- Port: 1\n", name="ada@laptop")
    sign_off_latest("ada@laptop")
    prune.prune()
    assert not SyncConflict.objects.exists()
    assert Text.objects.count() == len(kept("ada@laptop")) == 4


def test_the_audit_log_loses_only_old_entries_and_says_so(keep):
    for days in (31, 29):
        AuditEntry(
            action="login", detail=f"{days} days", created_at=timezone.now() - timedelta(days=days)
        ).save()
    keep("AUDIT")
    prune.prune()
    assert list(AuditEntry.objects.order_by("pk").values_list("detail", flat=True)) == [
        "29 days",
        "Pruned 0 versions, 0 removed lines, 0 closed proposals and 1 audit entry",
    ]


@pytest.mark.parametrize("days", ["0", "-1", "1.5", "30d", "9" * 30])
def test_a_setting_that_is_no_number_of_days_is_refused_by_name(settings, days):
    settings.KEEP_AUDIT_DAYS = days
    with pytest.raises(InvalidInput, match="WUNDERLAND_KEEP_AUDIT_DAYS is"):
        prune.prune()


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("meanwhile", ["restore", "purge"])
def test_a_restore_or_a_purge_during_a_prune_is_not_undone(root, keep, monkeypatch, meanwhile):
    keep("VERSIONS")
    make_agent(root, text=f"{BASE}- Wifi Tulip-88\n")
    save(*statuses(3))
    sign_off_latest()
    age()
    expected = kept()
    rebased = unused_texts._rebased

    def interrupted(*arguments):
        forms = rebased(*arguments)
        if meanwhile == "purge":
            purges.purge(owner(), "Tulip-88")
        else:
            save(expected[1])
        return forms

    with monkeypatch.context() as patch:
        patch.setattr(unused_texts, "_rebased", interrupted)
        prune.prune()
    if meanwhile == "purge":
        assert kept() == {1: f"{BASE}- Wifi [purged]\n", 4: expected[4]}
    else:
        assert kept() == {1: expected[1], 4: expected[4], 5: expected[1]}
    prune.prune()
    assert Text.objects.count() == len(kept())
