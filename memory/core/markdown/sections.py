"""Finding a section by the name that someone gives it, and adding lines to it."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from functools import cache, lru_cache, partial

import regex

from memory.core.caches import holds_text
from memory.core.errors import InvalidInput
from memory.core.markdown.blocks import LineKind
from memory.core.markdown.equivalence import gist
from memory.core.markdown.lines import has_words, is_fact
from memory.core.markdown.outline import ROOT, Outline, heading_title, outline
from memory.core.messages import quoted
from memory.core.text import join_lines

_BULLETS = ("-", "*", "+")
_DEEPEST = 6
_MOST_CHOICES = 5
_MOST_REPEATS = 50  # of one heading in an addition, since each repeat searches its section
_EMOJI = regex.compile(r"[\p{So}\p{Sk}\ufe0f]")
_REMARK = re.compile(r"[(（][^()（）]*[)）]")
_PATH_SEPARATOR = re.compile(r" [>›] ")


class Insertions:
    """Collects lines to insert in several places. All indexes refer to the original text."""

    def __init__(self, shape: Outline) -> None:
        self._shape = shape
        self._lines: defaultdict[int, list[str]] = defaultdict(list)
        self._sections: defaultdict[int, list[tuple[int, list[str]]]] = defaultdict(list)

    def add_lines(self, section_start: int, lines: list[str]) -> None:
        """Add lines after the section's own lines, and before its subsections."""
        end = self._shape.section_at(section_start).end if self._shape.lines else 0
        self._lines[self._above_rule(section_start, end)] += lines

    def add_section(self, parent: int, lines: list[str]) -> None:
        """Add a section after everything under the heading `parent`, or at the end of the text."""
        end = (
            len(self._shape.lines) if parent == ROOT else self._above_rule(parent, self._shape.end_of(parent))
        )
        self._sections[end].append((parent, lines))

    def text(self) -> str:
        shape = self._shape
        if not self._lines and not self._sections:
            return shape.text
        result: list[str] = []
        done = 0
        for at in sorted({*self._lines, *self._sections}):
            result += shape.lines[done:at]
            if at and shape.closers[at - 1]:
                result.append(shape.closers[at - 1])
            if self._lines[at] and self._would_continue(at, self._lines[at]):
                result.append("")
            result += self._lines[at]
            for _, lines in sorted(self._sections[at], key=lambda each: -each[0]):  # the innermost first
                result += ["", *lines] if result and result[-1].strip() else lines
            if self._would_join(result[-1], at):
                result.append("")
            done = at
        return join_lines([*result, *shape.lines[done:]])

    def _above_rule(self, start: int, end: int) -> int:
        """Where to insert in a section: above any blank lines and horizontal rules that end it."""
        while end > start and self._shape.kinds[end - 1] in (LineKind.BLANK, LineKind.RULE):
            end -= 1
        return end

    def _would_continue(self, at: int, lines: list[str]) -> bool:
        """Whether new lines need a blank line above them, so as not to continue a list or a table."""
        shape = self._shape
        if not at or shape.kinds[at - 1] is LineKind.BLANK or lines[0][:1].isspace() or not is_fact(lines[0]):
            return False
        above = {shape.kinds[index] for index in (at - 1, *shape.ancestors(at - 1))}
        kind = outline(join_lines(lines)).kinds[0]
        if kind is LineKind.TEXT and LineKind.TABLE in above:
            return "|" not in lines[0]  # a table row is parsed as text when it stands alone
        return kind in (LineKind.TEXT, LineKind.TABLE) and bool(above & {LineKind.ITEM, LineKind.TABLE})

    def _would_join(self, last: str, at: int) -> bool:
        """Whether the line at `at` needs a blank line above it, as `---` does to avoid underlining text."""
        following = self._shape.lines[at] if at < len(self._shape.lines) else ""
        if not following.strip() or heading_title(following) is not None:
            return False
        return not (last.startswith(("- ", "* ", "+ ")) and self._shape.kinds[at] is LineKind.RULE)


def find_heading(shape: Outline, name: str, *, under: int = ROOT, level: int | None = None) -> int | None:
    """Find the heading that a name such as "Health" or "Bob > Health" means. Raises if it is ambiguous.

    With a `level`, a heading inside another section of that level does not count.
    """
    end = len(shape.lines) if under == ROOT else shape.end_of(under)

    def titled(form: str) -> list[int]:
        headings = _headings_by_title(shape).get(form, [])
        headings = headings[bisect_right(headings, under) : bisect_left(headings, end)]
        return [
            each for each in headings if level is None or shape.levels.get(shape.parents[each], 0) < level
        ]

    *outer, last = _PATH_SEPARATOR.split(name)
    found = (
        [index for index in titled(name.casefold()) if shape.title(index).casefold() == name.casefold()]
        or [index for index in titled(_plain(name)) if _means(name, shape.title(index))]
        or [index for index in titled(_plain(last)) if outer and _has_path(shape, index, [*outer, last])]
    )
    if len(found) < 2:
        return found[0] if found else None
    depth = min(len(shape.ancestors(index)) for index in found)
    outermost = [index for index in found if len(shape.ancestors(index)) == depth]
    chains = (reversed([index, *shape.ancestors(index)]) for index in outermost)
    paths = list(dict.fromkeys(" > ".join(map(shape.title, chain)) for chain in chains))
    if len(paths) > 1:
        choices = " or ".join(map(quoted, paths[:_MOST_CHOICES]))
        raise InvalidInput(f"{quoted(name)} could be several sections. Give `section` as {choices}.")
    return outermost[0]


@holds_text
@lru_cache(maxsize=2)
def _headings_by_title(shape: Outline) -> dict[str, list[int]]:
    """An index of the headings by each form of their titles, so that a lookup need not scan them all."""
    headings = defaultdict(list)
    for index in sorted(shape.levels):
        title = shape.title(index)
        for form in {title.casefold(), _plain(title), _plain(_REMARK.sub("", title))}:
            headings[form].append(index)
    return headings


def has_remark(title: str) -> bool:
    return bool(_REMARK.search(title))


def omits_remark(name: str, title: str) -> bool:
    """Whether `name` matches `title` only by ignoring its remark, as "Tasks" matches "Tasks (done)"."""
    return any(
        _means(each, title) and _plain(each) != _plain(title) for each in (name, *_PATH_SEPARATOR.split(name))
    )


def append_to_section(text: str, title: str, addition: str) -> str:
    """Add lines at the end of a section, or at the end of the text if `title` is empty.

    A missing section is created. Headings and lines that are already in their place are not added again.
    """
    shape = outline(text)
    extra = outline(addition)
    target = find_heading(shape, title) if title else ROOT
    if target is None:
        return _with_new_section(shape, title, extra)
    insertions = Insertions(shape)
    waiting = [(target, ROOT)]  # pairs of a heading in the text and the matching heading in the addition
    visits: Counter[int] = Counter()
    find = cache(partial(find_heading, shape))
    for parent, source in waiting:
        visits[parent] += 1
        if visits[parent] > _MOST_REPEATS:
            raise InvalidInput(
                f"The addition has {quoted(shape.title(parent))} over {_MOST_REPEATS} times. Give it once."
            )
        _add_own_lines(insertions, shape, parent, extra, source)
        for heading in filter(extra.levels.__contains__, extra.children.get(source, ())):
            name = extra.title(heading)
            level = extra.levels[heading]
            under = parent if source != ROOT or level > shape.levels.get(parent, 0) else ROOT
            if source == ROOT and parent != ROOT and _means(name, shape.title(parent)):
                waiting.append((parent, heading))
                continue
            found = find(name, under=under, level=level if under == ROOT else None)
            if found is not None:
                waiting.append((found, heading))
            else:
                insertions.add_section(under, extra.lines[heading : extra.end_of(heading)])
    return insertions.text()


def _with_new_section(shape: Outline, title: str, extra: Outline) -> str:
    if extra.written and _means(title, extra.title(extra.written[0])):
        return append_to_section(shape.text, "", extra.text)  # the addition starts with that heading
    names = _PATH_SEPARATOR.split(title)
    parent, missing = ROOT, names
    for known in range(len(names) - 1, 0, -1):
        if (found := find_heading(shape, " > ".join(names[:known]))) is not None:
            parent, missing = found, names[known:]
            break
    level = shape.levels.get(parent, 1) + 1
    if level + len(missing) - 1 > _DEEPEST:
        parent, missing, level = ROOT, [title], 2
    headings = [f"{'#' * depth} {name}" for depth, name in enumerate(missing, level)]
    insertions = Insertions(shape)
    insertions.add_section(parent, [*headings, *extra.lines])
    return insertions.text()


def _add_own_lines(insertions: Insertions, shape: Outline, heading: int, extra: Outline, source: int) -> None:
    """Add under `heading` the lines of `extra` between its heading `source` and the next one."""
    children = extra.children.get(source, [])
    own = [i for i in children if i not in extra.levels and extra.kinds[i] is not LineKind.UNDERLINE]
    if not own:
        return
    lines = extra.lines[0 if source == ROOT else own[0] : extra.end_of(own[-1])]
    start = heading
    if heading == ROOT:  # the end of the text is the end of its last section
        start = shape.sections[-1].start if shape.lines else 0
    beside = _lines_beside(shape, start, lines) if shape.lines else []
    section = "\n" + join_lines(beside)
    block = "\n" + join_lines(lines).lstrip("\n")
    # The same indented line under another item is another fact.
    is_there = (section.rstrip("\n") + "\n").endswith(block) if block[1] in " \t" else block in section
    if is_there:
        return
    if block[1] not in " \t":
        lines = _without_repeats(lines, beside[1:] if start in shape.levels else beside)
    if lines:
        insertions.add_lines(start, lines)


def _without_repeats(lines: list[str], section: list[str]) -> list[str]:
    """Leave out the lines that the section already has under the same parents.

    An old fact that is added again would count as newer than the fact that replaced it. Single lines are left
    out only of a bulleted list, since steps, prose and code change their meaning if a part is missing.
    """
    added = outline(join_lines(lines))
    if {line for line in lines if line.strip()}.isdisjoint(section):
        return lines
    text = "\n" + join_lines(section)
    known = set(outline(text).fact_keys.values())
    tops = added.children.get(ROOT, [])
    repeated: set[int] = set()
    for top in tops:
        whole = range(top, added.end_of(top))
        if any(added.closers[index] for index in whole):  # a code block is a repeat only as a whole
            is_known = "\n" + join_lines(added.lines[top : whole.stop]) in text
        else:
            is_known = all(added.fact_keys[index] in known for index in whole if index in added.fact_keys)
        if is_known:
            repeated.update(whole)
    if repeated.issuperset(tops):
        return []
    if not all(added.marker(top).strip() in _BULLETS for top in tops):
        return lines
    return [line for index, line in enumerate(lines) if index not in repeated]


def _lines_beside(shape: Outline, start: int, added: list[str]) -> list[str]:
    """The lines of a section that `added` could repeat. Lines under an earlier label are excluded."""
    end = shape.section_at(start).end
    labels = [index for index in range(start, end) if shape.is_label(index)]
    if not labels or any(shape.lines[index] == added[0] for index in labels):
        return shape.lines[start:end]
    if not any(map(has_words, shape.lines[shape.end_of(labels[-1]) : end])):
        labels.pop()  # this label ends the section, so the added lines come under it
    elsewhere = {index for label in labels for index in range(label, shape.end_of(label))}
    return [shape.lines[index] for index in range(start, end) if index not in elsewhere]


def _means(name: str, title: str) -> bool:
    """Whether `name` is the title, apart from case, emphasis, emoji, and the title's remark in brackets."""
    if _EMOJI.search(name) and _EMOJI.search(title) and _EMOJI.findall(name) != _EMOJI.findall(title):
        return False
    wanted = _plain(name)
    return bool(wanted) and wanted in (_plain(title), _plain(_REMARK.sub("", title)))


def _plain(title: str) -> str:
    return _EMOJI.sub("", gist(f"- {title}"))  # the bullet keeps `gist` from stripping a leading "1."


def _has_path(shape: Outline, index: int, names: list[str]) -> bool:
    titles = [shape.title(each) for each in (index, *shape.ancestors(index))]
    return len(titles) >= len(names) and all(map(_means, reversed(names), titles))
