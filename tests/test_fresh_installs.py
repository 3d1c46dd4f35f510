"""Each set-up is run as pasted, install line and all, in a new environment that has nothing of ours.

These tests download packages, so they run only if WUNDERLAND_TEST_INSTALLS is set, as it is in CI. To save
time, the set-ups of one language share an environment, and the one that installs least goes first.
"""

import html
import json
import os
import re
import shlex
import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

import httpx2
import pytest

from tests import doors
from tests.doors import output
from tests.node import QUIET, node
from tests.repositories import Repo
from tests.runtimes import write
from tests.scripted_openai import Call, scripted_openai
from tests.snippets import connect_tab
from tests.support import PROJECT, make_agent

pytestmark = [
    pytest.mark.slow,
    pytest.mark.sqlite,  # the database makes no difference, so once is enough
    pytest.mark.skipif(not os.environ.get("WUNDERLAND_TEST_INSTALLS"), reason="it downloads packages"),
]

# How this machine reaches the registries.
_NETWORK = re.compile(r"^(pip|uv|npm_config)_|proxy$|cert|_ca_bundle$", re.IGNORECASE)
# The published Wunderland has no createWunderland. This one answers with what it was given.
STAND_IN = """
export const createWunderland = async ({ tools }) => ({
  session: (id) => ({
    id,
    messages: () => [],
    sendText: async (text) => ({ text: `${tools.custom.length} tools ${text}` }),
  }),
});
"""


@pytest.fixture
def project(home):
    (home / "project").mkdir()
    return home / "project"


@pytest.fixture
def machine(home, project):
    """The variables of another machine. Its PATH has nothing of our development environment."""
    folders = [home / ".local/bin", project / ".venv/bin", os.defpath]
    return {name: value for name, value in os.environ.items() if _NETWORK.search(name)} | {
        **QUIET,
        "HOME": str(home),
        "PATH": os.pathsep.join(map(str, folders)),
        "PIP_CONSTRAINT": str(PROJECT / "constraints.txt"),
        "UV_CONSTRAINT": str(PROJECT / "constraints.txt"),
        "UV_PYTHON_DOWNLOADS": "never",
        "WUNDERLAND_OFFLINE": "1",
    }


@pytest.fixture
def terminal(project, machine):
    def run(*commands, stdin="", **variables):
        done = subprocess.run(
            ["sh", "-ec", "\n".join(commands)],
            cwd=project,
            env=machine | variables,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def run_programs(root, serve, project, terminal):
    """Run the plain client's set-up, and then each framework's with a scripted model."""

    def run(file_name, command, plain, frameworks):
        path = make_agent(root)

        def run_set_up(snippets, **variables):
            (project / file_name).write_text(snippets["program"])
            return terminal(snippets["install"], snippets["token"], f"{command} {file_name}", **variables)

        with connect_tab(serve()) as choose:
            assert "## Persistent Memory\n- base" in run_set_up(choose(plain))
            for name in frameworks:
                save = Call("edit_working_memory", json.dumps({"append": f"- Saved by {name}"}))
                with scripted_openai([save, "Noted."]) as (model, requests):
                    assert run_set_up(choose(name), **model).endswith("Noted.\n"), name
                assert "- base" in json.dumps(requests[0]), name
                assert len(requests[0]["tools"]) == 3, name
                assert path.read_text().endswith(f"- Saved by {name}\n")

    return run


def test_the_python_set_ups_work_with_the_light_client(project, run_programs):
    venv.create(project / ".venv", with_pip=True)
    run_programs("main.py", "python", "python", ["pydantic-ai", "openai-agents", "langchain"])
    assert not list(project.glob(".venv/lib/*/site-packages/django"))


def test_the_typescript_set_ups_work(project, machine, run_programs):
    machine["PATH"] = f"{Path(node()).parent}{os.pathsep}{machine['PATH']}"
    (project / "package.json").write_text("{}")
    run_programs("main.mjs", "node", "typescript", ["vercel-ai", "mastra"])
    # With the server's address in it, the project could not be built elsewhere, or while the server is down.
    assert "/api/v1/packages/" not in (project / "package-lock.json").read_text()


def test_wunderlands_set_up_works_with_a_stand_in_for_that_library(root, serve, project, machine, terminal):
    machine["PATH"] = f"{Path(node()).parent}{os.pathsep}{machine['PATH']}"
    make_agent(root)
    with connect_tab(serve()) as choose:
        snippets = choose("wunderland")
    write(project, {"package.json": "{}", "main.mjs": snippets["program"]})
    terminal(snippets["install"])
    write(project / "node_modules/wunderland", {"package.json": '{"type": "module"}', "index.js": STAND_IN})
    said = terminal(snippets["token"], "node main.mjs")
    assert said.startswith("3 tools")
    assert "- base" in said


def test_the_served_command_works_for_claude_and_sync_and_can_serve_the_packages_in_turn(
    root, home, serve, machine, terminal
):
    make_agent(root)
    (home / ".local/bin").mkdir(parents=True)
    (home / ".local/bin/uv").symlink_to(shutil.which("uv", path=sysconfig.get_path("scripts")))
    server = serve()
    with connect_tab(server) as choose:
        code = choose("claude-code", machine="another")
        desktop = choose("claude-desktop", machine="another")
        install_lines = [code["install"], choose("python")["install"], choose("typescript")["install"]]
    assert desktop["install"] == code["install"]
    terminal(code["install"], code["token"])

    settings = json.loads(code["settings"])
    [hook] = settings["hooks"]["UserPromptSubmit"][0]["hooks"]
    event = json.dumps({"session_id": "first", "prompt": "Hello"})
    assert "- base" in terminal(shlex.join([hook["command"], *hook["args"]]), stdin=event, **settings["env"])

    command, *arguments = shlex.split(code["mcp"].partition(" -- ")[2])
    for_code = {"command": command, "args": arguments, "env": machine | settings["env"]}
    for_desktop = json.loads(desktop["config"])["mcpServers"]["wunderland-memory"]
    for_desktop["env"] |= {"HOME": str(home), "PATH": os.defpath}
    for parameters in (for_code, for_desktop):
        with doors.mcp_stdio(parameters=parameters) as mcp:
            assert len(mcp.ask("list_tools").tools) == 3
            assert output(mcp, "read_working_memory")["content"] == "- base\n"

    Repo.create(home / "work/shop", {"CLAUDE.md": "- Use tabs\n"})
    with httpx2.Client(base_url=server.url, follow_redirects=True, timeout=30) as browser:
        browser.get(server.link)
        browser.get("/machines/")
        form = {"csrfmiddlewaretoken": browser.cookies["csrftoken"], "name": "laptop"}
        page = browser.post("/machines/", data=form).text
        install, sync = re.findall(r'<pre id="(?:install|command)".*?>(.*?)</pre>', page)
        terminal(html.unescape(install), f"{html.unescape(sync)} --once")
        assert "shop" in browser.get("/").text

    # A server that is installed from a wheel gives the very same packages as the checkout.
    serving = [home / ".local/bin/wunderland-memory", "serve", "--no-browser", "--port", "0"]
    with subprocess.Popen(serving, env=machine, cwd=home, stdout=subprocess.PIPE, text=True) as installed:
        try:
            installed_url = installed.stdout.readline().partition("/login/")[0]
            for line in install_lines:
                url = next(word for word in shlex.split(line) if word.startswith(server.url))
                again = httpx2.get(url.replace(server.url, installed_url), timeout=60).raise_for_status()
                assert again.content == httpx2.get(url, timeout=60).content
        finally:
            installed.terminate()
