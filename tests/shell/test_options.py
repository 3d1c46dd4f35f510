"""No command ignores an option, or half of a server's variables."""

import pytest

from memory.core import server_address
from memory.core.errors import WunderlandError
from tests import doors
from tests.support import make_agent, run, run_failing, run_json

URL = "http://127.0.0.1:1"


@pytest.fixture
def token_file(home, monkeypatch):
    monkeypatch.setenv("WUNDERLAND_URL", URL)
    monkeypatch.setenv("WUNDERLAND_TOKEN_FILE", "~/token")
    return home / "token"


@pytest.mark.parametrize("second", [["--user", "flo"], ["--user=flo"]])
def test_an_option_that_is_given_twice_is_refused(root, data, second):
    make_agent(root)
    assert (
        "“--user” is given twice" in run_failing("write", "ada", "--user", "ed", *second, stdin="- x").stderr
    )
    assert run_json("user", "list", "ada") == []


def test_an_abbreviation_cannot_name_a_second_user(root, data):
    make_agent(root)
    done = run("write", "ada", "--user", "ed", "--use", "flo", stdin="- x", check=False)
    assert "unrecognized arguments: --use flo" in done.stderr
    assert run_json("user", "list", "ada") == []


@pytest.mark.parametrize(
    "arguments",
    [
        ["read", "ada", "--user", "ed", "--user", "flo"],
        ["sync", "ada", "--with", "one", "--with", "two"],
        ["lint", "--file", "CLAUDE.md", "--json", "--json"],
    ],
)
def test_a_command_that_runs_without_django_also_refuses_a_repeated_option(token_file, arguments):
    token_file.write_text("wm_0")
    assert "is given twice" in run_failing(*arguments).stderr


def test_an_option_that_collects_may_be_repeated(root):
    path = make_agent(root)
    assert run_json("lint", "--file", path, "--file", path) == []


def test_an_option_of_djangos_that_would_do_nothing_is_refused(root, data):
    make_agent(root)
    assert "--verbosity" in run_failing("turn", "ada", "--verbosity", "3").stderr


@pytest.mark.parametrize("name", ["WUNDERLAND_URL", "WUNDERLAND_TOKEN", "WUNDERLAND_TOKEN_FILE"])
def test_with_half_of_a_servers_variables_no_local_file_is_written(root, data, monkeypatch, name):
    path = make_agent(root)
    monkeypatch.setenv(name, URL)
    assert f"{name} is set, but" in run_failing("write", "ada", stdin="- new\n").stderr
    assert path.read_text() == "- base\n"


def test_a_command_acts_as_the_token_in_the_file(root, serve, home, monkeypatch):
    make_agent(root)
    (home / "token").write_text(f"{doors.new_token('--read-only')}\n")
    monkeypatch.setenv("WUNDERLAND_URL", serve().url)
    monkeypatch.setenv("WUNDERLAND_TOKEN_FILE", str(home / "token"))
    assert run("read", "ada").stdout == "- base\n"
    assert "read-only" in run_failing("write", "ada", stdin="- new\n").stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_token_file_is_read_as_any_shell_or_editor_saves_it(token_file, encoding):
    token_file.write_bytes("wm_abc\r\n".encode(encoding))
    assert server_address.configured() == (URL, "wm_abc")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot be read: No such file"),
        (b" \n", "is empty"),
        (b"A=secret\nB=secret\n", "holds more than a token"),
        (b"secret" * 1000, "holds more than a token"),
        (b"secret\xff", "is not valid UTF-8"),
    ],
    ids=["missing", "empty", "several lines", "long", "binary"],
)
def test_a_token_file_that_cannot_be_used_is_named_and_not_quoted(token_file, content, cause):
    if content is not None:
        token_file.write_bytes(content)
    with pytest.raises(
        WunderlandError, match=f"WUNDERLAND_TOKEN_FILE names ~/token, which {cause}"
    ) as raised:
        server_address.configured()
    assert "secret" not in str(raised.value)


def test_a_token_in_the_place_of_its_file_is_not_repeated(token_file, monkeypatch):
    monkeypatch.setenv("WUNDERLAND_TOKEN_FILE", "wm_abc")
    with pytest.raises(WunderlandError, match="seems to be a token") as raised:
        server_address.configured()
    assert "wm_abc" not in str(raised.value)


def test_a_token_beside_a_token_file_is_refused(token_file, monkeypatch):
    token_file.write_text("wm_abc")
    monkeypatch.setenv("WUNDERLAND_TOKEN", "wm_other")
    with pytest.raises(WunderlandError, match="both set"):
        server_address.configured()
