import json
import os
import shutil
import zipfile
from pathlib import Path
from unittest.mock import patch

import pytest
from django.core.management import call_command
from django.db import connection

from memory import Agent
from memory.core.errors import AlreadyExists, InvalidInput, Unauthorized
from memory.core.store import discovery
from memory.models import AgentRecord, AuditEntry, Grant, Label, Link, Machine, Policy, Purge, User, Version
from memory.services import database_copies
from memory.services.accounts import access_tokens, grants, roles
from memory.services.agents import added_agents, agent_settings
from memory.services.index import new_agents
from memory.services.machines import registry
from memory.services.operations import archived_database, backup, later_decisions, restore_backup
from memory.services.oversight import erasure, purge_proof, purges
from memory.services.tidying import weekly
from memory.services.writes import write_path
from tests import doors
from tests.support import bullets, make_agent, open_agent, owner, teammate

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def no_schema_left(transactional_db):
    """It would make a later test's purge incomplete."""
    yield
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            for kept in database_copies.of_restores():
                if kept.startswith("the schema"):
                    cursor.execute(f"DROP SCHEMA {kept.split()[-1]} CASCADE")


@pytest.fixture
def archive(root, tmp_path):
    return tmp_path / "backup.zip"


@pytest.fixture
def new_machine(tmp_path, monkeypatch, settings):
    """Moves to other folders, another secret key and an empty database, and gives the new folder."""

    def move():
        new = tmp_path / "new"
        for name, folder in {
            "HOME": "home",
            "WUNDERLAND_AGENTS_DIR": "agents",
            "WUNDERLAND_DATA_DIR": "data",
        }.items():
            (new / folder).mkdir(parents=True)
            monkeypatch.setenv(name, str(new / folder))
        settings.SECRET_KEY = "another machine's"
        call_command("flush", interactive=False)
        return new

    return move


def restore(archive, force=True):
    """All that it says."""
    said = []
    said += restore_backup.restore(archive, said.append, force=force).notes
    return "\n".join(said)


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def append(line, agent="ada", user=None):
    call = {"name": "edit_working_memory", "input": {"append": line}}
    return Agent.open(agent, user=user).call_tool(call)


def bytes_in(archive):
    with zipfile.ZipFile(archive) as opened:
        return b"".join(map(opened.read, opened.namelist()))


def is_stored(text):
    return bool(list(purge_proof.in_database(text, {})))


SETTINGS = {
    "displayName": "Ada",
    "systemPrompt": "Be brief.",
    "llmModel": "gpt-4",
    "seedId": "seed_ada",
    "toolAccessProfile": "unrestricted",
    "memory": {"retrievalBudgetTokens": 9000, "enabled": True, "infiniteContext": {"enabled": False}},
    "personality": {"openness": 0.9},
    "workingMemoryBuffer": {"decay": 0.25},
    "workingMemoryTokens": 2000,
    "workingMemoryTemplate": "## Mine\n",
    "workingMemoryShared": ["prices"],
}


def test_a_new_machine_gets_the_same_prompts_policies_and_purges(root, archive, new_machine):
    make_agent(root, text=bullets(80), config=SETTINGS)
    make_agent(root, "bob")
    put(root / "bob/PERSONA.md", "You are a botanist.\n")
    put(root / ".shared/prices.md", "- Tea costs 3\n")
    agent_settings.set_policy(open_agent(), Policy.FROZEN)
    purges.purge(owner(), "tulip-88")
    prompt = Agent.open("ada").build_prompt()
    assert not prompt.persistent.truncated
    backup.back_up(archive)

    new = new_machine()
    restore(archive, force=False)

    assert Agent.open("ada").build_prompt() == prompt
    assert "You are a botanist." in Agent.open("bob").build_prompt().text
    assert json.loads((new / "agents/ada/agent.config.json").read_text()) == SETTINGS
    assert not (new / "agents/bob/agent.config.json").exists()
    assert append("- More")["error"]["code"] == "frozen"
    with pytest.raises(InvalidInput, match="purged"):
        write_path.save(open_agent("bob"), "- The key is tulip-88\n")


def test_no_other_key_of_a_config_is_archived_nor_the_secret_key(root, archive, settings):
    memory = {"apiKey": "hunter2", "cognitiveMechanisms": {"key": "hunter2"}}
    make_agent(root, config={"secrets": {"key": "hunter2"}, "memory": memory, "llmModel": ["hunter2"]})
    (root / "ada/PERSONA.md").symlink_to(put(root.parent / "id_rsa", "hunter2"))
    purges.purge(owner(), "tulip-88")
    backup.back_up(archive)
    assert b"hunter2" not in bytes_in(archive)
    assert settings.SECRET_KEY.encode() not in bytes_in(archive)


def test_a_config_that_is_there_gets_the_archived_settings_and_keeps_its_other_keys(
    root, archive, new_machine
):
    make_agent(root, config={"workingMemoryTokens": 2000})
    backup.back_up(archive)
    new = new_machine()
    before = (
        '{\n  "secrets": "hunter2", // mine\n  "memory": {"retrievalBudgetTokens": 100, "store": "x"}\n}\n'
    )
    config = put(new / "agents/ada/agent.config.json", before)

    with pytest.raises(AlreadyExists, match=r"agent\.config\.json"):
        restore(archive, force=False)
    restore(archive)

    assert config.read_text() == (
        '{\n  "secrets": "hunter2", // mine\n  "memory": {"store": "x"},\n  "workingMemoryTokens": 2000\n}\n'
    )
    [kept] = new.glob("data/files.before-restore-*/ada/agent.config.json")
    assert kept.read_text() == before


@pytest.mark.parametrize(
    "there",
    [{"agent.config.json": '{"secrets": '}, {"agent.config.json": '{"memory": "on"}'}, {"sealed.json": "{}"}],
    ids=["broken", "in the way", "sealed"],
)
def test_a_config_that_cannot_take_the_settings_is_left_and_they_are_shown(root, archive, there):
    make_agent(root, config={"memory": {"retrievalBudgetTokens": 9000}})
    backup.back_up(archive)
    config = put(root / "ada/agent.config.json", "{}")
    for name, text in there.items():
        put(root / "ada" / name, text)
    before = config.read_text()
    assert 'The backup has {"memory": {"retrievalBudgetTokens": 9000}}.' in restore(archive)
    assert config.read_text() == before


def test_added_agents_get_their_limits_back_and_their_own_config_is_never_edited(home, archive, new_machine):
    put(home / ".hermes/config.yaml", "api_key: hunter2\nmemory:\n  memory_char_limit: 5000\n")
    put(home / ".hermes/memories/MEMORY.md", "A fact")
    limits = "defaults: {bootstrapTotalMaxChars: 3000}, list: [{id: 'main', bootstrapMaxChars: 2500}]"
    put(home / ".openclaw/openclaw.json", f"{{token: 'hunter2', agents: {{{limits}}}}}")
    for name in ("AGENTS.md", "SOUL.md", "IDENTITY.md", "MEMORY.md"):
        put(home / ".openclaw/workspace" / name, bullets(10))
    put(home / ".claude/settings.json", '{"env": {"KEY": "hunter2"}, "autoMemoryEnabled": false}')
    put(home / ".claude/projects/shop/memory/MEMORY.md", "- A fact\n")
    project = put(
        home / "shop/agent.config.json", '{"secrets": "hunter2", "memory": {"retrievalBudgetTokens": 9000}}'
    )
    put(home / "shop/PERSONA.md", "You run a shop.\n")
    candidates = [*(each.candidate for each in discovery.discover()), discovery.candidate_at(project.parent)]
    agents = [added_agents.add(owner(), each).id for each in candidates]

    def limits_of_all():
        snapshots = [open_agent(agent).snapshot for agent in agents]
        return [(each.delivery.reach, each.delivery.limit, each.config.budget) for each in snapshots]

    before = limits_of_all()
    assert len(before) == 4
    backup.back_up(archive)
    assert b"hunter2" not in bytes_in(archive)
    new = new_machine()
    restore(archive, force=False)
    assert limits_of_all() == before
    assert (new / "home/shop/PERSONA.md").read_text() == "You run a shop.\n"

    theirs = put(new / "home/.hermes/config.yaml", "api_key: another\n")
    assert '"memory_char_limit": 5000' in restore(archive)
    assert theirs.read_text() == "api_key: another\n"


def test_a_checkout_that_an_earlier_release_took_for_a_memory_folder_is_not_written_to(tmp_path, archive):
    readme = put(tmp_path / "checkout/README.md", "# Today's\n")
    (readme.parent / ".git").mkdir()
    backup.back_up(archive)
    with zipfile.ZipFile(archive) as made, zipfile.ZipFile(tmp_path / "old.zip", "w") as old:
        entry = {"id": "shop", "runtime": "claude-code", "path": str(readme.parent), "config_path": ""}
        old.writestr("manifest.json", json.dumps(json.loads(made.read("manifest.json")) | {"added": [entry]}))
        old.writestr("database.sqlite3", made.read("database.sqlite3"))
        old.writestr("added/shop/README.md", "# Last year's\n")
    assert "is not a memory folder" in restore(tmp_path / "old.zip")
    assert readme.read_text() == "# Today's\n"


def test_another_default_budget_is_named(root, archive, monkeypatch):
    monkeypatch.setenv("WUNDERLAND_TOKEN_BUDGET", "30000")
    backup.back_up(archive)
    monkeypatch.setenv("WUNDERLAND_TOKEN_BUDGET", "2000")
    assert "WUNDERLAND_TOKEN_BUDGET was 30000 in the backup, and is 2000 here." in restore(archive)


def test_access_that_was_taken_away_since_the_backup_stays_so(root, archive):
    make_agent(root)
    leaked = access_tokens.create(open_agent(), name="leaked")
    sound = access_tokens.create(open_agent(), name="sound")
    leaver = teammate("leaver", agent=open_agent().record).user
    stayer = teammate("stayer").user
    stayer.set_password("leaked")
    stayer.save()
    roles.set_groups(owner(), stayer.pk, ["admins", "staff"])
    agent_settings.set_owner_and_labels(open_agent(), None, ["public"])
    backup.back_up(archive)

    access_tokens.revoke(owner(), leaked)
    access_tokens.create(open_agent(), name="newer")
    roles.set_active(owner(), leaver.pk, False)
    grants.withdraw(owner(), leaver.grants.get().pk)
    roles.set_groups(owner(), stayer.pk, ["staff"])
    agent_settings.set_owner_and_labels(open_agent(), None, [])
    stayer.set_password("changed")
    stayer.save()
    said = restore(archive)

    assert said.splitlines()[:4] == [
        "Tokens that stay revoked: leaked of ada.",
        "These tokens are not in the backup, so they stop working: newer of ada.",
        "Accounts that stay deactivated: leaver.",
        "Access that stays taken away: "
        "ada has label public, leaver is reviewer of ada, stayer is in group admins.",
    ]
    with pytest.raises(Unauthorized):
        access_tokens.authenticate(f"Bearer {leaked}")
    assert access_tokens.authenticate(f"Bearer {sound}").name == "ada"
    assert not User.objects.get(username="leaver").is_active
    assert User.objects.get(username="stayer").check_password("changed")
    assert list(map(str, stayer.groups.all())) == ["staff"]
    assert list(map(str, Grant.objects.all())) == ["stayer is reviewer of all agents"]


def test_a_restore_loosens_no_policy(root, archive):
    make_agent(root)
    make_agent(root, "bob", "- Another\n")
    agent_settings.set_policy(open_agent("bob"), Policy.REVIEW)
    backup.back_up(archive)
    make_agent(root, "newer", "- A third\n")
    for name, policy in {"ada": Policy.FROZEN, "bob": Policy.OPEN, "newer": Policy.FROZEN}.items():
        agent_settings.set_policy(open_agent(name), policy)
    agent_settings.set_default_policy(owner(), Policy.GUARDED)

    assert "keep their stricter policy: ada (frozen), newer (frozen)." in restore(archive)

    listed = AgentRecord.objects.values_list("agent_id", "policy", "main__head__number")
    assert set(listed) == {("ada", "frozen", 1), ("bob", "review", 1), ("newer", "frozen", 1)}
    assert new_agents.default_policy() == Policy.GUARDED
    assert append("- More", "newer")["error"]["code"] == "frozen"


def test_a_restore_does_not_turn_a_weekly_tidy_up_on_again(root, archive):
    make_agent(root)
    agent_settings.set_owner_and_labels(open_agent(), None, ["sales", "support"])
    weekly.set_labels(owner(), ["sales", "support"])
    backup.back_up(archive)
    weekly.set_labels(owner(), ["sales"])

    assert "Labels whose weekly tidy-up stays off: support." in restore(archive)
    assert [label.name for label in Label.objects.filter(tidies_weekly=True)] == ["sales"]


def test_a_newer_backup_over_an_older_one_brings_back_the_access_given_between(root, archive, tmp_path):
    make_agent(root)
    backup.back_up(tmp_path / "older.zip")
    token = access_tokens.create(open_agent())
    teammate()
    backup.back_up(archive)
    restore(tmp_path / "older.zip")
    agent_settings.set_owner_and_labels(open_agent(), None, [])  # so that its log is the later one

    restore(archive)

    assert access_tokens.authenticate(f"Bearer {token}").name == "ada"
    assert Grant.objects.count() == 1


def test_decisions_outlast_restoring_an_older_backup_first(root, archive, tmp_path):
    make_agent(root)
    write_path.save(open_agent(), "- First\n")
    backup.back_up(tmp_path / "older.zip")
    token = access_tokens.create(open_agent())
    append("- Lives at lily-33", user="ann")
    open_agent(user="ann")
    backup.back_up(archive)
    access_tokens.revoke(owner(), token)
    erasure.erase_user(open_agent(user="ann"))
    agent_settings.set_policy(open_agent(), Policy.FROZEN)
    for _ in range(2):
        assert "has no record" not in restore(tmp_path / "older.zip")

    assert "has no record of what happened after the backup" in restore(archive)

    with pytest.raises(Unauthorized):
        access_tokens.authenticate(f"Bearer {token}")
    assert not is_stored("lily-33")
    assert not open_agent(user="ann").snapshot.has_file
    assert open_agent().record.policy == Policy.FROZEN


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


def test_a_machine_that_was_added_since_the_backup_is_named(root, archive):
    backup.back_up(archive)
    registry.add(owner(), "laptop")
    assert "These machines are not in the backup, so add them again: laptop." in restore(archive)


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


def test_an_agent_that_was_renamed_since_the_backup_comes_back_once(root, archive):
    make_agent(root, config={"workingMemoryTokens": 2000})
    append("- Likes tea", user="ann")
    token = access_tokens.create(open_agent())
    backup.back_up(archive)
    (root / "ada").rename(root / "eve")
    write_path.save(open_agent("eve"), "- Later\n")
    write_path.save(open_agent("eve", user="ann"), "- Later\n")

    assert "ada was renamed after the backup, so it was restored in its new folder" in restore(archive)

    assert [path.name for path in root.iterdir()] == ["eve"]
    assert list(AgentRecord.objects.values_list("agent_id", "main__head__number")) == [("eve", 1)]
    assert open_agent("eve").snapshot.text == "- base\n"
    assert "Likes tea" in open_agent("eve", user="ann").snapshot.text
    assert access_tokens.authenticate(f"Bearer {token}").name == "eve"


def test_a_refused_restore_changes_nothing(root, archive):
    path = make_agent(root)
    backup.back_up(archive)
    write_path.save(open_agent(), "- Later\n")
    with pytest.raises(AlreadyExists):
        restore(archive, force=False)
    assert path.read_text() == "- Later\n"
    assert database_copies.of_restores() == []


@pytest.mark.sqlite
def test_a_fifo_is_refused_and_not_waited_on(root, tmp_path):
    path = make_agent(root)
    backup.back_up(tmp_path / "backup.zip")
    path.unlink()
    os.mkfifo(path)
    for archive in (tmp_path / "backup.zip", path):
        with pytest.raises(InvalidInput, match="not a regular file"):
            restore_backup.restore(archive, print, force=True)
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
    restore_backup.restore(tmp_path / "backup.zip", print, force=True)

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
