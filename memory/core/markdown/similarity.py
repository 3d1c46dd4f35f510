"""How alike two lines are, to tell an edit from an unrelated line in the same place."""

import re
from functools import lru_cache

from rapidfuzz import fuzz

from memory.core.caches import holds_text
from memory.core.markdown.equivalence import key_and_value

_SURELY_RELATED = 75  # percent
_POSSIBLY_RELATED = 50  # unrelated sentences of one language score up to about this
_LONGEST_COMPARED = 500
# Chinese and Japanese have no spaces, so there each character stands for a word.
_WORD = re.compile(r"[^\W\u2e80-\u9fff]+|\w")
_DIGITS = re.compile(r"\d+")


def relatedness(old: str, new: str) -> float:
    """From 50 to 100 if `new` could be an edit of `old`, and otherwise 0."""
    score = fuzz.ratio(old[:_LONGEST_COMPARED], new[:_LONGEST_COMPARED])
    if score >= _SURELY_RELATED:
        return score
    if _words(old).isdisjoint(_words(new)):
        return 0
    if score >= _POSSIBLY_RELATED or extends(old, new) or same_key(old, new):
        return max(score, _POSSIBLY_RELATED)
    return 0


def restates(old: str, new: str) -> bool:
    """A stricter test than `relatedness`, for two lines that are not in the same place."""
    score = fuzz.ratio(old[:_LONGEST_COMPARED], new[:_LONGEST_COMPARED])
    return score >= _SURELY_RELATED or (score >= _POSSIBLY_RELATED and extends(old, new))


def extends(old: str, new: str) -> bool:
    """Whether either line has all the words of the other, as "Acme Ltd" has those of "Acme"."""
    old_words, new_words = _words(old), _words(new)
    return bool(old_words and new_words) and (old_words <= new_words or new_words <= old_words)


def same_key(old: str, new: str) -> bool:
    """Whether two lines have the same key, as "Plan: basic" and "Plan: enterprise" do."""
    old_pair = key_and_value(old)
    new_pair = old_pair and key_and_value(new)
    return bool(old_pair and new_pair and old_pair[0] == new_pair[0])


def differ_in_number(old: str, new: str) -> bool:
    """Whether only their numbers differ. "Invoice 17" and "Invoice 19" are probably different things."""
    return old != new and _DIGITS.sub("0", old) == _DIGITS.sub("0", new)


@holds_text
@lru_cache(maxsize=256)  # the matcher compares each removed line with each added line
def _words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text[:_LONGEST_COMPARED].casefold()))
