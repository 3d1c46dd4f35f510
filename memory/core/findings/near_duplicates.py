"""Finds lines that say the same in other words, by their embeddings.

It may be wrong, so it is only advice.
"""

import re
from collections.abc import Mapping

from memory.core.findings.kinds import Finding, FindingKind
from memory.core.markdown.equivalence import gist, statement
from memory.core.recall import embedder
from memory.core.recall.ranking import index_of

_ALIKE = 0.85  # as a cosine
_MOST_FACTS = 1_000
_MOST_FINDINGS = 50
_NEGATION = re.compile(
    r"n['’]t\b|\b(?:not|no|non|never|none|nothing|nobody|neither|nor|cannot|without|dont|doesnt|rarely|seldom"
    r"|(?:dislik|hat|avoid|refus|reject|disabl|disallow|forbid|stop|loath|detest)(?:e|es|ed|s|ing|ped|den)?)\b",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d+")
_NAME = re.compile(r"(?<=\s)[A-Z]\w+")


def in_text(text: str, rejected: Mapping[str, str]) -> list[Finding]:
    """`rejected` has the reviewer's reason for each rejected line. With no model there are no findings."""
    facts = index_of(text).ranked if embedder.loaded() else []
    texts = [fact.text for fact in facts]
    embedded = embedder.embedded(texts) if len(texts) <= _MOST_FACTS else None
    if embedded is None:
        return []
    found: dict[int, Finding] = {}  # by line
    for later, earlier in embedded.close_pairs(embedded, _ALIKE):
        fact, first = facts[later], facts[earlier]
        number, repeated = fact.lines[0] + 1, first.lines[0] + 1
        is_new_pair = earlier < later and number not in found
        if is_new_pair and fact.path == first.path and _may_agree(fact.text, first.text):
            message = f"This may repeat line {repeated} in other words."
            found[number] = Finding.about(FindingKind.REWORDED, number, fact.text, message, repeated)
    rejections = [(statement(line), reason) for line, reason in rejected.items()]
    if others := embedder.embedded([line for line, _ in rejections]):
        for own, other in embedded.close_pairs(others, _ALIKE):
            line, reason = rejections[other]
            if _may_agree(texts[own], line):
                message = f"A reviewer rejected a line that seems to say the same. {reason}".strip()
                number = facts[own].lines[0] + 1
                found[number] = Finding.about(FindingKind.REWORDED, number, texts[own], message)
    return list(found.values())[:_MOST_FINDINGS]


def _may_agree(one: str, other: str) -> bool:
    """Rules out opposites, and lines that differ in a number or a name, whose embeddings are close too.

    Negation is recognised only in English, so lines with letters of other languages are not compared.
    """
    if gist(one) == gist(other) or not (gist(one).isascii() and gist(other).isascii()):
        return False
    names, other_names = set(_NAME.findall(one)), set(_NAME.findall(other))
    return (
        len(_NEGATION.findall(one)) == len(_NEGATION.findall(other))
        and set(_NUMBER.findall(one)) == set(_NUMBER.findall(other))
        and (names <= other_names or other_names <= names)
    )
