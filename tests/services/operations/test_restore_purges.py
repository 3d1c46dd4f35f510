"""A restore brings back nothing that was purged or erased after the backup."""

import json
import shutil
from pathlib import Path
from unittest.mock import patch

import pytest

from memory.core.errors import InvalidInput
from memory.models import AuditEntry, Link, Machine, Purge
from memory.services import database_copies
from memory.services.machines import registry
from memory.services.operations import backup, later_decisions
from memory.services.oversight import erasure, purges
from memory.services.writes import write_path
from tests.services.operations.restoring import append, is_stored, put, restore
from tests.support import make_agent, open_agent, owner

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.usefixtures("no_schema_left")]


def test_an_erasure_after_a_restore_takes_no_other_user_of_that_number(root, archive, tmp_path):
    make_agent(root)
    write_path.save(open_agent(), "- First\n")
    backup.back_up(tmp_path / "older.zip")
    append("- Likes tea", user="ann")
    folder = open_agent(user="ann").snapshot.location.memory_path.parent
    backup.back_up(archive)
    shutil.rmtree(folder)
    restore(tmp_path / "older.zip")
    append("- Likes coffee", user="ed")
    erasure.erase_user(open_agent(user="ed"))
    restore(tmp_path / "older.zip")

    restore(archive)

    assert "Likes tea" in open_agent(user="ann").snapshot.text


def test_purged_text_does_not_come_back_in_the_settings_or_the_persona(root, archive):
    make_agent(root, config={"systemPrompt": "Use Tulip-88", "workingMemoryTemplate": "## A\n- tulip-88\n"})
    persona = put(root / "ada/PERSONA.md", "Say tulip-88.\n")
    backup.back_up(archive)
    config = put(root / "ada/agent.config.json", "{}")
    persona.unlink()
    purges.purge(owner(), "tulip-88")

    restore(archive)

    assert persona.read_text() == "Say [purged].\n"
    assert json.loads(config.read_text()) == {
        "systemPrompt": "Use [purged]",
        "workingMemoryTemplate": "## A\n- [purged]\n",
    }


@pytest.mark.sqlite
def test_restores_add_no_purge_and_name_no_deleted_copy(root, archive):
    make_agent(root, text="- The key is tulip-88\n")
    backup.back_up(archive)
    restore(archive)
    for text in ("tulip-88", "in no backup"):
        assert purges.purge(owner(), text).problems
    for _ in range(2):
        for kept in database_copies.of_restores():
            Path(kept).unlink()
        for beside in root.glob("ada/*.before-restore-*"):
            beside.unlink()
        restore(archive)
        assert [each.problems for each in Purge.objects.all()] == [[], []]


@pytest.mark.parametrize("cut_short", [False, True])
def test_a_purge_since_the_backup_is_repeated(root, archive, cut_short):
    path = make_agent(root, text="- The key was Tulip-88\n")
    write_path.save(open_agent(), "- The key is TULIP-88\n")
    allowed = purges.purge(owner(), "daisy-11")
    backup.back_up(archive)
    purges.purge(owner(), "tulip-88")
    purges.allow_again(owner(), allowed.pk)
    if cut_short:
        with (
            patch.object(later_decisions, "finish", side_effect=KeyboardInterrupt),
            pytest.raises(KeyboardInterrupt),
        ):
            restore(archive)
        assert "cut short" in Purge.objects.last().problems[0]

    assert "1 purge since the backup will be repeated." in restore(archive)

    assert path.read_text() == "- The key is [purged]\n"
    assert not is_stored("tulip-88")
    # What the first try left in the database is in the copy that the second kept.
    assert {purges.PurgeState.of(each).complete for each in Purge.objects.exclude(fingerprint="")} == {
        not cut_short
    }
    with pytest.raises(InvalidInput, match="purged"):
        write_path.save(open_agent(), "- tulip-88\n")
    write_path.save(open_agent(), "- daisy-11\n")


def test_a_restore_names_the_machines_and_each_erasure_and_brings_none_back(root, archive):
    make_agent(root)
    make_agent(root, "bob", "- Knows rose-22\n", {"displayName": "Bob"})
    for user, line in {"ann": "- Likes tea", "ed": "- Lives at lily-33"}.items():
        append(line, user=user)
        open_agent(user=user)
    number = open_agent(user="ed").memory.end_user_id
    registry.add(owner(), "laptop")
    Link.objects.create(machine=Machine.objects.get(), local_id="ada", agent=open_agent().record)
    backup.back_up(archive)
    erasure.erase_user(open_agent(user="ed"))
    erasure.delete_agent(open_agent("bob"))
    append("- Is another Ed", user="ed")

    for _ in range(2):  # the second time, only the restored database knows of them
        said = restore(archive)
        assert "1 machine may have newer changes than the backup: laptop." in said
        assert f"Not restored, because of an erasure after the backup: user {number} of ada." in said
        assert "Not restored, because of an erasure after the backup: the agent bob." in said
        assert not (root / "bob").exists()
        assert "Likes tea" in open_agent(user="ann").snapshot.text
        assert "Is another Ed" in open_agent(user="ed").snapshot.text
        assert not is_stored("lily-33")
        assert not is_stored("rose-22")


def test_an_erasure_by_another_installation_takes_nobody_from_the_backup(root, archive, new_machine):
    make_agent(root)
    append("- Likes tea", user="ann")
    theirs = open_agent(user="ann").memory
    backup.back_up(archive)
    new_machine()
    detail = f"{theirs.label}: Erased"
    AuditEntry.objects.create(
        person="owner", action="erase", agent="ada", record_id=theirs.agent_id, detail=detail
    )
    assert f"This database erased {theirs.label} of ada" in restore(archive)
    assert "Likes tea" in open_agent(user="ann").snapshot.text
