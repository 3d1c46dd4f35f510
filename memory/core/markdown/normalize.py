"""Normalises a line, so that a reviewer's decision still applies if it comes back in another form."""

from functools import lru_cache
from itertools import combinations

import regex

from memory.core.caches import holds_text
from memory.core.markdown.equivalence import gist, single_value, statement

_MONTH = r"\b(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DATE = (
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?Z?)?|\d{1,2}[./]\d{1,2}[./]\d{4}"
    rf"|(?:\d{{1,2}} {_MONTH}|{_MONTH} \d{{1,2}}\b)(?:,? \d{{4}})?"
)
_LINK_TARGET = regex.compile(r"(?<=\])\([^()]*\)")
_MARKS = regex.compile(r"(?:\s*(?:>|[-*+]\s|\d+[.)]\s|#{1,6}\s|\[[ xX]\]\s))*")
_ORNAMENTS = regex.compile(
    r"<!--.*?-->|</?(?:b|i|u|em|strong|mark|code|span|p|li)>|[|~\p{Extended_Pictographic}\p{Emoji_Modifier}\ufe0f]"
)
# A date in front, or in brackets, says when the line was written. Elsewhere it may be what the line says.
_STAMP = regex.compile(rf"^\W*(?:{_DATE})|[(\[](?:\w+:? ){{0,2}}(?:{_DATE})[)\]]")
# These labels carry no meaning. Any other label may name the subject, as in "Alice: likes tea".
_LABEL = regex.compile(r"^\W*(?i:note|nb|fyi|update|important|reminder|remember|fact)[*_]*:[*_]*\s")
_LAST_DATE = regex.compile(rf"(?:{_DATE})\W*$")
_CLAUSE_END = regex.compile(r"(?<=[.!?:;][*_]*\s|\s[-–—]\s|[。！？：；])|(?=\s\()")
_MOST_CLAUSES = 8
_WORD = regex.compile(r"[\p{L}\p{M}']+")
_POLARITY = regex.compile(r"not|no|never|always|longer|do|does|don't|doesn't")
_LONGEST_COMPARED = 1_000


@holds_text
@lru_cache(maxsize=20_000)
def meaning(line: str) -> str:
    """The line without markup, emoji, a date stamp, "Note:", case or punctuation. It may be empty."""
    return gist(_without_markup(line)) or gist(line)


@holds_text
@lru_cache(maxsize=20_000)
def meanings(line: str) -> frozenset[str]:
    """The normal forms of a line: whole, without a final date, without link targets, and each table cell.

    Each run of its sentences is included too, so that a line is recognised after a label or before a remark.
    """
    plain = _without_markup(line)
    cells = line.split("|") if line.lstrip().startswith("|") else []
    clauses = _CLAUSE_END.split(plain, _MOST_CLAUSES) if len(plain) < _LONGEST_COMPARED else []
    runs = ("".join(clauses[start:end]).strip() for start, end in combinations(range(len(clauses) + 1), 2))
    phrases = (run for run in runs if " " in run or not run.isascii())  # one word alone says too little
    forms = line, _LAST_DATE.sub("", plain), _LINK_TARGET.sub("", line), *cells, *phrases
    return frozenset(filter(None, map(meaning, forms)))


def contradicts(line: str, other: str) -> bool:
    """Whether two lines say the same but for a value, a number or an English negation."""
    return _claim(line)[0] != _claim(other)[0] and _claim(line)[1] == _claim(other)[1] != ""


def _without_markup(line: str) -> str:
    marks = _MARKS.match(line)
    plain = _ORNAMENTS.sub(" ", line[marks.end() if marks else 0 :])
    return _LABEL.sub("", _STAMP.sub("", plain))


@holds_text
@lru_cache(maxsize=20_000)
def _claim(line: str) -> tuple[str, str]:
    """A line's gist and its subject. The subject is its key, or its words without numbers and negations."""
    said = statement(line)[:_LONGEST_COMPARED]
    if pair := single_value(said):
        return gist(said), f"{pair[0]}:"
    words = _WORD.findall(said.casefold().replace("’", "'"))
    kept = (word.removesuffix("n't").removesuffix("s") for word in words if not _POLARITY.fullmatch(word))
    return gist(said), " ".join(kept)
