"""The private folder that holds the database and the generated secret key."""

import secrets
from pathlib import Path

from memory.core import files
from memory.core.environment import environment
from memory.core.store import unrecorded


def prepare() -> None:
    """Run this before Django starts. It is not in the settings, so that importing them writes nothing."""
    folder = environment().data_dir
    with files.writing_to(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    unrecorded.prepare()
    if not secret_key():
        with files.locked(_key_path()):
            if not secret_key():
                files.replace(_key_path(), secrets.token_urlsafe(50).encode(), new_mode=0o600)


def secret_key() -> str:
    contents = files.read(_key_path())
    return contents.data.decode(errors="replace").strip() if contents else ""


def _key_path() -> Path:
    return environment().data_dir / "secret-key"
