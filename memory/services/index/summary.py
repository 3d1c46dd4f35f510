"""What the lists show of an agent, and the fingerprint that says whether that is still true."""

from django.utils import timezone

from memory.core import files
from memory.core.environment import Environment
from memory.core.messages import shorten
from memory.core.prompt.vocabulary import VOCABULARIES
from memory.core.store.catalog import Location
from memory.core.store.snapshot import Snapshot
from memory.core.text import folded, printable, version_of
from memory.models import AgentRecord, Attention

NEARLY_FULL_PERCENT = 90
_EDITION = 2  # raise it when the index gains a field or a finding, and every agent is read again


def counting(settings: Environment) -> str:
    """Everything besides an agent's own files that its figures depend on."""
    installed = [name for name, each in VOCABULARIES.items() if each.is_in(settings.vocabulary_dir)]
    return f"{_EDITION} {settings.budget} {settings.encoding} {installed} {settings.roots}"


def fingerprint(location: Location, counted_by: str) -> tuple[str, bool]:
    """A digest that changes when the agent does, and whether it can be trusted to."""
    paths = (location.memory_path, location.config_path, location.persona_path)
    stamps = [files.stamp(path) for path in paths]
    facts = ascii((location.id, location.mode, str(location.config_path), stamps, counted_by))
    return version_of(facts), not any(stamp and stamp.recent for stamp in stamps)


def problem(snapshot: Snapshot) -> str:
    return printable(" ".join(snapshot.problems))


def summarise(record: AgentRecord, snapshot: Snapshot) -> None:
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
    record.cut_ranges = [list(run) for run in cut.dropped_ranges]
    record.cut_since = (record.cut_since or timezone.now()) if cut.truncated else None
    record.estimated = snapshot.counter.estimated
    record.runtime_mode = location.mode or ""
    record.injected = location.mode is None or snapshot.delivery.injected
    record.problem = problem(snapshot)
    if record.problem:
        record.attention = Attention.BROKEN
    elif cut.truncated:
        record.attention = Attention.CUT
    elif record.percent_used >= NEARLY_FULL_PERCENT:
        record.attention = Attention.NEARLY_FULL
    else:
        record.attention = Attention.FINE
