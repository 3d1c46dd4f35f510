"""The memory of one of Claude Code's subagents: for all projects, for one, or for one on this machine."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from memory.core import git
from memory.core.messages import short_path
from memory.core.runtimes import claude_settings
from memory.core.runtimes.base import Candidate, Delivery, Reach, Runtime
from memory.core.runtimes.claude_code import LINES, UNITS, ClaudeCode, CutIndex
from memory.core.runtimes.claude_projects import projects_of
from memory.core.runtimes.runtime_config import real
from memory.core.runtimes.topics import WithTopics
from memory.core.text import split_lines

_SHARED = "agent-memory"
_LOCAL = "agent-memory-local"


@dataclass(frozen=True)
class _Index(CutIndex):
    @classmethod
    def counted_lines(cls, text: str) -> dict[int, str]:
        """Front matter and comments stay in."""
        first = text[: len(text) - len(text.lstrip())].count("\n") + 1
        return dict(enumerate(split_lines(text.strip()), first))

    @classmethod
    def counts_carriage_returns(cls, text: str) -> bool:
        return True


@dataclass(frozen=True)
class ClaudeSubagent(WithTopics):
    name = "claude-subagent"
    title = "Claude Code subagent"
    release = ClaudeCode.release
    index_kind = _Index

    @classmethod
    def discover(cls) -> Iterator[Runtime]:
        settings = claude_settings.usual_file()
        parents = [settings.parent / _SHARED]
        for project in map(real, projects_of(settings.parent)):
            # A worktree has only a copy of the memory that is committed, which is listed once.
            parents += [git.project_of(project) / ".claude" / _SHARED, project / ".claude" / _LOCAL]
            if not git.is_checkout(project) and git.project_of(project) != project:
                parents.append(project / ".claude" / _SHARED)
        for parent in dict.fromkeys(parents):
            for folder in sorted(parent.glob("[!.]*")):
                # A repository could have a link here that leads to any folder of this machine.
                is_own = real(folder) == folder or parent.parent == settings.parent
                if is_own and any(folder.glob("[!.]*.md")):
                    yield cls(real(folder), settings)

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return cls.at(path).is_in_its_place()

    @classmethod
    def at(cls, path: Path) -> Runtime:
        return cls(path, claude_settings.usual_file())

    def is_in_its_place(self) -> bool:
        return self._is_for_all_projects or self.project is not None

    @property
    def _is_for_all_projects(self) -> bool:
        return self.folder.parent == real(self.config_path.with_name(_SHARED))

    @property
    def project(self) -> Path | None:
        parent = self.folder.parent
        is_laid_out = parent.name in (_SHARED, _LOCAL) and parent.parent.name == ".claude"
        return parent.parents[1] if is_laid_out and not self._is_for_all_projects else None

    @property
    def _scope(self) -> str:
        if self.folder.parent.name == _LOCAL:
            return "local"
        return "project" if self.project else "user"

    def candidate(self) -> Candidate:
        where = [self.project.name] if self.project else []
        if self._scope == "local":
            where.append("local")
        name = f"{self.title}: {self.folder.name}" + (f" ({', '.join(where)})" if where else "")
        suggested_id = "-".join(["claude", *where, self.folder.name])
        return Candidate(self, suggested_id, name, short_path(self.project) if self.project else "")

    def index_inputs(self) -> list[Path]:
        return claude_settings.inputs_for(self.config_path, self.project)

    def index_delivery(self) -> Delivery:
        settings = claude_settings.read(self.config_path, self.project)
        if settings.off_because:
            return Delivery(
                Reach.NEVER,
                f"The model does not get this memory, because {settings.off_because}.",
                settings.warnings,
            )
        reason = (
            f"If its definition has `memory: {self._scope}`, the subagent {self.folder.name} starts with "
            f"the first {LINES} lines, up to {UNITS:,} characters. Front matter and comments count towards "
            "that limit."
        )
        return Delivery(Reach.IN_PROMPT, reason, settings.warnings)

    def settings(self) -> dict[str, object]:
        return claude_settings.for_backup(self.config_path)
