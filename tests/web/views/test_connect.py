import html
import json
import re
import shlex
import sys

import pytest
from django.urls import reverse

from memory.services.writes import write_path
from memory.web.presenters.clients import CLIENTS
from tests.snippets import set_up_lines, snippets_in
from tests.support import PROJECT, make_agent, open_agent

# Claude Code has no command that adds hooks, and Wunderland's library has no middleware.
LONGER = {("claude-code", "another"): 6, ("wunderland", "this"): 6, ("wunderland", "another"): 6}


def shown(web, client, **choices):
    return snippets_in(web.get("/agents/ada/connect/", {"client": client, **choices}).text)


def test_the_page_asks_first_and_then_shows_one_clients_set_up(root, web):
    make_agent(root)
    assert shown(web, "") == {}
    assert shown(web, "curl").keys() == {"toolset", "turn", "tool"}
    assert web.get("/agents/ada/connect/", {"client": "other"}).status_code == 400
    for client in CLIENTS:
        page = web.get("/agents/ada/connect/", {"client": client, "machine": "another"}).text
        assert "Get a token" in page, client
        elsewhere = "".join(snippets_in(page).values())
        assert str(PROJECT) not in elsewhere, client
        assert str(root) not in elsewhere, client


@pytest.mark.parametrize("name", ["claude-code", "codex", "vscode", "claude-desktop", "mcp"])
def test_with_a_databases_address_a_set_up_goes_through_the_server(root, web, monkeypatch, name):
    make_agent(root)
    monkeypatch.setenv("WUNDERLAND_DATABASE_URL", "postgres://app:hunter2@127.0.0.1/memory")
    settings = "".join(shown(web, name, machine="this").values())
    assert "http://testserver" in settings
    assert "DATABASE_URL" not in settings
    assert "hunter2" not in settings


def test_each_users_set_up_has_a_token_file_of_its_own(root, web):
    make_agent(root)
    files = set()
    for user in ("ed", "flo"):
        write_path.save(open_agent(user=user), "- Likes tea\n")
        address = reverse("connect", args=[open_agent(user=user).address])
        page = web.get(address, {"client": "claude-code", "machine": "this"})
        files.add(json.loads(snippets_in(page.text)["settings"])["env"]["WUNDERLAND_TOKEN_FILE"])
    assert len(files) == 2


@pytest.mark.sqlite
def test_a_custom_workspaces_folder_is_passed_on_whatever_its_name(root, web, tmp_path, monkeypatch):
    make_agent(root)
    folder = str(tmp_path / 'C:\\new "😀"')
    monkeypatch.setenv("AGENTOS_WORKSPACES_DIR", folder)
    assert f"AGENTOS_WORKSPACES_DIR={folder}" in shlex.split(shown(web, "codex", machine="this")["mcp"])


@pytest.fixture
def after_uvx(tmp_path, monkeypatch):
    (tmp_path / "CACHEDIR.TAG").touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "archive-v0/abc"))


@pytest.mark.usefixtures("after_uvx")
def test_after_uvx_the_command_is_installed_first_and_not_run_from_the_cache(root, web):
    make_agent(root)
    snippets = shown(web, "claude-code", machine="this")
    requirement = shlex.split(snippets["install"])[-1]
    assert requirement.startswith("wunderland-memory[semantic] @ http://testserver/")
    assert " -- wunderland-memory mcp " in snippets["mcp"]


@pytest.mark.parametrize("system", ["posix", "windows"])
def test_npm_installs_the_downloaded_file_and_is_given_no_url(root, web, system):
    make_agent(root)
    download, _, install = shown(web, "typescript", system=system)["install"].partition("npm install")
    [file] = shlex.split(install)
    assert file.startswith("./")
    assert f"http://testserver/api/v1/packages/{file.removeprefix('./')}" in download


@pytest.mark.parametrize("name", CLIENTS)
def test_a_set_up_takes_at_most_five_lines(root, web, name):
    make_agent(root)
    for machine in ("this", "another"):
        for system in ("posix", "windows"):
            choices = {"client": name, "machine": machine, "system": system, "buffer": "on"}
            lines = set_up_lines(web.get("/agents/ada/connect/", choices).text)
            assert 0 < len(lines) <= LONGER.get((name, machine), 5), lines


@pytest.mark.parametrize("name", CLIENTS)
def test_the_lines_that_are_not_counted_have_nothing_of_ours(root, web, name):
    make_agent(root)
    page = web.get("/agents/ada/connect/", {"client": name}).text
    shown_lines = "\n".join(snippets_in(page).values()).splitlines()
    for line in set(shown_lines) - set(set_up_lines(page)):
        assert "memory" not in line.lower()


@pytest.mark.parametrize("machine", ["this", "another"])
@pytest.mark.parametrize("name", CLIENTS)
def test_a_set_up_has_the_memorys_tools_and_with_a_tick_the_buffers_too(root, web, name, machine):
    make_agent(root)

    def groups(**choices):
        page = web.get("/agents/ada/connect/", {"client": name, "machine": machine, **choices}).text
        steps = html.unescape(page.partition('<ol class="steps">')[2].partition("</ol>")[0])
        said = re.search('id="about-client">(.*?)<', page)[1]
        assert ("buffer" in said) == ("buffer" in choices)
        return re.findall(r'(?:tools|under|memory\.toolset|tool_schemas\("openai")\W+(memory|all)\b', steps)

    assert groups() == ["memory"]
    assert groups(buffer="on") == ["all"]


@pytest.mark.parametrize("name", ["claude-code", "vscode", "langchain", "mastra"])
def test_no_token_goes_into_a_projects_files(root, web, name):
    make_agent(root)
    snippets = shown(web, name, machine="another")
    snippets.pop("token", None)
    assert "YOUR_TOKEN" not in "".join(snippets.values())


@pytest.mark.parametrize(
    ("name", "machine"),
    [
        ("claude-code", "another"),
        ("claude-desktop", "another"),
        ("python", "this"),
        ("pydantic-ai", "another"),
    ],
)
def test_a_set_up_that_goes_through_the_server_installs_no_model(root, web, name, machine):
    make_agent(root)
    install = shown(web, name, machine=machine)["install"]
    assert "semantic" not in install
    assert "[]" not in install
