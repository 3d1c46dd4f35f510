"""Node, for the tests of the TypeScript client."""

import os
import shutil
import subprocess

from tests.support import PROJECT, missing_program

TYPESCRIPT = PROJECT / "clients" / "typescript"
QUIET = {"MASTRA_TELEMETRY_DISABLED": "1", "MASTRA_OFFLINE": "1", "npm_config_update_notifier": "false"}


def node():
    """The path of a Node that runs TypeScript and the frameworks. Without one, the test is skipped."""
    path = shutil.which("node")
    version = subprocess.check_output([path, "--version"], text=True) if path else "v0.0.0"
    if [int(number) for number in version.removeprefix("v").split(".")[:2]] < [22, 18]:
        missing_program("The TypeScript client's tests need Node 22.18 or newer on the PATH.")
    if not (TYPESCRIPT / "node_modules").is_dir():
        missing_program("The TypeScript client's packages are not installed. Run `make test-all`.")
    return path


def run_quietly(*command, cwd=TYPESCRIPT, **variables):
    """Run Node or npm with no telemetry and no check for updates, and return what it prints."""
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | QUIET | variables, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
