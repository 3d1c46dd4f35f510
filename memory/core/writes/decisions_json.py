"""Reads decisions.json, from which the library, with no database, learns policies, rejections and purges.

`services.decisions_file` writes the file. It is empty while a policy is being changed, and stays empty if
that process dies. So it is never more lenient than the database: it is either correct or unavailable.
"""

import json
import os
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field, fields
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from memory.core import files
from memory.core.environment import environment
from memory.core.errors import Unavailable
from memory.core.runtimes.standard import MEMORY_NAME
from memory.core.store.location import Location
from memory.core.writes import fingerprints, policy

FILE_NAME = "decisions.json"

Place = tuple[str, str]  # an agent's root and name


class Known(NamedTuple):
    """An agent that the database has."""

    root: str
    name: str
    policy: str
    path: str  # of its main memory
    has_file: bool
    original: str | None  # the path of the memory that it was copied from, until someone sets its policy


class Rejected(NamedTuple):
    """A line that a reviewer rejected or reverted, in a memory with the guarded policy."""

    root: str
    name: str
    memory: str
    digest: str  # of the line's `meaning`


@dataclass(frozen=True)
class Decisions:
    default: str = policy.OPEN
    agents: list[Known] = field(default_factory=list)  # none are listed while everything is open
    rejected: list[Rejected] = field(default_factory=list)
    purged: list[tuple[int, str]] = field(default_factory=list)  # see `fingerprints`

    def dumped(self) -> bytes:
        return json.dumps({each.name: getattr(self, each.name) for each in fields(self)}).encode() + b"\n"

    def own_policy(self, location: Location) -> str:
        """The agent's policy. A copied folder also takes its original's, once the original is gone."""
        known = self._by_place.get((str(location.root), location.name))
        if known is None:
            # While a stricter agent's folder is missing, an unknown one may be that agent under a new name.
            stricter = (each for each in self._strict if policy.is_stricter(each.policy, than=self.default))
            if gone := next((each for each in stricter if each.has_file and is_absent(each.path)), None):
                raise Unavailable(
                    f"Nothing was written: the folder of {gone.name}, whose policy is {gone.policy}, is "
                    f"gone, and {location.id} may be that agent under a new name. Run `wunderland-memory "
                    "agents` to find out."
                )
            return self.default
        if known.original and is_absent(known.original):
            originals = (each.policy for each in self._strict if each.path == known.original)
            return policy.strictest(known.policy, *originals)
        return known.policy

    def policy_through_links(self, file: Path, own: str) -> str:
        """The strictest of `own` and the policies of all agents whose memory is this file."""
        wanted = str(file)
        stricter = (each for each in self._strict if policy.is_stricter(each.policy, than=own))
        return policy.strictest(own, *(each.policy for each in stricter if _target(each.path) == wanted))

    def rejected_in(self, location: Location) -> set[str]:
        memory = str(location.root), location.name, location.memory
        return {each.digest for each in self.rejected if each[:3] == memory}

    @cached_property
    def _by_place(self) -> dict[Place, Known]:
        return {(each.root, each.name): each for each in self.agents}

    @cached_property
    def _strict(self) -> list[Known]:
        return [each for each in self.agents if each.policy != policy.OPEN]


def path() -> Path:
    return environment().data_dir / FILE_NAME


def is_absent(memory_path: str) -> bool:
    """Whether a memory's folder is gone. The file alone may be missing in the middle of a save."""
    return not os.path.lexists(os.path.dirname(memory_path))  # noqa: PTH120 - faster than pathlib


def load() -> Decisions:
    """Read the decisions. Raises `Unavailable` if they cannot be known."""
    try:
        if not path().stat().st_size:
            with files.locked(path()):  # a change is under way, or its process has died
                return _read(path())
        stamp = files.stamp(path())
        return _read(path()) if stamp is None or stamp.recent else _read_once(path(), stamp)
    except (FileNotFoundError, NotADirectoryError):
        return _before_the_first_command()
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise _unknown() from error


@lru_cache(maxsize=1)
def _read_once(file: Path, _: files.Stamp) -> Decisions:
    return _read(file)


def _read(file: Path) -> Decisions:
    if files.is_special(file):
        raise _unknown()
    stored = json.loads(file.read_bytes())
    agents = [Known(*each) for each in stored["agents"]]
    if not {stored["default"], *(each.policy for each in agents)}.issubset(policy.BY_STRICTNESS):
        raise _unknown()
    rejected = [Rejected(*each) for each in stored["rejected"]]
    fingerprints.grouped(stored["purged"])  # raises if one is damaged
    return Decisions(stored["default"], agents, rejected, stored["purged"])


def _before_the_first_command() -> Decisions:
    """Read the policies from SQLite, since just after an upgrade the file does not exist yet.

    Every release has the columns that this reads.
    """
    if os.environ.get("WUNDERLAND_DATABASE_URL", "").strip():
        raise _unknown()
    database = environment().data_dir / "memory.sqlite3"
    if not database.is_file():
        if os.environ.get("DATABASE_URL") and database.with_name("secret-key").exists():
            raise _unknown()  # release 0.1.0 may have kept its database there
        return Decisions()
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?mode=rw", uri=True, timeout=15)) as connection:
            rows = connection.execute("SELECT root, folder, policy FROM memory_agentrecord").fetchall()
            (default,) = connection.execute("SELECT policy FROM memory_defaults").fetchone() or [policy.OPEN]
    except sqlite3.Error as error:
        raise _unknown() from error
    agents = []
    for root, name, stored in rows:
        # The rejected lines are not read here, so treat "guarded" as "review".
        strict = policy.REVIEW if stored == policy.GUARDED else stored
        agents.append(Known(root, name, strict, str(Path(root, name, MEMORY_NAME)), False, None))
    return Decisions(default, agents)


def _target(memory_path: str) -> str:
    """A memory's real path. Only the file or its folder can be a link, and resolving all paths is slow."""
    is_linked = os.path.islink(memory_path) or os.path.islink(os.path.dirname(memory_path))  # noqa: PTH114, PTH120
    return os.path.realpath(memory_path) if is_linked else memory_path


def _unknown() -> Unavailable:
    return Unavailable(
        f"Nothing was written, because the agent's policy cannot be read from {path()}. Run "
        "`wunderland-memory doctor` to rebuild that file from the database, or use `Agent.connect`."
    )
