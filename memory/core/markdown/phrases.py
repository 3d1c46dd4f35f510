"""Finds a phrase in a text by the same rule as the search: ignoring case and Unicode normal form."""

import re

import regex

from memory.core.text import folded


def split_at(phrase: str, text: str) -> list[str]:
    """Split `text` around each match of the phrase. The matches are the pieces at odd indexes."""
    wanted, lowered = folded(phrase), folded(text)
    if not wanted or wanted not in lowered:
        return [text]
    # Folding can change a character's length, so map each folded character to its span in the original.
    origins = [each.span() for each in regex.finditer(r"\X", text) for _ in folded(each[0])]
    pieces = []
    done = 0
    for found in re.finditer(re.escape(wanted), "".join(map(folded, regex.findall(r"\X", text)))):
        start, end = max(done, origins[found.start()][0]), origins[found.end() - 1][1]
        pieces += [text[done:start], text[start:end]]
        done = end
    return [*pieces, text[done:]]


def replaced(phrase: str, replacement: str, text: str) -> str:
    """`text` with each match of the phrase replaced. As in a search, a match never spans lines."""
    if folded(phrase) not in folded(text):
        return text
    return "\n".join(replacement.join(split_at(phrase, line)[::2]) for line in text.split("\n"))
