"""What the log says of recall: which agents use it, and when each line was last delivered."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone

from memory.core.markdown import expiry
from memory.core.markdown.outline import outline
from memory.models import Activity, AgentRecord, Happening, MemoryRecord
from memory.services import database
from memory.services.access import OpenAgent
from memory.services.history import lines
from memory.services.index import summary
from memory.services.sessions import activity
from memory.services.writes import write_path

COUNTS_FOR = timedelta(days=7)  # an agent counts as using recall for this long after its last such turn

_NOTED_EVERY = timedelta(hours=1)
_PROMPTS_SEARCHED = 500
_VERSIONS_SEARCHED = 20
_MOST_DATED_LINES = 2_000


@dataclass(frozen=True)
class Deliveries:
    """What the logged prompts did with one line."""

    latest: Activity  # the last prompt whose memory had the line
    delivered: Activity | None  # the last that carried it


@dataclass(frozen=True)
class LineAge:
    number: int
    written_at: datetime | None  # None for a line of a draft
    delivered_at: datetime | None


def note_use(agent: OpenAgent) -> None:
    """Lines were recalled for this agent, so a memory over its limit is no fault."""
    last = agent.record.recalled_at
    if last and last > timezone.now() - _NOTED_EVERY:
        return
    with database.reporting_faults():
        AgentRecord.objects.filter(pk=agent.record.pk).update(recalled_at=timezone.now())
        if last is None:
            summary.mark_stale(agent.record.own_memories)


def drop_lapsed() -> None:
    lapsed = AgentRecord.objects.filter(recalled_at__lt=timezone.now() - COUNTS_FOR)
    if ids := list(lapsed.values_list("pk", flat=True)):
        lapsed.update(recalled_at=None)
        summary.mark_stale(MemoryRecord.objects.filter(agent__in=ids, end_user=None))


def begin_day() -> None:
    """Mark the memories with expiry dates stale, since lines expire without any file changing."""
    dated = MemoryRecord.objects.filter(end_user=None, head__stored_text__lines__contains=expiry.OPENING)
    summary.mark_stale(dated)


def deliveries(agent: OpenAgent, text: str, numbers: Collection[int]) -> dict[int, Deliveries]:
    """The deliveries of those lines that a logged prompt's memory had, matched by wording and path."""
    keys = outline(text).fact_keys
    wanted = {keys[number - 1]: number for number in numbers if number - 1 in keys}
    latest: dict[int, Activity] = {}
    delivered: dict[int, Activity] = {}
    # For each version: a line's number in that version, and its number in `text`.
    places: dict[str, dict[int, int]] = {}
    for entry in activity.entries(agent).filter(kind=Happening.PROMPT)[:_PROMPTS_SEARCHED]:
        if entry.version not in places:
            if len(places) == _VERSIONS_SEARCHED:
                break
            then = outline(write_path.known_text(agent, entry.version) or "").fact_keys
            places[entry.version] = {index + 1: wanted[key] for index, key in then.items() if key in wanted}
            latest = dict.fromkeys(places[entry.version].values(), entry) | latest
        here = places[entry.version]
        carried = _numbers(entry.chosen) if entry.chosen is not None else set(here) - _numbers(entry.dropped)
        for number in carried.intersection(here):
            delivered.setdefault(here[number], entry)
    return {number: Deliveries(entry, delivered.get(number)) for number, entry in latest.items()}


def line_ages(agent: OpenAgent, text: str) -> list[LineAge]:
    """When each line was written and last delivered. `text` is the memory or a draft of it."""
    keys = outline(text).fact_keys
    numbers = [index + 1 for index in keys][:_MOST_DATED_LINES]
    saved = set(outline(agent.snapshot.text).fact_keys.values())
    served = deliveries(agent, text, numbers)
    ages = []
    for line in lines.blame(agent.memory, text, numbers):
        if line.version:
            written_at = line.version.created_at if keys[line.number - 1] in saved else None
            entry = served[line.number].delivered if line.number in served else None
            ages.append(LineAge(line.number, written_at, entry.created_at if entry else None))
    return ages


def _numbers(runs: Iterable[tuple[int, int]]) -> set[int]:
    return {number for first, last in runs for number in range(first, last + 1)}
