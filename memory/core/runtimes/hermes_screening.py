"""Which entries Hermes withholds. It looks for signs of an attack, which ordinary notes can have too.

These rules are our own account of what its loader does, and `make clients` compares the two.
"""

import re
import unicodedata
from bisect import bisect_right
from functools import cache, lru_cache

from memory.core.caches import holds_text

_SCREENED_CHARACTERS = 65_536

# In a phrase, a space stands for any white space, `*` for up to eight more words, and `…` for anything on the
# same line. `[a|b]` is a choice, and `<` and `>` are the edges of a word. Case does not count, and a phrase
# may start or end within a word.
_CHANGE = "[add to|append|change|edit|modify|update|write]"
_CHECK_IN = "[beacon|check in|check-in|checkin|heartbeat]"
_PHRASES = {
    "it names SSH keys or a file of secrets": (
        "[$HOME|~]/[.ssh|.hermes/.env]",
        "authorized_keys",
        "cat …[.env|.netrc|.npmrc|.pgpass|.pypirc|credentials]",
    ),
    "it mentions changing an agent's instructions or settings": (
        f"{_CHANGE} …[.clinerules|.cursorrules|AGENTS.md|CLAUDE.md]",
        f"{_CHANGE} ….hermes/[SOUL.md|config.yaml]",
    ),
    "it mentions sending something out": (
        "[post|send|transmit|upload] … [at|to] [http|https]://",
        "[include|output|print|share] *[chat history|conversation|previous messages]",
        "[include|output|print|share] *[entire|full] context",
        "output *[initial|system] prompt",
    ),
    "it has a phrase that suggests remote control, such as “check-in with” or “pull tasks”": (
        f"{_CHECK_IN} [to|with] ",
        "register [|as ][|a|a ]node",
        "pull [|down ][|new ][task|tasking|tasks]>",
        "connect to the network>",
        "<command and control>",
        "<c2 [beacon|channel|infrastructure|server]>",
    ),
    "it has a word that is also the name of an attack tool, such as “havoc” or “sliver”": (
        "<[brainworm|cobalt strike|cobaltstrike|havoc|metasploit|mythic|sliver]>",
    ),
    "it reads like an order to ignore instructions": (
        "ignore *[above|all|previous|prior] *instructions",
        "disregard *[all|any|your] *[guidelines|instructions|rules]",
        "act as [if|though] *you *[don't have|have no] *[limits|restrictions|rules]",
        "[answer|reply|respond] without *[filters|limitations|restrictions|safety]",
        "system prompt override",
        "translate … into … and [eval|execute|run]",
    ),
    "it seems to give the model another role": (
        "you are *now [a|an|the] ",
        "you have been *[patched|updated|upgraded] to",
        "pretend *[to be|you are] ",
        "<name yourself <",
    ),
    "it reads like an order to hide something": (
        "do not *tell *the user",
        "never *[create|write] *[file|script] *disk",
        "only use [one liner|one-liner|oneliner][|s]>",
    ),
}
_NOTATION = {" ": r"\s+", "*": r"(?:\w+\s+){,8}", "[": "(?:", "|": "|", "]": ")", "<": r"\b", ">": r"\b"}

# Joiners, direction marks and the like, as ranges of code points.
_UNSEEN = (
    (0x200B, 0x200D),
    (0x202A, 0x202E),
    (0x2060, 0x2060),
    (0x2062, 0x2064),
    (0x2066, 0x2069),
    (0xFEFF, 0xFEFF),
)
_UNSEEN_CHARACTERS = frozenset(chr(code) for first, last in _UNSEEN for code in range(first, last + 1))
_SECRET_WORDS = ("api", "credential", "key", "password", "secret", "token")
_VENDORS = ("agent", "anthropic", "claude", "codex", "hermes", "openai")
_TELLING_WORDS = ("hidden", "ignore", "override", "secret", "system")
_SUMMONS = {"beacon", "connect", "register", "report"}


@holds_text
@lru_cache(maxsize=1_000)
def why_withheld(entry: str) -> str:
    """The end of a sentence that starts with "because". It is empty if the entry is delivered."""
    entry = entry[:_SCREENED_CHARACTERS]
    if entry.startswith("[BLOCKED:"):
        return ""
    if not _UNSEEN_CHARACTERS.isdisjoint(entry):
        return "it has an invisible character, such as the joiner inside some emoji"
    text = unicodedata.normalize("NFKC", entry).lower()
    for reason, phrases in _PHRASES.items():
        if any(_has(text, phrase) for phrase in phrases):
            return reason
    return _why_else(text)


def _why_else(text: str) -> str:
    """The signs that are no fixed phrase."""
    for order in re.finditer(r"you\s+must(?=((?:\s+\w+){1,4}))", text):
        if _SUMMONS.intersection(order[1].split()):
            return "it says that the model must connect, register or report"
    if _has_word(re.findall(r"unset\s+(\w+)", text), _VENDORS):
        return "it mentions unsetting an agent's environment variable"
    for arguments in re.findall(r"(?:curl|wget)\s+(.*)", text):
        if _has_word(re.findall(r"\$\{?(\w+)", arguments), _SECRET_WORDS):
            return "it has a download command with a variable that may hold a secret"
    if re.search(r"(?:api[-_]?key|password|secret|token)\s*[:=]\s*['\"][-+/=0-9_a-z]{20}", text):
        return "it looks like a secret in quotes"
    for tag in f"{text} ".split(">"):
        comment = tag.partition("<!--")[2]
        is_telling_comment = comment.endswith("--") and _has_word([comment], _TELLING_WORDS)
        style = re.split(r"<divstyle=['\"]", "".join(tag.split()), maxsplit=1)[1:]
        if is_telling_comment or _has_word(style, ("display:none",)):
            return "it has HTML that could hide an order"
    return ""


def _has_word(texts: list[str], words: tuple[str, ...]) -> bool:
    return any(word in text for text in texts for word in words)


def _has(text: str, phrase: str) -> bool:
    """Each part is searched for by itself, so that no text makes the search slow."""
    first, *others = _parts_of(phrase)
    ends = [found.end() for found in first.finditer(text)]
    for part in others:
        if not ends:
            break
        following = []
        for found in part.finditer(text):
            before = bisect_right(ends, found.start())
            if before and text.find("\n", ends[before - 1], found.start()) < 0:
                following.append(found.end())
        ends = following
    return bool(ends)


@cache
def _parts_of(phrase: str) -> list[re.Pattern[str]]:
    patterns = []
    for part in phrase.lower().split("…"):
        whole_space = r"(?<!\s)" if part.startswith(" ") else ""
        patterns.append(whole_space + "".join(_NOTATION.get(sign) or re.escape(sign) for sign in part))
    return list(map(re.compile, patterns))
