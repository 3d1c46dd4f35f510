"""Finds the statements that say the same in several memories, by their words and, with a model, by meaning.

It may be wrong, so it only makes offers to a person. It knows opposites and number words
in English only.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from memory.core.caches import by_text
from memory.core.findings.secrets import secret_in
from memory.core.markdown.blocks import PROSE, LineKind
from memory.core.markdown.equivalence import gist
from memory.core.markdown.outline import Outline, outline
from memory.core.markdown.pin_marker import is_pinned
from memory.core.recall import embedder
from memory.core.recall.facts import facts_of
from memory.core.recall.words import bare_terms
from memory.core.text import version_of

_FEWEST_TERMS = 2
_LONGEST = 600  # characters
_LONGEST_NAME = 2  # terms
_SHARED_WORDS = 0.55  # twice the terms that two statements share, over all their terms
_ALIKE = 0.7  # as a cosine
_MOST_WITH_A_TERM = 100  # a commoner term names no subject
_LINK_TO_A_TOPIC = re.compile(r"\[[^]]*]\([^):]+\.md\)")
_NEGATED = re.compile(
    r"(?:n['’]t|\b(?:not|no|never|cannot|dont|avoid|instead of|rather than))\b"
    r"(.*?)(?:[,;.!](?:\s|$)| [-—–] |$)",
    re.IGNORECASE,
)
_FILLERS = frozenset(bare_terms("always never must not no don't avoid instead rather remember note"))
_UP_TO_NINETEEN = bare_terms(
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_LARGER = bare_terms("twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million")
_IN_DIGITS = {
    term: str(number)
    for term, number in zip(
        _UP_TO_NINETEEN + _LARGER, (*range(20), *range(20, 101, 10), 1_000, 1_000_000), strict=True
    )
}


@dataclass(frozen=True)
class Statement:
    """A list item or a paragraph."""

    lines: tuple[int, ...]  # by index
    text: str  # after the label or the items that it stands under, such as "Never:"
    pinned: bool
    terms: tuple[str, ...]
    denied: frozenset[str]  # the terms that it has only after a negation

    @classmethod
    def of(cls, text: str, lines: tuple[int, ...] = (), *, pinned: bool = False) -> "Statement":
        terms = tuple(term for term in dict.fromkeys(_terms(text)) if term not in _FILLERS)
        asserted = _terms(_NEGATED.sub(" ", text)) if _NEGATED.search(text) else terms
        return cls(lines, text, pinned, terms, frozenset(terms).difference(asserted))

    @property
    def key(self) -> str:
        return version_of(gist(self.text))


def _terms(text: str) -> list[str]:
    return [_IN_DIGITS.get(term, term) for term in bare_terms(text)]


@by_text
def statements_in(text: str) -> list[Statement]:
    """Those that could be a rule. Code, tables, links to topics and lines with a secret are left out."""
    shape = outline(text)
    found = []
    for lines, said in _items_and_paragraphs(shape):
        if len(said) <= _LONGEST and not (_LINK_TO_A_TOPIC.match(said) or secret_in(said)):
            found.append(
                Statement.of(said, lines, pinned=any(is_pinned(shape.lines[each]) for each in lines))
            )
    return [statement for statement in found if len(statement.terms) >= _FEWEST_TERMS]


def _items_and_paragraphs(shape: Outline) -> list[tuple[tuple[int, ...], str]]:
    pieces: list[tuple[tuple[int, ...], str]] = []
    is_mid_sentence = False
    for fact in facts_of(shape):
        first = fact.lines[0]
        kind = shape.kinds[first]
        has_parts = shape.end_of(first) > fact.lines[-1] + 1
        if kind not in PROSE or has_parts:
            continue
        if is_mid_sentence and kind is LineKind.TEXT and pieces[-1][0][-1] == first - 1:
            lines, said = pieces.pop()
            pieces.append(((*lines, *fact.lines), f"{said} {fact.text}"))
        else:
            above = [shape.contents[each] for each in fact.context if each not in shape.levels]
            pieces.append((fact.lines, " ".join([*above, fact.text])))
        is_mid_sentence = kind is LineKind.TEXT and not fact.text.endswith((".", "!", "?", "。"))
    return pieces


def matches(statements: Sequence[Statement]) -> dict[int, set[int]]:
    """For the place of each statement, the places of the others that say the same.

    It may run the model, so never call it under a file lock or in a transaction.
    """
    pairs = set(_by_words(statements))
    if embedded := embedder.embedded([statement.text for statement in statements]):
        pairs.update(pair for pair in embedded.close_pairs(embedded, _ALIKE) if pair[0] < pair[1])
    found = defaultdict(set)
    for one, other in pairs:
        if _may_agree(statements[one], statements[other]):
            found[one].add(other)
            found[other].add(one)
    return dict(found)


def agreeing(statements: Sequence[Statement], centre: int, others: Iterable[int]) -> list[int]:
    """Those of a statement's matches that also go together, the closest first.

    "The tests need fixtures" matches both "The cart tests need fixtures" and "The search tests need
    fixtures", but those two are different facts.
    """
    terms = set(statements[centre].terms)
    kept: list[int] = []
    for place in sorted(others, key=lambda other: (len(terms ^ set(statements[other].terms)), other)):
        if all(_may_agree(statements[place], statements[other]) for other in (centre, *kept)):
            kept.append(place)
    return kept


def _by_words(statements: Sequence[Statement]) -> Iterator[tuple[int, int]]:
    terms = [frozenset(statement.terms) for statement in statements]
    counts = Counter(term for own in terms for term in own)
    earlier: dict[str, list[int]] = defaultdict(list)
    for place, own in enumerate(terms):
        rare = [term for term in own if counts[term] <= _MOST_WITH_A_TERM]
        for other in {other for term in rare for other in earlier[term]}:
            shared = len(own & terms[other])
            # Two words in common are chance, unless they are all that one of the statements has.
            is_enough = shared > _FEWEST_TERMS or shared == min(len(own), len(terms[other]))
            if is_enough and 2 * shared >= _SHARED_WORDS * (len(own) + len(terms[other])):
                yield other, place
        for term in rare:
            earlier[term].append(place)


def _may_agree(one: Statement, other: Statement) -> bool:
    """Rules out opposites, and statements that differ in a value, which share most words and meaning."""
    if (one.denied ^ other.denied).intersection(one.terms, other.terms):
        return False
    only_one = [term for term in one.terms if term not in other.terms]
    only_other = [term for term in other.terms if term not in one.terms]
    if any(map(str.isdigit, only_one)) and any(map(str.isdigit, only_other)):
        return False
    # One name in the place of another, as in "Install with npm" and "Install with pnpm".
    if not (0 < len(only_one) <= _LONGEST_NAME and 0 < len(only_other) <= _LONGEST_NAME):
        return True
    return _around(one.terms, only_one) != _around(other.terms, only_other)


def _around(terms: Sequence[str], name: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    start = terms.index(name[0])
    return terms[:start], terms[start + len(name) :]
