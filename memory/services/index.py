"""Keeping the database in step with the files, which are the truth."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from django.db import OperationalError, transaction
from django.utils import timezone

from memory.core import files
from memory.core.catalog import Catalog, Location
from memory.core.environment import environment
from memory.core.errors import Unavailable
from memory.core.findings import checks
from memory.core.snapshot import Snapshot
from memory.core.text import folded, shorten, version_of
from memory.core.vocabulary import VOCABULARIES
from memory.models import AgentRecord, Attention, Defaults, Policy
from memory.services import assessment, recording

NEARLY_FULL_PERCENT = 90

_ATTEMPTS = 20

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Observed:
    """An agent as its files were a moment ago, with a history that has caught up with them."""

    record: AgentRecord
    snapshot: Snapshot

    @property
    def id(self) -> str:
        return self.snapshot.location.id


def observe(location: Location, *, listed: bool = True, new: bool = False) -> Observed:
    """Read an agent's files and record what is new. It takes no file lock and writes no file."""
    for _ in range(_ATTEMPTS):
        fingerprint, settled = _fingerprint(location, _counting())
        rows = AgentRecord.objects.filter(root=str(location.root), folder=location.name)
        record = rows.select_related("head", "intent").first()
        had_file = bool(record.head and not record.head.deleted) if record else not new
        snapshot = Snapshot.take(location, expected=had_file)
        gone = not listed and not snapshot.has_file
        if (
            record
            and (record.fingerprint, record.settled, record.gone) == (fingerprint, settled, gone)
            and recording.is_recorded(record, snapshot)
            and not recording.landed_intent(record, snapshot)
        ):
            return Observed(record, snapshot)

        if snapshot.contents and not snapshot.error:
            checks.in_text(snapshot, snapshot.text)  # slow the first time, so not inside the transaction
        with transaction.atomic():
            record, _ = rows.select_for_update().get_or_create(
                root=str(location.root), folder=location.name, defaults={"policy": default_policy()}
            )
            intent = recording.landed_intent(record, snapshot)
            # In this order: if the file is still as it was read, it was read after that intent's rename.
            if snapshot.is_current():
                if record.gone and not gone and not intent and not _has_had(record, snapshot):
                    revoke_tokens(record)  # a new agent, in the place of an old one
                recording.catch_up(record, snapshot, intent)
                record.fingerprint, record.settled, record.gone = fingerprint, settled, gone
                _summarise(record, snapshot)
                assessment.assess(record, snapshot)
                record.save()
                return Observed(record, snapshot)
    raise Unavailable(f"Another program keeps rewriting {location.memory_path}. Try again when it pauses.")


def observe_unlisted(catalog: Catalog, record: AgentRecord) -> Observed:
    """Observe an agent whose folder is gone. Beside a living namesake it goes by `name@root`."""
    qualified = bool(catalog.named(record.folder))
    return observe(catalog.at(Path(record.root), record.folder, qualified=qualified), listed=False)


def scan(names: Collection[str] | None = None) -> None:
    """Observe each agent whose files look changed. With `names`, read those folders and no others."""
    catalog = Catalog()
    roots = [str(root) for root, listing in catalog.listings.items() if listing.readable]
    rows = AgentRecord.objects.filter(root__in=roots)
    if names is None:
        locations = catalog.all()
    else:
        locations = [location for name in names for location in catalog.named(name)]
        rows = rows.filter(folder__in=names)
    seen = {
        (root, folder): fingerprint if settled and not gone and names is None else None
        for root, folder, fingerprint, settled, gone in rows.values_list(
            "root", "folder", "fingerprint", "settled", "gone"
        )
    }
    counting = _counting()
    for location in locations:
        if seen.pop((str(location.root), location.name), None) != _fingerprint(location, counting)[0]:
            _observe_one_of_many(location)
    for root, folder in seen:
        for record in AgentRecord.objects.filter(root=root, folder=folder):
            if record.head_id is None and not record.gone and not Path(root, folder).exists():
                AgentRecord.objects.filter(pk=record.pk, head=None, intent=None).delete()
            elif not record.gone or catalog.named(folder):
                observe_unlisted(catalog, record)


def default_policy() -> str:
    return Defaults.objects.values_list("policy", flat=True).first() or Policy.OPEN


def revoke_tokens(record: AgentRecord) -> None:
    record.access_tokens.filter(revoked_at=None).update(revoked_at=timezone.now())
    record.callers.all().delete()


def _has_had(record: AgentRecord, snapshot: Snapshot) -> bool:
    return not snapshot.error and record.versions.filter(text_id=snapshot.version).exists()


def _observe_one_of_many(location: Location) -> None:
    try:
        observe(location)
    except OperationalError:
        raise
    except Exception:  # one agent must not keep the others off the list
        logger.exception("The agent %s could not be indexed.", location.id)


def _counting() -> str:
    """Everything besides an agent's own files that its figures depend on."""
    settings = environment()
    installed = [name for name, vocabulary in VOCABULARIES.items() if vocabulary.installed]
    return f"{settings.budget} {settings.encoding} {installed} {settings.roots}"


def _fingerprint(location: Location, counting: str) -> tuple[str, bool]:
    """A digest that changes when the agent does, and whether it can be trusted to."""
    paths = (location.memory_path, location.config_path, location.config_path.with_name("PERSONA.md"))
    stamps = [files.stamp(path) for path in paths]
    facts = ascii((location.id, location.mode, str(location.config_path), stamps, counting))
    return version_of(facts), not any(stamp and stamp.recent for stamp in stamps)


def _summarise(record: AgentRecord, snapshot: Snapshot) -> None:
    location = snapshot.location
    cut = snapshot.cut("" if snapshot.error or record.gone else snapshot.text)
    record.agent_id = location.id
    record.name = shorten(snapshot.name, 200)
    record.description = shorten(snapshot.config.description, 300)
    record.search_text = folded("\n".join([record.name, location.id, record.description]))
    record.tokens, record.token_limit = cut.whole_tokens, cut.limit
    record.percent_used = cut.percent_used
    record.lines_cut = len(cut.dropped_lines)
    record.cut_label = cut.dropped_label if cut.truncated else ""
    record.cut_since = (record.cut_since or timezone.now()) if cut.truncated else None
    record.estimated = snapshot.counter.estimated
    record.runtime_mode = location.mode or ""
    record.injected = location.mode is None or snapshot.delivery.injected
    record.problem = " ".join(snapshot.problems)
    if record.problem:
        record.attention = Attention.BROKEN
    elif cut.truncated:
        record.attention = Attention.CUT
    else:
        record.attention = (
            Attention.NEARLY_FULL if record.percent_used >= NEARLY_FULL_PERCENT else Attention.FINE
        )
