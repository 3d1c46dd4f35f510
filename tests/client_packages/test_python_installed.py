"""The Python client, installed by pip in an environment of its own, and beside the full package."""

import os
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest

from memory.client_packages import wheel
from memory.client_packages.python import client_wheel
from tests import doors
from tests.client_packages.test_python import about, source_in
from tests.support import PROJECT, make_agent

pytestmark = pytest.mark.slow

PROGRAM = """
import asyncio
import memory

agent = memory.Agent.connect()
saved = agent.call_tool({"name": "edit_working_memory", "input": {"append": "- Likes tea"}})
assert saved["success"], saved
agent.buffer.store_item("is thirsty")
assert isinstance(agent.build_prompt(), memory.AgentPrompt)
assert memory.tool_schemas("anthropic")[0]["name"] == "read_working_memory"
try:
    agent.buffer.rehearse_item("nope")
except memory.NotFound as error:
    print(error)

async def turn():
    async with await memory.AsyncAgent.connect() as agent:
        print((await agent.begin_turn("What shall I drink?")).text)

asyncio.run(turn())
"""
SERVER = "import sys; sys.argv[1:] = ['help']; from wunderland_site.cli import main; main()"


class Environment:
    """A virtual environment that borrows the tests' dependencies, so that it needs no network."""

    def __init__(self, folder):
        venv.create(folder, symlinks=os.name != "nt")
        self.folder = folder
        self.python = Path(sysconfig.get_path("scripts", "venv", {"base": folder})) / "python"
        self.site_packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
        (self.site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    def pip(self, *arguments):
        command = [self.python, "-I", "-m", "pip", "--disable-pip-version-check", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, cwd=self.folder)
        assert done.returncode == 0, done.stderr

    def install(self, source, *options):
        if isinstance(source, wheel.Wheel):
            (self.folder / source.file_name).write_bytes(source.content)
            source = self.folder / source.file_name
        offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-compile"]
        self.pip("install", *offline, *options, source)


def run(python, code):
    return subprocess.run([python, "-I", "-c", code], capture_output=True, text=True, timeout=120)


@pytest.fixture
def environment(tmp_path):
    return Environment(tmp_path / "venv")


@pytest.fixture(scope="module")
def client_python(tmp_path_factory):
    """.ci/check-wheel gives an environment that has only the client and its real dependencies."""
    if python := os.environ.get("WUNDERLAND_TEST_CLIENT_PYTHON"):
        return python
    environment = Environment(tmp_path_factory.mktemp("client"))
    environment.install(client_wheel())
    return environment.python


def test_the_client_alone_works_with_a_server(client_python, root, serve, monkeypatch):
    path = make_agent(root)
    monkeypatch.setenv("WUNDERLAND_TOKEN", doors.new_token())
    monkeypatch.setenv("WUNDERLAND_URL", serve().url)
    done = run(client_python, PROGRAM)
    assert done.returncode == 0, done.stderr
    assert "no item “nope”" in done.stdout
    assert "- Likes tea\n" in done.stdout
    assert "- is thirsty\n" in done.stdout
    assert "- Likes tea\n" in path.read_text()


@pytest.mark.parametrize(
    ("call", "name"),
    [
        ("Agent.open('ada')", "Agent.open"),
        ("Agent.create('ada')", "Agent.create"),
        ("asyncio.run(AsyncAgent.open('ada'))", "Agent.open"),
        ("BufferClient()", "BufferClient"),
    ],
)
def test_the_client_alone_says_what_needs_the_full_package(client_python, call, name):
    error = run(client_python, f"import asyncio; from memory import *; {call}").stderr.splitlines()[-1]
    assert error.startswith(f"ImportError: {name} needs the full package")
    assert error.endswith("pip uninstall -y wunderland-memory-client && pip install .")


def test_a_client_from_git_names_the_full_package_at_the_same_commit(environment, tmp_path):
    repository = tmp_path / "repository"
    names = ("pyproject.toml", "hatch_build.py", "README.md")
    others = ["pyproject.toml", "LICENSE", *(f"clients/python/{name}" for name in names)]
    for name in (*source_in(client_wheel().content), *others):
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (repository / name).write_bytes((PROJECT / name).read_bytes())
    git = ["git", "-C", repository, "-c", "user.name=Ada", "-c", "user.email=ada@example.com"]
    for command in (["init"], ["add", "."], ["commit", "-m", "All"]):
        subprocess.run([*git, *command], check=True, capture_output=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()

    environment.install(f"git+{repository.as_uri()}#subdirectory=clients/python")
    error = run(environment.python, "import memory; memory.Agent.open('ada')").stderr
    assert error.endswith(f'&& pip install "wunderland-memory @ git+{repository.as_uri()}@{commit}"\n')


def test_a_server_in_a_checkout_is_not_hidden_by_the_client(environment):
    (environment.site_packages / "editable.pth").write_text(str(PROJECT))
    environment.install(client_wheel())
    assert "usage: wunderland-memory" in run(environment.python, SERVER).stdout
    error = run(environment.python, "import memory; memory.BufferClient()").stderr
    assert error.endswith(": pip uninstall -y wunderland-memory-client\n")
    environment.pip("uninstall", "-y", "wunderland-memory-client")
    assert run(environment.python, "import memory; memory.BufferClient()").returncode == 0


def test_an_installed_server_works_beside_its_own_client_and_says_how_to_repair_other_mixtures(environment):
    environment.install(PROJECT)
    client = client_wheel()
    environment.install(client)
    assert "usage: wunderland-memory" in run(environment.python, SERVER).stdout

    changed = source_in(client.content) | {"memory/core/limits.py": b"FILE_BYTES = 1\n"}
    environment.install(wheel.build(about(client.content, "METADATA").decode(), changed))
    assert run(environment.python, SERVER).stderr.startswith("Error: Another version of wunderland-memory-")

    environment.pip("uninstall", "-y", "wunderland-memory-client")
    error = run(environment.python, SERVER).stderr
    assert error.startswith("Error: Uninstalling wunderland-memory-client removed")
    assert error.endswith("pip install --force-reinstall --no-deps .\n")
    environment.install(PROJECT, "--force-reinstall")
    assert "usage: wunderland-memory" in run(environment.python, SERVER).stdout
