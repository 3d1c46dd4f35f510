"""Text inside the product has LF line ends and no BOM. This module converts to that form and back."""

import codecs
import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

import webencodings

from memory.core import limits
from memory.core.errors import InvalidInput, LimitExceeded, Undecodable

BOM = "\ufeff"
PURGED = "[purged]"  # replaces text that a purge removed

_LINE_END = re.compile(r"(\r\n|\r|\n)")
_ACCENT = re.compile("[\u0300-\u036f]")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True)
class Decoded:
    """A file's text with its own line ends and BOM, which a save keeps."""

    raw: str = ""
    bom: bool = False
    needs_conversion: bool = False  # the file is UTF-16, so saving the same text still changes it

    @classmethod
    def rebuilt(cls, text: str, line_ends: Iterable[tuple[str, int]], *, bom: bool) -> "Decoded":
        """The file that had this `text` and these `line_ends`."""
        ends = (end for end, count in line_ends for _ in range(count))
        return cls(re.sub("\n", lambda _: next(ends, "\n"), text), bom)

    @property
    def text(self) -> str:
        return with_lf(self.raw)

    @property
    def line_ends(self) -> list[tuple[str, int]]:
        """The file's line ends, run-length encoded. Empty if they are all LF."""
        if "\r" not in self.raw:
            return []
        return [(end, len(list(run))) for end, run in groupby(_LINE_END.findall(self.raw))]

    def with_line_ends(self, text: str) -> str:
        """Give `text` this file's line ends. Where they are mixed, an old line keeps its own."""
        if "\r" not in self.raw:
            return text
        pieces = _LINE_END.split(self.raw)
        usual = Counter(pieces[1::2]).most_common(1)[0][0]
        own: dict[str, list[str]] = {}
        for line, end in reversed(list(zip(pieces[::2], pieces[1::2], strict=False))):
            own.setdefault(line, []).append(end)
        *lines, last = text.split("\n")
        written: list[str] = []
        for line in lines:
            end = own[line].pop() if own.get(line) else usual
            if not line and end == "\n" and written and written[-1].endswith("\r"):
                end = "\r"  # a CR followed by an LF would be read as one line end
            written.append(line + end)
        return "".join(written) + last

    def encode(self, text: str) -> bytes:
        """`text` as the bytes that replace this file. They are always UTF-8."""
        return ((BOM if self.bom else "") + self.with_line_ends(text)).encode()


def decode(data: bytes, name: str) -> Decoded:
    """The text of a file in UTF-8, or in UTF-16 with a BOM. No other encoding is guessed at."""
    try:
        raw, encoding = webencodings.decode(data, "utf-8", errors="strict")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding).count("\n") + 1
        raise Undecodable(
            f"{name} is not valid {error.encoding.upper()}: line {line} has the byte "
            f"0x{error.object[error.start]:02X}. Open it in a text editor, and save it as UTF-8."
        ) from None
    if "\0" in raw:
        raise Undecodable(f"{name} has NUL bytes, so it is binary or UTF-16 with no BOM. Save it as UTF-8.")
    raw = raw.lstrip(BOM)  # an editor may have written the BOM twice
    return Decoded(raw, data.startswith(codecs.BOM_UTF8), needs_conversion=encoding.name != "utf-8")


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def accept(text: str, what: str = "The memory") -> str:
    """Check a text that comes from outside, and return it with LF and no BOM."""
    text = with_lf(text).lstrip(BOM)
    if found := _NOT_TEXT.search(text):
        kind = "a NUL character" if found[0] == "\0" else "half of a surrogate pair"
        line = text.count("\n", 0, found.start()) + 1
        raise InvalidInput(f"{what} has {kind} on line {line}, which is not text. Remove it.")
    check_size(len(text.encode()), what)
    return text


def check_size(size: int, what: str) -> None:
    if size > limits.FILE_BYTES:
        raise LimitExceeded(f"{what} is larger than the limit of 1 MiB. Shorten it.")


def printable(text: str) -> str:
    """`text` with whatever cannot be stored or shown replaced by U+FFFD."""
    return _NOT_TEXT.sub("\ufffd", text)


def turn_message(message: object) -> str:
    """A user's message, shortened and made printable, so that nothing they paste can fail their turn."""
    if not isinstance(message, str):
        raise InvalidInput("The message must be text.")
    return printable(message[: limits.MESSAGE_CHARACTERS])


def folded(text: str) -> str:
    """The form in which texts are searched: neither case nor the way an accent is encoded matters."""
    return unicodedata.normalize("NFKC", text).casefold()


def unaccented(text: str) -> str:
    """The form in which names are searched: folded, and without accents, so that "zoe" finds "Zoë"."""
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", folded(text))))


def version_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def split_lines(text: str) -> list[str]:
    """The lines as an editor numbers them. Unlike `str.splitlines`, only LF ends one."""
    return text.removesuffix("\n").split("\n") if text else []


def join_lines(lines: Iterable[str]) -> str:
    return "\n".join([*lines, ""])


def utf16_length(text: str) -> int:
    """The length that JavaScript gives, in which an emoji counts as two."""
    return len(text.encode("utf-16-le")) // 2


def utf16_slice(text: str, start: int, end: int) -> str:
    """Slice by UTF-16 code units, as JavaScript does. A character that would be split is left out."""
    return text.encode("utf-16-le")[2 * start : 2 * end].decode("utf-16-le", "ignore")
