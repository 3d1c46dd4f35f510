"""What the lists show of an agent, and the digest that says whether that is still true."""

from django.utils import timezone

from memory.core.environment import Environment
from memory.core.messages import shorten
from memory.core.prompt.vocabulary import VOCABULARIES
from memory.core.store.catalog import Location, Stamps
from memory.core.store.snapshot import Snapshot
from memory.core.text import folded, printable, version_of
from memory.models import AgentRecord, Attention
from memory.services.index import file_format

NEARLY_FULL_PERCENT = 90
_EDITION = 3  # raise it when the index gains a field or a finding, and every agent is read again


def counting_settings(environment: Environment) -> str:
    """Everything besides an agent's own files that its figures depend on.

    Get it before counting, so that a vocabulary which arrives meanwhile makes the summary out of date.
    """
    installed = [name for name, each in VOCABULARIES.items() if each.is_in(environment.vocabulary_dir)]
    return f"{_EDITION} {environment.budget} {environment.encoding} {installed} {environment.roots}"


def files_digest(location: Location, stamps: Stamps, counting: str) -> str:
    """Changes whenever the summary might, and needs no file to be read."""
    usage = location.usage
    return version_of(ascii((location.id, usage.mode, str(location.config_path), stamps.values, counting)))


def is_current(record: AgentRecord, snapshot: Snapshot, counting: str) -> bool:
    return (
        record.files_digest == files_digest(snapshot.location, snapshot.stamps, counting)
        and record.settled == snapshot.stamps.settled
        and record.gone == snapshot.gone
        and record.problem == _problem(snapshot)  # a read can fail although no file has changed
    )


def _problem(snapshot: Snapshot) -> str:
    return printable(" ".join(snapshot.problems))


def summarise(record: AgentRecord, snapshot: Snapshot, counting: str) -> None:
    """Set the record's index fields. The caller saves it."""
    location = snapshot.location
    record.files_digest = files_digest(location, snapshot.stamps, counting)
    record.settled = snapshot.stamps.settled
    record.gone = snapshot.gone
    file_format.remember(record, snapshot)
    cut = snapshot.cut("" if snapshot.error or record.gone else snapshot.text)
    record.agent_id = location.id
    record.name = shorten(snapshot.name, 200)
    record.description = shorten(snapshot.config.description, 300)
    record.search_text = folded("\n".join([record.name, location.id, record.description]))
    record.tokens = cut.whole_tokens
    record.token_limit = cut.limit
    record.percent_used = cut.percent_used
    record.lines_cut = len(cut.dropped_lines)
    record.cut_label = cut.dropped_label if cut.truncated else ""
    record.cut_ranges = [list(run) for run in cut.dropped_ranges]
    record.cut_since = (record.cut_since or timezone.now()) if cut.truncated else None
    record.estimated = snapshot.counter.estimated
    record.runtime_mode = location.usage.mode or ""
    record.injected = snapshot.injected
    record.problem = _problem(snapshot)
    if record.problem:
        record.attention = Attention.BROKEN
    elif cut.truncated:
        record.attention = Attention.CUT
    elif record.percent_used >= NEARLY_FULL_PERCENT:
        record.attention = Attention.NEARLY_FULL
    else:
        record.attention = Attention.FINE
