"""Which project a folder belongs to. A project is a repository, the same on every machine and worktree.

A project is identified by its remote's address. A shallow clone has that too, and it tells apart two copies
of one template. With no remote, the first commit is used. Only a digest of either leaves this module.
"""

import hashlib
import os
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from memory.core.git import Repository, is_checkout
from memory.core.messages import shorten
from memory.core.text import printable

ID_LENGTH = 16

_MOST_HOPS = 5  # how many local clones of clones are followed
_ID = re.compile(f"[0-9a-f]{{{ID_LENGTH}}}")
_URL = re.compile(r"[a-z][a-z0-9+.-]*://(?:.*@)?(?P<host>\[[^]]+]|[^/:]+)(?::\d*)?/(?P<path>[^?#]+).*", re.I)
_SCP = re.compile(r"(?:[^/]*@)?(?P<host>[^/:]{2,}):(?!//)(?P<path>.+)")  # one letter is a Windows drive
# What GitHub, GitLab, Azure DevOps and Bitbucket add to only one of a repository's addresses.
_HOST_PREFIX = re.compile(r"^(?:www|ssh|altssh)\.(?=.+\.)")
_PATH_EXTRAS = re.compile(r"^(?:v3|scm)/(?=.+/)|(?<=/)_git/")


@dataclass(frozen=True)
class Project:
    id: str
    name: str

    @classmethod
    def load(cls, given: Any) -> "Project":
        """Parse what a machine sent. Raises `ValueError`, `TypeError` or `LookupError` if it is malformed."""
        if not _ID.fullmatch(given["id"]):
            raise ValueError(given["id"])
        return cls(given["id"], shorten(printable(given["name"]), 100))


def repository_of(folder: Path | None) -> Repository | None:
    """The folder's repository. One that contains the home folder, such as for dotfiles, is ignored."""
    repository = Repository.holding(folder) if folder else None
    if repository is None or Path(os.path.realpath(Path.home())).is_relative_to(repository.top.resolve()):
        return None
    return repository


def project_at(folder: Path | None) -> Project | None:
    """The folder's project. None outside a repository, without git, or with no remote and no commit.

    git runs only if the repository has changed since the last call.
    """
    repository = repository_of(folder)
    return _identify(repository, repository.stamp()) if repository else None


@lru_cache(maxsize=1_000)
def _identify(clone: Repository, _: object) -> Project | None:
    chain = [clone]
    while len(chain) <= _MOST_HOPS and (address := _remote_of(chain[-1])):
        if not address.startswith("file://") and (
            found := _URL.fullmatch(address) or _SCP.fullmatch(address)
        ):
            host = _HOST_PREFIX.sub("", found["host"].lower())
            path = _PATH_EXTRAS.sub("", unquote(found["path"]).strip("/").removesuffix(".git"))
            return _project(f"{host}/{path.lower()}", path.rpartition("/")[2])
        source = _repository_at(chain[-1].main_worktree / unquote(address.removeprefix("file://")))
        if source is None or source in chain:
            break
        chain.append(source)
    for repository in reversed(chain):
        if roots := (repository.ask("rev-list", "--max-parents=0", "--all") or "").split():
            return _project(roots[-1], repository.main_worktree.name.removesuffix(".git"))
    return None


def _remote_of(repository: Repository) -> str:
    names = (repository.ask("remote") or "").split()
    if not names:
        return ""
    name = "origin" if "origin" in names else names[0]
    return (repository.ask("remote", "get-url", "--", name) or "").strip()


def _repository_at(path: Path) -> Repository | None:
    folder = Path(os.path.realpath(path))
    folder = folder.parent if folder.name == ".git" else folder
    if is_checkout(folder):
        return Repository.holding(folder)
    return Repository(folder, folder, folder) if os.path.lexists(folder / "HEAD") else None


def _project(key: str, name: str) -> Project:
    digest = hashlib.sha256(key.encode(errors="surrogateescape")).hexdigest()[:ID_LENGTH]
    return Project(digest, shorten(printable(name), 100))
