"""Well-formed documents as trees, and the changes that people and models make to them.

Every line has an id that it keeps through all changes, so a test knows where each one belongs.
"""

import copy
import itertools
from dataclasses import dataclass, field

REPEATED_FIELDS = ["Status: open", "Status: done", "Owner: nobody"]
REPEATED_HEADINGS = ["Notes", "Health"]
CHANGES = ["add", "edit", "delete", "move", "reorder", "rename", "restyle"]
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
# Items after a label would fall under it, and so would any text after a subheading.
_ORDER = {"item": 0, "table": 1, "fence": 1, "label": 2, "heading": 3}


@dataclass(eq=False)
class Line:
    id: int
    kind: str  # root, heading, label, item, table, row, fence or code
    words: str
    children: list["Line"] = field(default_factory=list)

    def walk(self):
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def content(self):
        if self.kind == "label":
            return f"**{self.words}**" if self.id % 2 else f"{self.words}:"
        return {"table": f"| {self.words} |", "row": f"| {self.words} |", "fence": "```sh"}.get(
            self.kind, self.words
        )

    def code(self, indent=""):
        for child in self.children:
            yield indent + child.content
            yield from child.code(indent + "  ")


class Document:
    def __init__(self, random):
        self._random = random
        self._ids = itertools.count(1)
        self._used_words = set()
        self.bullet = "-"
        self.trailing = random.choice(["", " "])
        self.root = Line(0, "root", "")
        self.root.children = [self._section(depth=0) for _ in range(random.randint(1, 4))]
        self.written = set()  # the ids of the lines that were added or reworded
        self.claimed = set()  # the ids of the lines that a change depends on

    def changed(self, count):
        """A copy with some changes. Its new lines and words differ from those of every other copy."""
        side = copy.copy(self)
        side.root = copy.deepcopy(self.root)
        side.written, side.claimed = set(), set()
        for _ in range(count):
            getattr(side, f"_{self._random.choice(CHANGES)}")()
        return side

    def lines(self):
        return {line.id: line for line in self.root.walk()}

    def parents(self):
        return {child.id: line for line in self.root.walk() for child in line.children}

    def text(self):
        return "".join(f"{line}\n" for line in self._rendered(self.root, level=1, indent="")).lstrip("\n")

    def _rendered(self, parent, level, indent):
        for number, line in enumerate(sorted(parent.children, key=lambda each: _ORDER[each.kind]), 1):
            if line.kind == "heading":
                yield from ["", f"{'#' * (level + 1)} {line.words}"]
                yield from self._rendered(line, level + 1, "")
            elif line.kind == "item":
                bullet = f"{number}." if self.bullet == "1." else self.bullet
                yield f"{indent}{bullet} {line.words}{self.trailing}"
                yield from self._rendered(line, level, indent + " " * (len(bullet) + 1))
            elif line.kind == "label":
                yield from ["", line.content]
                yield from self._rendered(line, level, "")
            elif line.kind == "table":
                yield from ["", line.content, "|---|", *(row.content for row in line.children)]
            else:
                yield from ["", line.content, *line.code(), "```"]

    def _words(self, count):
        words = []
        while len(words) < count:
            word = "".join(self._random.choices(_SYLLABLES, k=3))
            if word not in self._used_words:
                self._used_words.add(word)
                words.append(word)
        return " ".join(words)

    def _line(self, kind, words, children=()):
        return Line(next(self._ids), kind, words, list(children))

    def _some(self, make, most, least=0):
        return [make() for _ in range(self._random.randint(least, most))]

    def _section(self, depth, title=None):
        random = self._random
        children = self._some(lambda: self._item(depth=0), most=3, least=1)
        children += [
            self._line("item", words) for words in random.sample(REPEATED_FIELDS, random.randint(0, 1))
        ]
        if random.random() < 0.2:
            rows = self._some(lambda: self._line("row", self._words(3)), most=3, least=1)
            children.append(self._line("table", self._words(1), rows))
        if random.random() < 0.2:
            children.append(self._line("fence", "", self._some(self._code, most=3, least=1)))
        if random.random() < 0.3:
            children += self._some(self._label, most=3, least=1)
        if depth < 2:
            titles = random.sample([*REPEATED_HEADINGS, None, None], random.randint(0, 2 - depth))
            children += [self._section(depth + 1, title) for title in titles]
        return self._line("heading", title or self._words(2), children)

    def _label(self):
        items = self._some(lambda: self._item(depth=1), most=2, least=1)
        items += self._some(lambda: self._line("item", self._random.choice(REPEATED_FIELDS)), most=1)
        return self._line("label", self._words(2), items)

    def _code(self):
        indented = self._some(lambda: self._line("code", self._words(3)), most=2)
        return self._line("code", f"# {self._words(3)}", indented)

    def _item(self, depth):
        children = []
        if depth < 2 and self._random.random() < 0.3:
            children = self._some(lambda: self._item(depth + 1), most=2, least=1)
            children += self._some(lambda: self._line("item", self._random.choice(REPEATED_FIELDS)), most=1)
        return self._line("item", self._words(3), children)

    def _pick(self, *kinds, outside=None):
        excluded = set(outside.walk()) if outside else set()
        lines = [line for line in self.root.walk() if line.kind in kinds and line not in excluded]
        return self._random.choice(lines) if lines else None

    def _claim(self, line):
        self.claimed.update(each.id for each in line.walk())

    def _insert(self, parent, line):
        parent.children.insert(self._random.randint(0, len(parent.children)), line)
        self.claimed.add(parent.id)

    def _add(self):
        parent = self._pick("root", "heading", "label", "item", "table", "fence", "code")
        if parent.kind == "root":
            line = self._section(depth=1)
        elif parent.kind == "heading" and self._random.random() < 0.3:
            line = self._label()
        elif parent.kind in ("heading", "label", "item"):
            line = self._item(depth=1)
        else:
            line = self._line("row" if parent.kind == "table" else "code", self._words(3))
        self._insert(parent, line)
        self.written.update(each.id for each in line.walk())

    def _edit(self):
        if line := self._pick("item", "row", "code"):
            line.words = f"{line.words.rpartition(' ')[0]} {self._words(1)}"
            self.written.add(line.id)
            self._claim(line)

    def _rename(self):
        if line := self._pick("heading", "label"):
            line.words = self._random.choice([self._words(2), f"{line.words} {self._words(1)}"])
            self.written.add(line.id)
            self._claim(line)

    def _delete(self):
        if line := self._pick("heading", "label", "item", "table", "row", "fence", "code"):
            self.parents()[line.id].children.remove(line)
            self._claim(line)

    def _move(self):
        line = self._pick("item")
        if line and (parent := self._pick("heading", "label", "item", outside=line)):
            self.parents()[line.id].children.remove(line)
            self._insert(parent, line)
            self._claim(line)

    def _reorder(self):
        self._random.shuffle(self._pick("root", "heading", "label", "item").children)

    def _restyle(self):
        self.bullet = self._random.choice(["*", "+", "1."])
        self.trailing = ""
