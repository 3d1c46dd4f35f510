"""The server's copies of other machines' agents. Each machine has a root, and each agent a folder in it."""

import json
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from memory.core import files, limits
from memory.core.config.agent_config import Config
from memory.core.errors import InvalidInput, Unreadable
from memory.core.messages import quoted, shorten
from memory.core.projects import Project
from memory.core.runtimes.base import MARKDOWN_SUFFIXES, NO_CONFIG, Delivery, Reach, Runtime, is_plain_name
from memory.core.runtimes.registry import runtime_named
from memory.core.runtimes.rules_survey import Survey
from memory.core.store import dead_paths
from memory.core.store.dead_paths import DeadPaths
from memory.core.text import printable, version_of

PROFILE_NAME = ".profile.json"

PROTOCOL = 2  # raise it when a machine and a server of different releases could misread each other
UPGRADE_MACHINE = (
    "This machine's wunderland-memory is older than the server's, so nothing was synced. Upgrade it here, "
    "and run `sync` again to send this machine's changes."
)
UPGRADE_SERVER = (
    "The server's wunderland-memory is older than this machine's, so nothing was synced. Have the server "
    "upgraded, or install the server's release here. This machine's changes are kept."
)


@dataclass(frozen=True)
class Report:
    """What the runtime does with one memory, as the machine worked out from its own configs."""

    reach: Reach
    reason: str
    limit: int

    def applied_to(self, delivery: Delivery) -> Delivery:
        return replace(
            delivery, reach=self.reach, reason=self.reason, limit=self.limit, remedy=None, warnings=()
        )


@dataclass(frozen=True)
class Profile:
    """Everything that a machine sends about an agent, apart from its memory files."""

    runtime: str
    main: str
    name: str
    budget: int
    model: str
    reports: dict[str, Report] = field(default_factory=dict)  # for each memory in the prompt
    share: int = 0  # the limit in `workingMemoryTokens`, if it is set. Machines send it under this name
    project: Project | None = None
    rules: Survey | None = None
    dead_paths: DeadPaths = field(default_factory=dict)
    gone: bool = False  # set by the server, once the machine no longer has this checkout

    @classmethod
    def load(cls, given: Any) -> "Profile":
        """Parse what a machine sent. Raises `InvalidInput` unless it has the form that `dump` gives."""
        try:
            reports = {
                name: Report(Reach(each["reach"]), _text(each["reason"], 1_000), _whole(each["limit"]))
                for name, each in given["reports"].items()
            }
            profile = cls(
                runtime=runtime_named(given["runtime"]).name,
                main=given["main"],
                name=_text(given["name"], 200),
                budget=max(1, min(_whole(given["budget"]), limits.BUDGET_TOKENS)),
                model=_text(given["model"], 200),
                reports=reports,
                share=min(_whole(given.get("share", 0)), limits.BUDGET_TOKENS),
                project=Project.load(given["project"]) if given.get("project") else None,
                rules=Survey.load(given["rules"]) if given.get("rules") else None,
                dead_paths=dead_paths.load(given.get("dead_paths", {})),
                gone=bool(given.get("gone")),
            )
            if not (is_plain_name(profile.main) and profile.main.lower().endswith(MARKDOWN_SUFFIXES)):
                raise InvalidInput(f"{quoted(profile.main)} cannot be a memory's name. Rename the file.")
        except (AttributeError, LookupError, TypeError, ValueError):
            raise InvalidInput(
                "The server cannot read this agent's profile. Install the server's release on this machine."
            ) from None
        return profile

    def dump(self) -> dict[str, Any]:
        fields = asdict(self)
        if not self.gone:
            del fields["gone"]  # machines do not send it, and their digests must match ours
        return fields

    @cached_property
    def digest(self) -> str:
        """A digest of the stored form, by which a machine can tell whether the server's copy is current."""
        return version_of(json.dumps(Profile.load(json.loads(json.dumps(self.dump()))).dump()))

    @property
    def config(self) -> Config:
        return Config(budget=self.budget, limit=self.share or None, model=self.model)

    def runtime_in(self, folder: Path) -> Runtime:
        runtime = runtime_named(self.runtime).holding(folder / self.main)
        return replace(runtime, config_path=folder / NO_CONFIG, reported=self.rules or Survey())


def read(folder: Path) -> Profile | None:
    """The stored profile. None if it is missing or damaged, and the machine then sends it again."""
    stamp = files.stamp(folder / PROFILE_NAME)
    if stamp is None:
        return None
    return _read(folder) if stamp.recent else _read_once(folder, stamp)


def write(folder: Path, profile: Profile) -> None:
    path = folder / PROFILE_NAME
    with files.writing_to(folder):
        folder.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with files.locked(path):
        if _read(folder) != profile:
            files.replace(path, json.dumps(profile.dump(), indent=2).encode())


@lru_cache(maxsize=20_000)
def _read_once(folder: Path, _: files.Stamp) -> Profile | None:
    return _read(folder)


def _read(folder: Path) -> Profile | None:
    try:
        contents = files.read(folder / PROFILE_NAME)
        return Profile.load(json.loads(contents.data)) if contents else None
    except (Unreadable, InvalidInput, ValueError):
        return None


def _text(value: str, most: int) -> str:
    return shorten(printable(value), most)


def _whole(value: object) -> int:
    if type(value) is not int or not 0 <= value < 10**9:
        raise ValueError(value)
    return value
