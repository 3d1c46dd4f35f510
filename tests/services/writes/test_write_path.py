import errno
import os
import sqlite3
from contextlib import closing

import pytest
from django.db import connection
from django.utils import timezone

from memory.core import files
from memory.core.errors import InvalidInput, Unavailable, Unreadable
from memory.core.markdown.template import DEFAULT_TEMPLATE
from memory.core.merge.clashes import MergeConflict
from memory.core.writes.changes import Edit
from memory.core.writes.result import WriteStatus
from memory.models import Intent
from memory.services.agents import history
from memory.services.writes import write_path
from memory.services.writes.request import WriteRequest
from tests.support import SAVED, make_agent, open_agent

pytestmark = pytest.mark.django_db


def contents(name="ada"):
    return [version.text.content for version in history.versions(open_agent(name))][::-1]


def test_a_save_keeps_crlf_and_changes_one_line(root):
    path = make_agent(root, text="\ufeff- one\r\n- two\r\n")
    write_path.save(open_agent("ada"), "- one\r\n- three\r\n")
    assert path.read_bytes() == "\ufeff- one\r\n- three\r\n".encode()
    new, old = history.versions(open_agent("ada"))
    assert history.compare(open_agent(), old, new).added == 1
    assert history.compare(open_agent(), old, new).removed == 1


def test_a_save_that_changes_nothing_makes_no_version_and_touches_no_file(root):
    path = make_agent(root, text="- one\n")
    before = files.stamp(path)
    assert write_path.save(open_agent("ada"), "- one\r\n").status is WriteStatus.UNCHANGED
    assert contents() == ["- one\n"]
    assert files.stamp(path) == before


def test_a_link_is_still_a_link_after_a_save(root):
    target = make_agent(root, "bob")
    link = make_agent(root, text=None)
    link.symlink_to(target)
    write_path.save(open_agent("ada"), "- new\n")
    assert link.is_symlink()
    assert target.read_text() == "- new\n"


def test_a_link_that_leaves_the_roots_is_not_written(root, tmp_path):
    target = make_agent(tmp_path, "outside")
    (root / "ada").symlink_to(target.parent)
    with pytest.raises(Unreadable, match="leads outside the agents' folders"):
        write_path.save(open_agent("ada"), "- new\n")
    assert target.read_text() == "- base\n"
    assert len(list(target.parent.iterdir())) == 1


def test_a_save_keeps_mode_and_owner(root):
    path = make_agent(root)
    path.chmod(0o664)
    user = 4321 if os.getuid() == 0 else os.getuid()
    os.chown(path, user, -1)
    write_path.save(open_agent("ada"), "- new\n")
    assert path.stat().st_mode & 0o777 == 0o664
    assert path.stat().st_uid == user


def test_a_save_converts_utf16_and_says_so(root):
    path = make_agent(root, text=(SAVED / "utf16-bom.md").read_bytes())
    agent = open_agent("ada")
    assert "now UTF-8" in write_path.save(agent, agent.snapshot.text).notes[0]
    assert path.read_bytes() == (SAVED / "crlf.md").read_bytes()


def test_bytes_that_are_not_utf8_are_never_overwritten(root):
    path = make_agent(root, text=b"- caf\xe9\n")
    with pytest.raises(Unreadable, match="0xE9"):
        write_path.save(open_agent("ada"), "- new\n")
    assert path.read_bytes() == b"- caf\xe9\n"


@pytest.mark.parametrize(
    ("text", "cause"), [("a\0", "NUL"), ("a\n\ud800", "line 2"), ("é" * 600_000, "1 MiB")], ids=range(3)
)
def test_a_save_with_a_nul_a_surrogate_or_too_many_bytes_is_refused(root, text, cause):
    path = make_agent(root)
    with pytest.raises(InvalidInput, match=cause):
        write_path.save(open_agent("ada"), text)
    assert path.read_text() == "- base\n"


def test_the_first_save_of_an_agent_that_the_runtime_knows_goes_where_the_runtime_reads(default_roots):
    documented, runtime = default_roots
    make_agent(documented, text=None).with_name("agent.db").touch()
    write_path.save(open_agent("ada"), "- new\n")
    assert (runtime / "ada/working-memory.md").read_text() == "- new\n"


def test_a_stale_save_merges_and_the_outside_edit_is_recorded_first(root):
    path = make_agent(root)
    agent = open_agent("ada")
    path.write_text("- base\n- apples\n")
    saved = write_path.save(agent, "- base\n- pears\n", base_version=agent.snapshot.version)
    assert saved.status is WriteStatus.MERGED
    assert contents() == ["- base\n", "- base\n- apples\n", "- base\n- apples\n- pears\n"]


def test_a_draft_of_the_template_merges_with_a_file_that_appeared(root):
    path = make_agent(root, text=None)
    agent = open_agent("ada")
    path.write_text(DEFAULT_TEMPLATE + "- apples\n")
    write_path.save(agent, DEFAULT_TEMPLATE + "- pears\n", base_version=agent.snapshot.version)
    assert path.read_text() == DEFAULT_TEMPLATE + "- apples\n- pears\n"


def test_another_agents_version_cannot_be_the_base_of_a_merge(root):
    make_agent(root, "ada", "- a\n")
    make_agent(root, "bob", "- b\n")
    with pytest.raises(MergeConflict, match="1 part cannot be merged") as caught:
        write_path.save(open_agent("ada"), "- c\n", base_version=open_agent("bob").snapshot.version)
    assert caught.value.merge.clashes[0].base == ()


def test_an_editor_that_saves_in_the_middle_of_ours_loses_nothing(root):
    path = make_agent(root)
    edits = ["- base\n- vim\n"]

    class Interrupted(Edit):
        def edit(self, text, layout):
            if edits:
                path.write_text(edits.pop())
            return text + "- ours\n"

    write_path.write(open_agent("ada"), WriteRequest(Interrupted()))
    assert contents() == ["- base\n", "- base\n- vim\n", "- base\n- vim\n- ours\n"]


@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_a_full_disk_is_named_and_leaves_the_old_file(root, monkeypatch, step):
    path = make_agent(root)

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, step, full)
        with pytest.raises(Unavailable, match="disk is full"):
            write_path.save(open_agent("ada"), "- new\n")
    assert contents() == ["- base\n"]
    assert Intent.objects.count() == 0
    assert not files.staging_path(path).exists()


@pytest.mark.django_db(transaction=True)
@pytest.mark.sqlite
def test_a_busy_database_is_named_and_leaves_the_old_file(root):
    path = make_agent(root)
    agent = open_agent("ada")
    with closing(sqlite3.connect(connection.settings_dict["NAME"])) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(Unavailable, match="database is busy"):
            write_path.save(agent, "- new\n")
    assert path.read_text() == "- base\n"


def test_a_draft_is_saved_whole_after_its_file_was_deleted(root):
    path = make_agent(root)
    agent = open_agent("ada")
    path.unlink()
    write_path.save(agent, "- base\n- new\n", base_version=agent.snapshot.version)
    assert path.read_text() == "- base\n- new\n"


def test_a_save_keeps_its_author_if_a_power_cut_undoes_its_last_step_during_the_next_save(root):
    path = make_agent(root)
    Intent.objects.create(
        memory=open_agent().memory, content="- new\n", author="ada", source="tool", created_at=timezone.now()
    )
    path.write_text("- new\n")
    files.staging_path(path).write_text("- newer\n")
    assert open_agent().memory.head.author == "ada"
    assert Intent.objects.count() == 0
