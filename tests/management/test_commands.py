import json
import os
import subprocess
import sys

import pytest

from memory.core.markdown.template import DEFAULT_TEMPLATE
from tests.support import PROJECT, SAVED, bullets, make_agent, run, run_failing, run_json
from wunderland_site.cli import COMMANDS


def test_a_first_command_sets_up_a_private_data_folder(home, monkeypatch):
    monkeypatch.delenv("WUNDERLAND_DATA_DIR")
    monkeypatch.delenv("WUNDERLAND_AGENTS_DIR")
    assert run("create", "ada").stdout == f"{home}/.wunderland/agents/ada/working-memory.md\n"
    assert run("read", "ada").stdout == DEFAULT_TEMPLATE
    folder = home / ".wunderland/memory-dashboard"
    assert folder.stat().st_mode & 0o777 == 0o700
    assert (folder / "secret-key").stat().st_mode & 0o777 == 0o600


def test_help_lists_our_commands_and_makes_no_data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("WUNDERLAND_DATA_DIR", str(tmp_path / "unused"))
    listed = [line.split()[0] for line in run("--help").stdout.splitlines() if line.startswith("  ")]
    assert listed == [*COMMANDS, "sync"]
    assert "--once" in run("help", "sync").stdout
    assert not (tmp_path / "unused").exists()


def test_an_empty_list_of_archived_agents_does_not_say_that_there_are_no_agents(root, data):
    make_agent(root)
    assert run("agents", "--archived").stderr == "No agent is archived.\n"


def test_a_write_over_the_share_is_stored_whole_and_the_prompt_names_the_last_line_cut(root, data):
    path = make_agent(root)
    text = f"- Releases go out on Monday\n{bullets(60)}- Correction: releases go out on Thursday\n"
    done = run("write", "ada", stdin=text)
    assert done.stdout == ""
    assert path.read_text() == text
    assert "over its limit" in done.stderr

    prompt = run_json("prompt", "ada")
    assert prompt["counter"] == "cl100k_base"
    assert prompt["persistent"]["limit"] == 200
    assert prompt["persistent"]["dropped_lines"][-1] == 62
    assert prompt["runtime_section"] == f"## Persistent Memory\n\n{text[:800]}\n<!-- truncated -->"
    assert "Thursday" in run("prompt", "ada", "--budget", "20000").stdout


def test_agents_lists_a_broken_agent_first_and_the_others_too(root, data):
    path = make_agent(root, "ada", config={"displayName": "Ada"})
    make_agent(root, "zed", config=(SAVED / "cut-short.json").read_bytes())
    broken, healthy = run_json("agents")
    assert "not valid JSON" in broken["problem"]
    expected = {
        "id": "ada",
        "name": "Ada",
        "path": str(path),
        "token_limit": 200,
        "truncated": False,
        "problem": None,
    }
    assert expected.items() <= healthy.items()
    assert "7/200" in run("agents").stdout


def test_history_lists_versions_and_restore_takes_an_id_or_a_version(root, data):
    path = make_agent(root)
    run("write", "ada", "--note", "Why", stdin="- 会議\n", env=os.environ | {"LC_ALL": "C"})
    newest, oldest = run_json("history", "ada")
    assert {
        "author": "owner",
        "source": "command",
        "note": "Why",
        "content": "- 会議\n",
    }.items() <= newest.items()
    run("restore", "ada", oldest["id"])
    assert path.read_text() == "- base\n"
    run("restore", "ada", newest["version"])
    assert run("history", "ada").stdout.count("Restored version") == 2


@pytest.mark.parametrize(
    ("arguments", "stdin", "variables", "cause"),
    [
        (["read", "../ada"], "", {}, "There is no agent"),
        (["create", "ada"], "", {}, "already exists"),
        (["write", "ada"], b"caf\xe9", {}, "0xE9"),
        (["write", "ada"], b"a" * 2**21, {}, "1 MiB"),
        (["prompt", "ada", "--budget", "0"], "", {}, "whole number"),
        (["restore", "ada", "999"], "", {}, "no version"),
        (["fetch-vocab"], "", {}, "WUNDERLAND_OFFLINE"),
        (["agents"], "", {"WUNDERLAND_TOKEN_BUDGET": "lots"}, "WUNDERLAND_TOKEN_BUDGET"),
        (["agents"], "", {"WUNDERLAND_DATA_DIR": f"{__file__}/data"}, "could not be written"),
    ],
    ids=range(9),
)
def test_a_failure_is_one_clear_line(root, data, arguments, stdin, variables, cause):
    path = make_agent(root)
    done = run_failing(*arguments, stdin=stdin, env=os.environ | variables)
    assert done.stdout == ""
    assert path.read_text() == "- base\n"
    *progress, error = done.stderr.splitlines()
    assert progress == (["Getting o200k_base…"] if arguments == ["fetch-vocab"] else [])
    assert error.startswith("Error: ")
    assert cause in error


def test_fetch_vocab_installs_a_vocabulary_from_a_local_file(root, data, no_vocabulary, vocabulary_file):
    make_agent(root)
    assert run_json("prompt", "ada")["counter"] == "estimate"
    run("fetch-vocab", "--from", vocabulary_file)
    assert run_json("prompt", "ada")["counter"] == "cl100k_base"


@pytest.mark.sqlite
def test_doctor_shows_the_set_up_and_each_problem_with_its_fix(root, data, no_vocabulary):
    make_agent(root, "ada", bullets(60))
    healthy = run("doctor").stdout
    assert str(root) in healthy
    assert "memory.sqlite3" in healthy
    assert "fetch-vocab" in healthy
    assert "raise its limit to" in healthy
    make_agent(root, "bob", b"\xe9")
    broken = run_failing("doctor")
    assert "bob: working-memory.md is not valid UTF-8" in broken.stdout


def test_make_gives_a_one_line_fix_for_a_python_that_is_too_old(tmp_path):
    old = tmp_path / "old-python"
    old.write_text(f"#!{sys.executable}\nimport sys\nsys.version_info = (3, 9)\nexec(sys.argv[2])\n")
    old.chmod(0o755)
    command = ["make", "-f", PROJECT / "Makefile", ".venv/created", f"PYTHON={old}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2  # make's status for a recipe that failed
    assert done.stderr.startswith("Python 3.11 or newer is needed")


def test_make_installs_without_the_semantic_extra_where_that_fails(tmp_path):
    python = tmp_path / ".venv/bin/python"
    python.parent.mkdir(parents=True)
    python.write_text('#!/bin/sh\nfor last; do :; done\necho "$last" >> tried\n[ "$last" = . ]\n')
    python.chmod(0o755)
    for name in (".venv/created", "pyproject.toml", "constraints.txt"):
        (tmp_path / name).touch()
    command = ["make", "-f", PROJECT / "Makefile", ".venv/installed"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert (tmp_path / "tried").read_text().split() == [".[semantic]", "."]
    assert "by words alone" in done.stderr


def test_escape_codes_in_an_agents_name_do_not_reach_the_terminal(root, data):
    make_agent(root, config=json.dumps({"name": "a\x1b[2Jb"}).encode())
    listing = run("agents").stdout
    assert "[2Jb" in listing
    assert "\x1b" not in listing


def test_escape_codes_in_a_files_name_do_not_reach_the_terminal_in_an_error(tmp_path):
    refused = run_failing("lint", "--file", tmp_path / "a\x1b[2Jb.md").stderr
    assert "[2Jb" in refused
    assert "\x1b" not in refused


def test_a_version_can_be_restored_by_its_number(root, data):
    path = make_agent(root, "support")
    run("write", "support", stdin="- later\n")
    run("restore", "support", "v1")
    assert path.read_text() == "- base\n"


def test_a_misspelt_agent_gets_a_suggestion(root, data):
    make_agent(root, "support")
    assert "Did you mean “support”?" in run_failing("read", "suport").stderr
