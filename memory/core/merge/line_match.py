"""Matches the lines of a new text to those of an old one, for the merge, diffs, blame and pins.

Lines are paired in five steps, the surest first:

1. Equal lines under paired parents.
2. Parents that were renamed or moved, recognised by the unique lines that are still under them.
3. Unique lines that moved to another parent.
4. Edits: a related line in the same place under paired parents.
5. Equal code blocks and tables that are left over, such as a repeated one whose label was reworded.

A line with no partner was removed or added.
"""

from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Container
from functools import cached_property
from itertools import accumulate

from memory.core.caches import by_text
from memory.core.markdown import similarity, tables
from memory.core.markdown.blocks import LineKind
from memory.core.markdown.equivalence import key_and_value
from memory.core.markdown.lines import has_words
from memory.core.markdown.outline import ROOT, Outline
from memory.core.merge.align import Pairs, common, gaps_between, in_order

_MOST_SCORED_PAIRS = 10_000
_MOST_COMPARED_PAIRS = 50_000
_ENOUGH_FIELDS = 3  # one "Status: unpaid" could be under any invoice, but three equal fields are evidence
_BLOCKS = (LineKind.OPENER, LineKind.TABLE)
_FAMILY = {LineKind.ITEM: LineKind.TEXT}  # a line that gains or loses a bullet is still the same line


class Matching:
    """`pairs` maps each old line that is still there to its new line. Get one from `match`."""

    def __init__(self, old: Outline, new: Outline) -> None:
        self.old = old
        self.new = new
        self.pairs = {ROOT: ROOT}
        self.replaced: dict[int, int] = {}  # prose or code lines that were replaced by an unrelated line
        self._taken = {ROOT}
        self._sure: dict[int, bool] = {}
        self._parents: deque[tuple[int, int]] = deque()  # paired parents whose children still need step 4
        self._pair_equal_below(ROOT, ROOT)
        if len(self.pairs) <= min(len(old.written), len(new.written)):
            landmarks = self._landmarks()
            self._pair_parents_of(landmarks)
            self._pair_moved(landmarks)
            while self._parents:
                self._pair_edits(*self._parents.popleft())
            self._pair_blocks()
        del self.pairs[ROOT]

    @cached_property
    def lost(self) -> list[int]:
        """The old lines that are gone or say something else now. Moving or restyling one loses nothing."""
        old = self.old.wordings
        new = self.new.wordings
        pairs = self.pairs
        return [i for i in self.old.written if i not in pairs or old[i] != new[pairs[i]]]

    @cached_property
    def sure_pairs(self) -> dict[int, int]:
        """`pairs` without the doubtful pairs and their descendants."""
        doubted: set[int] = set()
        for i in self.old.written:
            if i in self.pairs and (self.old.parents[i] in doubted or not self.is_sure(i)):
                doubted.add(i)
        return {i: j for i, j in self.pairs.items() if i not in doubted}

    def is_sure(self, index: int) -> bool:
        """False if a line's partner could be a different fact that only resembles it."""
        partner = self.pairs[index]
        if self.old.kinds[index] is LineKind.TABLE and tables.shifts_columns(*self._contents(index, partner)):
            return False
        if index in self._sure:
            return self._sure[index]
        if self.old.wordings[index] == self.new.wordings[partner]:
            return True
        children = self.old.children.get(index)
        if children and not any(child in self.pairs for child in children):
            return False  # "Bob's wife" has all the words of "Bob", but none of his facts
        return similarity.extends(*self._contents(index, partner))

    def possible_successors(self, removed: list[int]) -> dict[int, int]:
        """For each removed item, an added line that may be the same item, moved and reworded."""
        if not removed:
            return {}
        added = [j for j in self.new.written if j not in self._taken]
        found: dict[int, int] = {}
        for i in removed[: _MOST_COMPARED_PAIRS // max(1, len(added))]:
            if self.old.kinds[i] is not LineKind.ITEM:
                continue
            for j in added:
                before, after = self._contents(i, j)
                if before != after and similarity.restates(before, after) and self._same_family(i, j):
                    found[i] = j
                    added.remove(j)
                    break
        return found

    def _pair(self, i: int, j: int, *, sure: bool | None = None) -> None:
        self.pairs[i] = j
        self._taken.add(j)
        if sure is not None:
            self._sure[i] = sure
        if i in self.old.children and j in self.new.children:
            self._pair_equal_below(i, j)

    def _pair_equal_below(self, old_parent: int, new_parent: int) -> None:
        old_children, new_children = self.old.children, self.new.children
        waiting = [(old_parent, new_parent)]
        while waiting:
            parents = waiting.pop()
            self._parents.append(parents)
            olds = [i for i in old_children.get(parents[0], ()) if i not in self.pairs]
            news = [j for j in new_children.get(parents[1], ()) if j not in self._taken]
            found = self._equal_siblings(olds, news)
            self.pairs.update(found)
            self._taken.update(j for _, j in found)
            waiting += [(i, j) for i, j in found if i in old_children and j in new_children]

    def _equal_siblings(self, olds: list[int], news: list[int]) -> Pairs:
        old_keys = [self.old.wordings[i] for i in olds]
        new_keys = [self.new.wordings[j] for j in news]
        if len(olds) == 1 and old_keys == new_keys:  # a shortcut for deeply nested text
            return [(olds[0], news[0])]
        if len(set(old_keys)) == len(olds) and len(set(new_keys)) == len(news):
            place = dict(zip(new_keys, news, strict=True))
            return [(i, place[key]) for i, key in zip(olds, old_keys, strict=True) if key in place]

        # Siblings that read the same, such as two code fences, are told apart by what is under them.
        repeated = {key for keys in (old_keys, new_keys) for key, count in Counter(keys).items() if count > 1}
        for shape, siblings, keys in ((self.old, olds, old_keys), (self.new, news, new_keys)):
            for at, index in enumerate(siblings):
                if index in shape.children and keys[at] in repeated:
                    keys[at] = "\n".join(filter(None, shape.wordings[index : shape.end_of(index)]))
        found = dict(common(old_keys, new_keys))
        reordered: defaultdict[str, deque[int]] = defaultdict(deque)
        for y in sorted(set(range(len(news))).difference(found.values())):
            reordered[new_keys[y]].append(y)
        for x, key in enumerate(old_keys):
            if x not in found and reordered.get(key):
                found[x] = reordered[key].popleft()
        return [(olds[x], news[y]) for x, y in found.items()]

    @cached_property
    def _old_counts(self) -> Counter[str]:
        return Counter(self.old.wordings)

    def _landmarks(self) -> Pairs:
        """Pairs of lines that are still unmatched, and that occur exactly once in each text."""
        old, new = self.old, self.new
        new_counts = Counter(new.wordings)
        place = {new.wordings[j]: j for j in new.written if j not in self._taken}
        return [
            (i, place[wording])
            for i in old.written
            if (wording := old.wordings[i]) in place
            and self._old_counts[wording] == 1 == new_counts[wording]
            and has_words(old.contents[i])
        ]

    def _pair_parents_of(self, landmarks: Pairs) -> None:
        old, new = self.old, self.new
        witnesses: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        for landmark, j in landmarks:
            i, j = old.parents[landmark], new.parents[j]
            while i not in self.pairs and j not in self._taken:
                witnesses[i, j].append(landmark)
                i, j = old.parents[i], new.parents[j]
        if not witnesses:
            return
        is_unique = (self._old_counts[wording] == 1 and bool(wording) for wording in old.wordings)
        unique_before = [0, *accumulate(is_unique)]
        for (i, j), shared_lines in sorted(witnesses.items(), key=lambda each: (each[0][0], -len(each[1]))):
            had = unique_before[old.end_of(i)] - unique_before[i + 1]
            free = i not in self.pairs and j not in self._taken
            if free and 2 * len(shared_lines) >= had and self._same_family(i, j):
                self._pair(i, j, sure=self._is_same_parent(i, j, shared_lines, had))

    def _is_same_parent(self, i: int, j: int, shared_lines: list[int], had: int) -> bool:
        """Whether two parents are surely the same, judging by the unique lines that are under both."""
        before, after = self._contents(i, j)
        if similarity.differ_in_number(before, after):
            return False
        if before != after and similarity.extends(before, after):
            return True
        if 2 * len(shared_lines) <= had:
            return False
        if before == after or any(self._is_particular(index) for index in shared_lines):
            return True
        return len(shared_lines) >= _ENOUGH_FIELDS and not similarity.relatedness(before, after)

    def _pair_moved(self, landmarks: Pairs) -> None:
        for i, j in landmarks:
            # Two parents that share no children share only a name: Bob's "Health" is not Ann's "Health".
            both_parents = i in self.old.children and j in self.new.children
            if i not in self.pairs and j not in self._taken and not both_parents:
                parents = self.old.parents[i], self.new.parents[j]
                stayed = self.pairs.get(parents[0]) == parents[1]
                self._pair(i, j, sure=stayed or self._is_particular(i))

    def _pair_blocks(self) -> None:
        added: defaultdict[str, deque[int]] = defaultdict(deque)
        for j, block in _blocks(self.new, self._taken):
            added[block].append(j)
        for i, block in _blocks(self.old, self.pairs) if added else ():
            if added[block]:
                self._pair(i, added[block].popleft(), sure=False)

    def _is_particular(self, index: int) -> bool:
        """False for a line that many parents could have, such as a subheading or "Status: unpaid"."""
        is_title = index in self.old.levels or self.old.is_label(index)
        return not is_title and key_and_value(self.old.lines[index]) is None

    def _pair_edits(self, old_parent: int, new_parent: int) -> None:
        olds = self.old.children.get(old_parent, [])
        news = self.new.children.get(new_parent, [])
        if all(i in self.pairs for i in olds) or all(j in self._taken for j in news):
            return
        place = {j: y for y, j in enumerate(news)}
        kept = in_order([(x, place[self.pairs[i]]) for x, i in enumerate(olds) if self.pairs.get(i) in place])
        for before, after in gaps_between(kept, len(olds), len(news)):
            if before and after:
                removed = [olds[x] for x in before if olds[x] not in self.pairs]
                added = [news[y] for y in after if news[y] not in self._taken]
                self._pair_in_gap(removed, added)

    def _pair_in_gap(self, removed: list[int], added: list[int]) -> None:
        if len(removed) * len(added) > _MOST_SCORED_PAIRS:
            edits = [(i, j) for i, j in zip(removed, added, strict=False) if self._score(i, j)]
        else:
            edits = self._best_in_order(removed, added)
        namesakes = Counter(self.old.wordings[i] for i in removed if i in self.old.children)
        for i, j in edits:
            self._pair(i, j, sure=False if namesakes.get(self.old.wordings[i], 0) > 1 else None)
        if not edits and len(removed) == 1 == len(added) and self._is_prose(removed[0], added[0]):
            self.replaced[removed[0]] = added[0]

    def _best_in_order(self, removed: list[int], added: list[int]) -> Pairs:
        scored = sorted(
            (-score, abs(x - y), i, j)
            for x, i in enumerate(removed)
            for y, j in enumerate(added)
            if (score := self._score(i, j))
        )
        edits: Pairs = []
        for _, _, i, j in scored:
            at = bisect_left(edits, (i, j))
            after_previous = at == 0 or (edits[at - 1][0] < i and edits[at - 1][1] < j)
            before_next = at == len(edits) or (i < edits[at][0] and j < edits[at][1])
            if after_previous and before_next:
                edits.insert(at, (i, j))
        return edits

    def _score(self, i: int, j: int) -> float:
        """How likely it is that new line `j` is an edit of old line `i`. 0 if it is not."""
        if not self._same_family(i, j):
            return 0
        before, after = self._contents(i, j)
        score = similarity.relatedness(before, after)
        if i not in self.old.children:
            return score
        if self.old.kinds[i] is LineKind.TABLE and tables.shifts_columns(before, after):
            # Every row has changed with the columns, so only the headers can be compared.
            return max(score, 1) if tables.share_columns(before, after) else 0
        if j not in self.new.children:
            return score if before == after else 0
        had = {self.old.wordings[child] for child in self.old.children[i]}
        kept = len(had.intersection(self.new.wordings[child] for child in self.new.children[j])) / len(had)
        if kept >= 0.5 or (kept and score) or before == after or similarity.extends(before, after):
            return score + 100 * kept
        return 0

    def _same_family(self, i: int, j: int) -> bool:
        before, after = self.old.kinds[i], self.new.kinds[j]
        if before is not after and _FAMILY.get(before, before) is not _FAMILY.get(after, after):
            return False
        # A fact that replaces a template's hint is not an edit of it.
        return self.old.contents[i].startswith("<!--") == self.new.contents[j].startswith("<!--")

    def _is_prose(self, i: int, j: int) -> bool:
        if i in self.old.children or j in self.new.children:
            return False
        kinds = {self.old.kinds[i], self.new.kinds[j]}
        return kinds in ({LineKind.TEXT}, {LineKind.VERBATIM}) and self._same_family(i, j)

    def _contents(self, i: int, j: int) -> tuple[str, str]:
        """The two wordings, without the prefix for their kind."""
        return self.old.wordings[i].rpartition("\n")[2], self.new.wordings[j].rpartition("\n")[2]


def _blocks(shape: Outline, paired: Container[int]) -> list[tuple[int, str]]:
    """The first line and the full wording of each code block or table that has no paired line."""
    firsts = (i for i in shape.children if i not in paired and shape.kinds[i] in _BLOCKS)
    spans = (range(first, shape.end_of(first)) for first in firsts)
    return [
        (span.start, "\n".join(shape.wordings[span.start : span.stop]))
        for span in spans
        if not any(index in paired for index in span)
    ]


@by_text
def match(old: Outline, new: Outline) -> Matching:
    return Matching(old, new)
