"""Which instruction files Claude Code, Codex and Gemini CLI read in a checkout, and in which order.

It looks only at files, and does not ask git. A file that the repository reaches outside itself, by an import
or a link, is named and never opened.
"""

import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import yaml

from memory.core import files
from memory.core.config import jsontext
from memory.core.config.jsontext import value_at
from memory.core.errors import Unreadable
from memory.core.runtimes.base import is_plain_name
from memory.core.runtimes.claude_code import loaded_lines
from memory.core.runtimes.rules_imports import claude_imports, gemini_imports
from memory.core.runtimes.rules_survey import MOST_ENTRIES, Fate
from memory.core.runtimes.runtime_config import folder_from, picked, real
from memory.core.text import decode, with_lf

CODEX_BYTES = 32 * 1024
CODEX_NAMES = ("AGENTS.override.md", "AGENTS.md")
# Claude Code imports only the kinds of file that it takes for text. These are the common ones among them.
_TEXT_SUFFIXES = """
    md txt rst adoc org tex json yaml yml toml xml csv ini cfg conf env properties lock log diff patch
    html css scss js jsx mjs cjs ts tsx vue svelte astro py pyi rb go rs java kt scala c h cpp hpp cs
    swift php lua r dart ex exs erl clj hs ml sh bash zsh ps1 bat sql graphql proto gradle cmake
"""
CLAUDE_IMPORTS = frozenset(["", *(f".{suffix}" for suffix in _TEXT_SUFFIXES.split())])

_CLAUDE_NAMES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_CLAUDE_DEPTH = 4
_GEMINI_DEPTH = 5
_FRONT_MATTER = re.compile(r"---\s*\n(.*?)---", re.DOTALL)
_NO_FILE = "There is no such file."
_LINK_LEAVES = "This file is a link to somewhere outside the repository."


@dataclass(frozen=True)
class Read:
    """What a client does with one file."""

    path: Path
    text: str | None  # what the model gets of it. None if we did not read it
    fate: Fate = Fate.LOADED
    note: str = ""
    depth: int = 0
    codex_room: int | None = None


class Checkout:
    """Reads the files for the clients, and notes each path that it looked at, with its stamp."""

    def __init__(self, top: Path, subfolders: Sequence[Path] = ()) -> None:
        self.top = top
        self.subfolders = subfolders  # those that have instruction files of their own
        self.looked_at: dict[Path, files.Stamp | None] = {}

    def loaded_by(self, client: str) -> list[Read]:
        reads = {"claude-code": _ClaudeCode(self).reads, "codex": self._codex, "gemini": self._gemini}[client]
        return list(islice(reads(), MOST_ENTRIES))

    def has(self, path: Path) -> bool:
        self.looked_at.setdefault(path, files.stamp(path))
        return os.path.isfile(path)  # noqa: PTH113 - pathlib may raise

    def contains(self, path: Path) -> bool:
        return real(path).is_relative_to(self.top)

    def is_link_out(self, path: Path) -> bool:
        return path.is_relative_to(self.top) and not self.contains(path)

    def text_of(self, path: Path) -> str | None:
        if self.is_link_out(path):
            return None
        try:
            contents = files.read(path)
            return decode(contents.data, path.name).text if contents else None
        except Unreadable:
            return None

    def files_in(self, folder: Path, depth: int = 0) -> Iterator[Path]:
        """At any depth, in the order in which the disk lists them."""
        self.has(folder)
        try:
            paths = [] if self.is_link_out(folder) or depth > 5 else list(folder.iterdir())
        except OSError:
            return
        for path in paths:
            yield from [path] if self.has(path) else self.files_in(path, depth + 1)

    def codex_files(self, folder: Path) -> Iterator[tuple[Path, int]]:
        """What Codex reads when it starts in `folder`, each with the bytes that are left for it."""
        config = folder_from("CODEX_HOME", "~/.codex") / "config.toml"
        self.has(config)
        room, fallbacks = picked(config, tomllib.loads, _codex_settings).value
        for each in reversed([folder, *folder.parents]):
            paths = (each / name for name in (*CODEX_NAMES, *fallbacks) if each.is_relative_to(self.top))
            if path := next(filter(self.has, paths), None):
                yield path, room
                stamp = self.looked_at[path]
                room = max(room - (stamp.size if stamp else 0), 0)

    def _codex(self) -> Iterator[Read]:
        home = folder_from("CODEX_HOME", "~/.codex")
        for path in filter(self.has, (home / name for name in CODEX_NAMES)):
            if text := (self.text_of(path) or "").strip():
                yield Read(path, text)
                break
        for folder in (self.top, *self.subfolders):
            for path, room in self.codex_files(folder):
                if path.parent == folder:
                    yield self._cut_by_codex(path, room)
                    if path.name == CODEX_NAMES[0] and self.has(folder / "AGENTS.md"):
                        note = f"{path.name} is loaded instead."
                        yield Read(folder / "AGENTS.md", None, Fate.NOT_LOADED, note)

    def _cut_by_codex(self, path: Path, room: int) -> Read:
        is_at_top = path.parent == self.top
        notes = (
            []
            if is_at_top
            else [f"Codex loads this file only when it is started in {self._name_of(path.parent)}."]
        )
        fate = Fate.LOADED if is_at_top else Fate.CONDITIONAL
        if self.is_link_out(path):
            return Read(path, None, fate, " ".join([*notes, _LINK_LEAVES]))
        try:
            contents = files.read(path)
        except Unreadable as error:
            return Read(path, None, fate, " ".join([*notes, str(error)]), codex_room=room)
        data = contents.data if contents else b""
        if len(data) > room:
            line = data[:room].count(b"\n") + 1
            note = f"Codex reads {room:,} of {len(data):,} bytes, and stops in line {line:,}."
            notes.append(note if room else "The files before this one use up Codex's limit.")
            fate = Fate.CUT if is_at_top else fate
        text = with_lf(data[:room].decode(errors="replace"))
        return Read(path, text, fate, " ".join(notes), codex_room=room)

    def _gemini(self) -> Iterator[Read]:
        home = folder_from("GEMINI_CLI_HOME", "~") / ".gemini"
        configs = filter(self.has, [self.top / ".gemini/settings.json", home / "settings.json"])
        named = (picked(config, _json_with_comments, _gemini_names).value for config in configs)
        names = list(dict.fromkeys([*next(filter(None, named), ()), "GEMINI.md"]))
        for path in filter(self.has, (home / name for name in names)):
            yield from self._with_gemini_imports(Read(path, self.text_of(path)), home, ())
        for folder in (self.top, *self.subfolders):
            paths = {real(folder / name): folder / name for name in reversed(names)}
            for path in sorted(filter(self.has, paths.values())):
                note = _LINK_LEAVES if self.is_link_out(path) else ""
                read = Read(path, self.text_of(path), note=note)
                if folder != self.top:
                    read = Read(path, read.text, Fate.CONDITIONAL, self.once_in(folder))
                yield from self._with_gemini_imports(read, self.top, ())

    def _with_gemini_imports(self, read: Read, root: Path, chain: tuple[Path, ...]) -> Iterator[Read]:
        """A file that is imported twice is loaded twice."""
        yield read
        depth = read.depth + 1
        for each in gemini_imports(read.text or ""):
            path = Path(os.path.normpath(read.path.parent / each.path))
            if not real(path).is_relative_to(real(root)):
                yield Read(path, None, Fate.NOT_LOADED, "This file is outside the repository.", depth)
            elif not self.has(path):
                if path.suffix:
                    yield Read(path, None, Fate.NOT_LOADED, _NO_FILE, depth)
            elif depth > _GEMINI_DEPTH:
                yield Read(path, None, Fate.NOT_LOADED, f"Imports stop at a depth of {_GEMINI_DEPTH}.", depth)
            elif path not in chain:
                imported = Read(path, self.text_of(path), read.fate, depth=depth)
                yield from self._with_gemini_imports(imported, root, (*chain, path))

    def once_in(self, folder: Path) -> str:
        return f"This file is loaded once the agent works on a file in {self._name_of(folder)}."

    def _name_of(self, folder: Path) -> str:
        return f"{folder.relative_to(self.top).as_posix()}/"


class _ClaudeCode:
    """It loads each file once, however often it is imported."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._seen: set[Path] = set()

    def reads(self) -> Iterator[Read]:
        checkout = self._checkout
        home = folder_from("CLAUDE_CONFIG_DIR", "~/.claude")
        yield from self._with_imports(home / "CLAUDE.md", is_global=True)
        yield from self._rules_in(home / "rules", is_global=True)
        folders = [*reversed(checkout.top.parents), checkout.top]
        own = [folder / name for folder in folders for name in _CLAUDE_NAMES]
        has_its_own = any(checkout.has(path) for path in own if path != home / "CLAUDE.md")
        for folder in folders:
            yield from self._with_imports(folder / "CLAUDE.md")
            yield from self._with_imports(folder / ".claude/CLAUDE.md")
            yield from self._rules_in(folder / ".claude/rules")
            yield from self._with_imports(folder / "CLAUDE.local.md")
        for folder in () if has_its_own else folders:
            yield from self._with_imports(folder / "AGENTS.md")
            yield from self._with_imports(folder / ".claude/AGENTS.md")
        for folder in checkout.subfolders:
            for name in _CLAUDE_NAMES if has_its_own else (*_CLAUDE_NAMES, "AGENTS.md"):
                yield from self._with_imports(folder / name, Fate.CONDITIONAL, checkout.once_in(folder))
        agents = checkout.top / "AGENTS.md"
        if checkout.has(agents) and real(agents) not in self._seen:
            note = "To load this file, add the line `@AGENTS.md` to CLAUDE.md."
            yield Read(agents, None, Fate.NOT_LOADED, note)

    def _rules_in(self, folder: Path, *, is_global: bool = False) -> Iterator[Read]:
        checkout = self._checkout
        if checkout.is_link_out(folder):
            yield _needs_approval(folder, 0)
        for path in checkout.files_in(folder):
            if path.suffix != ".md":
                continue
            if checkout.is_link_out(path):
                yield _needs_approval(path, 0)
                continue
            patterns = _paths_in_front_matter(checkout.text_of(path) or "")
            reads = self._with_imports(path, is_global=is_global)
            for read in reads:
                if patterns and read.path == path:  # what it imports is loaded all the same
                    note = (
                        "This file is loaded once the agent works on a file that matches "
                        f"{', '.join(patterns)}."
                    )
                    is_shared = path.is_relative_to(checkout.top)
                    yield Read(
                        path,
                        read.text,
                        Fate.CONDITIONAL,
                        note
                        if is_shared
                        else "This file is loaded only when the agent works on certain files.",
                    )
                else:
                    yield read

    def _with_imports(
        self, path: Path, fate: Fate = Fate.LOADED, note: str = "", depth: int = 0, *, is_global: bool = False
    ) -> Iterator[Read]:
        checkout = self._checkout
        if not checkout.has(path) or real(path) in self._seen:
            return
        self._seen.add(real(path))
        text = checkout.text_of(path)
        if text is None:
            yield Read(path, None, fate, _LINK_LEAVES if checkout.is_link_out(path) else note, depth)
            return
        yield Read(path, "\n".join(loaded_lines(text).values()).strip(), fate, note, depth)
        for each in claude_imports(text):
            written = Path.home() / each.path[2:] if each.path.startswith("~/") else each.path
            imported = Path(os.path.normpath(real(path).parent / written))
            if real(imported) in self._seen:
                continue
            is_text = imported.suffix.lower() in CLAUDE_IMPORTS
            if not (is_global or checkout.contains(imported)):
                if imported.suffix or checkout.has(imported):
                    yield _needs_approval(imported, depth + 1)
            elif not checkout.has(imported):
                if imported.suffix and is_text:
                    yield Read(imported, None, Fate.NOT_LOADED, _NO_FILE, depth + 1)
            elif not is_text or depth == _CLAUDE_DEPTH:
                why = (
                    f"Imports stop at a depth of {depth}."
                    if is_text
                    else "Claude Code imports only text files."
                )
                yield Read(imported, None, Fate.NOT_LOADED, why, depth + 1)
            else:
                yield from self._with_imports(imported, fate, depth=depth + 1, is_global=is_global)


def _needs_approval(path: Path, depth: int) -> Read:
    note = "This file is outside the repository, so it is loaded only for people who have allowed that."
    return Read(path, None, Fate.CONDITIONAL, note, depth)


def _paths_in_front_matter(text: str) -> list[str]:
    """The patterns of the files to which a rule is limited. Empty if it is for all."""
    front_matter = _FRONT_MATTER.match(text)
    try:
        given = value_at(yaml.load(front_matter[1], yaml.BaseLoader), "paths") if front_matter else None
    except (yaml.YAMLError, RecursionError):  # such as a pattern that starts with a star, and has no quotes
        given = "its paths" if front_matter and "paths:" in front_matter[1] else None
    listed = given if isinstance(given, list) else [given]
    patterns = [each for each in listed if each and isinstance(each, str)]
    return [] if set(patterns) == {"**"} else patterns


def _codex_settings(data: object) -> tuple[int, tuple[str, ...]]:
    limit = value_at(data, "project_doc_max_bytes")
    fallbacks = _file_names(value_at(data, "project_doc_fallback_filenames"))
    return limit if type(limit) is int and 0 <= limit < 10**9 else CODEX_BYTES, fallbacks


def _gemini_names(data: object) -> tuple[str, ...]:
    return _file_names(value_at(value_at(data, "context"), "fileName"))


def _file_names(given: object) -> tuple[str, ...]:
    listed = given if isinstance(given, list) else [given]
    return tuple(each for each in listed if isinstance(each, str) and is_plain_name(each.removeprefix(".")))


def _json_with_comments(text: str) -> object:
    return jsontext.parse(jsontext.strict_form(text), "settings.json")
