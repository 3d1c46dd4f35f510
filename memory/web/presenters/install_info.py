"""Where this program and its data are, so that a set-up can run it on the server's machine."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

from memory.core.environment import WORKSPACE_VARIABLES, environment
from memory.core.recall import model_files

NAME = "wunderland-memory"

_PASSED_ON = ("WUNDERLAND_TOKEN_BUDGET", "WUNDERLAND_ENCODING", "WUNDERLAND_MODEL", "WUNDERLAND_OFFLINE")


def program() -> str | None:
    """The command's absolute path. None if it is in a cache, as after `uvx`, and so may be deleted."""
    if any((folder / "CACHEDIR.TAG").exists() for folder in Path(sys.prefix).parents):
        return None
    return shutil.which(NAME, path=sysconfig.get_path("scripts")) or str(Path(sys.argv[0]).resolve())


def is_all_in_folders() -> bool:
    """Whether `variables` are enough to reach the data. They omit the database URL, a secret."""
    return not os.environ.get("WUNDERLAND_DATABASE_URL", "").strip()


def variables() -> dict[str, str]:
    """The environment variables that give another process the same folders and settings as this one."""
    settings = environment()
    found = {
        "WUNDERLAND_AGENTS_DIR": os.pathsep.join(map(str, settings.roots)),
        "WUNDERLAND_DATA_DIR": str(settings.data_dir),
    }
    for name in (*WORKSPACE_VARIABLES, "WUNDERLAND_MACHINES_DIR", "TIKTOKEN_CACHE_DIR"):
        if folder := os.environ.get(name, "").strip():
            found[name] = str(Path(folder).expanduser().resolve())
    found |= {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    if model_folder := model_files.given_folder():
        found["WUNDERLAND_MODEL"] = str(model_folder.resolve())
    return found
