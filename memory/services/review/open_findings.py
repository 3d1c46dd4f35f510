"""The findings that a reviewer sees, and dismissing them."""

from dataclasses import replace
from datetime import timedelta

from django.utils import timezone

from memory.core.errors import NotFound
from memory.core.findings import checks, near_duplicates, other_files, staleness
from memory.core.findings.kinds import Finding, FindingKind, ranked
from memory.core.markdown.outline import outline
from memory.core.recall import embedder
from memory.models import Action, Flag, MemoryRecord, Role, Version
from memory.services import audit
from memory.services.access import OpenAgent
from memory.services.history import lines
from memory.services.history.versions import UNKNOWN_AUTHOR
from memory.services.index import assessment
from memory.services.review.rule_advice import RuleAdvice

MOST_LISTED = 50  # by parts/findings.html, which counts the rest
_FRESH_FOR = timedelta(days=7)
_MOST_DATED = 200
_MOST_REJECTIONS = 200
_MOST_CREDITED = 50  # each costs a query


def in_text(agent: OpenAgent, text: str | None = None) -> list[Finding]:
    """What is found in the memory, or in a draft of it, and has not been dismissed."""
    text = agent.snapshot.text if text is None else text
    found = assessment.undismissed(
        agent.memory,
        [
            *checks.in_text(agent.snapshot, text),
            *other_files.in_memory(agent.snapshot, text),
            *relative_dates(agent.memory, text, agent.snapshot.text),
            *_reworded(agent, text),
        ],
    )
    return with_writers(agent, text, found)


def by_risk(agent: OpenAgent, text: str | None = None) -> list[Finding]:
    """The findings of `in_text`, the riskiest first, for a page that lists only the first of them."""
    return ranked(in_text(agent, text), MOST_LISTED)


def with_writers(agent: OpenAgent, text: str, found: list[Finding]) -> list[Finding]:
    """The same findings, with each conflict saying who wrote its two lines."""
    return [
        _credited(agent, text, each) if each.kind is FindingKind.CONFLICT and at < _MOST_CREDITED else each
        for at, each in enumerate(found)
    ]


def flags(agent: OpenAgent) -> list[Flag]:
    """The findings about changes that nobody has signed off, newest first."""
    rows = list(agent.memory.flags.select_related("version").order_by("-pk")[: assessment.MOST_STORED])
    shown = assessment.undismissed(agent.memory, (row.finding for row in rows))
    return [row for row in rows if row.finding in shown]


def all_findings(agent: OpenAgent) -> list[Finding]:
    if not agent.snapshot.has_file:
        return []
    near_rules = RuleAdvice(agent.actor).on_waiting(agent.memory)
    return [*in_text(agent), *(flag.finding for flag in flags(agent)), *near_rules]


def dismiss(agent: OpenAgent, key: str) -> None:
    agent.require(Role.REVIEWER)
    if len(key) != 32 or not (key.isascii() and key.isalnum()):
        raise NotFound("There is no such finding.")
    with assessment.reassessing(agent.memory, agent.snapshot) as memory:
        memory.dismissals.get_or_create(key=key, defaults={"author": agent.actor.name})
        audit.record(agent.actor.name, Action.DECIDE, "Dismissed a finding", memory)


def kept_pairs(agent: OpenAgent) -> list[Finding]:
    """The dismissed findings about two passages of this memory. A reviewer wants both passages kept."""
    dismissed = set(agent.memory.dismissals.values_list("key", flat=True))
    if not dismissed:
        return []
    text = agent.snapshot.text
    found = [*checks.in_text(agent.snapshot, text), *_reworded(agent, text)]
    return [each for each in found if each.key in dismissed and each.other_lines]


def undo_dismissals(agent: OpenAgent) -> None:
    agent.require(Role.REVIEWER)
    with assessment.reassessing(agent.memory, agent.snapshot) as memory:
        memory.dismissals.all().delete()
        audit.record(agent.actor.name, Action.DECIDE, "Undid the dismissals", memory)


def relative_dates(memory: MemoryRecord, text: str, saved: str) -> list[Finding]:
    """Old lines with a relative date. They depend on the clock, so they are never stored.

    `text` is `saved`, or a draft of it.
    """
    numbers = staleness.with_relative_dates(text)[:_MOST_DATED]
    if not numbers:
        return []
    keys = outline(text).fact_keys
    known = set(outline(saved).fact_keys.values())
    found = []
    for line in lines.blame(memory, text, [number for number in numbers if keys[number - 1] in known]):
        if line.version and line.version.created_at < timezone.now() - _FRESH_FOR:
            day = f"{line.version.created_at:%Y-%m-%d}"
            message = f"This line was written on {day}, and has a relative date. Write the date out."
            found.append(Finding.about(FindingKind.STALE, line.number, line.text, message))
    return found


def _reworded(agent: OpenAgent, text: str) -> list[Finding]:
    """Repeats in other words. This runs the embedding model: never call it under a lock or transaction."""
    if not embedder.loaded():
        return []
    with agent.snapshot.storing_vectors(text):
        latest = agent.memory.rejections.filter(removal=False).order_by("-pk")[:_MOST_REJECTIONS]
        return near_duplicates.in_text(text, dict(latest.values_list("text", "reason")))


def _credited(agent: OpenAgent, text: str, finding: Finding) -> Finding:
    saved = set(outline(agent.snapshot.text).fact_keys.values())
    keys = outline(text).fact_keys
    own = (finding.line,) if finding.other_memory else (finding.other_line, finding.line)
    numbers = [number for number in own if number and keys[number - 1] in saved]
    blamed = lines.blame(agent.memory, text, numbers)
    if len(blamed) == 2 and blamed[0].version == blamed[1].version:
        return finding  # one write brought both lines, so its writer does not tell them apart
    credits = []
    for line in blamed:
        version = line.version
        if version is None or version.note == Version.FIRST_SEEN:
            continue  # the line is older than the history
        day = f"{version.created_at:%Y-%m-%d}"
        if version.author == UNKNOWN_AUTHOR:
            credits.append(f"Line {line.number} came from an outside edit on {day}.")
        else:
            credits.append(f"Line {line.number} was written by {version.author} on {day}.")
    return replace(finding, message=" ".join([finding.message, *credits]))
