"""Runs git read-only, with a timeout, and without running any program that a git config names.

Finding a repository and taking its stamp only look at files. `ask` starts a process, so do not call it during
a tool call or a turn, under a lock or in a transaction, and cache its answer by the stamp.
"""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from memory.core import files
from memory.core.errors import Unreadable

SECONDS = 20

_PLAIN_DIFFS = ("--no-ext-diff", "--no-textconv")
# The commands that may be asked, with the options that they always get. None reads the contents of the
# working tree, as `status`, `diff`, `blame` and `ls-files --modified` do, because that runs filters.
_COMMANDS = {
    "cat-file": (),
    "check-ignore": (),
    "count-objects": (),
    "diff-tree": _PLAIN_DIFFS,
    "for-each-ref": (),
    "log": (*_PLAIN_DIFFS, "--no-show-signature", "--no-color", "--format=medium"),
    "ls-files": (),
    "ls-tree": (),
    "merge-base": (),
    "remote": (),
    "rev-list": (),
    "rev-parse": (),
}
_SETTINGS = ("core.fsmonitor=", f"core.hooksPath={os.devnull}", "core.quotePath=false", "log.follow=false")
_VARIABLES = {
    "GIT_ALLOW_PROTOCOL": "",  # blocks all transports, for a git too old for the next variable
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
_KEPT_VARIABLES = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")


@dataclass(frozen=True)
class Repository:
    """One worktree of a repository."""

    top: Path
    git_dir: Path  # this worktree's HEAD and index
    common_dir: Path  # what all its worktrees share

    @classmethod
    def holding(cls, folder: Path) -> "Repository | None":
        """The innermost repository that contains the folder."""
        top = next(filter(is_checkout, (folder, *folder.parents)), None)
        if top is None:
            return None
        git_dir = _named_in(top / ".git", "gitdir: ") or top / ".git"
        return cls(top, git_dir, _named_in(git_dir / "commondir") or git_dir)

    @property
    def main_worktree(self) -> Path:
        if self.common_dir == self.git_dir:  # this is also true of a submodule
            return self.top
        return self.common_dir.parent if self.common_dir.name == ".git" else self.common_dir

    @property
    def watched(self) -> list[Path]:
        """The files of which at least one changes whenever HEAD, the index or a remote changes."""
        own = ("HEAD", "index", "logs/HEAD", "reftable")
        common = ("config", "refs/heads", "packed-refs")
        return [*(self.git_dir / name for name in own), *(self.common_dir / name for name in common)]

    def stamp(self) -> tuple[files.Stamp | None, ...]:
        return tuple(map(files.stamp, self.watched))

    def ask(
        self,
        command: str,
        *arguments: str,
        stdin: str = "",
        ok: tuple[int, ...] = (0,),
        seconds: float = SECONDS,
    ) -> str | None:
        """Return git's output, or None if git is missing, times out, or exits with a status not in `ok`.

        The command runs in `top`, and paths are literal, not patterns. Put `--` before paths. Line ends are
        kept, and bytes that are not UTF-8 are kept as surrogates.
        """
        options = _COMMANDS[command]
        program = shutil.which("git")
        if program is None:
            return None
        # Inside a git hook, variables such as GIT_DIR would lead to another repository.
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("GIT_") or name in _KEPT_VARIABLES
        }
        start = [program, "--no-pager", *(word for each in _SETTINGS for word in ("-c", each))]
        if command != "check-ignore":  # check-ignore refuses this option
            start.append("--literal-pathspecs")
        try:
            done = subprocess.run(
                [*start, command, *options, *arguments],
                cwd=self.top,
                env={**inherited, **_VARIABLES, "GIT_CEILING_DIRECTORIES": str(self.top.parent)},
                input=stdin.encode(errors="surrogateescape"),
                capture_output=True,
                timeout=seconds,
                check=False,
            )
        except (OSError, ValueError, subprocess.TimeoutExpired):
            return None
        return done.stdout.decode(errors="surrogateescape") if done.returncode in ok else None


def is_checkout(folder: Path) -> bool:
    """Whether the folder is the top of a repository or of one of its worktrees."""
    return os.path.lexists(folder / ".git")


def project_of(folder: Path) -> Path:
    """The top of the main worktree of the folder's repository. Outside a repository, the folder itself."""
    repository = Repository.holding(folder)
    return repository.main_worktree if repository else folder


def worktrees_of(checkout: Path) -> list[Path]:
    """The other worktrees that a repository lists. A deleted one stays listed until it is pruned."""
    links = map(_named_in, sorted(checkout.glob(".git/worktrees/*/gitdir")))
    return [link.parent for link in links if link]


def _named_in(file: Path, prefix: str = "") -> Path | None:
    """The folder that one of git's files points to."""
    try:
        contents = files.read(file)
    except Unreadable:  # such as a `.git` that is a folder
        return None
    line = os.fsdecode(contents.data).partition("\n")[0].rstrip("\r") if contents else ""
    if not (line and line.startswith(prefix) and line.isprintable()):
        return None
    return Path(os.path.realpath(file.parent / line.removeprefix(prefix)))
