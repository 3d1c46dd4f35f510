"""Which paths a commit has, and whether a path that it lacks was removed or renamed."""

import posixpath
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from memory.core.git import Repository

MOST_COMMITS = 20_000  # older commits are not searched, so that git answers in time

_MOST_RENAMES = 20  # how many renames of one path are followed
_SUBMODULE = "160000"
_FEWEST_MOVED = 3  # with fewer moved files, the files that a folder lost earlier count against a rename


class GitFailed(Exception):
    """git is missing, refused the repository, or took too long."""


@dataclass(frozen=True)
class Fate:
    commit: str = ""  # the commit that removed or renamed the path. Empty if git never had the path
    new_name: str = ""


@dataclass(frozen=True)
class History:
    """The history of one commit. Paths are relative to the repository's top, with no trailing slash.

    git runs when an answer is first needed, so any method may raise `GitFailed`.
    """

    repository: Repository
    head: str
    _renames: dict[str, dict[str, str]] = field(default_factory=dict, compare=False)  # by commit

    def has(self, path: str) -> bool:
        """Whether the commit has this path. Any path inside a submodule is assumed to exist."""
        parts = path.split("/")
        folders = ("/".join(parts[:end]) for end in range(1, len(parts)))
        return path in self._modes or any(self._modes.get(folder) == _SUBMODULE for folder in folders)

    def has_one_ending_in(self, path: str) -> bool:
        return f"/{path}\0" in self._listing

    def fate(self, path: str) -> Fate | None:
        """What became of a path that the head lacks. None if no earlier commit had the path either."""
        commit = None
        for _ in range(_MOST_RENAMES):
            if (step := self._last_step(path)) is None:
                break
            commit, path = step.commit, step.new_name
            if not path or path in self._modes:
                return step
        return Fate(commit) if commit else None

    def _last_step(self, path: str) -> Fate | None:
        if commit := self._removals.get(path):
            return Fate(commit, self._renames_in(commit).get(path, ""))
        if path not in self._folders_with_removals:
            return None
        inside = {old: commit for old, commit in self._removals.items() if old.startswith(f"{path}/")}
        commit = next(iter(inside.values()))
        last_files = [old for old in inside if inside[old] == commit]
        # A folder was renamed if most of its files moved to one other folder and kept their names.
        new_folders: Counter[str] = Counter()
        for old in last_files:
            new, name = self._renames_in(commit).get(old, ""), old.removeprefix(path)
            if new.endswith(name):
                new_folders[new.removesuffix(name)] += 1
        folder, moved = max(new_folders.items(), key=lambda each: each[1], default=("", 0))
        is_renamed = 2 * moved > (len(last_files) if moved >= _FEWEST_MOVED else len(inside))
        return Fate(commit, folder if is_renamed else "")

    @cached_property
    def _listing(self) -> str:
        return self._ask("ls-tree", "-r", "-t", "-z", self.head)

    @cached_property
    def _modes(self) -> dict[str, str]:
        return {entry.partition("\t")[2]: entry[:6] for entry in self._listing.split("\0")[:-1]}

    @cached_property
    def _removals(self) -> dict[str, str]:
        """For each removed file, the latest commit that removed or renamed it. The latest come first."""
        commits = self._ask("rev-list", "--no-merges", f"--max-count={MOST_COMMITS}", self.head, "--")
        options = "--stdin", "-r", "-z", "--name-status", "--no-renames", "--diff-filter=D"
        words = iter(self._ask("diff-tree", *options, stdin=commits).split("\0"))
        removals: dict[str, str] = {}
        commit = ""
        for word in words:
            if word == "D":
                removals.setdefault(next(words), commit)
            else:
                commit = word
        return removals

    @cached_property
    def _folders_with_removals(self) -> set[str]:
        folders: set[str] = set()
        for path in self._removals:
            while (path := posixpath.dirname(path)) and path not in folders:
                folders.add(path)
        return folders

    def _renames_in(self, commit: str) -> dict[str, str]:
        if commit not in self._renames:
            options = "-r", "-z", "--no-commit-id", "--name-status", "--diff-filter=R", "--no-rename-empty"
            answer = self.repository.ask("diff-tree", *options, "-M", commit, "--")
            if answer is None:  # a partial clone lacks old contents, so it can find only exact renames
                answer = self._ask("diff-tree", *options, "-M100%", commit, "--")
            words = answer.split("\0")
            self._renames[commit] = dict(zip(words[1::3], words[2::3], strict=True))
        return self._renames[commit]

    def _ask(self, command: str, *arguments: str, stdin: str = "") -> str:
        answer = self.repository.ask(command, *arguments, stdin=stdin)
        if answer is None:
            raise GitFailed
        return answer


def of_head(repository: Repository) -> History:
    """The history of the branch that is checked out. Removals on other branches do not count."""
    head = repository.ask("rev-parse", "--verify", "--quiet", "HEAD^{commit}")
    if head is None:
        raise GitFailed
    return _cached_history(repository, head.strip(), is_shallow(repository))


def of_default_branch(repository: Repository) -> History | None:
    """The local branch that the remote calls its default, or else `main` or `master`."""
    patterns = "refs/remotes/origin/HEAD", "refs/heads"
    listed = repository.ask("for-each-ref", "--format=%(refname) %(objectname) %(symref)", *patterns) or ""
    refs = {name: rest for name, *rest in (line.split(" ") for line in listed.split("\n") if line)}
    default = refs.get(patterns[0], ["", ""])[1].removeprefix("refs/remotes/origin/")
    for name in (f"refs/heads/{default}", patterns[0], "refs/heads/main", "refs/heads/master"):
        if name in refs:
            return _cached_history(repository, refs[name][0], is_shallow(repository))
    return None


def is_shallow(repository: Repository) -> bool:
    return (repository.common_dir / "shallow").exists()


@lru_cache(maxsize=8)  # each entry holds all the paths of a repository
def _cached_history(repository: Repository, head: str, _is_shallow: bool) -> History:
    return History(repository, head)
