"""How a file separates its facts: as markdown, or as entries.

The merge first converts entries to markdown.
"""

import re
from collections.abc import Iterable

SEPARATOR = "§"
_SEPARATING_LINE = re.compile(rf"^[^\S\n]*{SEPARATOR}[^\S\n]*$", re.MULTILINE)
_FIRST = f"- {SEPARATOR}"  # the § keeps a line from being parsed as a rule, a fence or a nested list
_JOINT = "\0"  # joins an entry's lines. No memory can contain this character
_FURTHER = f"  {_FIRST}"


class Layout:
    """Plain markdown, which needs no conversion."""

    def outlined(self, text: str) -> str:
        """`text` as markdown, with every line at the same number."""
        return text

    def fact_by_fact(self, text: str) -> str:
        """`text` as markdown with each fact on one line, so that a merge never splits a fact."""
        return text

    def written(self, lines: Iterable[str]) -> list[str]:
        """Convert lines of such markdown back to the file's layout.

        Pass the whole result through `tidied`.
        """
        return list(lines)

    def tidied(self, text: str) -> str:
        return text


class Entries(Layout):
    """Entries of one or more lines, with a line that holds only § between them. An entry is a fact."""

    def outlined(self, text: str) -> str:
        lines: list[str] = []
        for number, piece in enumerate(_SEPARATING_LINE.split(text)):
            own = piece.split("\n")
            written = [index for index, line in enumerate(own) if line.strip()]
            marked = [""] * len(own)
            if written:
                marked[written[0]] = _FIRST + own[written[0]]
                for index in range(written[0] + 1, written[-1] + 1):
                    marked[index] = _FURTHER + own[index]
            lines += marked[1:] if number else marked  # two pieces share the separator's line
        return "\n".join(lines)

    def fact_by_fact(self, text: str) -> str:
        return "".join(_FIRST + entry.replace("\n", _JOINT) + "\n" for entry in self.split(text))

    def written(self, lines: Iterable[str]) -> list[str]:
        result = []
        for line in filter(None, lines):
            if not line.startswith(" "):
                result.append(SEPARATOR)
            result += line.partition(SEPARATOR)[2].split(_JOINT)
        return result

    def tidied(self, text: str) -> str:
        """Remove empty entries, and the space around each entry."""
        tidy = self.joined(self.split(text))
        return f"{tidy}\n" if tidy and text.endswith("\n") else tidy

    def appended(self, text: str, addition: str) -> str:
        entries = self.split(text)
        new = [entry for entry in self.split(addition) if entry not in entries]
        return self.joined([*entries, *new]) if new else text

    def split(self, text: str) -> list[str]:
        return list(filter(None, map(str.strip, _SEPARATING_LINE.split(text))))

    def joined(self, entries: Iterable[str]) -> str:
        return f"\n{SEPARATOR}\n".join(entries)


MARKDOWN = Layout()
ENTRIES = Entries()
