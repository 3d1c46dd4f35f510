"""Finds sentences that say different things of one subject, in one file or across an agent's files.

Facts are grouped by the questions that they answer, so the work is linear, and no model is asked.
"""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from memory.core.caches import by_text, holds_text
from memory.core.findings import claims
from memory.core.findings.claims import Answer, Claim
from memory.core.findings.kinds import Finding, FindingKind
from memory.core.markdown.blocks import PROSE, LineKind
from memory.core.markdown.equivalence import gist, statement
from memory.core.markdown.layout import Layout
from memory.core.markdown.lines import COMMENT, is_fact
from memory.core.markdown.outline import ROOT, Outline, outline
from memory.core.text import PURGED, split_lines

_LONGEST_FACT = 1_000  # characters
_SHORTEST_COPY = 12  # characters of a gist. Shorter lines, such as "None yet", are in many files
_DATE = (
    r"\d{4}-\d\d-\d\d|\d{1,2}[./]\d{1,2}[./]\d{2,4}"
    r"|\b(?:\d{1,2} )?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.? \d{1,4}\b"
    r"|\b\d{1,2} (?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
)
# An entry of a log, a task, a numbered step, a quotation, or a line with a last day.
_NOT_A_STANDING_FACT = re.compile(
    rf"^\W*(?:(?:on|as of) )?(?:{_DATE}|\d\d?:\d\d)|[(\[](?:\w+:? ){{0,2}}(?:{_DATE})"
    r"|^\s*(?:[-*+] \[.\]|\d+[.)] |[>|])|<!--\s*until",
    re.IGNORECASE,
)
_LOG_TITLE = re.compile(rf"{_DATE}|\b(?:(?:change)?log|history|journal|diary|archive)\b", re.IGNORECASE)
# A heading or a file name of only these words does not say whom or what its lines are about.
_GENERAL_TITLE = re.compile(
    r"(?:(?:working|memory|memories|key|facts?|notes?|general|misc|other|user|profile|preferences?|feedback"
    r"|current|context|active|recent|new|updates?|important|learned|lessons|decisions|about|the|and|me)\b\W*)*",
    re.IGNORECASE,
)
_ENVIRONMENT = re.compile(r"\b(?:prod(?:uction)?|staging|dev|local|linux|macos|windows)\b", re.IGNORECASE)
_MESSAGES = {
    Answer.YES_OR_NO: "says the opposite",
    Answer.NUMBER: "says the same with another number",
    Answer.WORDS: "says something different about the same subject",
}


class _Fact(NamedTuple):
    line: int
    length: int
    about: tuple[str, ...]  # the headings and items above it, without the general ones
    text: str
    openings: set[tuple[str, ...]]
    memory: str = ""


def in_text(text: str, layout: Layout) -> list[Finding]:
    """Under another heading, such as another person's name, the same words are about something else."""
    answers: dict[object, list[tuple[_Fact, Claim]]] = {}
    for fact, claim in _comparable_claims(_facts(text, layout)):
        answers.setdefault((fact.about, claim.question, claim.kind), []).append((fact, claim))
    found: dict[int, Finding] = {}  # by line
    for group in answers.values():
        if len(group) > 1 and not _is_a_list(group, most_numbers=3):
            for earlier, later, kind in _disagreements(group):
                subject = " ".join(sorted([gist(earlier.text), gist(later.text)]))
                message = f"Possible conflict: line {earlier.line} {_MESSAGES[kind]}."
                found.setdefault(later.line, _finding(FindingKind.CONFLICT, later, earlier, subject, message))
    return list(found.values())


def across(texts: Mapping[str, str], layout: Layout, in_prompt: Container[str]) -> dict[str, list[Finding]]:
    """The conflicts and copies between files, by file. A pair is reported in the later file of `texts`."""
    facts = []
    for memory, text in texts.items():
        title = "" if memory in in_prompt else memory.removesuffix(".md").replace("_", " ")
        if not _LOG_TITLE.search(title):
            topic = () if _GENERAL_TITLE.fullmatch(title) else (title,)
            own = _facts(text, layout)
            facts += [fact._replace(memory=memory, about=(*topic, *fact.about)) for fact in own]
    lines = {memory: split_lines(text) for memory, text in texts.items()}
    found: dict[str, dict[int, Finding]] = {}  # by file and line
    for kind, fact, other, message in (*_copies_across(facts), *_conflicts_across(facts)):
        # A purge can replace a key that is made from one line, and not one that is made from two files.
        subject = gist(lines[fact.memory][fact.line - 1])
        finding = _finding(kind, fact, other, subject, message)
        found.setdefault(fact.memory, {}).setdefault(fact.line, finding)
    return {memory: [own[line] for line in sorted(own)] for memory, own in found.items()}


def _copies_across(facts: list[_Fact]) -> Iterator[tuple[FindingKind, _Fact, _Fact, str]]:
    originals: dict[object, _Fact] = {}
    for fact in facts:
        if len(said := gist(fact.text)) >= _SHORTEST_COPY:
            is_named = ":" not in fact.text and claims.names_its_subject(fact.text)
            original = originals.setdefault((_scope(fact, is_named), said), fact)
            if original.memory != fact.memory:
                message = f"This repeats line {original.line} of {original.memory}."
                yield FindingKind.DUPLICATE, fact, original, message


def _conflicts_across(facts: list[_Fact]) -> Iterator[tuple[FindingKind, _Fact, _Fact, str]]:
    answers: dict[object, list[tuple[_Fact, Claim]]] = {}
    for fact, claim in _comparable_claims(facts):
        scope = _scope(fact, claim.names_its_subject)
        answers.setdefault((scope, claim.question, claim.kind), []).append((fact, claim))
    for group in answers.values():
        files = {fact.memory for fact, _ in group}
        each_gives_one = len({(fact.memory, claim.answer) for fact, claim in group}) == len(files)
        if len(files) > 1 and each_gives_one and not _is_a_list(group, most_numbers=len(files)):
            for earlier, later, kind in _disagreements(group):
                message = f"Possible conflict: line {earlier.line} of {earlier.memory} {_MESSAGES[kind]}."
                yield FindingKind.CONFLICT, later, earlier, message


def _scope(fact: _Fact, names_its_subject: bool) -> tuple[str, ...]:
    """Files have headings of their own. For a fact that names its subject, only an environment counts."""
    if not names_its_subject:
        return fact.about
    return tuple(sorted({*_ENVIRONMENT.findall(" ".join(fact.about).lower())}))


def _comparable_claims(facts: list[_Fact]) -> Iterator[tuple[_Fact, Claim]]:
    counts = Counter(opening for fact in facts for opening in fact.openings)
    for fact in facts:
        if any(counts[opening] > 1 for opening in fact.openings):
            yield from ((fact, claim) for claim in claims.in_fact(fact.text))


def _is_a_list(group: list[tuple[_Fact, Claim]], most_numbers: int) -> bool:
    """A question with many answers takes several at once. A number changes more often than a name."""
    most = most_numbers if group[0][1].kind is Answer.NUMBER else 2
    return len({claim.answer for _, claim in group}) > most


def _disagreements(group: Iterable[tuple[_Fact, Claim]]) -> Iterator[tuple[_Fact, _Fact, Answer]]:
    """Each new answer with the one before it. "Berlin, Germany" only adds to "Berlin"."""
    first_with: dict[str, tuple[_Fact, Claim]] = {}
    for fact, claim in group:
        first_with.setdefault(claim.answer, (fact, claim))
    for (earlier, old), (later, new) in pairwise(first_with.values()):
        old_words, new_words = set(old.answer.split()), set(new.answer.split())
        if earlier is not later and not (old_words <= new_words or new_words <= old_words):
            yield earlier, later, new.kind


def _finding(kind: FindingKind, fact: _Fact, other: _Fact, subject: str, message: str) -> Finding:
    finding = Finding.about(kind, fact.line, subject, message, other.line)
    return replace(finding, length=fact.length, other_length=other.length, other_memory=other.memory)


@by_text
def _facts(text: str, layout: Layout) -> list[_Fact]:
    """The items and lines of prose that say what is true now, each with the lines that it wraps onto."""
    shape = outline(layout.outlined(text))
    lines = split_lines(text)
    has_one_title = list(shape.levels.values()).count(1) == 1
    paths: dict[int, tuple[str, ...] | None] = {ROOT: ()}  # of the lines under each parent. None in a log
    facts = []
    done = 0
    for index in shape.written:
        about = paths[shape.parents[index]]
        if index in shape.children:
            title = shape.title(index) or statement(lines[index])
            is_general = _GENERAL_TITLE.fullmatch(title) or (has_one_title and shape.levels.get(index) == 1)
            if about is None or (_LOG_TITLE.search(title) and shape.levels.get(index) != 1):
                paths[index] = None
            else:
                paths[index] = about if is_general else (*about, title.casefold().strip(" *_:"))
        if about is None or index < done or shape.kinds[index] not in PROSE:
            continue
        done = _end_of_fact(shape, index)
        written = " ".join(lines[index:done])
        if len(written) <= _LONGEST_FACT and (read := _read(written)):
            facts.append(_Fact(index + 1, done - index, about, *read))
    return facts


def _end_of_fact(shape: Outline, index: int) -> int:
    if shape.kinds[index] is LineKind.ITEM:
        return shape.whole(index)[-1] + 1
    end = index + 1
    while end < len(shape.lines) and shape.kinds[end] is LineKind.TEXT and shape.lines[end][:1].islower():
        end += 1
    return end


@holds_text
@lru_cache(maxsize=20_000)  # a save or a keystroke changes few lines
def _read(written: str) -> tuple[str, set[tuple[str, ...]]] | None:
    # Two lines that a purge changed may have said anything.
    if not is_fact(written) or PURGED in written or _NOT_A_STANDING_FACT.search(written):
        return None
    text = COMMENT.sub("", statement(written)).replace("**", "").strip()
    return text, claims.openings(text)
