"""This machine's saved sync state for one agent. Each step is saved first, so that a crash loses nothing."""

import json
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from memory.core import files
from memory.core.environment import environment
from memory.core.store.location import Location
from memory.core.text import version_of


@dataclass
class FileState:
    """The sync state of one file. Texts are kept only while an exchange is unfinished."""

    mark: str = ""  # of the last version received from the server
    digest: str | None = None  # of the file when it last matched the server. None if there was no file
    trail: list[str] = field(default_factory=list)  # the marks of the versions before that one
    base_text: str | None = None  # our last offer, if the file changed before the reply was written
    offer: dict[str, Any] | None = None  # sent, and perhaps applied
    landing: dict[str, Any] | None = None  # the state to save once the reply is in the file
    declined: bool = False  # the server's text differs, but rules are never written here

    @classmethod
    def load(cls, stored: dict[str, Any]) -> "FileState":
        """Ignore keys that an earlier release stored. Any unfinished offer is then sent again."""
        return cls(**{each.name: stored[each.name] for each in fields(cls) if each.name in stored})

    @property
    def unfinished(self) -> bool:
        return self.offer is not None or self.base_text is not None


@dataclass
class SyncState:
    path: Path
    pair: str  # the local agent and the server's. If either changes, the state is reset
    profile: str = ""  # a digest of the profile that was last sent
    file_states: dict[str, FileState] = field(default_factory=dict)

    @classmethod
    def load(cls, machine_key: str, location: Location, server_key: object) -> "SyncState":
        """A lost or damaged file loads as an empty state, with which a sync removes nothing."""
        path = folder_for(machine_key) / f"{version_of(location.id)}.json"
        pair = f"{location.memory_path} {server_key}"
        try:
            stored = json.loads(path.read_bytes())
            if stored["pair"] == pair:
                file_states = {name: FileState.load(each) for name, each in stored["standings"].items()}
                return cls(path, pair, stored["profile"], file_states)
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            pass
        return cls(path, pair)

    def save(self) -> None:
        """The caller holds the lock of the folder that has all agents' states."""
        file_states = {name: asdict(file_state) for name, file_state in self.file_states.items()}
        data = json.dumps({"pair": self.pair, "profile": self.profile, "standings": file_states})
        files.replace(self.path, data.encode(), new_mode=0o600)


def folder_for(machine_key: str) -> Path:
    return environment().data_dir / "sync" / version_of(machine_key)
