"""Finding personal data by its form. A number counts only if its check digits or its issuer's rules hold."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from memory.core.findings.kinds import Finding, FindingKind
from memory.core.text import split_lines


def _digits(text: str) -> list[int]:
    return [int(each) for each in text if each.isdigit()]


def _weighted(digits: list[int], weights: range | tuple[int, ...]) -> int:
    return sum(digit * weight for digit, weight in zip(digits, weights, strict=False))


def _passes_luhn(text: str) -> bool:
    digits = _digits(text)[::-1]
    return sum([*digits[::2], *(sum(divmod(2 * digit, 10)) for digit in digits[1::2])]) % 10 == 0


_ISSUED = re.compile(
    r"4\d{15}(?:\d{3})?|(?:5[1-5]|2[2-7])\d{14}|3[47]\d{13}|3[0689]\d{12}|(?:35|60|62|64|65)\d{14,17}"
)


def _is_card(text: str) -> bool:
    return bool(_ISSUED.fullmatch(re.sub("[ .-]", "", text))) and _passes_luhn(text)


def _is_iban(text: str) -> bool:
    bare = text.replace(" ", "")
    return 15 <= len(bare) <= 34 and int("".join(str(int(c, 36)) for c in bare[4:] + bare[:4])) % 97 == 1


def _is_routing_number(text: str) -> bool:
    return _weighted(_digits(text), (3, 7, 1) * 3) % 10 == 0


def _is_spanish(text: str) -> bool:
    number = text[:-1].translate(str.maketrans("XYZ", "012", ".-"))
    return text[-1] == "TRWAGMYFPDXBNJZSQVHLCKE"[int(number) % 23]


def _is_brazilian(text: str) -> bool:
    digits = _digits(text)
    return all(digits[at] == _weighted(digits, range(at + 1, 1, -1)) * 10 % 11 % 10 for at in (9, 10))


def _is_chinese(text: str) -> bool:
    digits = [10 if each in "Xx" else int(each) for each in text]
    return _weighted(digits, tuple(2**power for power in range(17, -1, -1))) % 11 == 1


def _is_french(text: str) -> bool:
    bare = text.replace(" ", "")
    return int(bare[13:]) == 97 - int(bare[:13]) % 97


class _Number(NamedTuple):
    name: str
    pattern: str
    is_valid: Callable[[str], bool] = bool
    cue: str = ""  # a word that its line must have, where the number alone could be anything


_IBAN = r"[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?"
_NUMBERS = (
    # Dots do not mix with spaces, or two decimal fractions would be one number.
    _Number("a card number", r"\d{14,19}|\d{4}(?:(?:[ -]\d{3,6}){2,4}|(?:\.\d{3,6}){2,4})", _is_card),
    _Number("a bank account (IBAN)", _IBAN, _is_iban),
    _Number("a bank account (IBAN)", _IBAN.replace("A-Z", "a-z"), _is_iban, r"\biban\b"),
    _Number("a US bank's routing number", r"\d{9}", _is_routing_number, r"routing|\baba\b"),
    _Number("a US social security number", r"(?!000|666|9)\d{3}-(?!00)\d\d-(?!0000)\d{4}"),
    _Number("a US social security number", r"\d{3}[ .]?\d\d[ .]?\d{4}", cue=r"\bssn\b|social security"),
    _Number(
        "a Canadian social insurance number",
        r"\d{3}[ .-]?\d{3}[ .-]?\d{3}",
        _passes_luhn,
        r"\bsin\b|social insurance",
    ),
    _Number("a UK national insurance number", r"[A-CEGHJ-PR-TW-Z][A-CEGHJ-NPR-TW-Z](?: ?\d\d){3} ?[A-D]"),
    _Number("a Spanish identity number", r"(?:[\dXYZ]\d{7}|\d\d\.\d{3}\.\d{3})-?[A-Z]", _is_spanish),
    _Number("a French social security number", r"[12] ?\d\d ?[01]\d ?\d\d ?\d{3} ?\d{3} ?\d\d", _is_french),
    _Number("a Brazilian taxpayer number", r"\d{3}\.\d{3}\.\d{3}-\d\d", _is_brazilian),
    _Number("a Chinese identity number", r"[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dXx]", _is_chinese),
    _Number("an Indian Aadhaar number", r"[2-9]\d{3}[ .-]?\d{4}[ .-]?\d{4}", cue="aadha"),
)
# Not within a word, an id with hyphens, or a decimal fraction.
_ALONE = r"(?<![\w-])(?<!\d\.)(?:{})(?!\w|[.-]\d)"
_PATTERNS = [(number, re.compile(_ALONE.format(number.pattern), re.ASCII)) for number in _NUMBERS]
_MANY_DIGITS = re.compile(r"\d(?:[ .-]?\d){5}", re.ASCII)  # most lines have none, and skip the rest
_START = r"\b(?=[A-Za-z]{0,2} ?\d)"  # of every number. It spares trying each pattern at each word
_ANY_NUMBER = re.compile(_START + _ALONE.format("|".join(number.pattern for number in _NUMBERS)), re.ASCII)

# What a web page, a word processor or markdown puts in and around a number. Its length stays the same.
_SEPARATORS = str.maketrans(
    dict.fromkeys("\u00a0\u2007\u2009\u202f", " ") | dict.fromkeys("\u2010\u2011\u2012\u2013", "-")
)
_EMPHASIS = re.compile(r"(?<!\w)_{1,3}|_{1,3}(?!\w)")

_CONTACTS = {
    "an e-mail address": re.compile(
        r"(?<![\w.+/-])(?!git@)[\w.+-]{1,64}@(?:[\w-]{1,63}\.){1,8}[^\W\d_]{2,24}\b"
    ),
    "a phone number": re.compile(
        r"(?<![\w+])\+[1-9](?:[ .()-]{0,2}\d){7,14}(?!\d)"
        r"|(?<![\w.-])(?:\([2-9]\d\d\) ?|[2-9]\d\d[ .-])\d{3}[ .-]\d{4}(?![\w-])"
        r"|(?i:\b(?:phone|tel|telephone|mobile|cell|whatsapp)\b)\D{0,20}\d(?:[ ()/-]{0,2}\d){8,14}(?!\d)"
    ),
}


def number_in(line: str) -> tuple[str, str] | None:
    """What kind of card, account or identity number a line has, and the number."""
    plain = line if line.isascii() else line.translate(_SEPARATORS)
    if not _MANY_DIGITS.search(plain):
        return None
    if "_" in plain:
        plain = _EMPHASIS.sub(lambda marks: "*" * len(marks[0]), plain)
    if not _ANY_NUMBER.search(plain):
        return None
    for number, pattern in _PATTERNS:
        if re.search(number.cue, plain, re.IGNORECASE):
            for start, reading in _readings(plain, pattern):
                if number.is_valid(reading):
                    return number.name, line[start : start + len(reading)]
    return None


def contacts_added(before: str, after: str) -> list[Finding]:
    """For what an agent writes to a memory that several users get."""
    had = set(split_lines(before))
    message = (
        "This looks like {}, and every user's prompt will have it. Save it in that user's own memory instead."
    )
    return [
        Finding.about(FindingKind.PERSONAL_DATA, number, contact, message.format(name))
        for number, line in enumerate(split_lines(after), 1)
        if line not in had
        for name, pattern in _CONTACTS.items()
        for contact in pattern.findall(line)[:1]
        if contact not in before
    ]


def _readings(line: str, pattern: re.Pattern[str]) -> Iterator[tuple[int, str]]:
    """Each with its start. A group before or after may be something else: a year, a code or a currency."""
    start = 0
    while match := pattern.search(line, start):
        yield match.start(), match[0]
        shorter = match[0].rpartition(" ")[0]
        if pattern.fullmatch(shorter):
            yield match.start(), shorter
        start = match.start() + 1
