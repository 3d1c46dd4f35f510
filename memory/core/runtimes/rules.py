"""A checkout's rules: the instruction files that people write, and that git reviews."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from memory.core.config.agent_config import Config
from memory.core.errors import InvalidInput
from memory.core.git import Repository, is_checkout
from memory.core.messages import short_path
from memory.core.projects import repository_of
from memory.core.prompt.counter import TokenCounter
from memory.core.prompt.cut import Cut, Gauge
from memory.core.runtimes import rules_surveyor
from memory.core.runtimes.base import Candidate, Delivery, Reach, Runtime, SingleFile
from memory.core.runtimes.rules_loading import CODEX_NAMES, Checkout
from memory.core.runtimes.rules_survey import Survey, Surveyed
from memory.core.runtimes.rules_surveyor import FOLDERS, OTHER_FILES, SHARED_NAMES
from memory.core.runtimes.runtime_config import real
from memory.core.runtimes.size_limits import lost_between, measured
from memory.core.text import Decoded, with_lf


@dataclass(frozen=True)
class _CutByCodex(Delivery):
    def cut(self, text: str, file: Decoded, budget: int, counter: TokenCounter) -> Cut:
        data = file.encode(text)
        gauges = [Gauge(len(data), self.limit, "byte")]
        if len(data) <= self.limit:
            return measured(text, text, counter, gauges)
        given = with_lf(data[: self.limit].decode("utf-8-sig", errors="ignore").removesuffix("\r"))
        lost, fragment, _ = lost_between(text, given)
        return replace(measured(text, given, counter, gauges), dropped_lines=lost, fragment=fragment)


@dataclass(frozen=True)
class MayHoldRules(SingleFile):
    """The base of the runtimes whose files may be rules. `path` is the main file."""

    @property
    def works_in(self) -> Path:
        return self.folder

    @property
    def repository(self) -> Repository | None:
        """The checkout on this machine whose rules these are."""
        raise NotImplementedError

    @property
    def _key(self) -> str:
        return f"{self.name} {self.path}"

    def inputs(self, memory: str) -> list[Path]:
        return [rules_surveyor.path_for(self._key)] if self.repository else []

    def watched(self) -> list[Path]:
        """git makes a lock file in its own folder for each commit, pull and change of branch."""
        repository = self.repository
        if repository is None:
            return []
        folders = {(self.folder / name).parent for name in self.memories()}
        return [repository.git_dir, *sorted({repository.top, *folders})]

    def delivery(self, memory: str, config: Config) -> Delivery:
        file = self.survey.files.get(memory) if self.survey else None
        room = file.codex_room if file else None
        if (file is None or not file.digest) and memory in CODEX_NAMES and (repository := self.repository):
            room = dict(Checkout(repository.top).codex_files(self.folder)).get(self.folder / memory)
        if room is not None:
            reason = f"Codex reads the first {room:,} bytes of this file, and leaves out the rest."
            return _CutByCodex(Reach.IN_PROMPT, reason, limit=room)
        if file and file.conditional:
            reason = "Claude Code, Codex and Gemini CLI do not load this file when a session starts."
            return Delivery(Reach.ON_DEMAND, reason)
        if file and file.digest and self.survey and self.survey.loads:
            reason = (
                "This is the file without its imports. “What really loads” shows all that each client loads."
            )
            return Delivery(Reach.IN_PROMPT, reason)
        return Delivery(Reach.IN_PROMPT, "We know of no limit on this file, so all of it is shown.")


@dataclass(frozen=True)
class Rules(MayHoldRules):
    name = "rules"
    title = "Rules"
    holds_all_rules = True
    fitting_advice = (
        "Move rules that only one folder needs to an AGENTS.md in that folder, and move details to linked "
        "files. Or have everyone raise `project_doc_max_bytes` in Codex's config.toml."
    )

    @classmethod
    def of_checkout(cls, folder: Path) -> "Rules | None":
        """None if the folder is in no repository, or that has no rules at its top. git is not asked."""
        repository = repository_of(folder)
        if repository is None:
            return None
        top = repository.top
        if not any(os.path.lexists(top / name) for name in (*SHARED_NAMES, *OTHER_FILES, *FOLDERS)):
            return None
        paths = [top / name for name in SHARED_NAMES]
        main = next((path for path in paths if os.path.lexists(path) and real(path) == path), paths[0])
        return cls(main, main)

    @classmethod
    def at(cls, path: Path) -> Runtime:
        if rules := cls.of_checkout(path):
            return rules
        raise InvalidInput(
            f"{path} is not in a git repository with a CLAUDE.md, AGENTS.md, GEMINI.md or rules folder. "
            "Name a checkout that has one, or add a single file with `--runtime markdown`."
        )

    @classmethod
    def example(cls, folder: Path, texts: dict[str, str]) -> "Rules":
        """For the example project, which has no repository. The first of its files is the main one."""
        main = folder / next(iter(texts))
        rules = cls(main, main)
        rules_surveyor.store_example(rules._key, texts)
        return rules

    def is_memory_folder(self) -> bool:
        return self.main in SHARED_NAMES and self.repository is not None

    def candidate(self) -> Candidate:
        name = self.folder.name
        return Candidate(self, f"rules-{name}", f"{self.title}: {name}", short_path(self.folder))

    @property
    def project(self) -> Path:
        return self.folder

    @property
    def repository(self) -> Repository | None:
        repository = Repository.holding(self.folder) if self.reported is None else None
        return repository if repository and repository.top == self.folder else None

    @property
    def survey(self) -> Survey:
        if self.reported is not None:
            return self.reported
        stored = rules_surveyor.stored(self._key)
        return stored if stored and (stored.example or is_checkout(self.folder)) else Survey()

    def refresh(self) -> None:
        if repository := self.repository:
            rules_surveyor.refresh(self._key, repository)

    def watched(self) -> list[Path]:
        settings = self.folder / ".claude"
        return [*super().watched(), *filter(os.path.lexists, [settings, settings / "rules"])]

    def memories(self) -> list[str]:
        names = self.survey.files if self.reported is None else self._in_the_mirror()
        return [self.main, *sorted(name for name in names if name != self.main and self.may_have(name))]

    def _in_the_mirror(self) -> Iterator[str]:
        for parent, _, names in os.walk(self.folder):
            yield from (Path(parent, name).relative_to(self.folder).as_posix() for name in names)

    def may_have(self, name: str) -> bool:
        return rules_surveyor.is_markdown_name(name)

    def name_of(self, file: Path) -> str | None:
        """A file that the rules only import may be another agent's memory too."""
        name = super().name_of(file)
        is_personal = file.name in rules_surveyor.PERSONAL_NAMES and name not in self.survey.files
        return name if name and rules_surveyor.is_rules_name(name) and not is_personal else None

    def reads(self, memory: str) -> bool:
        if self.reported is not None:
            return True
        path = self.folder / memory
        return memory in self.survey.files and real(path) == path

    def rules_file(self, memory: str) -> Surveyed:
        return self.survey.files.get(memory, Surveyed())

    def check_config_writable(self) -> None:
        raise InvalidInput("Rules have no config, and nothing would read that setting.")
