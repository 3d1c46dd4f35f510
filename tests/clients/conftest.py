"""These tests run other people's programs. `make clients` installs those, and only it collects the tests."""

import os
import subprocess
from pathlib import Path

import pytest

INSTALLED = os.environ.get("WUNDERLAND_TEST_CLIENTS")
collect_ignore_glob = [] if INSTALLED else ["test_*.py"]


@pytest.fixture(scope="session")
def installed():
    return Path(INSTALLED).resolve()


@pytest.fixture(scope="session")
def isolated():
    """The start of a command that runs with no network but loopback."""
    prefix = ["unshare", "--map-root-user", "--net"]
    try:
        subprocess.run([*prefix, "true"], check=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("A client is run only in a network namespace, and `unshare` cannot make one here.")
    return prefix
