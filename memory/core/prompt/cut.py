"""Fits a memory into its limit, from the top. The limit is never exceeded, and left-out lines are listed."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache
from itertools import accumulate, islice

import regex

from memory.core.caches import by_text
from memory.core.markdown.blocks import LineKind
from memory.core.markdown.outline import outline
from memory.core.markdown.pin_marker import is_pinned
from memory.core.messages import plural, shorten
from memory.core.prompt import excerpt
from memory.core.prompt.counter import TokenCounter
from memory.core.prompt.standing import SHORTEST_WARNING, Standing, standing_of
from memory.core.recall.active_lines import ActiveLine
from memory.core.text import join_lines, split_lines

HEADING = "## Persistent Memory"
MEMORY_PERCENT = 5

_MOST_GRAPHEMES_PER_TOKEN = 64  # bounds the search in a huge line
_NAMED_SECTIONS = 5
_WARNING_PART = 6  # a warning takes at most a sixth of the limit
_WARNING = regex.compile(r"<!-- truncated -->|\[truncated\]|\[Memory truncated: [\d,]+ lines? not shown.*\]")
_GRAPHEME = regex.compile(r"\X")


@dataclass(frozen=True)
class Gauge:
    """How much of one limit a memory uses, in the unit that its runtime counts."""

    used: int
    limit: int
    unit: str
    estimated: bool = False  # whether `used` is an estimate, for want of the tokenizer's vocabulary

    @property
    def percent(self) -> int:
        """Over 100 as soon as the limit is passed."""
        return max(100 * self.used // max(self.limit, 1), 101 if self.room < 0 else 0)

    @property
    def room(self) -> int:
        return self.limit - self.used


@dataclass(frozen=True)
class Chosen:
    """The lines that were chosen for a message. A reason may quote the message, so none is ever stored."""

    reasons: tuple[tuple[int, str], ...]  # each line's number, and why it is there
    uses_meaning: bool
    matches: tuple[tuple[int, str], ...]  # the same for the facts that match the message, best first
    match_count: int  # of all facts that match, including those for which there was no room
    excerpts: tuple[tuple[int, str], ...]  # each dropped fact that arrives in part, and what arrives of it
    active: tuple[ActiveLine, ...] = ()  # what the message and the earlier ones matched, for the next turn

    @property
    def ranges(self) -> list[tuple[int, int]]:
        return runs_of(number for number, _ in self.reasons)


@dataclass(frozen=True)
class Split:
    """A memory that is over its limit, as two texts. Each can be read alone, and together they fit."""

    standing: str = ""  # the same for every message
    recalled: str = ""
    standing_lines: tuple[int, ...] = ()  # one-based
    left_over: tuple[int, ...] = ()  # the lines of standing sections for which there was no room

    @classmethod
    def of(cls, standing: Standing, recalled: str) -> "Split":
        numbers = tuple(index + 1 for index in sorted(standing.lines))
        return cls(standing.text, recalled, numbers, tuple(index + 1 for index in standing.left_over))


@dataclass(frozen=True)
class Cut:
    """A memory as a model gets it."""

    text: str
    tokens: int
    limit: int  # in tokens. Where a runtime counts something else, about as many as would fit
    whole_tokens: int  # what the section would cost with nothing left out
    fitting_budget: int  # the smallest budget at which nothing is left out. 0 if no budget applies
    dropped_lines: tuple[int, ...] = ()  # one-based; a line that arrives only in part is among them
    dropped_pins: tuple[int, ...] = ()
    fragment: str = ""  # what does arrive of the first dropped line
    last_fragment: str = ""  # and of the last one, where a cut takes the middle
    ignored_lines: tuple[int, ...] = ()  # left out at any length, such as comments
    gauges: tuple[Gauge, ...] = ()  # none if there is no limit
    choice: Chosen | None = None  # set if the lines were chosen for a message
    split: Split | None = None  # set only in our own prompts. Other runtimes give every turn the same lines

    def with_only(self, shown: Set[int], lines: Sequence[str]) -> "Cut":
        """A copy in which each of `lines` is left out, unless its index is in `shown`."""
        dropped = tuple(index + 1 for index in range(len(lines)) if index not in shown)
        pins = tuple(number for number in dropped if is_pinned(lines[number - 1]))
        return replace(self, dropped_lines=dropped, dropped_pins=pins)

    @property
    def stable(self) -> str:
        return self.split.standing if self.split else self.text

    @property
    def recalled(self) -> str:
        return self.split.recalled if self.split else ""

    @property
    def truncated(self) -> bool:
        return bool(self.dropped_lines)

    @property
    def percent_used(self) -> int:
        return self.fullest.percent if self.fullest else 0

    @property
    def fullest(self) -> Gauge | None:
        return max(self.gauges, key=lambda gauge: gauge.percent, default=None)

    @property
    def dropped_ranges(self) -> list[tuple[int, int]]:
        return runs_of(self.dropped_lines)

    @property
    def dropped_label(self) -> str:
        return label_of(self.dropped_lines)


def label_of(numbers: Sequence[int]) -> str:
    """Such as "line 7" or "lines 7–12, 14–20"."""
    runs = [str(first) if first == last else f"{first}–{last}" for first, last in runs_of(numbers)]
    more = "…" if len(runs) > 8 else ""
    return f"line{'s' if len(numbers) > 1 else ''} {', '.join(runs[:8])}{more}"


def runs_of(numbers: Iterable[int]) -> list[tuple[int, int]]:
    """Sorted line numbers as runs, each given by its first and last line."""
    runs: list[tuple[int, int]] = []
    for number in numbers:
        if runs and runs[-1][1] == number - 1:
            runs[-1] = (runs[-1][0], number)
        else:
            runs.append((number, number))
    return runs


def limit_for(budget: int) -> int:
    return budget * MEMORY_PERCENT // 100


def budget_for(limit: int) -> int:
    return limit * 100 // MEMORY_PERCENT


def is_warning(line: str) -> bool:
    """Whether a line is one of the warnings that a cut ends with, ours or a runtime's."""
    return bool(_WARNING.fullmatch(line.strip()))


@by_text
def uncut(text: str, budget: int, counter: TokenCounter, heading: str) -> Cut:
    """The whole memory, even if its `tokens` are over its `limit`. It costs a fraction of a cut."""
    limit = limit_for(budget)
    body = text.rstrip()
    section = f"{heading}\n{body}\n{_closer_of(body)}" if body else ""
    tokens = counter.count(section)
    return Cut(section, tokens, limit, tokens, budget_for(tokens), gauges=(Gauge(tokens, limit, "token"),))


@by_text
def cut(text: str, budget: int, counter: TokenCounter, heading: str = HEADING) -> Cut:
    whole = uncut(text, budget, counter, heading)
    if whole.tokens <= whole.limit:
        return whole

    fitter = _Fitter(
        heading,
        split_lines(text.rstrip()),
        standing_of(text, whole.limit, counter, heading),
        whole.limit,
        counter,
        len(whole.text) / whole.tokens,
    )
    plan = fitter.best_plan()
    if plan is None:
        return replace(whole.with_only(set(), fitter.lines), text="", tokens=0, split=Split())
    section, recalled = fitter.render(plan)
    return replace(
        whole.with_only(fitter.shown(plan), fitter.lines),
        text=section,
        tokens=fitter.count(section),
        fragment=plan.fragment,
        split=Split.of(fitter.standing, recalled),
    )


def _closer_of(body: str) -> str:
    """A fence that the memory leaves open would take in whatever follows it in the prompt."""
    closer = outline(f"{body}\n").closers[-1] if "```" in body or "~~~" in body else ""
    return closer and f"{closer}\n"


class CutWarning(Enum):
    FULL = auto()
    COUNTS = auto()
    MARKER = auto()

    def worded(self, missing: int, sections: Sequence[str] = ()) -> str:
        if self is CutWarning.MARKER:
            return SHORTEST_WARNING
        start = f"[Memory truncated: {plural(missing, 'line')} not shown"
        if self is CutWarning.COUNTS:
            return f"{start}]"
        where = f" from {', '.join(sections)}" if sections else ""
        return f"{start}{where}. read_working_memory returns them.]"


def warnings_within(limit: int, lines: int, counter: TokenCounter) -> list[CutWarning]:
    """The warnings that are short enough for this limit, longest first. The bare marker is always one."""
    longer = (CutWarning.FULL, CutWarning.COUNTS)
    fitting = [each for each in longer if counter.count(each.worded(lines)) <= limit // _WARNING_PART]
    return [*fitting, CutWarning.MARKER]


@dataclass(frozen=True)
class _Plan:
    """Show the standing lines, the first `head` lines, and a fragment of the next."""

    warning: CutWarning
    head: int = 0
    fragment: str = ""


class _Fitter:
    def __init__(
        self,
        heading: str,
        lines: list[str],
        standing: Standing,
        limit: int,
        counter: TokenCounter,
        characters_per_token: float,
    ) -> None:
        self.heading = heading
        self.lines = lines
        self.standing = standing
        self.limit = limit
        self.counter = counter
        self.count = cache(counter.count)  # plans have their warnings in common
        self.characters_per_token = characters_per_token
        self.parts_by_head: dict[int, tuple[set[int], set[int]]] = {}
        self.outline = outline(join_lines(lines))

    def best_plan(self) -> _Plan | None:
        """The plan with the longest warning that still leaves room for some text."""
        for warning in warnings_within(self.limit, len(self.lines), self.counter):
            if self._fits(_Plan(warning)):
                plan = self._filled(warning)
                if self.shown(plan) or plan.fragment or warning is CutWarning.MARKER:
                    return plan
        return None

    def shown(self, plan: _Plan) -> set[int]:
        return self._parts(plan)[0]

    def render(self, plan: _Plan) -> tuple[str, str]:
        """The whole section, and its recalled part."""
        warning = self._warning(plan, self.shown(plan))
        whole, recalled = (
            f"{self.heading}\n{excerpt.text_of(self._rows(plan, lines))}{warning}\n"
            for lines in self._parts(plan)
        )
        return whole, recalled

    def _cost(self, plan: _Plan) -> int:
        """A prompt must fit the limit both as one text and as two."""
        whole, recalled = self.render(plan)
        return max(self.count(whole), self.standing.tokens + self.count(recalled))

    def _parts(self, plan: _Plan) -> tuple[set[int], set[int]]:
        """All the lines that are shown whole, and those of the recalled part."""
        if plan.head not in self.parts_by_head:
            top = self._first_lines(plan.head)
            standing = self.standing.lines
            parts = excerpt.in_two_parts(self.outline, standing, top) if standing else (top, top)
            self.parts_by_head[plan.head] = parts
        shown, recalled = self.parts_by_head[plan.head]
        if plan.fragment and self.standing.lines:
            recalled = recalled.union(excerpt.facts_by_line(self.outline)[plan.head].context)
        return shown, recalled

    def _first_lines(self, count: int) -> set[int]:
        """A heading or a table's header is none without its underline, and a comment needs its end."""
        shape = self.outline
        while count and shape.kinds[count] is LineKind.UNDERLINE:
            count -= 1
        shown = set(range(count))
        if LineKind.OPENER not in shape.kinds:
            return shown
        written = bisect_left(shape.written, count)
        for block in (last := shape.written[written - 1], *shape.ancestors(last)) if written else ():
            if shape.kinds[block] is LineKind.OPENER and not shape.in_code(block):
                shown.add(shape.end_of(block) - 1)
        return shown

    def _rows(self, plan: _Plan, shown: set[int]) -> list[excerpt.Row]:
        if not plan.fragment:
            return excerpt.rows_of(self.outline, shown)
        rows = excerpt.rows_of(self.outline, {*shown, plan.head})
        return [(index, f"{plan.fragment}…" if index == plan.head else text) for index, text in rows]

    def _fits(self, plan: _Plan) -> bool:
        return self._cost(plan) <= self.limit

    def _filled(self, warning: CutWarning) -> _Plan:
        room = self.limit - self._cost(_Plan(warning))
        ends = list(accumulate(len(line) + 1 for line in self.lines))
        guess = bisect_left(ends, (room + self.standing.tokens) * self.characters_per_token)
        # The whole text is known not to fit, so at least one line is left out.
        head = largest_fitting(len(self.lines) - 1, lambda count: self._fits(_Plan(warning, count)), guess)
        plan = _Plan(warning, head)
        line = self.lines[head]
        shown = self.shown(plan)
        is_next = head not in shown and (not head or head - 1 in shown)
        if not is_next or not line.strip() or self.counter.count(line) < max(room, self.limit // 2):
            return plan

        # The line is too long to arrive whole anywhere in the file, so show its start.
        graphemes = islice(_GRAPHEME.finditer(line), _MOST_GRAPHEMES_PER_TOKEN * self.limit)
        ends = [0, *(match.end() for match in graphemes)]
        kept = largest_fitting(
            len(ends) - 2, lambda count: self._fits(_Plan(warning, head, line[: ends[count]]))
        )
        fragment = line[: ends[kept]]
        says_something = kept > 2 or any(map(str.isalnum, fragment))
        with_fragment = _Plan(warning, head, fragment)
        opens_a_comment = fragment.lstrip().startswith("<!--") and "-->" not in fragment
        misleads = opens_a_comment or any(
            excerpt.misplaced(self.outline, self._rows(with_fragment, lines))
            for lines in self._parts(with_fragment)
        )
        return with_fragment if says_something and not misleads else plan

    def _warning(self, plan: _Plan, shown: set[int]) -> str:
        missing = len(self.lines) - len(shown)
        if plan.warning is not CutWarning.FULL:
            return plan.warning.worded(missing)
        sections = self.outline.sections
        first = bisect_left(sections, plan.head + 1, key=lambda section: section.end)
        names = [
            shorten(section.title, 40)
            for section in sections[first : first + _NAMED_SECTIONS]
            if section.title and any(index not in shown for index in range(section.start, section.end))
        ]
        beyond = max(len(sections) - first - _NAMED_SECTIONS, 0)
        for named in range(len(names), 0, -1):
            unnamed = beyond + len(names) - named
            more = [f"and {plural(unnamed, 'more section')}"] if unnamed else []
            warning = plan.warning.worded(missing, [*names[:named], *more])
            if self.count(warning) <= self.limit // _WARNING_PART:
                return warning
        return plan.warning.worded(missing)


def largest_fitting(high: int, fits: Callable[[int], bool], guess: int = 0) -> int:
    """The largest count up to `high` that fits, given that 0 does. Counting tokens is slow, so ask seldom."""
    good = min(guess, high)
    bad = high + 1
    step = 1
    while good and not fits(good):  # step down from the guess, further each time
        bad = good
        good = max(0, good - step)
        step *= 2
    while good + step < bad and fits(good + step):  # or step up from it
        good += step
        step *= 2
    bad = min(good + step, bad)
    while bad - good > 1:  # then bisect what is left
        middle = (good + bad) // 2
        if fits(middle):
            good = middle
        else:
            bad = middle
    return good
