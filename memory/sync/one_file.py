"""Bringing one file in step with the server.

The file is offered as it is, and the server merges. The answer replaces the file only if that is still the
text that was offered. Otherwise the newer text is offered too, as a continuation.
"""

from collections import Counter
from dataclasses import replace
from functools import partial
from uuid import uuid4

from memory.core import files
from memory.core.errors import InvalidInput, NotFound, Unavailable
from memory.core.store import saving
from memory.core.store.location import Location
from memory.core.store.snapshot import Snapshot
from memory.core.text import accept, split_lines, version_of
from memory.sync.ledger import Ledger, Standing
from memory.sync.server import SyncServer

_MOST_EXCHANGES = 5


class FileSync:
    def __init__(self, server: SyncServer, ledger: Ledger, location: Location) -> None:
        self._server = server
        self._ledger = ledger
        self._location = location
        self._name = name_on_server(location)
        self.notes: list[str] = []

    def run(self, server_mark: str) -> None:
        for _ in range(_MOST_EXCHANGES):
            standing = self._ledger.standings.get(self._name, Standing())
            snapshot = Snapshot.take(self._location, expected=standing.digest is not None)
            if standing.answer is not None:
                standing = self._recovered(standing, _text(snapshot))
            if standing.offer is None:
                changed = standing.unfinished or _digest(_text(snapshot)) != standing.digest
                is_lost_there = snapshot.has_file and not server_mark
                if not changed and standing.mark == server_mark and not is_lost_there:
                    return
                standing.offer = _offer(standing, snapshot)
                self._keep(standing)
                if changed:
                    self.notes.append("Sent." if snapshot.has_file else "Sent its deletion.")
            server_mark = self._exchange(standing, standing.offer)
        raise Unavailable(f"{self._location.memory_path} keeps changing. The next sync goes on with it.")

    def _exchange(self, standing: Standing, offer: dict[str, str | None]) -> str:
        try:
            reply = self._server.exchange(self._location.id, memory=self._name, **offer)
        except (InvalidInput, NotFound):  # it was not applied, and the file may be mended before the next try
            self._keep(replace(standing, offer=None))
            raise
        self.notes += map(str, reply["notes"])
        content = None if reply["content"] is None else accept(str(reply["content"]))
        mark = str(reply["mark"])
        if content != offer["content"]:
            self._keep(replace(standing, answer={"content": content, "mark": mark}))
            if not saving.under_lock(self._location, partial(self._land, offer["content"], content)):
                self._keep(Standing(mark, base_text=offer["content"] or ""))
                return mark
            self.notes.append("Deleted, as on the server." if content is None else "Received.")
        self._keep(self._in_step(content, mark))
        return mark

    def _land(self, offered: str | None, content: str | None, file: saving.LockedFile) -> bool:
        now = Snapshot.take(self._location, expected=offered is not None)
        if _text(now) != offered:
            return False
        file.replace(now, content or "")
        if content is None:
            file.remove_if_empty()
        return True

    def _recovered(self, standing: Standing, text: str | None) -> Standing:
        """The process died around the rename. Whichever text the file is nearer to is the one that it got."""
        offered = (standing.offer or {}).get("content")
        answer = standing.answer or {}
        if _distance(text, answer["content"]) < _distance(text, offered):
            standing = self._in_step(answer["content"], answer["mark"] or "")
        else:
            standing = replace(standing, answer=None)
        self._keep(standing)
        return standing

    def _in_step(self, content: str | None, mark: str) -> Standing:
        stamp = files.stamp(self._location.memory_path)
        return Standing(mark, _digest(content), stamp.modified_ns if stamp else 0)

    def _keep(self, standing: Standing) -> None:
        self._ledger.standings[self._name] = standing
        self._ledger.save()


def name_on_server(location: Location) -> str:
    return "" if location.is_main else location.memory


def _offer(standing: Standing, snapshot: Snapshot) -> dict[str, str | None]:
    # A file that is older than the one which was in step has been restored, so it removes nothing.
    is_older = snapshot.contents is not None and snapshot.contents.stamp.modified_ns < standing.modified_ns
    is_restored = is_older and _digest(snapshot.text) != standing.digest
    return {
        "id": uuid4().hex,
        "content": _text(snapshot),
        "mark": "" if is_restored else standing.mark,
        "base_text": standing.base_text,
    }


def _text(snapshot: Snapshot) -> str | None:
    return snapshot.text if snapshot.has_file else None


def _digest(text: str | None) -> str | None:
    return None if text is None else version_of(text)


def _distance(text: str | None, other: str | None) -> tuple[int, bool]:
    lines, others = Counter(split_lines(text or "")), Counter(split_lines(other or ""))
    return (lines - others).total() + (others - lines).total(), text != other
