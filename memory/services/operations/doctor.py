"""A check of the whole installation."""

from dataclasses import dataclass, field

from memory.core.errors import Unavailable
from memory.core.messages import plural
from memory.core.prompt.counter import counter_for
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
    locations = Catalog().all()
    for root in fleet.roots():
        count = sum(location.root == root.path for location in locations)
        found.facts.append(
            ("Root", f"{root.path} ({plural(count, 'agent') if root.exists else 'not there yet'})")
        )
        if root.problem:
            found.problems.append(root.problem)

    found.facts.append(("Database", database.describe()))
    try:
        database.prepare()
    except Unavailable as error:
        found.problems.append(str(error))

    counter = counter_for()
    found.facts.append(("Counter", counter.name))
    estimated = counter.estimated
    for location in track(locations, "Checking agents"):
        snapshot = Snapshot.take(location)
        problems = filter(None, (*snapshot.problems, snapshot.persona_problem()))
        found.problems += [f"{location.id}: {text}" for text in problems]
        found.warnings += [f"{location.id}: {text}" for text in (*snapshot.warnings, *_cut_warning(snapshot))]
        estimated = estimated or snapshot.counter.estimated
    if estimated:
        found.warnings.insert(
            0, "Token counts are estimates. Run `wunderland-memory fetch-vocab` for exact ones."
        )
    return found


def _cut_warning(snapshot: Snapshot) -> list[str]:
    if snapshot.error or not (cut := snapshot.cut(snapshot.text)).truncated:
        return []
    return [f"the cut takes {cut.dropped_label}. Shorten it, or raise the budget to {cut.fitting_budget:,}."]
