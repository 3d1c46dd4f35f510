"""Three-way merge by line, never by character: 9000 and 8001 must not become 9001."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import groupby

from memory.core.align import align, common, gaps_between, has_words
from memory.core.errors import Conflict
from memory.core.outline import heading_title, outline
from memory.core.text import plural, split_lines, version_of


class Side(StrEnum):
    MINE = "mine"
    THEIRS = "theirs"
    BOTH = "both"


@dataclass(frozen=True)
class Clash:
    """Lines that the two sides changed in different ways."""

    base: tuple[str, ...]
    mine: tuple[str, ...]
    theirs: tuple[str, ...]
    occurrence: int = 0  # tells apart clashes that read the same

    @property
    def key(self) -> str:
        """What a decision is tied to, so that it never applies to lines that the person did not see."""
        return version_of(repr(self))[:16]

    def taking(self, side: Side) -> tuple[str, ...]:
        return {Side.MINE: self.mine, Side.THEIRS: self.theirs, Side.BOTH: self.theirs + self.mine}[side]


@dataclass(frozen=True)
class Merge:
    """Settled lines and clashes, in file order. It has no text until every clash is decided."""

    parts: tuple[str | Clash, ...]
    final_newline: bool

    @property
    def clashes(self) -> list[Clash]:
        return [part for part in self.parts if isinstance(part, Clash)]

    def text(self, decisions: Mapping[str, Side]) -> str:
        lines: list[str] = []
        for part in self.parts:
            lines += [part] if isinstance(part, str) else part.taking(decisions[part.key])
        return "\n".join(lines) + ("\n" if lines and self.final_newline else "")


class MergeConflict(Conflict):
    def __init__(self, merge: Merge, mine: str, theirs: str) -> None:
        super().__init__(
            f"The memory changed since this text was based on it, and {plural(len(merge.clashes), 'part')} "
            "cannot be merged. Nothing was written."
        )
        self.merge = merge
        self.mine = mine
        self.theirs = theirs
        self.version = version_of(theirs)


def merged_text(base: str | None, mine: str, theirs: str, decisions: Mapping[str, Side] | None = None) -> str:
    result, decisions = merge(base, mine, theirs), decisions or {}
    if any(clash.key not in decisions for clash in result.clashes):
        raise MergeConflict(result, mine, theirs)
    return result.text(decisions)


def merge(base: str | None, mine: str, theirs: str) -> Merge:
    """With no known base, nothing says who changed what, so every difference is a clash."""
    if base is None:
        return Merge(_numbered(_differences(split_lines(mine), split_lines(theirs))), _ends_line(mine))
    if base in (mine, theirs) or mine == theirs:
        text = theirs if base == mine else mine
        return Merge(tuple(split_lines(text)), _ends_line(text))
    entries = _weave(split_lines(base), split_lines(mine), split_lines(theirs))
    changed_ending = _ends_line(mine) != _ends_line(base)
    return Merge(
        _numbered(_grouped(_without_repeats(entries))), _ends_line(mine if changed_ending else theirs)
    )


@dataclass(frozen=True)
class _Line:
    text: str
    writer: Side | None = None  # the one side that added or edited it
    origin: int | None = None  # its index in the base, if it moved here


class _Changes:
    """One side's changes, told in terms of the base."""

    def __init__(self, base: list[str], lines: list[str], side: Side) -> None:
        found = align(base, lines)
        self.moved = found.moved.keys()
        self.texts = {i: lines[j] for i, j in (found.kept | found.edited | found.moved).items()}
        self.added: defaultdict[int, list[_Line]] = defaultdict(list)  # by the base line that follows
        stayed = {j: i for i, j in (found.kept | found.edited).items()}
        origins = {j: i for i, j in found.moved.items()}
        gap = 0
        for j, text in enumerate(lines):
            if j in stayed:
                gap = stayed[j] + 1
            else:
                self.added[gap].append(_Line(text, None if j in origins else side, origins.get(j)))


def _weave(base: list[str], my_lines: list[str], their_lines: list[str]) -> list[_Line | Clash]:
    mine, theirs = _Changes(base, my_lines, Side.MINE), _Changes(base, their_lines, Side.THEIRS)
    followers = _take_followers(base, mine, theirs) | _take_followers(base, theirs, mine)

    def settle(index: int) -> list[_Line | Clash]:
        was, my_text, their_text = base[index], mine.texts.get(index), theirs.texts.get(index)
        if my_text == their_text:
            text, writer = my_text, None
        elif was in (my_text, their_text):
            text, writer = (their_text, Side.THEIRS) if my_text == was else (my_text, Side.MINE)
        else:
            return [Clash((was,), _present(my_text), _present(their_text))]
        return [] if text is None else [_Line(text, writer)]

    entries: list[_Line | Clash] = []
    for gap in range(len(base) + 1):
        if gap in mine.added or gap in theirs.added:
            # A line that both sides moved goes where they put it.
            my_additions = [line for line in mine.added[gap] if line.origin not in theirs.moved]
            for line in _combine(theirs.added[gap], my_additions):
                entries += (
                    [line] if line.origin is None else [*settle(line.origin), *followers.get(line.origin, ())]
                )
        if gap < len(base) and gap not in mine.moved and gap not in theirs.moved:
            entries += settle(gap)
    return entries


def _take_followers(base: list[str], adder: _Changes, mover: _Changes) -> dict[int, list[_Line]]:
    """Lines added to a section that the other side moved go with it, after the line they followed."""
    followers: dict[int, list[_Line]] = {}
    shape = outline(base) if mover.moved else None
    for gap in sorted(adder.added):
        if shape and gap and (start := shape.section_at(gap - 1).start) in mover.moved:
            leader = next(index for index in range(gap - 1, start - 1, -1) if index in mover.moved)
            is_section = heading_title(base[start]) is not None
            if (
                is_section
                and leader not in adder.moved
                and all(line.origin is None for line in adder.added[gap])
            ):
                followers.setdefault(leader, []).extend(adder.added.pop(gap))
    return followers


def _combine(first: list[_Line], second: list[_Line]) -> list[_Line]:
    """Both sides' additions at one place, each line staying under the heading it was written under."""
    if not first or not second:
        return first or second
    blocks = _blocks(first)
    for heading, lines in _blocks(second).items():
        blocks[heading] = _join(blocks[heading], lines, heading) if heading in blocks else lines
    return [line for lines in blocks.values() for line in lines]


def _blocks(lines: list[_Line]) -> dict[tuple[str, int], list[_Line]]:
    """Split at headings. The key is the heading with a count, which tells apart two of one title."""
    texts = [line.text for line in lines]
    keys, starts = [("", 0)], [0]
    seen: defaultdict[str, int] = defaultdict(int)
    for section in outline(texts).sections:
        if section.title:
            start, heading = section.start, texts[section.start]
            while start > starts[-1] and not texts[start - 1].strip():
                start -= 1
            seen[heading] += 1
            keys.append((heading, seen[heading]))
            starts.append(start)
    return {key: lines[start:end] for key, start, end in zip(keys, starts, [*starts[1:], None], strict=True)}


def _join(first: list[_Line], second: list[_Line], heading: tuple[str, int]) -> list[_Line]:
    shared = min(len(first), len(second))
    if all(a.text == b.text and a.origin == b.origin for a, b in zip(first, second, strict=False)):
        return [*(replace(line, writer=None) for line in first[:shared]), *first[shared:], *second[shared:]]
    if heading[0]:
        at = [line.text for line in second].index(heading[0])
        # A moved heading must still be placed, or the line would be lost.
        second = second[at + (second[at].origin is None) :]
    if second and not second[-1].text.strip() and not first[-1].text.strip() and heading[0]:
        first = first[:-1]
    return first + second


def _without_repeats(entries: list[_Line | Clash]) -> Iterator[_Line | Clash]:
    """A line that both sides added to one section counts once."""
    shape = outline([entry.text if isinstance(entry, _Line) else "" for entry in entries])
    unmatched: defaultdict[tuple[int, str, Side], int] = defaultdict(int)
    for index, entry in enumerate(entries):
        if isinstance(entry, _Line) and entry.writer and has_words(entry.text) and not shape.in_code(index):
            section = shape.section_at(index).start
            other = Side.MINE if entry.writer is Side.THEIRS else Side.THEIRS
            if unmatched[section, entry.text, other]:
                unmatched[section, entry.text, other] -= 1
                continue
            unmatched[section, entry.text, entry.writer] += 1
        yield entry


def _grouped(entries: Iterator[_Line | Clash]) -> Iterator[str | Clash]:
    """Neighbouring clashes are one part to decide."""
    for _, group in groupby(entries, type):
        run = list(group)
        yield from (entry.text for entry in run if isinstance(entry, _Line))
        if clashes := [entry for entry in run if isinstance(entry, Clash)]:
            yield Clash(
                tuple(line for clash in clashes for line in clash.base),
                tuple(line for clash in clashes for line in clash.mine),
                tuple(line for clash in clashes for line in clash.theirs),
            )


def _differences(mine: list[str], theirs: list[str]) -> Iterator[str | Clash]:
    for my_gap, their_gap in gaps_between(common(mine, theirs), len(mine), len(theirs)):
        if my_gap or their_gap:
            yield Clash((), tuple(mine[i] for i in my_gap), tuple(theirs[j] for j in their_gap))
        yield from mine[my_gap.stop : my_gap.stop + 1]


def _numbered(parts: Iterator[str | Clash]) -> tuple[str | Clash, ...]:
    seen: Counter[Clash] = Counter()

    def number(clash: Clash) -> Clash:
        seen[clash] += 1
        return replace(clash, occurrence=seen[clash])

    return tuple(part if isinstance(part, str) else number(part) for part in parts)


def _present(text: str | None) -> tuple[str, ...]:
    return () if text is None else (text,)


def _ends_line(text: str) -> bool:
    return text.endswith("\n") or not text
