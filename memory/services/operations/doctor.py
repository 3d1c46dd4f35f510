"""A check of the whole installation."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from django.db import connection
from django.utils import timezone

from memory.core import files
from memory.core.environment import environment
from memory.core.errors import Unavailable
from memory.core.messages import plural
from memory.core.prompt.counter import counter_for
from memory.core.prompt.cut import limit_for
from memory.core.recall import embedder
from memory.core.store import discovery
from memory.core.store.catalog import Catalog
from memory.core.store.snapshot import Snapshot
from memory.services import database, database_copies, decisions_file
from memory.services.access import Actor
from memory.services.agents import fleet, manual_rename
from memory.services.operations import health
from memory.services.progress import Track, untracked


@dataclass
class Diagnosis:
    facts: list[tuple[str, str]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def diagnose(track: Track = untracked) -> Diagnosis:
    found = Diagnosis()
    catalog = Catalog()
    locations = catalog.all()
    for root in environment().roots:
        agents = plural(sum(location.root == root for location in locations), "agent")
        found.facts.append(("Root", f"{root} ({agents if root.exists() else 'not there yet'})"))
    found.problems += fleet.problems()
    for entry in catalog.added.values():
        found.facts.append(("Added", f"{entry.id}: {entry.path} ({entry.runtime})"))
    if others := sum(not each.added for each in discovery.discover()):
        fact = f"{plural(others, 'agent')} of other runtimes. `wunderland-memory discover` lists them."
        found.facts.append(("Not added", fact))

    found.facts.append(("Database", database.describe()))
    _check_disks(found)
    try:
        _check_database(found)
    except Unavailable as error:
        found.problems.append(str(error))

    counter = counter_for()
    found.facts.append(("Counter", counter.name))
    no_model = embedder.why_no_model()
    found.facts.append(("Recall", f"By words alone. {no_model}" if no_model else "By words and meaning"))
    estimated = counter.estimated
    for location in track(
        [each for agent in locations for each in agent.of_each_memory()], "Checking agents"
    ):
        snapshot = Snapshot.take(location)
        name = location.id if location.is_main else f"{location.id}/{location.memory}"
        problems = filter(None, (*snapshot.problems, snapshot.persona_problem()))
        found.problems += [f"{name}: {text}" for text in problems]
        found.warnings += [f"{name}: {text}" for text in (*snapshot.warnings, *_what_is_lost(snapshot))]
        estimated = estimated or snapshot.counter.estimated
    if estimated:
        found.warnings.insert(
            0, "Token counts are estimates. Run `wunderland-memory fetch-vocab` for exact ones."
        )
    return found


def _check_disks(found: Diagnosis) -> None:
    full = health.full_disks()
    found.problems += [f"The disk of {folder} is full. Free some space." for folder in full]
    data_dir = environment().data_dir
    if data_dir not in full:
        try:  # only a write reveals a quota, a lack of inodes or a read-only disk
            with files.writing_to(data_dir), tempfile.TemporaryFile(dir=data_dir, buffering=0) as probe:
                probe.write(bytes(4096))
        except Unavailable as error:
            found.problems.append(str(error))
    if connection.vendor == "sqlite":
        path = Path(connection.settings_dict["NAME"])
        stamp, free = files.stamp(path), files.free_bytes(path)
        if stamp and free is not None and free < 2 * stamp.size and not full:
            found.warnings.append(
                f"The disk of {path.parent} has too little room for an upgrade or a purge, which need twice "
                "the database's size. Free some space."
            )


def _check_database(found: Diagnosis) -> None:
    database.prepare()
    with database.reporting_faults():
        if damage := health.damage(thorough=True):
            raise database.damaged(damage)
        decisions_file.refresh()
        for copy in (*database_copies.of_upgrades(), *database_copies.of_restores()):
            found.facts.append(
                ("Kept", f"{copy}. Delete this copy once you are sure that you do not need it.")
            )
        owner = Actor.owner()
        recently_gone = fleet.in_use().filter(
            gone=True, latest__created_at__gt=timezone.now() - timedelta(days=7)
        )
        for record in recently_gone.order_by("-latest")[:20]:
            if successor := manual_rename.likely_successor(record, owner):
                found.warnings.append(
                    f"{record}: its folder is gone, and {successor} has much the same lines. If the folder "
                    f"was renamed, confirm that on the History tab of {record}, so that the agent keeps its "
                    "policy and tokens."
                )


def _what_is_lost(snapshot: Snapshot) -> Iterator[str]:
    location = snapshot.location
    if snapshot.gone:
        yield f"its folder {location.folder} is gone. Restore it, or remove the agent on its page."
    elif not snapshot.has_file:
        seen = discovery.other_markdown(location)
        advice = f" It has {', '.join(seen)}. If that is a memory, run `wunderland-memory add` on it."
        yield f"{location.folder} has no {location.memory}.{advice if seen else ''}"
    elif snapshot.delivery.reach.is_lost:
        yield snapshot.delivery.reason
    if not snapshot.error and (cut := snapshot.cut(snapshot.text)).truncated:
        may_raise = cut.fitting_budget and not snapshot.unheeded_config
        or_raise = (
            f", or raise its limit to at least {limit_for(cut.fitting_budget):,} tokens" if may_raise else ""
        )
        yield (
            f"the memory is over its limit, so the prompt leaves out {cut.dropped_label}. "
            f"Shorten it{or_raise}."
        )
