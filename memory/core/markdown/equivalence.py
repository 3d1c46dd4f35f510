"""Decides whether two lines say the same thing."""

import re

import regex

from memory.core.markdown.pin_marker import unpinned
from memory.core.text import folded

_BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+")
# Punctuation counts inside a number (1.5), as a sign (-5), and in a name such as C#.
_NOISE = regex.compile(
    r"(?<=\d)[.,:/-](?=\d)(*SKIP)(*FAIL)|(?<=\s)-(?=\d)(*SKIP)(*FAIL)|(?<=\w)#(*SKIP)(*FAIL)|[\s\p{P}\p{Cf}`]"
)
# ASCII text that has none of those cases takes a much faster path.
_MAY_COUNT = re.compile(r"[.,:/-]\d|#")
_ASCII_NOISE = bytes(code for code in range(128) if _NOISE.match(chr(code)))
_LONGEST_VALUE = 6  # words
_SHORTEST_SENTENCE = 4  # words
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_UNSPACED_WORD = regex.compile(r"[\p{Han}\p{Hiragana}]|[^\s\p{Han}\p{Hiragana}]+")
_SEPARATOR = re.compile("[:：=]")
_KEY_VALUE = re.compile(r"([^:：=]{1,40}?)[*_]*\s*(?::[*_]*\s+|：|\s=\s)(\S.*)")
# Keys that may have several values, such as "Note:".
_LIST_KEYS = re.compile(
    r"(?:note|todo|task|done|decision|fact|tip|idea|example|link|see|seealso|like|dislike|prefer|preference|rule|"
    r"fix|cause|why|warning|reminder|correction|update|question|answer|issue|bug|goal|step|important|"
    r"avoid|use|q|a|user|agent)s?|\d.*"
    r"|问题|問題|注意|备注|原因|解决|待办|任务|メモ|課題|заметка|вопрос|проблема|hinweis|frage|problema?|nota"
)


def statement(line: str) -> str:
    """A line without its bullet and its pin."""
    bullet = _BULLET.match(line)
    return unpinned(line[bullet.end() if bullet else 0 :]).strip()


def gist(line: str) -> str:
    """The line in a form for comparing, in which case, spacing and punctuation are ignored."""
    said = folded(statement(line))
    if said.isascii() and not _MAY_COUNT.search(said):
        return said.encode().translate(None, _ASCII_NOISE).decode()
    return _NOISE.sub("", said)


def key_and_value(line: str) -> tuple[str, str] | None:
    """The key and value of a line such as "- Database: MySQL". None if that key may have many values."""
    match = _SEPARATOR.search(line) and _KEY_VALUE.fullmatch(statement(line))
    if not match or len(match[1].split()) > 4:
        return None
    key = gist(match[1])
    return (key, gist(match[2])) if key and not _LIST_KEYS.fullmatch(key) else None


def single_value(line: str) -> tuple[str, str] | None:
    """Like `key_and_value`, but None for a long value, since a label before a sentence may be repeated."""
    pair = key_and_value(line)
    return pair if pair and len(_value_words(line)) <= _LONGEST_VALUE else None


def are_separate_remarks(line: str, other: str) -> bool:
    """Whether two lines with the same key are both sentences, and have few words in common."""
    words, other_words = (_UNSPACED_WORD.findall(" ".join(_value_words(each))) for each in (line, other))
    fewest = min(len(words), len(other_words))
    common = set(map(gist, words)) & set(map(gist, other_words))
    return fewest >= _SHORTEST_SENTENCE and 2 * len(common) < fewest


def _value_words(line: str) -> list[str]:
    return _SEPARATOR.split(statement(line), 1)[1].lstrip("*_").split()
