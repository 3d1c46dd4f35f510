"""What a file that is not UTF-8 might say. A person picks the reading, since a guess could corrupt it."""

import codecs
import math
from dataclasses import dataclass

from memory.core.text import split_lines, with_lf

# Only common encodings are tried. For a short text, rare ones can outrank the right one.
LABELS = {
    "cp1252": "Western European (Windows-1252)",
    "cp1250": "Central European (Windows-1250)",
    "iso8859_2": "Central European (ISO 8859-2)",
    "cp1254": "Turkish (Windows-1254)",
    "cp1257": "Baltic (Windows-1257)",
    "cp1258": "Vietnamese (Windows-1258)",
    "mac_roman": "Western European (Mac Roman)",
    "cp1251": "Cyrillic (Windows-1251)",
    "koi8_r": "Cyrillic (KOI8-R)",
    "cp1253": "Greek (Windows-1253)",
    "iso8859_7": "Greek (ISO 8859-7)",
    "cp1255": "Hebrew (Windows-1255)",
    "cp1256": "Arabic (Windows-1256)",
    "cp874": "Thai (Windows-874)",
    "cp932": "Japanese (Shift JIS)",
    "euc_jp": "Japanese (EUC-JP)",
    "gb18030": "Chinese (GB 18030)",
    "big5": "Chinese (Big5)",
    "cp949": "Korean (EUC-KR)",
    "utf_16_le": "UTF-16 without a BOM",
    "utf_16_be": "UTF-16 without a BOM, big-endian",
}
_SAMPLE_LINES = 12


@dataclass(frozen=True)
class Reading:
    encodings: tuple[str, ...]  # all those that give this text, the most common first
    raw: str

    @property
    def label(self) -> str:
        return LABELS[self.encodings[0]]

    @property
    def sample(self) -> str:
        """The lines that tell one reading from another, which are those that are not plain ASCII."""
        lines = split_lines(with_lf(self.raw))
        telling = [line for line in lines if not line.isascii()]
        return "\n".join((telling or lines)[:_SAMPLE_LINES])


def readings(data: bytes) -> list[Reading]:
    """The likeliest first."""
    from charset_normalizer import from_bytes  # seldom needed, so not imported at start-up

    matches = from_bytes(
        data.removeprefix(codecs.BOM_UTF8),
        cp_isolation=list(LABELS),
        threshold=math.inf,  # keep unlikely readings too: a short text is easily misjudged
        preemptive_behaviour=False,  # a memory may mention a charset without being in it
        enable_fallback=False,
    )
    return [
        Reading(tuple(name for name in LABELS if name in match.could_be_from_charset), str(match))
        for match in matches
        if "\0" not in str(match)
    ]
