"""Claude Code's auto memory: an index that goes into each session, and topics that it links to."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from memory.core import git
from memory.core.caches import by_text
from memory.core.markdown.elements import elements
from memory.core.messages import quoted, short_path
from memory.core.prompt.counter import TokenCounter
from memory.core.prompt.cut import Cut, Gauge
from memory.core.runtimes import claude_settings
from memory.core.runtimes.base import NO_CONFIG, Candidate, Delivery, Reach, Runtime, orphaned
from memory.core.runtimes.claude_projects import SLUG, Place, place_of, projects_of, slug_of
from memory.core.runtimes.runtime_config import real
from memory.core.runtimes.size_limits import lost_between, measured
from memory.core.runtimes.topics import Index, WithTopics
from memory.core.text import Decoded, split_lines, utf16_length, utf16_slice, with_lf

LINES = 200
UNITS = 25_000  # UTF-16 code units, which messages call characters

_FRONT_MATTER = re.compile(r"---\s*\n.*?---\s*", re.DOTALL)
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)


@dataclass(frozen=True)
class CutIndex(Index):
    @classmethod
    def counted_lines(cls, text: str) -> dict[int, str]:
        return loaded_lines(text)

    @classmethod
    def counts_carriage_returns(cls, text: str) -> bool:
        """Claude Code drops them when it removes comments, so they count only in a text with no comment."""
        return "<!--" not in text

    @classmethod
    def _counted(cls, text: str, file: Decoded) -> str:
        whole = "\n".join(cls.counted_lines(text).values()).strip()
        return file.with_line_ends(whole) if cls.counts_carriage_returns(text) else whole

    @classmethod
    def delivered(cls, text: str, file: Decoded) -> str:
        given = "\n".join(cls._counted(text, file).split("\n")[:LINES])
        if utf16_length(given) > UNITS:
            given = utf16_slice(given, 0, UNITS + 1).rpartition("\n")[0] or utf16_slice(given, 0, UNITS)
        return with_lf(given.removesuffix("\r"))

    def cut(self, text: str, file: Decoded, budget: int, counter: TokenCounter) -> Cut:
        loaded = self.counted_lines(text)
        numbers = list(loaded)
        counted = self._counted(text, file)
        whole = with_lf(counted)
        given = self.delivered(text, file)
        lost, fragment, _ = lost_between(whole, given)
        dropped = range(numbers[lost[0] - 1], numbers[-1] + 1) if lost else range(0)
        written = (number for number, line in enumerate(split_lines(text), 1) if line.strip())
        ignored = [number for number in written if number not in loaded and number not in dropped]
        gauges = Gauge(len(loaded), LINES, "line"), Gauge(utf16_length(counted), UNITS, "character")
        cut = measured(whole, given, counter, gauges, ignored)
        return replace(cut, dropped_lines=tuple(dropped), fragment=fragment)


@dataclass(frozen=True)
class ClaudeCode(WithTopics):
    name = "claude-code"
    title = "Claude Code"
    release = "2.1.358"
    index_kind = CutIndex
    has_common_file_names = True

    @classmethod
    def discover(cls) -> Iterator[Runtime]:
        settings = claude_settings.usual_file()
        usual = map(real, sorted(settings.parent.glob("projects/*/memory")))
        folders = dict.fromkeys([*usual, *_moved_folders(settings)])
        return (cls(folder, settings) for folder in folders if any(folder.glob("[!.]*.md")))

    @classmethod
    def recognises(cls, path: Path) -> bool:
        if path.name == "memory":
            return _is_under_projects(path) or (path / "MEMORY.md").is_file()
        return _is_under_projects(path / "memory") and (path / "memory/MEMORY.md").is_file()

    @classmethod
    def at(cls, path: Path) -> Runtime:
        """`path` is a memory folder, the one above that under `projects`, or any folder of a project."""
        below = cls._in(path / "memory")
        if _is_under_projects(below.folder):
            return replace(below, path=real(below.folder))
        if (named := cls._in(path)).is_memory_folder():
            return named
        settings = claude_settings.usual_file()
        project = git.project_of(path)
        usual = real(settings.parent / "projects" / slug_of(project) / "memory")
        return cls(claude_settings.read(settings, project).moved_to or usual, settings)

    @classmethod
    def holding(cls, file: Path) -> Runtime:
        return cls._in(file.parent)

    @classmethod
    def _in(cls, folder: Path) -> "ClaudeCode":
        if _is_under_projects(folder):
            return cls(folder, folder.parents[2] / "settings.json")
        return cls(folder, claude_settings.usual_file())

    def is_in_its_place(self) -> bool:
        linked = map(real, self.config_path.parent.glob("projects/*/memory"))
        return (
            _is_under_projects(self.folder)
            or self.folder in linked
            or self.folder in _moved_folders(self.config_path)
        )

    def candidate(self) -> Candidate:
        place = self._place
        description = short_path(place.path) if place.path else ""
        return Candidate(self, f"claude-{place.name}", f"{self.title}: {place.name}", description)

    @property
    def project(self) -> Path | None:
        """None if committed settings moved the memory: `sync --under` must not send what they name."""
        project = self._place.path
        if project is None or _is_under_projects(self.folder) or self.folder.is_relative_to(project):
            return project
        moved_by = claude_settings.read(self.config_path, project).moved_by
        return None if moved_by == project / ".claude/settings.json" else project

    @property
    def works_in(self) -> Path | None:
        place = self._place
        return place.repository if place.gone else place.path

    @property
    def _place(self) -> Place:
        if self.config_path.name == NO_CONFIG:
            return Place(self.folder.name)
        if SLUG.fullmatch(self._project_slug):
            return place_of(self._project_slug, self.config_path.parent)
        if project := _moved_folders(self.config_path).get(self.folder):
            return Place(project.name, project, watched=(project,))
        return Place(self._project_slug)

    @property
    def _project_slug(self) -> str:
        return self.folder.parent.name if self.folder.name == "memory" else self.folder.name

    def moved_with(self, old_home: Path, home: Path) -> Runtime:
        old, slug = slug_of(old_home), self._project_slug
        if self.folder.parent.parent.name != "projects" or not f"{slug}-".startswith(f"{old}-"):
            return self
        return replace(self, path=self.folder.parents[1] / (slug_of(home) + slug[len(old) :]) / "memory")

    def settings(self) -> dict[str, object]:
        return claude_settings.for_backup(self.config_path)

    def index_inputs(self) -> list[Path]:
        if self.config_path.name == NO_CONFIG:
            return []
        place = self._place
        return [*claude_settings.inputs_for(self.config_path, place.path), *place.watched]

    def index_delivery(self) -> Delivery:
        place = self._place
        settings = claude_settings.read(self.config_path, place.path)
        if place.gone and settings.moved_to != self.folder and not settings.off_because:
            return orphaned(short_path(place.path) if place.path else quoted(place.name))
        unread_because = settings.off_because
        if settings.moved_by and settings.moved_to and settings.moved_to != self.folder:
            unread_because = (
                f"autoMemoryDirectory in {short_path(settings.moved_by)} has moved the memory to "
                f"{short_path(settings.moved_to)}"
            )
        elif place.path and not settings.moved_to:
            top = git.project_of(place.path)
            if top != place.path and git.is_checkout(top):
                unread_because = (
                    f"Claude Code uses the memory of {short_path(top)} in all of that repository's folders "
                    "and worktrees"
                )
        if unread_because:
            return Delivery(
                Reach.NEVER,
                f"The model does not get this memory, because {unread_because}.",
                settings.warnings,
            )
        reason = (
            f"Claude Code loads the first {LINES} lines when a session starts, up to {UNITS:,} characters. "
            "Front matter and comment blocks are skipped. If lines are left out, Claude Code warns the "
            "model but does not warn you."
        )
        is_copy = self.config_path.name == NO_CONFIG
        if not (is_copy or place.path or settings.moved_to or self.is_in_its_place()):
            reason += (
                " Claude Code reads this folder only if autoMemoryDirectory names it, and we found no such "
                "setting."
            )
        return Delivery(Reach.IN_PROMPT, reason, settings.warnings)


def _moved_folders(user_file: Path) -> dict[Path, Path | None]:
    """The folders that settings name, each with the project whose settings do, or None for all projects."""
    moved: dict[Path, Path | None] = {}
    if for_all := claude_settings.read(user_file, None).moved_to:
        moved[for_all] = None
    for project in projects_of(user_file.parent):
        folder = claude_settings.read(user_file, project).moved_to
        if folder is None or folder in moved:
            continue
        # A repository's settings can name any folder, so it must also look like a memory folder.
        if (folder / "MEMORY.md").is_file() and not (
            git.is_checkout(folder) or real("~").is_relative_to(folder)
        ):
            moved[folder] = git.project_of(project)
    return moved


def _is_under_projects(folder: Path) -> bool:
    """Whether it is `projects/SLUG/memory`. The slug tells it from a person's own `projects` folder."""
    is_laid_out = folder.name == "memory" and folder.parent.parent.name == "projects"
    return is_laid_out and bool(SLUG.fullmatch(folder.parent.name))


@by_text
def loaded_lines(text: str) -> dict[int, str]:
    """The lines that count towards the limits, by their numbers."""
    if front_matter := _FRONT_MATTER.match(text):
        text = "\n" * front_matter[0].count("\n") + text[front_matter.end() :]
    lines = dict(enumerate(split_lines(text), 1))
    nested_until = 0
    for tag, first, last in elements(text) if "<!--" in text else ():
        if isinstance(tag, dict) and tag.keys() & {"List", "BlockQuote"}:
            nested_until = max(nested_until, last)
        elif tag == "HtmlBlock" and first > nested_until and lines[first].lstrip().startswith("<!--"):
            _drop_comments(lines, first, last)
    written = [number for number, line in lines.items() if line.strip()]
    return {number: line for number, line in lines.items() if written and written[0] <= number <= written[-1]}


def _drop_comments(lines: dict[int, str], first: int, last: int) -> None:
    """Text after a comment stays. If the block has none, the blank lines after the block go too."""
    block = "\n".join(lines[number] for number in range(first, last + 1))
    rest = _COMMENT.sub("", block)
    if rest == block:  # it is never closed
        return
    for number in range(first, last + 1):
        del lines[number]
    if rest.strip():
        kept = rest.split("\n")
        others = sorted([*lines.items(), *enumerate(kept, last - len(kept) + 1)])
        lines.clear()
        lines.update(others)
        return
    while lines.get(last := last + 1) == "":
        del lines[last]
