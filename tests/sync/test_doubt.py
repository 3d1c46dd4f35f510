"""Sync goes by what each side has acknowledged. In doubt it keeps lines, says so, and flags it."""

import json
import os
import shutil
import time

import pytest

from memory.core.errors import Forbidden, Unauthorized
from memory.core.merge.clashes import Side
from memory.services.machines import conflicts
from memory.sync.server import Disconnected
from tests.support import bullets
from tests.sync.fleet import MAIN, Computer, joined, synced

pytestmark = pytest.mark.django_db
restores = pytest.mark.django_db(transaction=True)

TEA = "- Likes tea\n"
NUTS = "- Allergic to nuts\n"
BERLIN = "- Lives in Berlin\n"


@restores
def test_a_line_that_was_added_again_after_the_backup_outlasts_its_restore(tmp_path):
    laptop, server = synced(tmp_path, {MAIN: TEA + NUTS})
    laptop.write(TEA)
    laptop.sync()
    backup = server.back_up()
    laptop.write(TEA + NUTS)
    laptop.sync()
    server.restore(backup)
    assert "a version that the server does not know" in laptop.sync()
    assert laptop.texts == server.texts == {MAIN: TEA + NUTS}
    assert "out_of_step" in server.flagged


@restores
def test_it_does_so_though_the_machine_was_away_at_the_backup(tmp_path):
    laptop, server = synced(tmp_path, {MAIN: TEA + NUTS})
    server.write(TEA)
    backup = server.back_up()
    server.write(TEA + NUTS)
    laptop.sync()
    server.restore(backup)
    laptop.sync()
    assert laptop.texts == server.texts == {MAIN: TEA + NUTS}


@restores
@pytest.mark.parametrize("has_trail", [True, False], ids=["by its trail", "by what had arrived"])
def test_what_was_removed_and_reworded_since_the_backup_stays_so(tmp_path, monkeypatch, has_trail):
    if not has_trail:
        monkeypatch.setattr("memory.services.machines.merge_base.trail_of", lambda memory: [])
    laptop, server = synced(tmp_path, {MAIN: TEA + bullets(10, "doomed") + bullets(10, "plain")})
    backup = server.back_up()
    later = TEA + bullets(10, "plain and reworded")
    laptop.write(later)
    laptop.sync()
    server.restore(backup)
    server.write(BERLIN + server.texts[MAIN])
    laptop.sync()
    assert laptop.texts == server.texts == {MAIN: BERLIN + later}
    assert "out_of_step" in server.flagged
    assert laptop.sync() == ""


@restores
def test_a_file_that_was_deleted_since_the_backup_is_deleted_again(tmp_path):
    laptop, server = synced(tmp_path, {MAIN: TEA, "old.md": NUTS})
    backup = server.back_up()
    (laptop.folder / "old.md").unlink()
    laptop.sync()
    server.restore(backup)
    laptop.sync()
    assert laptop.texts == server.texts == {MAIN: TEA}


@restores
@pytest.mark.parametrize("name", [MAIN, "food.md"], ids=["a line", "a file"])
def test_a_machine_that_the_backup_lacks_gets_nothing_back_without_a_flag(tmp_path, name):
    backup = synced(tmp_path, {MAIN: TEA})[1].back_up()
    files = {MAIN: TEA + NUTS, "food.md": BERLIN}
    desktop, server = synced(tmp_path, files, "desktop")
    server.restore(backup)
    with pytest.raises(Unauthorized, match="Make a new one under Machines"):
        desktop.sync()
    desktop.get_a_token()
    if name == MAIN:
        desktop.write(TEA)
    else:
        (desktop.folder / name).unlink()
    assert f"{name}: desktop does not know which version it last had" in desktop.sync()
    assert desktop.texts == server.texts == files
    assert server.flagged == ["out_of_step"]


@restores
@pytest.mark.parametrize("name", ["food.md", "meals.md"], ids=["in place", "renamed"])
def test_a_removal_counts_in_a_file_that_was_made_since_the_backup(tmp_path, name):
    laptop, server = synced(tmp_path, {MAIN: TEA})
    backup = server.back_up()
    laptop.write(TEA + NUTS + BERLIN, "food.md")
    laptop.sync()
    server.restore(backup)
    laptop.rename("food.md", name)
    laptop.write(TEA + BERLIN, name)
    assert "the last version that both know" in laptop.sync()
    assert laptop.texts == server.texts == {MAIN: TEA, name: TEA + BERLIN}


@restores
def test_with_no_version_in_common_it_says_that_the_lines_of_both_were_kept(tmp_path):
    laptop, server = synced(tmp_path, {MAIN: TEA})
    backup = server.back_up()
    laptop.write(TEA + NUTS, "food.md")
    laptop.sync()
    server.write(TEA + NUTS + BERLIN, "food.md")
    server.restore(backup)
    laptop.write(TEA, "food.md")
    assert "The lines of both were kept" in laptop.sync()
    assert laptop.texts["food.md"] == TEA + NUTS + BERLIN
    assert "out_of_step" in server.flagged


def test_a_deletion_counts_after_a_file_that_was_dated_ahead(tmp_path):
    laptop, server = synced(tmp_path, {MAIN: TEA})
    laptop.write(TEA + NUTS + BERLIN)
    os.utime(laptop.folder / MAIN, (time.time() + 600,) * 2)
    laptop.sync()
    laptop.write(TEA + BERLIN)
    assert laptop.sync() == "claude-shop MEMORY.md: Sent."
    assert laptop.texts == server.texts == {MAIN: TEA + BERLIN}
    assert server.flagged == []


def test_an_old_copy_is_an_edit_that_is_said_and_flagged(tmp_path):
    laptop, server = synced(tmp_path, {MAIN: TEA})
    shutil.copy2(laptop.folder / MAIN, tmp_path / "copy")
    laptop.write(TEA + NUTS)
    laptop.sync()
    shutil.copy2(tmp_path / "copy", laptop.folder / MAIN)
    assert "and lost 1 later line" in laptop.sync()
    assert server.flagged == ["old_copy"]


def test_a_machine_whose_disk_was_restored_gets_the_later_lines_and_says_so(tmp_path):
    laptop, server = synced(tmp_path, {MAIN: TEA})
    shutil.copytree(laptop.home, tmp_path / "copy")
    laptop.write(TEA + NUTS)
    laptop.sync()
    shutil.copytree(tmp_path / "copy", laptop.home, dirs_exist_ok=True)
    assert "has gone back" in laptop.sync()
    assert laptop.texts == {MAIN: TEA + NUTS}
    assert server.flagged == ["out_of_step"]


def test_removals_that_are_ignored_for_a_lost_ledger_are_said_and_flagged(tmp_path, web):
    laptop, server = synced(tmp_path, {MAIN: TEA + NUTS})
    laptop.forget()
    laptop.write(TEA)
    said = laptop.sync()
    assert "lines that it lacks were kept" in said
    assert "Sent" not in said
    assert laptop.texts == {MAIN: TEA + NUTS}
    assert "lines that it lacks were kept" in web.get("/inbox/").text
    server.sign_off()
    assert server.waiting == []


@pytest.mark.parametrize(("added", "flagged"), [("", []), (BERLIN, ["out_of_step"])])
def test_a_lost_ledger_does_not_undo_a_removal_on_the_server(tmp_path, added, flagged):
    laptop, server = synced(tmp_path, {MAIN: TEA + NUTS})
    server.write(TEA)
    laptop.forget()
    laptop.write(TEA + NUTS + added)
    laptop.sync()
    assert laptop.texts == server.texts == {MAIN: TEA + added}
    assert server.flagged == flagged


@pytest.mark.parametrize(("text", "flagged"), [(BERLIN, []), (TEA + NUTS, ["out_of_step"])])
def test_joining_is_flagged_if_it_brings_back_an_earlier_version(tmp_path, text, flagged):
    _, server = synced(tmp_path, {MAIN: TEA + NUTS})
    server.write(TEA)
    Computer(tmp_path, "desktop", {MAIN: text}).sync(server.id)
    assert server.flagged == flagged


def test_a_line_that_the_machine_deleted_and_the_server_reworded_is_a_clash(tmp_path):
    laptop, server = synced(tmp_path, {MAIN: TEA + NUTS})
    server.write(f"{TEA}- Allergic to nuts and soy\n")
    laptop.write(TEA)
    said = laptop.sync()
    assert "changed the same lines in different ways" in said
    assert "Sent" not in said
    assert server.flagged == ["sync_conflict"]

    [conflict] = conflicts.unsettled(server.open())
    [clash] = conflicts.merge_of(server.open(), conflict).clashes
    conflicts.resolve(server.open(), conflict, {clash.key: Side.MINE})
    laptop.sync()
    assert laptop.texts == {MAIN: TEA}


@pytest.mark.parametrize("deleter_is_first", [True, False])
def test_a_file_that_one_deleted_and_another_changed_is_kept_and_flagged(tmp_path, deleter_is_first):
    laptop, server = synced(tmp_path, {MAIN: TEA, "food.md": NUTS})
    desktop = joined(tmp_path, server)
    (laptop.folder / "food.md").unlink()
    desktop.write(NUTS + BERLIN, "food.md")
    first, second = (laptop, desktop) if deleter_is_first else (desktop, laptop)
    first.sync()
    said = second.sync()
    assert "so it was kept" in said
    assert "Deleted on the server too" not in said
    assert server.texts["food.md"] == NUTS + BERLIN
    assert server.flagged == ["out_of_step"]


def test_two_machines_that_each_stamp_a_topic_do_not_clash(tmp_path):
    topic = "---\nname: food\nmodified: {}\n---\n\n{}".format
    laptop, server = synced(tmp_path, {MAIN: TEA, "food.md": topic("2026-01-01T08:00:00Z", TEA)})
    desktop = joined(tmp_path, server)
    laptop.write(topic("2026-02-01T10:00:00Z", TEA + NUTS), "food.md")
    desktop.write(topic("2026-02-01T09:00:00Z", BERLIN + TEA), "food.md")
    for each in (laptop, desktop, laptop):
        each.sync()
    assert laptop.texts["food.md"] == topic("2026-02-01T10:00:00Z", BERLIN + TEA + NUTS)
    assert desktop.texts == laptop.texts
    assert server.flagged == []


@pytest.mark.parametrize("name", [MAIN, "food.md"])
def test_a_file_with_no_bytes_is_taken_for_wiped(tmp_path, name):
    files = {MAIN: TEA, "food.md": NUTS}
    laptop, server = synced(tmp_path, files)
    laptop.write("", name)
    said = laptop.sync()
    assert "looked like an accident" in said
    assert "Sent" not in said
    assert laptop.texts == server.texts == files
    assert server.flagged == ["out_of_step"]


def test_a_memory_that_is_emptied_on_the_server_stays_empty(tmp_path):
    laptop, server = synced(tmp_path, {MAIN: TEA})
    server.write("")
    laptop.sync()
    assert laptop.sync() == ""
    assert laptop.texts == {MAIN: ""}


def test_what_is_refused_is_not_called_sent(tmp_path, monkeypatch):
    laptop, _ = synced(tmp_path, {MAIN: TEA})
    monkeypatch.setattr("memory.core.limits.MACHINE_BYTES", 5)
    laptop.write(TEA + NUTS)
    said = laptop.sync(may_fail=True)
    assert "Not synced" in said
    assert "Sent" not in said


def test_a_clash_whose_answer_was_lost_is_said_the_next_time_and_flagged_once(tmp_path):
    laptop, server = synced(tmp_path, {MAIN: "- Port: 80\n"})
    server.write("- Port: 81\n")
    laptop.write("- Port: 82\n")
    laptop.loses_answer = True
    with pytest.raises(Disconnected):
        laptop.sync()
    assert laptop.said == []
    assert "Sent. laptop and the server changed the same lines" in laptop.sync()
    assert server.flagged == ["sync_conflict"]


def test_a_ledger_of_the_last_release_goes_on_without_a_loss_or_a_clash(tmp_path):
    laptop, server = synced(tmp_path, {MAIN: TEA + NUTS})
    [path] = laptop.ledgers.rglob("*.json")
    ledger = json.loads(path.read_text())
    now = ledger["standings"][""]
    unused = dict.fromkeys(["base_text", "offer", "answer"])
    ledger["standings"][""] = {"mark": now["mark"], "digest": now["digest"], "modified_ns": 2**62, **unused}
    path.write_text(json.dumps(ledger))
    laptop.write(TEA)
    server.write(BERLIN + TEA + NUTS)
    laptop.sync()
    assert laptop.texts == server.texts == {MAIN: BERLIN + TEA}
    assert "out_of_step" not in server.flagged
    assert "sync_conflict" not in server.flagged


def test_a_machine_of_the_last_release_is_told_to_upgrade(tmp_path):
    laptop, _ = synced(tmp_path, {MAIN: TEA})
    answer = laptop.request("sync", None, {})
    assert answer.status == 403
    assert "Upgrade it here" in str(answer.error)


def test_a_server_of_the_last_release_is_sent_nothing(tmp_path, monkeypatch):
    laptop, server = synced(tmp_path, {MAIN: TEA})
    monkeypatch.setattr("memory.services.machines.links.state", lambda syncing: {"agents": {}})
    laptop.write(TEA + NUTS)
    with pytest.raises(Forbidden, match="Have the server upgraded"):
        laptop.sync()
    assert server.texts == {MAIN: TEA}
