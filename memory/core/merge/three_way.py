"""Three-way merge by line, never by character: 9000 and 8001 must not become 9001."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import groupby

from memory.core.errors import Conflict
from memory.core.markdown.lines import has_words
from memory.core.markdown.outline import append_block, append_to_section, heading_title, outline
from memory.core.merge.align import align, common, gaps_between
from memory.core.merge.placement import MergedLine, combine, repeats
from memory.core.messages import plural
from memory.core.text import split_lines, version_of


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
        """A person's choice is tied to this, so that it never applies to lines that they did not see."""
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

    def text(self, sides: Mapping[str, Side]) -> str:
        lines: list[str] = []
        for part in self.parts:
            lines += [part] if isinstance(part, str) else part.taking(sides[part.key])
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


def merged_text(base: str | None, mine: str, theirs: str, sides: Mapping[str, Side] | None = None) -> str:
    result, sides = merge(base, mine, theirs), sides or {}
    if any(clash.key not in sides for clash in result.clashes):
        raise MergeConflict(result, mine, theirs)
    return result.text(sides)


def overlaid(base: str, mine: str, theirs: str) -> str:
    """A merge in which mine wins every clash."""
    if base == theirs:
        return mine
    result = merge(base, mine, theirs)
    return result.text({clash.key: Side.MINE for clash in result.clashes})


def with_line_back(text: str, earlier: str, line: str) -> str:
    """Return one line of an earlier text to `text`: where it stood, or else at the end of its section."""
    old = split_lines(earlier)
    index = len(old) - 1 - old[::-1].index(line)
    shape = outline(old)
    without = "".join(f"{each}\n" for each in (*old[:index], *old[index + 1 :]))
    result = merge(without, "".join(f"{each}\n" for each in old), text)
    merged = "" if result.clashes else result.text({})
    lines = split_lines(merged)
    if line in lines and outline(lines).path_at(lines.index(line)) == shape.path_at(index):
        return merged
    section = shape.section_at(index)
    if section.level and section.start == index:
        return append_block(text, line)
    return append_to_section(text, section.title, line)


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


class _Changes:
    """One side's changes, told in terms of the base."""

    def __init__(self, base: list[str], lines: list[str], side: Side) -> None:
        found = align(base, lines)
        self.moved = found.moved.keys()
        self.texts = {i: lines[j] for i, j in (found.kept | found.edited | found.moved).items()}
        self.added: defaultdict[int, list[MergedLine]] = defaultdict(list)  # by the base line that follows
        stayed = {j: i for i, j in (found.kept | found.edited).items()}
        origins = {j: i for i, j in found.moved.items()}
        gap = 0
        for j, text in enumerate(lines):
            if j in stayed:
                gap = stayed[j] + 1
            else:
                self.added[gap].append(MergedLine(text, None if j in origins else side, origins.get(j)))

    def adds_beside(self, index: int, text: str | None) -> bool:
        """Whether this side wrote `text` too, next to the base line that the other side replaced with it."""
        beside = (*self.added.get(index, ()), *self.added.get(index + 1, ()))
        return any(line.text == text and line.writer for line in beside)


def _weave(base: list[str], my_lines: list[str], their_lines: list[str]) -> list[MergedLine | Clash]:
    mine, theirs = _Changes(base, my_lines, Side.MINE), _Changes(base, their_lines, Side.THEIRS)
    followers = _take_followers(base, mine, theirs) | _take_followers(base, theirs, mine)

    _keep_headings(base, mine, theirs)
    _keep_headings(base, theirs, mine)

    def settle(index: int) -> list[MergedLine | Clash]:
        was, my_text, their_text = base[index], mine.texts.get(index), theirs.texts.get(index)
        if my_text == their_text:
            text, writer = my_text, None
        elif was in (my_text, their_text):
            text, writer = (their_text, Side.THEIRS) if my_text == was else (my_text, Side.MINE)
        elif their_text and theirs.adds_beside(index, my_text):
            text, writer = their_text, Side.THEIRS
        elif my_text and mine.adds_beside(index, their_text):
            text, writer = my_text, Side.MINE
        else:
            return [Clash((was,), _present(my_text), _present(their_text))]
        return [] if text is None else [MergedLine(text, writer)]

    entries: list[MergedLine | Clash] = []
    for gap in range(len(base) + 1):
        if gap in mine.added or gap in theirs.added:
            # A line that both sides moved goes where they put it.
            my_additions = [line for line in mine.added[gap] if line.origin not in theirs.moved]
            for line in combine(theirs.added[gap], my_additions):
                entries += (
                    [line] if line.origin is None else [*settle(line.origin), *followers.get(line.origin, ())]
                )
        if gap < len(base) and gap not in mine.moved and gap not in theirs.moved:
            entries += settle(gap)
    return entries


def _take_followers(base: list[str], adder: _Changes, mover: _Changes) -> dict[int, list[MergedLine]]:
    """Lines added to a section that the other side moved go with it, after the line they followed."""
    followers: dict[int, list[MergedLine]] = {}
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


def _keep_headings(base: list[str], adder: _Changes, remover: _Changes) -> None:
    """Lines added to a section that the other side removed keep its heading, or they would join another."""
    shape = outline(base) if adder.added and len(remover.texts) < len(base) else None
    done = set()
    for gap, lines in sorted(adder.added.items()):
        first = next((line.text for line in lines if line.text.strip()), None)
        if not shape or not gap or first is None or heading_title(first) is not None:
            continue
        section = shape.section_at(gap - 1)
        if (
            section in done
            or heading_title(base[section.start]) is None
            or adder.texts.get(section.start) != base[section.start]
        ):
            continue
        done.add(section)
        if not any(
            index in remover.texts and has_words(base[index]) for index in range(section.start, section.end)
        ):
            above = section.start - 1
            blank = (
                [MergedLine("")]
                if above > 0 and adder.texts.get(above) == "" and above not in remover.texts
                else []
            )
            lines[:0] = [*blank, MergedLine(base[section.start])]


def _without_repeats(entries: list[MergedLine | Clash]) -> Iterator[MergedLine | Clash]:
    doubled = repeats([entry if isinstance(entry, MergedLine) else MergedLine("") for entry in entries])
    return (entry for index, entry in enumerate(entries) if index not in doubled)


def _grouped(entries: Iterator[MergedLine | Clash]) -> Iterator[str | Clash]:
    """Neighbouring clashes are one part to decide."""
    for _, group in groupby(entries, type):
        run = list(group)
        yield from (entry.text for entry in run if isinstance(entry, MergedLine))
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
