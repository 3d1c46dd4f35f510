import json
import shlex
import sys
import tomllib

from memory.web.drawing.snippets import CLIENTS
from tests.snippets import snippets_in
from tests.support import PROJECT, make_agent


def shown(web, client, **choices):
    return snippets_in(web.get("/agents/ada/connect/", {"client": client, **choices}).text)


def test_the_page_asks_first_and_then_shows_one_clients_set_up(root, web):
    make_agent(root)
    assert shown(web, "") == {}
    assert shown(web, "curl").keys() == {"turn", "tool"}
    assert web.get("/agents/ada/connect/", {"client": "other"}).status_code == 400
    for client in CLIENTS:
        elsewhere = "".join(shown(web, client, machine="another").values())
        assert "YOUR_TOKEN" in elsewhere, client
        assert str(PROJECT) not in elsewhere, client
        assert str(root) not in elsewhere, client


def test_a_custom_workspaces_folder_is_passed_on_whatever_its_name(root, web, tmp_path, monkeypatch):
    make_agent(root)
    folder = str(tmp_path / 'C:\\new "😀"')
    monkeypatch.setenv("AGENTOS_WORKSPACES_DIR", folder)
    server = tomllib.loads(shown(web, "codex", machine="this")["mcp"])["mcp_servers"]["memory"]
    assert server["env"]["AGENTOS_WORKSPACES_DIR"] == folder


def test_after_uvx_the_command_is_installed_first_and_not_run_from_the_cache(
    root, web, tmp_path, monkeypatch
):
    make_agent(root)
    assert "install" not in shown(web, "vscode", machine="this")
    (tmp_path / "CACHEDIR.TAG").touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "archive-v0/abc"))
    snippets = shown(web, "vscode", machine="this")
    install = shlex.split(snippets["install"].splitlines()[0])
    assert install == ["uv", "tool", "install", f"wunderland-memory @ {PROJECT.as_uri()}"]
    assert json.loads(snippets["mcp"])["servers"]["memory"]["command"] == "wunderland-memory"
