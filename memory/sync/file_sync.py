"""Syncs one file with the server.

The file's text is sent as an offer, and the server merges it. The reply replaces the file only if that still
has the offered text. Otherwise the newer text is offered next, with the previous offer as its base.
"""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from memory.core import files
from memory.core.errors import InvalidInput, NotFound, Unavailable
from memory.core.messages import quoted
from memory.core.store import atomic_save
from memory.core.store.location import Location
from memory.core.store.snapshot import Snapshot
from memory.core.text import accept, version_of
from memory.sync.file_names import Names, name_on_server
from memory.sync.server import SyncServer
from memory.sync.sync_state import FileState, SyncState

_MOST_EXCHANGES = 5


class FileSync:
    def __init__(self, server: SyncServer, sync_state: SyncState, names: Names, location: Location) -> None:
        self._server = server
        self._sync_state = sync_state
        self._names = names
        self._location = location
        self._name = name_on_server(location)
        self._twin = names.twin_of(location.memory)
        self.notes: list[str] = []

    @property
    def _file_state(self) -> FileState:
        return self._sync_state.file_states.get(self._name, FileState())

    def resume(self) -> None:
        """Finish an exchange that a crash or a lost connection interrupted."""
        if self._file_state.landing is not None:
            atomic_save.under_lock(self._location, self._finish_landing)
        if self._file_state.offer is not None:
            self._exchange(self._file_state.offer)

    def run(self, server_mark: str) -> None:
        """Exchange texts until the file and the server agree. Call `resume` first."""
        for _ in range(_MOST_EXCHANGES):
            file_state = self._file_state
            expected = file_state.digest is not None
            text = None if self._twin else _text_in(Snapshot.take(self._location, expected=expected))
            changed = file_state.unfinished or _digest(text) != file_state.digest
            is_missing_on_server = text is not None and not server_mark
            if not changed and file_state.mark == server_mark and not is_missing_on_server:
                return
            offer = {
                "id": uuid4().hex,
                "content": text,
                "mark": file_state.mark,
                "digest": file_state.digest,
                "trail": file_state.trail,
                "base_text": file_state.base_text,
                "gone": [] if text is None else self._names.former(self._name, version_of(text)),
            }
            self._save_state(replace(file_state, offer=offer))
            server_mark = self._exchange(offer)
        raise Unavailable(f"{self._location.memory_path} keeps changing, so it will be synced next time.")

    def _exchange(self, offer: dict[str, Any]) -> str:
        try:
            reply = self._server.exchange(self._location.id, memory=self._name, **offer)
        except (InvalidInput, NotFound):  # not applied, so the next attempt offers the file afresh
            self._save_state(replace(self._file_state, offer=None))
            raise
        self.notes += map(str, reply["notes"])
        content = None if reply["content"] is None else accept(str(reply["content"]))
        in_step = FileState(str(reply["mark"]), _digest(content), list(map(str, reply["trail"])))
        land = partial(self._write_reply, offer["content"], content, in_step)
        if content == offer["content"]:
            self._save_state(in_step)
        elif self._location.runtime.rules_file(self._location.memory) is not None:
            # Rules are only ever sent to the server, and never written here.
            self._save_state(replace(in_step, digest=_digest(offer["content"]), declined=True))
            self.notes.append(
                "The server has a different text. It was not written here, because git reviews this file."
            )
        elif self._twin and offer["content"] is None:
            self._save_state(FileState())
            there, here = quoted(self._name), quoted(self._twin)
            raise InvalidInput(f"The server's {there} differs from {here} only by case. Rename one.")
        elif not self._twin and atomic_save.under_lock(self._location, land):
            self.notes.append(
                "Deleted here, because it was deleted on the server." if content is None else "Received."
            )
        else:
            self._save_state(
                FileState(in_step.mark, trail=self._file_state.trail, base_text=offer["content"] or "")
            )
        return in_step.mark

    def _write_reply(
        self, offered: str | None, content: str | None, then: FileState, file: atomic_save.LockedFile
    ) -> bool:
        """Write the server's text to the file. Returns False if the file has changed since the offer.

        The copy is staged before the saved state mentions it. So if it is missing after a crash, it was
        renamed into place.
        """
        files.discard(_staged_copy(file))  # left by a crash before the state was saved
        now = Snapshot.take(self._location, expected=offered is not None)
        if _text_in(now) != offered:
            return False
        files.stage(file.path, _staged_copy(file), atomic_save.encoded(now, content or ""))
        self._save_state(replace(self._file_state, landing=asdict(then)))
        try:
            file.publish(now, _staged_copy(file))
        finally:
            self._finish_landing(file)
        return True

    def _finish_landing(self, file: atomic_save.LockedFile) -> None:
        if files.stamp(_staged_copy(file)):
            self._save_state(replace(self._file_state, landing=None))
            files.discard(_staged_copy(file))
            return
        landed = FileState.load(self._file_state.landing or {})
        if landed.digest is None:
            file.remove_if_empty()
        self._save_state(landed)

    def _save_state(self, file_state: FileState) -> None:
        self._sync_state.file_states[self._name] = file_state
        self._sync_state.save()


def _staged_copy(file: atomic_save.LockedFile) -> Path:
    """The temporary file for the server's text. No other kind of save uses this name."""
    return file.path.with_name(f".{file.path.name}.sync")


def _text_in(snapshot: Snapshot) -> str | None:
    return snapshot.text if snapshot.has_file else None


def _digest(text: str | None) -> str | None:
    return None if text is None else version_of(text)
