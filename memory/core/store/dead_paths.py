"""Stores the dead references that the last check found in one agent's memories.

A check runs git, so reading a memory only looks up the stored result. That is in a synced agent's profile, or
else in a file in the data folder, which a scan rewrites. Neither holds any text of a memory.
"""

import json
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

from memory.core import files
from memory.core.environment import Environment
from memory.core.errors import Unreadable
from memory.core.git_history import Fate
from memory.core.messages import shorten
from memory.core.text import printable, version_of

MOST = 500  # for one agent

DeadPaths = dict[str, Fate]  # by `key`

_COMMIT = re.compile("[0-9a-f]{0,64}")
_KEY = re.compile("[0-9a-f]{32}")


def key(memory: str, path: str) -> str:
    return version_of(unicodedata.normalize("NFC", f"{memory}\n{path}"))


def load(given: Any) -> DeadPaths:
    """Raises `AttributeError`, `LookupError`, `TypeError` or `ValueError` if it is malformed."""
    dead = {}
    for name, fate in islice(given.items(), MOST):
        if not (_KEY.fullmatch(name) and _COMMIT.fullmatch(fate["commit"])):
            raise ValueError(name)
        dead[name] = Fate(fate["commit"], shorten(printable(fate["new_name"]), 300))
    return dead


def file_of(environment: Environment, agent_id: str) -> Path:
    return _folder(environment) / f"{version_of(agent_id)}.json"


def read(path: Path) -> DeadPaths:
    try:
        contents = files.read(path)
        return load(json.loads(contents.data)) if contents else {}
    except (Unreadable, AttributeError, LookupError, TypeError, ValueError):
        return {}  # the next check writes it again


def write(path: Path, dead: DeadPaths) -> None:
    """Store the result. An unchanged file is not rewritten, since that would make the index stale."""
    if read(path) == dead:
        return
    with files.writing_to(path):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with files.locked(path):
        files.replace(path, json.dumps({name: asdict(fate) for name, fate in dead.items()}).encode())


def keep_only(environment: Environment, agent_ids: Iterable[str]) -> None:
    kept = {file_of(environment, agent_id) for agent_id in agent_ids}
    for path in set(_folder(environment).glob("*.json")) - kept:
        path.unlink(missing_ok=True)


def _folder(environment: Environment) -> Path:
    return environment.data_dir / "dead-references"
