"""The paths that a text refers to, as links, imports or plain mentions.

Much that is found here is no path at all, such as "and/or". That does no harm, since git never knew it.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from memory.core.caches import by_text
from memory.core.markdown.blocks import LineKind
from memory.core.markdown.elements import elements
from memory.core.markdown.lines import COMMENT
from memory.core.markdown.outline import outline
from memory.core.recall.facts import facts_of
from memory.core.runtimes.rules_imports import claude_imports

_LONGEST_PATH = 300
_LONGEST_LINE = 5_000

# It is not the end of an address, a variable or a pattern. Two stars before it are only bold type.
_PATH = re.compile(r"(?<![\w./~$%:@\\}>+-])(?<!(?<!\*)\*)@?((?:~/)?[\w./+-]+)(?![\w./+@-]|:/)")
_LOOKS_LIKE_A_PATH = re.compile(r"\w/|\.[A-Za-z]")
_LINK_OR_ADDRESS = re.compile(r"\[[^][]*]\([^()]*\)|\b[a-z]{2,10}://\S+")
_LINK_TARGET = re.compile(r"(?![a-z][a-z0-9+.-]*:|//)([^#?*<>{}$]+)(?:[#?].*)?", re.IGNORECASE)
_SAYS_IT_IS_GONE = re.compile(
    r"""\b(?:(?:re)?moved|deleted|gone|renamed|replace[ds]|superse(?:ded|des)|retired|dropped|obsolete
    |deprecated|archived|migrated|extracted|formerly|former|previously|originally|historical|changelog
    |no\ longer|any\ ?more|used\ to\ (?:be|live|have|hold)|(?:merged|split|folded|consolidated)\ into
    |(?:was|were|lived)\ (?:in|at|under)|there(?:\ is|\ are|['’]s)\ no
    |re-?(?:create|add|introduce)|(?:not|n['’]t|never)\ (?:exist|create|add|commit|restore|bring)
    )\b|n['’]t\ (?:exist|create|add|commit|restore|bring)\b
    |\bif\b[^.]{0,60}\b(?:exists?|present|available|missing)\b""",
    re.IGNORECASE | re.VERBOSE,
)
# What stands just before a path that is not expected to be there: an output, an example, or one to avoid.
_NOT_EXPECTED = re.compile(
    r"""(?:\b(?:(?:creat|generat|produc|writ|sav)(?:e|es|ed|ing|ten)|emits?|outputs?|touch|mkdir(?:\ -p)?
    |old|no|not|instead\ of|rather\ than|(?:never|not|n['’]t)\ use|for\ example|such\ as|was)
    (?:\ (?:a|an|the|new|it|them|file|folder|to|in|into|as|at|under))*|\be\.g\.|\s(?:-o|>>?))[\s`'"*,:(]*$""",
    re.IGNORECASE | re.VERBOSE,
)


class Reference(NamedTuple):
    line: int  # one-based
    path: str  # as it is written
    is_link: bool  # true for an import too. Both can only be meant as a path


@by_text
def in_text(text: str) -> list[Reference]:
    """In line order. Comments are left out, and so is a fact that says that something is gone."""
    visible = COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    links: dict[int, list[str]] = {}
    for number, target in _links(visible):
        links.setdefault(number, []).append(target)
    for number, target in claude_imports(visible):
        if _LINK_TARGET.fullmatch(target):  # so it is not a glob pattern
            links.setdefault(number, []).append(target)
    shape = outline(visible)
    found = []
    for fact in facts_of(shape):
        is_code = shape.kinds[fact.lines[0]] is LineKind.OPENER  # code is judged line by line
        if _says_it_is_gone(fact.path) or (not is_code and _says_it_is_gone(fact.text)):
            continue
        for index in fact.lines:
            line = _LINK_OR_ADDRESS.sub(" ", shape.lines[index][:_LONGEST_LINE])
            if is_code and _says_it_is_gone(line):
                continue
            paths = dict.fromkeys(_mentions(line), False) | dict.fromkeys(links.get(index + 1, ()), True)
            found += [Reference(index + 1, path, is_link) for path, is_link in paths.items()]
    return [each for each in found if len(each.path) <= _LONGEST_PATH and each.path.isprintable()]


def _says_it_is_gone(said: str) -> bool:
    """The words within a path, as in `jobs/deleted.py`, say nothing."""
    words = (word for word in said.split() if not _LOOKS_LIKE_A_PATH.search(word))
    return bool(_SAYS_IT_IS_GONE.search(" ".join(words)))


def _mentions(line: str) -> Iterator[str]:
    for match in _PATH.finditer(line):
        path = match[1].rstrip(".")
        before = line[max(match.start() - 60, 0) : match.start()]
        if _LOOKS_LIKE_A_PATH.search(path) and not _NOT_EXPECTED.search(before):
            yield path


def _links(text: str) -> Iterator[tuple[int, str]]:
    """The target of each link and image that has no address, with its line."""
    if "](" not in text and "]:" not in text:
        return
    for tag, number, _ in elements(text):
        link = (tag.get("Link") or tag.get("Image")) if isinstance(tag, dict) else None
        if link and (target := _LINK_TARGET.fullmatch(unquote(link["dest_url"]))):
            yield number, target[1]
