"""A check of the whole installation."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from memory.core.errors import Unavailable
from memory.core.messages import plural
from memory.core.prompt.counter import counter_for
from memory.core.runtimes.base import Reach
from memory.core.store import discovery
from memory.core.store.catalog import Catalog
from memory.core.store.snapshot import Snapshot
from memory.services import database
from memory.services.agents import fleet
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
    for root in fleet.roots():
        count = sum(location.root == root.path for location in locations)
        found.facts.append(
            ("Root", f"{root.path} ({plural(count, 'agent') if root.exists else 'not there yet'})")
        )
    found.problems += fleet.problems()
    for entry in catalog.added.values():
        found.facts.append(("Added", f"{entry.id}: {entry.path} ({entry.runtime})"))
    if others := sum(not each.added for each in discovery.discover()):
        found.facts.append(
            (
                "Not added",
                f"{plural(others, 'agent')} of other runtimes. `wunderland-memory discover` lists them.",
            )
        )

    found.facts.append(("Database", database.describe()))
    try:
        database.prepare()
    except Unavailable as error:
        found.problems.append(str(error))

    counter = counter_for()
    found.facts.append(("Counter", counter.name))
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


def _what_is_lost(snapshot: Snapshot) -> Iterator[str]:
    location = snapshot.location
    if snapshot.gone:
        yield f"its folder {location.folder} is gone. Restore it, or remove the agent on its page."
    elif not snapshot.has_file:
        seen = discovery.other_markdown(location)
        advice = f" It has {', '.join(seen)}. If that is a memory, run `wunderland-memory add` on it."
        yield f"{location.folder} has no {location.memory}.{advice if seen else ''}"
    elif snapshot.delivery.reach is Reach.NEVER:
        yield snapshot.delivery.reason
    if not snapshot.error and (cut := snapshot.cut(snapshot.text)).truncated:
        may_raise = cut.fitting_budget and not snapshot.unheeded_config
        budget = f", or raise the budget to {cut.fitting_budget:,}" if may_raise else ""
        yield f"the cut takes {cut.dropped_label}. Shorten it{budget}."
