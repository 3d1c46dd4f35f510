"""The command and the service files that Machines offers."""

import html
import json
import os
import plistlib
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from django.test import Client

from memory.client_packages.command import command_wheel
from memory.models import Machine, Role
from memory.web.presenters.sync_setup import SyncSetup
from tests.support import signed_in, teammate

pytestmark = pytest.mark.django_db
needs_a_shell = pytest.mark.skipif(sys.platform == "win32", reason="it runs a POSIX shell")
URL = "https://memory.example.org"
ODD = '~/my work/$HOME %h "it\'s" `x` \\ <&>; é'


@pytest.fixture
def shell(home):
    """Runs a command where `wunderland-memory` only prints its arguments and variables."""
    program = home / ".local/bin/wunderland-memory"
    program.parent.mkdir(parents=True)
    (home / "Library/Logs").mkdir(parents=True)
    record = "import json, os, sys; print(json.dumps([sys.argv[1:], dict(os.environ)]))"
    program.write_text(f"#!{sys.executable}\n{record}\n")
    program.chmod(0o755)

    def run(command, **variables):
        env = {"HOME": str(home), "PATH": os.defpath, "LC_ALL": "C.UTF-8", **variables}
        output = subprocess.run(command, env=env, capture_output=True, check=True, timeout=30).stdout
        return output and json.loads(output)

    return run


def steps(folder=ODD):
    services = SyncSetup("laptop", URL, "wm_example", folder).services
    return {step.name: step.code for each in services.values() for step in each}


def test_the_first_command_syncs_by_folder(web):
    setup = web.post("/machines/", {"name": "laptop"}).context["setup"]
    assert setup.command.endswith(" wunderland-memory sync --under ~/work")


@pytest.mark.parametrize("folder", ["work", "--once", "~/a\nExecStart=x", "~/a\x00"], ids=ascii)
def test_a_folder_that_is_no_full_path_adds_no_machine(web, folder):
    response = web.post("/machines/", {"name": "laptop", "under": folder})
    assert response.status_code == 400
    assert not Machine.objects.exists()


def test_only_its_owner_sees_the_set_up_again_and_without_the_token(web):
    token = web.post("/machines/", {"name": "laptop"}).context["setup"].token
    page = web.get("/machines/?name=laptop").text
    assert "ExecStart=" in page
    assert token not in page
    assert signed_in(teammate("ann", Role.ADMIN)).get("/machines/?name=laptop").status_code == 404


@needs_a_shell
def test_a_shell_takes_the_folder_as_text(shell, home):
    command = SyncSetup("laptop", URL, "wm_example", ODD).command
    arguments, variables = shell(["/bin/sh", "-c", command], PATH=str(home / ".local/bin"))
    assert arguments == ["sync", "--under", f"{home}{ODD[1:]}"]
    assert variables["WUNDERLAND_TOKEN"] == "wm_example"


@needs_a_shell
def test_the_launchd_job_passes_the_folder_as_text_and_the_token_in_a_private_file(shell, home):
    shell(["/bin/sh", "-c", steps()["launchd-token"]])
    job = plistlib.loads(steps()["launchd"].encode())
    arguments, variables = shell(job["ProgramArguments"], **job["EnvironmentVariables"])
    token_file = home / variables["WUNDERLAND_TOKEN_FILE"].removeprefix("~/")
    assert arguments == ["sync", "--under", ODD]
    assert token_file.read_text() == "wm_example\n"
    assert token_file.stat().st_mode & 0o777 == 0o600
    assert "wm_example" not in steps()["launchd"]


def test_the_systemd_unit_escapes_what_systemd_would_expand():
    unit = steps('~/a b/$HOME %h "c" \\')["systemd"]
    assert r'--under "~/a b/$$HOME %%h \"c\" \\"' in unit
    assert "wm_example" not in unit


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_has_no_complaint_about_the_unit(tmp_path):
    unit = tmp_path / "wunderland-memory-sync.service"
    unit.write_text(steps()["systemd"])
    command = ["systemd-analyze", "verify", "--recursive-errors=no", unit]
    verified = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert verified.returncode == 0
    assert unit.name not in verified.stderr


def test_the_install_line_names_a_wheel_that_this_server_gives_with_no_login(web):
    page = web.post("/machines/", {"name": "laptop"}).text
    line = html.unescape(re.search('<pre id="install".*?>(.*?)</pre>', page)[1])
    *command, url = shlex.split(line)
    assert command == ["uv", "tool", "install"]
    assert Client().get(url).content == command_wheel().content
