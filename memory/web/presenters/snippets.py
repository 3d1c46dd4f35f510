"""The parts of every set-up: the agent and machine that it is for, and steps that are ready to paste."""

import hashlib
import re
import shlex
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urljoin

from django.urls import reverse

from memory.web.presenters import install_info

PLACEHOLDER = "YOUR_TOKEN"

_PLAIN_WORD = re.compile("(--)?[a-z][a-z-]*")
_POWERSHELL_QUOTES = re.compile("['‘’‚‛]")


@dataclass(frozen=True)
class Snippet:
    name: str
    title: str
    about: str
    code: str
    example_lines: frozenset[int] = frozenset()  # indexes of lines that stand for the person's own program

    @property
    def lines(self) -> list[tuple[str, bool]]:
        """Each line with its line break, and whether it is part of the set-up."""
        lines = self.code.splitlines(keepends=True)
        return [(line, index not in self.example_lines) for index, line in enumerate(lines)]


@dataclass(frozen=True)
class Target:
    """The agent to connect, and the machine that its client runs on."""

    agent_id: str
    url: str
    token: str
    here: bool  # on the server's own machine
    windows: bool
    user_number: int | None  # set if the set-up is for one of the agent's users
    tools: Literal["memory", "all"]

    @property
    def direct(self) -> bool:
        """Whether commands work on the files, with no server. Only a token can bind them to a user."""
        return self.here and self.user_number is None and install_info.is_all_in_folders()

    @property
    def program(self) -> str | None:
        """The command's path, if it is installed there already."""
        return install_info.program() if self.here else None

    @property
    def token_name(self) -> str:
        """A name that differs for each token, so that one set-up never overwrites another's token."""
        digest = hashlib.sha256(repr((self.url, self.agent_id, self.user_number, self.token)).encode())
        return f"token-{digest.hexdigest()[:10]}"

    def quoted(self, word: str) -> str:
        """Quote the word for that machine's shell."""
        if self.windows:
            return word if _PLAIN_WORD.fullmatch(word) else powershell_quoted(word)
        return shlex.quote(word)

    def command_line(self, program: str, *arguments: str) -> str:
        return " ".join([program, *map(self.quoted, arguments)])


def download_url(server_url: str, file_name: str) -> str:
    return urljoin(server_url, reverse("package", args=[file_name]))


def powershell_quoted(word: str) -> str:
    return "'" + _POWERSHELL_QUOTES.sub(r"\g<0>\g<0>", word) + "'"
