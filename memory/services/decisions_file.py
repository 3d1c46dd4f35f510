"""Writes decisions.json from the database. The library reads it through `core.writes.decisions_json`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from django.db import Error, IntegrityError, transaction

from memory.core import files
from memory.core.errors import Unavailable
from memory.core.markdown.normalize import meaning
from memory.core.text import version_of
from memory.core.writes import decisions_json
from memory.core.writes.decisions_json import Decisions, Known, Rejected
from memory.models import AgentRecord, Defaults, Policy, Purge, Rejection

_is_withheld = ContextVar("is_withheld", default=False)

logger = logging.getLogger(__name__)


@contextmanager
def changing() -> Iterator[None]:
    """A transaction for changing policies. It must be the outermost, or nested in another `changing`."""
    with withheld(), transaction.atomic():
        yield


@contextmanager
def withheld() -> Iterator[None]:
    """Empty the file while the block runs, so that the library refuses writes, also after a crash."""
    if _is_withheld.get():
        yield
        return
    with files.locked(decisions_json.path()):
        _write(b"")
        token = _is_withheld.set(True)
        is_settled = True
        try:
            yield
        except Error as error:
            is_settled = isinstance(error, IntegrityError)  # a commit that got no answer may still succeed
            raise
        finally:
            _is_withheld.reset(token)
            if is_settled:
                with _best_effort():
                    _write(_in_database().dumped())


def refresh() -> None:
    """Rewrite the file once the current transaction, if there is one, has committed."""
    if not _is_withheld.get():
        transaction.on_commit(_refresh)


def ensure() -> None:
    """Write the file if it is missing, as it is after an upgrade, or if a crash left it empty."""
    stamp = files.stamp(decisions_json.path())
    if stamp is None or not stamp.size:
        refresh()


def _refresh() -> None:
    with _best_effort(), files.locked(decisions_json.path()):
        data = _in_database().dumped()
        with suppress(OSError):
            if not files.is_special(decisions_json.path()) and decisions_json.path().read_bytes() == data:
                return
        _write(data)


@contextmanager
def _best_effort() -> Iterator[None]:
    """Log a failure and go on, since the change itself is committed. `serve` retries each minute."""
    try:
        yield
    except (Unavailable, Error) as error:
        logger.warning("%s was not brought up to date. %s", decisions_json.FILE_NAME, error)


def _write(data: bytes) -> None:
    files.replace(decisions_json.path(), data, new_mode=0o600)


def _in_database() -> Decisions:
    default = Defaults.current_policy()
    purged = list(Purge.objects.exclude(fingerprint="").order_by("pk").values_list("length", "fingerprint"))
    if default == Policy.OPEN and not AgentRecord.objects.exclude(policy=Policy.OPEN).exists():
        return Decisions(purged=purged)
    agents = AgentRecord.objects.order_by("pk").values_list(
        "root", "folder", "policy", "path", "main__has_file", "original__path"
    )
    rejections = Rejection.objects.filter(memory__agent__policy=Policy.GUARDED, removal=False).order_by("pk")
    rejected = rejections.values_list("memory__agent__root", "memory__agent__folder", "memory__name", "text")
    return Decisions(
        default,
        [Known(*row) for row in agents],
        [Rejected(root, name, memory, version_of(meaning(text))) for root, name, memory, text in rejected],
        purged,
    )
