import os

import pytest
from django.db import connection

from memory import Agent
from memory.core.errors import AlreadyExists, InvalidInput
from memory.models import AgentRecord, AuditEntry, Grant, Policy, Token, User, Version
from memory.services import kept_copies
from memory.services.accounts import access_tokens
from memory.services.agents import agent_settings
from memory.services.operations import archived_database, backup, restoring
from memory.services.oversight import purging
from tests import doors
from tests.support import make_agent, open_agent, owner, teammate

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def no_schema_left(transactional_db):
    """It would make a later test's purge incomplete."""
    yield
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            for kept in kept_copies.of_restores():
                cursor.execute(f"DROP SCHEMA {kept.split()[-1]} CASCADE")


def test_what_an_older_backup_undoes_is_said_before_anything_changes(root, tmp_path):
    path = make_agent(root, text="- the key is tulip-88\n")
    leaked = access_tokens.create(open_agent(), name="leaked")
    access_tokens.create(open_agent(), name="sound")
    teammate("leaver", agent=open_agent().record)
    purging.purge(owner(), "purged before the backup")
    backup.back_up(tmp_path / "backup.zip")

    access_tokens.revoke(owner(), leaked)
    User.objects.filter(username="leaver").update(is_active=False)
    Grant.objects.all().delete()
    purging.purge(owner(), "tulip-88")
    for _ in range(2):
        AuditEntry.objects.create(person="owner", action="erase", detail="Erased a user")
    make_agent(root, "newer")
    for name in ("ada", "newer"):
        agent_settings.set_policy(open_agent(name), Policy.FROZEN)

    said = []
    with pytest.raises(AlreadyExists):
        restoring.restore(tmp_path / "backup.zip", said.append)
    assert said[1:] == [
        "- 1 revoked token would work again: leaked of ada.",
        "- 1 deactivated account would be active again: leaver.",
        "- Access that was taken away would return: leaver is reviewer of ada.",
        "- The policy of 2 agents would change: ada from frozen to open, newer from frozen to open.",
        "- 1 purge would be undone: the text may return, and is no longer refused.",
        "- 2 erasures would be undone: what was erased may return.",
    ]

    def hear(sentence):
        assert open_agent().record.policy == Policy.FROZEN
        said.remove(sentence)

    restoring.restore(tmp_path / "backup.zip", hear, force=True)
    assert said == []
    assert set(AgentRecord.objects.values_list("policy", flat=True)) == {Policy.OPEN}
    assert Token.objects.get(name="leaked").state == "active"
    assert "tulip-88" in path.read_text()

    left = purging.purge(owner(), "tulip-88").problems
    assert ["which a restore kept" in problem for problem in left] == [True]


def test_it_is_said_that_a_renamed_agent_would_be_there_twice(root, tmp_path):
    make_agent(root)
    make_agent(root, "bob")
    backup.back_up(tmp_path / "backup.zip")

    def said_after_renaming(old, new):
        (root / old).rename(root / new)
        open_agent(new)
        said = []
        with pytest.raises(AlreadyExists):
            restoring.restore(tmp_path / "backup.zip", said.append)
        return "".join(said)

    assert "1 renamed agent would be there twice: ada and eve." in said_after_renaming("ada", "eve")
    assert "1 renamed agent would be there twice: ada and ivy." in said_after_renaming("eve", "ivy")
    assert said_after_renaming("ivy", "ada") == ""


@pytest.mark.sqlite
def test_a_fifo_is_refused_and_not_waited_on(root, tmp_path):
    path = make_agent(root)
    backup.back_up(tmp_path / "backup.zip")
    path.unlink()
    os.mkfifo(path)
    for archive in (tmp_path / "backup.zip", path):
        with pytest.raises(InvalidInput, match="not a regular file"):
            restoring.restore(archive, print, force=True)
    assert path.is_fifo()


@pytest.mark.sqlite
def test_users_and_shared_memories_come_back_in_another_root(root, tmp_path, monkeypatch):
    make_agent(root)
    (root / ".shared").mkdir()
    (root / ".shared/prices.md").write_text("- Tea costs 3\n")
    doors.output(Agent.open("ada", user="Zoë/../x").call_tool, "edit_working_memory", append="- Likes tea")
    backup.back_up(tmp_path / "backup.zip")
    versions = Version.objects.count()

    monkeypatch.setenv("WUNDERLAND_AGENTS_DIR", str(tmp_path / "new"))
    restoring.restore(tmp_path / "backup.zip", print, force=True)

    def held_in(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    assert len(held_in(root)) == 4
    assert held_in(tmp_path / "new") == held_in(root)
    assert Version.objects.count() == versions == 3
    assert AgentRecord.objects.count() == 2


@pytest.mark.sqlite
def test_the_tables_made_for_a_copy_of_postgresql_are_those_that_the_migrations_make(tmp_path):
    """SQLite itself is asked, since Django's introspection cannot parse every generated column."""
    questions = [
        "SELECT type, name FROM sqlite_master WHERE type != 'index'",
        """SELECT t.name, c.name, c.type, c."notnull", c.pk, c.hidden
            FROM sqlite_master t, pragma_table_xinfo(t.name) c WHERE t.type = 'table'""",
        """SELECT t.name, k."from", k."table", k."to"
            FROM sqlite_master t, pragma_foreign_key_list(t.name) k WHERE t.type = 'table'""",
        """SELECT t.name, i."unique", i.partial, (SELECT group_concat(name) FROM pragma_index_info(i.name))
            FROM sqlite_master t, pragma_index_list(t.name) i WHERE t.type = 'table'""",
    ]

    def shape():
        with connection.cursor() as cursor:
            return [set(cursor.execute(question).fetchall()) for question in questions]

    archived_database.create_tables(tmp_path / "copy")
    with archived_database.in_place_of_ours(tmp_path / "copy"):
        made = shape()
    assert all(made)
    assert made == shape()
