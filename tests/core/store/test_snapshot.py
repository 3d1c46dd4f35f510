import os
import threading

import pytest

from memory.core import files
from memory.core.errors import Undecodable, Unreadable
from memory.core.markdown.sections import append_to_section
from memory.core.markdown.template import DEFAULT_TEMPLATE
from memory.core.store.catalog import Catalog
from memory.core.store.snapshot import Snapshot
from tests.support import SAVED, make_agent

CLEAN = (SAVED / "clean.md").read_text()


def take(name="ada"):
    return Snapshot.take(Catalog().find(name))


@pytest.mark.parametrize("name", ["clean", "crlf", "no-final-newline", "utf8-bom", "utf16-bom"])
def test_a_memory_gives_the_same_prompt_however_it_was_saved(root, name):
    make_agent(root, text=(SAVED / f"{name}.md").read_bytes())
    snapshot = take()
    assert snapshot.prompt(snapshot.text).text == f"## Persistent Memory\n{CLEAN}"


def test_a_bom_does_not_hide_the_first_heading(root):
    make_agent(root, text="\ufeff## Key Facts\n")
    assert append_to_section(take().text, "Key Facts", "- a") == "## Key Facts\n- a\n"


def test_bytes_that_are_not_utf8_never_read_as_an_empty_memory(root):
    make_agent(root, text=(SAVED / "windows-1252.md").read_bytes())
    with pytest.raises(Undecodable, match=r"not valid UTF-8: line \d+ has the byte 0xE9"):
        _ = take().text


def test_with_no_file_an_agent_reads_as_its_template_and_nothing_is_written(root):
    make_agent(root, "ada", None)
    make_agent(root, "bob", None, {"workingMemoryTemplate": "## Mine\n"})
    assert take("ada").text == DEFAULT_TEMPLATE
    assert take("bob").text == "## Mine\n"
    assert list((root / "ada").iterdir()) == []


def test_the_system_prompt_wins_over_the_persona(root):
    for name, config in (("ada", {}), ("bob", {"systemPrompt": "Be brief."})):
        make_agent(root, name, config=config).with_name("PERSONA.md").write_text("Be kind.\n")
    assert take("ada").prompt("- a\n").text == "Be kind.\n\n## Persistent Memory\n- a\n"
    assert take("bob").prompt("").text == "Be brief.\n"


@pytest.mark.parametrize("name", ["working-memory.md", "agent.config.json", "PERSONA.md"])
def test_a_link_that_leaves_the_roots_is_not_read(root, tmp_path, name):
    (tmp_path / "private").write_text('{"displayName": "hunter2"}')
    make_agent(root, text=None).with_name(name).symlink_to(tmp_path / "private")
    snapshot = take()
    assert "leads outside the agents' folders" in "".join([*snapshot.problems, snapshot.persona_problem()])
    assert "hunter2" not in repr(snapshot) + snapshot.prompt("").text


def test_a_memory_that_links_to_a_config_is_not_read(root):
    make_agent(root, text=None, config={"secrets": "hunter2"}).symlink_to("agent.config.json")
    assert "may hold secrets" in take().problems[0]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (os.mkfifo, "not a regular file"),
        (os.mkdir, "not a regular file"),
        (lambda p: p.write_bytes(b"a" * 2**21), "1 MiB"),
    ],
)
def test_a_pipe_a_folder_or_a_huge_file_is_not_read_as_a_memory(root, make, cause):
    make(make_agent(root, text=None))
    with pytest.raises(Unreadable, match=cause):
        _ = take().text


@pytest.mark.parametrize("vanish", [lambda path: path.write_text(""), lambda path: path.unlink()])
def test_a_read_waits_for_a_file_that_is_briefly_empty_or_missing(root, monkeypatch, vanish):
    monkeypatch.setattr(files, "SETTLE_SECONDS", 30)
    path = make_agent(root)
    vanish(path)
    threading.Timer(0.1, path.write_text, ["- new\n"]).start()
    assert take().text == "- new\n"


def test_a_file_that_stays_empty_is_empty(root, monkeypatch):
    monkeypatch.setattr(files, "SETTLE_SECONDS", 0.1)
    make_agent(root, text="")
    assert take().text == ""
