"""Finding credentials by their formats, and by the words around them.

A test for randomness would flag every commit hash.
"""

import base64
import re
from collections.abc import Iterable
from itertools import pairwise

from memory.core.caches import by_text
from memory.core.markdown.blocks import LineKind
from memory.core.markdown.equivalence import statement
from memory.core.markdown.outline import ROOT, Outline, outline
from memory.core.markdown.pin_marker import unpinned
from memory.core.text import PURGED

_BASIC = "a name and password"
_PASSWORD = (
    r"pass(?:word|wd|phrase|wort)|kennwort|contraseña|mot de passe|senha|wachtwoord|hasło|lösenord"
    r"|パスワード|密码|密碼|비밀번호|пароль"
)
_LABEL = rf"(?i:{_PASSWORD}|secret|token|(?:api|access|secret|private)[ _-]?key)"
_IS = r"(?: (?:is now|is|ist|lautet|est|es|é|(?:was |is )?(?:changed|set|reset) to|—) |[是は] ?)"
_CHARACTER = r"[!#-&(-_a-~]"  # printable, and no quote
# For where the words around it leave a doubt: with letters, and with mixed case and a digit, or a sign.
_LIKE_A_PASSWORD = (
    r"(?=[^\s|]{0,40}[a-z])"
    r"(?=(?=[^\s|]{0,40}[A-Z])[^\s|]{0,40}\d|[^\s|]{1,40}[!#$%^&]|[^\s|]{5,40}[a-z]\d\d|[^\s|]{0,40}\d[a-z]+\d)"
    r"(?!1Password)(?P<value>[\w!#$%^&*@+=?-]{8,64}+)(?![./:(]\w)"
)
_ACCOUNT = r"(?i:\b(?:admin|administrator|root)|\b(?:login|credentials?|creds)\b[^/|]{0,60}?[\w.@-])"
_ARGUMENT = r"[\"']?(?P<value>(?<=')[^']{3,200}|(?<=\")[^\"]{3,200}|(?!-)[^\s\"'`]{3,200})"
_FORMATS = {
    "a GitHub token": r"\b(?:gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{22,})",
    "a GitHub App token": r"\bghs_\d{1,20}_eyJ[\w-]{10,}+\.[\w-]{10,}+\.[\w-]{10,}",
    "a GitLab token": r"\bglpat-[\w-]{20,}",
    "an OpenAI or Anthropic key": r"\bsk-(?=[\w.-]{0,80}\d)(?=[\w.-]{32})[\w-]++(?:\.[\w-]++)*",
    "a model provider's key": r"\b(?:gsk_|xai-|pplx-|hf_|r8_)[A-Za-z0-9]{32,}",
    "an AWS access key": r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    "an Amazon Bedrock key": r"\b(?:ABSK[A-Za-z0-9+/]{100,}|bedrock-api-key-[A-Za-z0-9+/]{28,})={0,2}",
    "a Google credential": r"\b(?:AIza[\w-]{35}|AQ\.[\w-]{30,}|GOCSPX-[\w-]{24,}|ya29\.[\w-]{30,})",
    "a Slack credential": r"\b(?:xox[abceprs]-[\w-]{16,}|xapp-[\w-]{20,})",
    "a Slack webhook": r"hooks\.slack\.com/services/[\w/]{24,}",
    "a Telegram bot token": r"(?<!\d)\d{5,16}:A[\w-]{34}(?![\w-])",
    "a Discord bot token": r"(?<![\w-])[MNO][\w-]{23,25}\.[\w-]{6}\.(?=[\w-]{0,40}[A-Z\d])[\w-]{27,}",
    "a Stripe key": r"\b(?:[sr]k_(?:live|test)_|whsec_)[A-Za-z0-9]{20,}",
    "a package registry's token": r"\b(?:npm_[A-Za-z0-9]{36}|pypi-[\w-]{50,})",
    "a SendGrid key": r"\bSG\.[\w-]{20,30}\.[\w-]{40,}",
    "a Wunderland Memory token": r"\bwm_[0-9a-f]{48}",
    "a signed web token": r"(?<![\w-])eyJ[\w-]{10,}+\.eyJ[\w-]{10,}+\.[\w-]{10,}",
    "a private key": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----.*",
    "a password in a URL": (
        # A development database often has its user's name for a password, and nobody else can reach it.
        r"://(?P<user>[^\s:/@]{0,100}):"
        r"(?!(?:(?P=user)|postgres|root|test|dev)@(?:localhost|127\.0\.0\.1|db|postgres)(?![\w-]|\.\w))"
        r"(?P<value>[^\s/@]{3,200})@"
    ),
    "a bearer token": r"\bBearer (?P<value>(?=[\w.~+/-]{0,80}\d)[\w.~+/-]{20,})",
    _BASIC: (
        r"(?i:authorization)[*\"'`]{0,2} ?[:=,][ *\"'`]{0,4}(?i:basic) (?P<value>[A-Za-z0-9+/]{8,}={0,2})"
    ),
    "a credential after its label": (
        rf"{_LABEL}[*\"'`]{{0,2}} ?(?:[:=：]|{_IS})[* ]{{0,3}}[\"'`]?"
        rf"(?P<value>(?=[!-~]{{0,40}}[\d!@#$%^&]){_CHARACTER}{{6,}})"
    ),
    "a credential in a sentence": (
        rf"{_LABEL} (?:\(|(?:for|of|to|on|für|de|du|del|para|pour|do|da|voor|от|для) )[^:=|]{{1,60}}?"
        rf"(?: ?[:=] |{_IS})[*\"'`]{{0,3}}{_LIKE_A_PASSWORD}"
    ),
    "a password": rf"(?i:{_PASSWORD}) [*\"'`]{{0,3}}{_LIKE_A_PASSWORD}",
    "a password after an account's name": rf"{_ACCOUNT}[*`]{{0,2}} [/|] [*`]{{0,2}}{_LIKE_A_PASSWORD}",
    "a credential in a table": rf"{_LABEL}[*`]{{0,2}} {{0,40}}\| {{0,40}}[*`]{{0,2}}{_LIKE_A_PASSWORD}",
    # A line is masked without its table's header, so here the cell alone must show what it is.
    "a password in a table": (
        r"\| {0,40}`?(?=[^\s|]{0,24}[A-Z])(?=[^\s|]{0,24}\d)"
        r"(?=[^\s|]{0,24}(?:\w[!#$%^&]|[a-z]\d[a-z]{1,9}\d[a-z]))"
        r"(?P<value>[A-Za-z\d!#$%^&*@-]{8,24})(?=`? {0,40}\|)"
    ),
    "a password in a command": (
        r"(?:\bsshpass -p ?|\b(?:mysql|mysqldump|mariadb) (?:[^|;&]{0,200}? )?-p"
        r"|\bdocker login (?:[^|;&]{0,200}? )?-p |\bredis-cli (?:[^|;&]{0,200}? )?-a "
        rf"|\bcurl (?:[^|;&]{{0,200}}? )?(?:-u|--user) [\"']?[\w.@-]{{1,60}}:){_ARGUMENT}"
    ),
}
_PATTERNS = {name: re.compile(pattern) for name, pattern in _FORMATS.items()}
# Every format contains one of these, ignoring case. Most lines have none, and skip the slow patterns.
# Each starts with a plain character, which makes the search twice as fast.
_CUE = re.compile(
    r"_|-----begin|glpat-|sk-|xai-|pplx-|akia|asia|aiza|gocspx-|ya29|xox|xapp-|slack\.com|pypi-|sg\.|eyj|://"
    r"|bearer |basic |pass|secret|token|key|absk|aq\.|:a|\.[a-z\d-]{6}\."
    r"|kennwort|senha|wachtwoord|\|| / |mysql|mariadb|docker login|redis-cli|curl "
)
_STAND_IN = re.compile(
    r"[$<{%\[(*=]|[\d.,:/-]{1,10}[a-zA-Z]{0,7}[.,]?$|\w+://|[~.]?/|(?:password|pass|secret|x+)$", re.I
)
_ANNOUNCEMENT = re.compile(
    rf"(?:{_LABEL}|credential|login)s?(?:\W{{0,6}}$| (?:for|of|to) .{{0,80}}$)", re.IGNORECASE
)
# A heading or a label that ends in the name of a credential, such as "Wi-Fi password:".
_LABEL_ALONE = re.compile(
    rf"(?:{_LABEL}|(?i:passwords))(?: (?:for|of|to) [^:：]{{1,60}})?"
    rf"[*`]{{0,2}} ?(?P<colon>[:：])?[*`]{{0,2}}$"
)
_CLOSING = ".,;:?)]}>*"  # what follows a value in a sentence or in markdown
_SHORTEST_VALUE = 6
_MASK = "••••••••"
_KEY_BODY = re.compile(r"\s*+(?=.*[A-Z])[A-Za-z0-9+/=]{60,}+\s*+")


def secret_in(line: str) -> tuple[str, str] | None:
    """What kind of credential a line has, and the credential."""
    return next(((name, line[start:end]) for name, start, end in _spans(line)), None)


@by_text
def below_labels(shape: Outline) -> dict[int, str]:
    """The credentials that are alone on their lines, below a label such as "Password:". By line index."""
    found: dict[int, str] = {}
    above = ROOT
    for previous, index in pairwise(shape.written):
        # A fence or other values may come between the label and a value.
        if shape.kinds[previous] is not LineKind.OPENER and index - 1 not in found:
            above = previous
        value = unpinned(shape.contents[index])
        if not _is_one_word(value):
            continue
        is_labelled = any(_is_label(shape, each) for each in {above, shape.parents[index]} - {ROOT})
        if is_labelled and (secret := _secret_if_labelled(value)):
            found[index] = secret
    return found


def _is_one_word(value: str) -> bool:
    return " " not in value and len(value) >= _SHORTEST_VALUE


def _secret_if_labelled(word: str) -> str | None:
    """The part of a word that only a label would make a credential."""
    secret = None if secret_in(word) else secret_in(f"Password: {word}")
    return secret[1] if secret else None


def _is_label(shape: Outline, index: int) -> bool:
    label = _LABEL_ALONE.search((shape.title(index) or shape.contents[index])[-200:])
    return label is not None and (bool(label["colon"]) or index in shape.levels)


def announces_credentials(title: str) -> bool:
    """Whether what stands under this heading or label may be a bare credential, as under "Passwords:"."""
    return bool(_ANNOUNCEMENT.search(title))


def masked(text: str) -> str:
    if _KEY_BODY.fullmatch(text):
        return _MASK
    pieces = []
    done = 0
    for _, start, end in sorted(_spans(text), key=lambda span: span[1]):
        if start >= done:
            pieces += [text[done : start + (4 if end - start >= 24 else 0)], _MASK]
        done = max(done, end)
    return "".join(pieces) + text[done:]


def masked_below_labels(line: str, texts: Iterable[str]) -> str:
    """Mask a line that is a credential only because of the label above it, which `masked` cannot know.

    `texts` are those that the line may come from. They are read only if it could be such a line.
    """
    value = statement(line)
    secret = _secret_if_labelled(value) if _is_one_word(value) else None
    if secret and any(secret in below_labels(outline(text)).values() for text in texts):
        return line.replace(secret, _MASK)
    return line


def _spans(text: str) -> list[tuple[str, int, int]]:
    if text.isascii() and not _CUE.search(text.lower()):
        return []
    spans = []
    for name, pattern in _PATTERNS.items():
        for match in pattern.finditer(text):
            if "value" not in pattern.groupindex:
                spans.append((name, *match.span()))
            elif _is_credential(name, match["value"]):
                start, end = match.span("value")
                bare = match["value"].rstrip(_CLOSING)
                ends_a_sentence = match.end() == end and len(bare) >= _SHORTEST_VALUE
                spans.append((name, start, start + len(bare) if ends_a_sentence else end))
    return spans


def _is_credential(name: str, value: str) -> bool:
    if name == _BASIC:  # base64 of "name:password", which no word of a sentence is
        digits = value.rstrip("=")
        decoded = "" if len(digits) % 4 == 1 else base64.b64decode(f"{digits}==").decode(errors="replace")
        return ":" in decoded and decoded.isprintable()
    return not _STAND_IN.match(value) and PURGED not in value
