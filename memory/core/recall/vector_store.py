"""The vectors of saved lines: a cache in RAM, in front of a SQLite file that all processes share.

Either may be lost at any time, so a fault of the disk never fails a call. The file has digests, and no text.
"""

import hashlib
import logging
import os
import sqlite3
import threading
import time
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path

from filelock import FileLock

from memory.core import caches, files
from memory.core.environment import environment

MOST_IN_RAM = 20_000  # 15 MB with the default model
MOST_ON_DISK = 200_000  # 100 MB
KEPT_DAYS = 30

_FILE = "vectors.sqlite3"
_FORGOTTEN = "forgotten"  # an empty file, which `forget` touches
_OCCASION = "occasion"
_WAIT_SECONDS = 1  # for another process, after which a turn goes on without the file
_SECONDS_BETWEEN_LOOKS = 1
_KEYS_PER_QUERY = 500
_SCHEMA = """
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, vector BLOB, stored_at INTEGER);
    CREATE INDEX IF NOT EXISTS by_age ON vectors (stored_at);
"""

logger = logging.getLogger(__name__)


class VectorStore:
    """For one model, until the next `forget`. Get it from `of_model` for each use."""

    def __init__(self, folder: Path, model: str) -> None:
        self._folder = folder
        self._model = model
        self._in_ram: OrderedDict[str, bytes] = OrderedDict()  # the least recently used first
        self._lock = threading.Lock()

    def get(self, texts: Iterable[str]) -> dict[str, bytes]:
        """The vector of each text that has one."""
        found: dict[str, bytes] = {}
        wanted: dict[bytes, str] = {}
        with self._lock:
            for text in texts:
                if vector := self._in_ram.get(text):
                    found[text] = vector
                    self._in_ram.move_to_end(text)
                else:
                    wanted[self._key(text)] = text
        if wanted:
            on_disk = {wanted[key]: vector for key, vector in self._read(list(wanted))}
            self._keep_in_ram(on_disk)
            found |= on_disk
        return found

    def put(self, vectors: Mapping[str, bytes], is_saved: Callable[[], bool]) -> None:
        """`is_saved` says whether the files from which the texts were read are still unchanged.

        A purge or an erasure changes the files first, and calls `forget` afterwards. So whatever passes
        that check under the lock is stored before `forget` runs, and is dropped by it.
        """
        if is_saved():
            self._keep_in_ram(vectors)
            rows = [(self._key(text), vector, int(time.time())) for text, vector in vectors.items()]
            _write(self._folder, rows, is_saved)

    def _key(self, text: str) -> bytes:
        return hashlib.sha256(f"{self._model}\n{text}".encode(errors="surrogatepass")).digest()[:16]

    def _keep_in_ram(self, vectors: Mapping[str, bytes]) -> None:
        with self._lock:
            self._in_ram.update(vectors)
            while len(self._in_ram) > MOST_IN_RAM:
                self._in_ram.popitem(last=False)

    def _read(self, keys: list[bytes]) -> list[tuple[bytes, bytes]]:
        rows: list[tuple[bytes, bytes]] = []
        address = f"{(self._folder / _FILE).as_uri()}?mode=ro"
        with suppress(sqlite3.Error), closing(sqlite3.connect(address, _WAIT_SECONDS, uri=True)) as database:
            for start in range(0, len(keys), _KEYS_PER_QUERY):
                some = keys[start : start + _KEYS_PER_QUERY]
                marks = ", ".join("?" * len(some))
                rows += database.execute(f"SELECT key, vector FROM vectors WHERE key IN ({marks})", some)
        return rows


def of_model(model: str) -> VectorStore:
    """`model` is any name that changes when the model does."""
    return _opened(folder(), model, last_forgotten())


def folder() -> Path:
    return environment().data_dir / "vectors"


def last_forgotten() -> files.Stamp | None:
    """It changes with each call of `forget`, in any process."""
    return files.stamp(folder() / _FORGOTTEN)


def forget() -> list[str]:
    """Drop every vector: from the disk and this process at once, and from other processes within a second.

    Returns the problem, if the file remains.
    """
    home = folder()
    try:
        with _locked(home, files.LOCK_SECONDS):
            _delete_file(home)
            (home / _FORGOTTEN).touch()
    except OSError as error:
        if files.stamp(home / _FILE):
            return [
                f"The vectors in {home} could not be deleted: {error}. Delete that folder, and try again."
            ]
    finally:
        _opened.cache_clear()
    return []


def forget_once(occasion: str) -> None:
    """Call `forget`, unless some process has done so for this occasion already."""
    record = folder() / _OCCASION
    with suppress(OSError):
        if record.read_text() == occasion:
            return
    if not forget():
        with suppress(OSError):
            record.write_text(occasion)


def drop_old() -> None:
    if files.stamp(folder() / _FILE):
        _write(folder(), [], lambda: True)


@caches.holds_text
@lru_cache(maxsize=1)
def _opened(home: Path, model: str, forgotten: files.Stamp | None) -> VectorStore:
    store = VectorStore(home, model)
    in_use = weakref.ref(store)

    def watch() -> None:
        """An idle process, such as an MCP server, would otherwise keep its vectors until its next call."""
        while in_use():
            if files.stamp(home / _FORGOTTEN) != forgotten:
                caches.forget()
                return
            time.sleep(_SECONDS_BETWEEN_LOOKS)

    threading.Thread(target=watch, name="vectors", daemon=True).start()
    return store


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_opened.cache_clear)  # the child lacks the thread that watches


def _write(home: Path, rows: list[tuple[bytes, bytes, int]], is_saved: Callable[[], bool]) -> None:
    """Add rows, and drop the oldest."""
    try:
        with _locked(home, _WAIT_SECONDS):
            if not is_saved():
                return
            try:
                _insert(home / _FILE, rows)
            except sqlite3.OperationalError:  # it is busy, read-only or full
                raise
            except sqlite3.DatabaseError:  # it is damaged
                _delete_file(home)
                _insert(home / _FILE, rows)
    except (OSError, sqlite3.Error) as error:
        logger.info("Vectors are kept only in RAM, since %s could not be written: %s", home, error)


def _insert(path: Path, rows: list[tuple[bytes, bytes, int]]) -> None:
    too_old = time.time() - KEPT_DAYS * 24 * 60 * 60
    with closing(sqlite3.connect(path, _WAIT_SECONDS)) as database, database:
        database.executescript(_SCHEMA)
        database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", rows)
        database.execute("DELETE FROM vectors WHERE stored_at < ?", [too_old])
        database.execute(
            "DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?", [MOST_ON_DISK]
        )


def _locked(home: Path, seconds: float) -> FileLock:
    home.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    home.mkdir(mode=0o700, exist_ok=True)
    return FileLock(home / "lock", timeout=seconds)


def _delete_file(home: Path) -> None:
    for name in (f"{_FILE}-journal", _FILE):
        (home / name).unlink(missing_ok=True)
