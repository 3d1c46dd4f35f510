"""Where the server can be reached, for commands that print a link to it."""

from pathlib import Path

from django.urls import reverse

from memory.core import files
from memory.core.environment import environment

DEFAULT_PORT = 8000


def remember(url: str) -> None:
    with files.locked(_path()):
        files.replace(_path(), url.encode())


def last() -> str:
    contents = files.read(_path())
    return contents.data.decode(errors="replace") if contents else f"http://127.0.0.1:{DEFAULT_PORT}"


def sign_in_link(url: str, token: str) -> str:
    return url.rstrip("/") + reverse("login", query={"token": token})


def _path() -> Path:
    return environment().data_dir / "address"
