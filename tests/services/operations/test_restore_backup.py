"""Where a restore puts the files, and when it refuses to."""

import json
import os
import zipfile

import pytest

from memory import Agent
from memory.core.errors import AlreadyExists, InvalidInput
from memory.models import AgentRecord, Version
from memory.services import database_copies
from memory.services.accounts import access_tokens
from memory.services.operations import backup, restore_backup
from memory.services.writes import write_path
from tests import doors
from tests.services.operations.restoring import append, put, restore
from tests.support import make_agent, open_agent

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.usefixtures("no_schema_left")]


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
