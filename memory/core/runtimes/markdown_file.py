"""Any markdown file. One that git tracks under a name such as CLAUDE.md is among a project's rules."""

from dataclasses import dataclass
from pathlib import Path

from memory.core.errors import InvalidInput
from memory.core.git import Repository
from memory.core.messages import short_path
from memory.core.projects import repository_of
from memory.core.runtimes import rules_surveyor
from memory.core.runtimes.base import Candidate, Runtime
from memory.core.runtimes.markdown_folder import MarkdownFolder
from memory.core.runtimes.registry import PLAIN_FILE
from memory.core.runtimes.rules import MayHoldRules
from memory.core.runtimes.rules_survey import Survey, Surveyed


@dataclass(frozen=True)
class MarkdownFile(MayHoldRules):
    name = PLAIN_FILE
    title = "Markdown"

    @classmethod
    def at(cls, path: Path) -> Runtime:
        if MarkdownFolder.recognises(path):
            return MarkdownFolder.at(path)
        raise InvalidInput(
            f"{path} is a folder. Name one markdown file in it, or add all of them with `--runtime "
            f"{MarkdownFolder.name}`."
        )

    @property
    def repository(self) -> Repository | None:
        if self.reported is not None or not rules_surveyor.is_rules_name(self.path.as_posix()):
            return None
        return repository_of(self.folder)

    @property
    def survey(self) -> Survey | None:
        if self.repository is None:
            return self.reported
        # Until git has been asked, the file is taken to be tracked.
        return rules_surveyor.stored(self._key) or Survey({self.main: Surveyed()})

    def refresh(self) -> None:
        if repository := self.repository:
            rules_surveyor.refresh(self._key, repository, only=self.path)

    def rules_file(self, memory: str) -> Surveyed | None:
        survey = self.survey
        return survey.files.get(memory) if survey else None

    def candidate(self) -> Candidate:
        name = f"{self.folder.name}/{self.main}"
        return Candidate(self, name.lower(), name, short_path(self.folder))

    def check_config_writable(self) -> None:
        raise InvalidInput("A markdown file has no config, and nothing would read that setting.")
