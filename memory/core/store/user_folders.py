"""Where each end user's memory is. A folder is named by a digest, so a user's name is never a path."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from memory.core import files
from memory.core.errors import InvalidInput, Unreadable
from memory.core.names import checked_user
from memory.core.runtimes.standard import MEMORY_NAME

USERS = "users"
NAME_FILE = "user.txt"  # holds the user's name, since the library writes without a database


def memory_name(user: str) -> str:
    """The path of a user's memory in the agent's folder. Names are case-sensitive."""
    return f"{USERS}/{hashlib.sha256(user.encode()).hexdigest()[:32]}/{MEMORY_NAME}"


def memory_names(agent_folder: Path) -> Iterator[str]:
    """The memory path for each user's folder, whether or not the file exists. No file is opened."""
    try:
        with os.scandir(agent_folder / USERS) as entries:
            yield from (f"{USERS}/{entry.name}/{MEMORY_NAME}" for entry in entries)
    except OSError:
        return


def user_of(agent_folder: Path, memory: str) -> str | None:
    """The name of the user whose memory this is, or None if we did not create its folder."""
    try:
        contents = files.read((agent_folder / memory).with_name(NAME_FILE))
        user = checked_user(contents.data.decode()) if contents else None
    except (Unreadable, InvalidInput, UnicodeDecodeError):
        return None
    return user if user and memory_name(user) == memory else None


def has_written(agent_folder: Path, user: str) -> bool:
    return files.stamp((agent_folder / memory_name(user)).with_name(NAME_FILE)) is not None


def note_user(agent_folder: Path, user: str) -> None:
    """Write the user's name into their folder. The caller holds the lock of the user's memory."""
    memory = memory_name(user)
    if user_of(agent_folder, memory) is None:
        files.replace((agent_folder / memory).with_name(NAME_FILE), user.encode())


def empty(agent_folder: Path, user: str) -> None:
    """Delete everything in the user's folder, such as an editor's backups, except the caller's lock file."""
    memory = agent_folder / memory_name(user)
    with files.writing_to(memory.parent):
        if memory.parent.is_symlink():
            memory.parent.unlink()
        for path in list(memory.parent.glob("*")):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            elif path != files.lock_file(memory):
                path.unlink()
