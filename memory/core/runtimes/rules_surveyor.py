"""Making the survey of a checkout on this machine, and keeping it in the data folder.

Only `refresh` asks git, and only if something has changed. Everything else reads the stored survey, so a
tool call, a write under its lock and the library can all tell what git tracks.
"""

import json
import shutil
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from itertools import chain
from pathlib import Path, PurePosixPath

from memory.core import files
from memory.core.environment import environment
from memory.core.errors import Unreadable
from memory.core.git import Repository
from memory.core.messages import short_path
from memory.core.prompt.counter import counter_for
from memory.core.runtimes.base import is_plain_name
from memory.core.runtimes.rules_loading import Checkout, Read
from memory.core.runtimes.rules_survey import CLIENTS, MOST_FILES, Entry, Fate, Load, Survey, Surveyed
from memory.core.runtimes.runtime_config import real
from memory.core.text import decode, printable, version_of

# At the top of a checkout, the first of these that exists is the agent's main file.
SHARED_NAMES = ("CLAUDE.md", "AGENTS.md", "GEMINI.md")
PERSONAL_NAMES = ("CLAUDE.local.md", "AGENTS.override.md")  # rules only if someone has committed them
FOLDERS = (".claude/rules", ".cursor/rules", ".github/instructions", ".windsurf/rules", ".clinerules")
OTHER_FILES = (".claude/CLAUDE.md", ".claude/AGENTS.md", ".github/copilot-instructions.md")

_SUFFIXES = (".md", ".markdown", ".mdc", ".mdx")
_SIGNS_OF_A_MERGE = (
    "MERGE_HEAD",
    "rebase-merge/onto",
    "rebase-apply/next",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
)


@dataclass(frozen=True)
class _Stored:
    survey: Survey
    looked_at: list[str]
    stamps: str  # a digest of those paths' stamps. Empty if one was too fresh to be trusted


def is_rules_name(name: str) -> bool:
    """Whether a path, with slashes, is that of an instruction file."""
    path = f"/{name}"
    is_named = path.endswith(tuple(f"/{each}" for each in (*SHARED_NAMES, *PERSONAL_NAMES, *OTHER_FILES)))
    return is_named or (path.endswith(_SUFFIXES) and any(f"/{folder}/" in path for folder in FOLDERS))


def is_markdown_name(name: str) -> bool:
    """Whether it names a markdown file within a checkout. It may be hidden, but is none of git's own."""
    parts = name.split("/")
    is_plain = all(is_plain_name(part.removeprefix(".")) and part.lower() != ".git" for part in parts)
    return is_plain and name.lower().endswith(_SUFFIXES) and len(name) < 1_000


def path_for(key: str) -> Path:
    return environment().data_dir / "rules" / f"{version_of(key)}.json"


def stored(key: str) -> Survey | None:
    found = _stored(path_for(key))
    return found.survey if found else None


def refresh(key: str, repository: Repository, only: Path | None = None) -> None:
    """Survey the checkout again if anything has changed. With `only`, the agent has just that file."""
    path = path_for(key)
    before = _stored(path)
    if before and before.stamps == _digest(map(files.stamp, before.looked_at)):
        return
    git_stamps = dict(zip(repository.watched, repository.stamp(), strict=True))
    git_stamp = _digest(git_stamps.values())
    tracked = _tracked(repository, git_stamp)
    if tracked is None and before:
        return  # git has failed or is not on the PATH, so what it said last still stands
    top = repository.top
    rules = sorted(filter(is_rules_name, tracked or ()), key=lambda name: (name.count("/"), name))
    subfolders = {top / PurePosixPath(name).parent for name in rules if "/." not in f"/{name}"} - {top}
    checkout = Checkout(top, sorted(subfolders)[:MOST_FILES])
    reads = {client: checkout.loaded_by(client) for client in CLIENTS}
    known = before.survey.files if before else {}
    folder = only.parent if only else top
    if only is None:
        names = _rules_among(repository, git_stamp, checkout, reads, tracked or frozenset(), rules)
    else:
        name = only.relative_to(top).as_posix()
        # The file counts as tracked on a branch that lacks it, and when git gave no answer.
        is_away = only.name in known and not checkout.has(only)
        is_tracked = bool(shutil.which("git")) if tracked is None else name in tracked or is_away
        names = [name] if is_tracked else []
    reads_of = defaultdict(list)
    for read in chain.from_iterable(reads.values()):
        reads_of[real(read.path)].append(read)
    committed = staged = _texts_at(repository, git_stamp, "HEAD", tuple(names))
    if any(checkout.has(repository.git_dir / name) for name in _SIGNS_OF_A_MERGE):
        staged = _texts_at(repository, git_stamp, ":0", tuple(names))  # a file in conflict has no such text
    surveyed = {}
    for name, (digest, crlf), (staged_digest, _) in zip(names, committed, staged, strict=True):
        memory = (top / name).relative_to(folder).as_posix()
        last = known.get(memory)
        file = last if last and last.digest == digest else _last_commit(repository, name, digest)
        own = reads_of[top / name]
        surveyed[memory] = replace(
            file,
            crlf=crlf,
            merging=staged_digest != digest,
            codex_room=next((read.codex_room for read in own if read.codex_room is not None), None),
            conditional=not any(read.fate in (Fate.LOADED, Fate.CUT) for read in own),
        )
    counter = counter_for()
    memories = {folder / memory: memory for memory in surveyed}
    loads = []
    for client, each in reads.items() if tracked is not None else ():
        entries = (
            Entry(
                printable(_name_of(read.path, top)),
                read.depth,
                read.fate,
                printable(read.note),
                None if read.text is None else counter.count(read.text),
                memories.get(real(read.path), ""),
            )
            for read in each
        )
        loads.append(Load(client, tuple(entries)))
    prefix = "" if folder == top else f"{folder.relative_to(top).as_posix()}/"
    looked_at = checkout.looked_at | git_stamps
    is_settled = tracked is not None and not any(
        stamp and stamp.recent for stamp in checkout.looked_at.values()
    )
    now = _Stored(
        Survey(surveyed, tuple(loads), prefix, counter.estimated),
        list(map(str, looked_at)),
        _digest(looked_at.values()) if is_settled else "",
    )
    if now != before:
        _store(path, now)


def store_example(key: str, texts: Mapping[str, str]) -> None:
    """The survey of a folder that is no checkout, as if these files were committed."""
    committed = {name: Surveyed(version_of(text), author="example") for name, text in texts.items()}
    _store(path_for(key), _Stored(Survey(committed, example=True), [], ""))


def _store(path: Path, survey: _Stored) -> None:
    with files.writing_to(path):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with files.locked(path):
        files.replace(path, json.dumps(asdict(survey)).encode(), new_mode=0o600)


def _rules_among(
    repository: Repository,
    git_stamp: str,
    checkout: Checkout,
    reads: Mapping[str, list[Read]],
    tracked: frozenset[str],
    tracked_rules: list[str],
) -> list[str]:
    """The files that we show and sync. A symbolic link counts as the file that it leads to.

    They are the markdown files that git tracks and that are rules or are imported, and the rules that are new
    and are neither personal nor ignored.
    """
    top = checkout.top
    usual = [top / name for name in (*SHARED_NAMES, *OTHER_FILES)]
    usual += [path for folder in FOLDERS for path in checkout.files_in(top / folder)]
    present = (path.relative_to(top).as_posix() for path in usual if checkout.has(path))
    new = tuple(name for name in present if name not in tracked and is_rules_name(name))
    checkout.has(top / ".gitignore")
    new = _not_ignored(repository, f"{git_stamp} {checkout.looked_at[top / '.gitignore']}", new)
    paths = [
        *(top / name for name in tracked_rules),
        *(read.path for each in reads.values() for read in each),
    ]
    targets = (real(path).relative_to(top).as_posix() for path in paths if checkout.contains(path))
    names = [*(name for name in targets if name in tracked), *new]
    plain = (name for name in names if is_markdown_name(name) and real(top / name) == top / name)
    return sorted(set(plain), key=lambda name: (name.count("/"), name))[:MOST_FILES]


# git replaces its files by renaming, so their stamps can be trusted however fresh they are.
@lru_cache(maxsize=64)
def _tracked(repository: Repository, _stamp: str) -> frozenset[str] | None:
    """The markdown files in the index."""
    listed = repository.ask("ls-files", "-z")
    if listed is None:
        return None
    return frozenset(name for name in listed.split("\0") if name.lower().endswith(_SUFFIXES))


@lru_cache(maxsize=64)
def _not_ignored(repository: Repository, _stamp: str, names: tuple[str, ...]) -> tuple[str, ...]:
    if not names:
        return ()
    ignored = repository.ask("check-ignore", "-z", "--stdin", stdin="\0".join(names), ok=(0, 1))
    return () if ignored is None else tuple(name for name in names if name not in ignored.split("\0"))


@lru_cache(maxsize=64)
def _texts_at(
    repository: Repository, _stamp: str, revision: str, names: tuple[str, ...]
) -> list[tuple[str, bool]]:
    """The digest of each file's text there, or an empty one, and whether it has CRLF line ends."""
    wanted = "".join(f"{revision}:{name}\n" for name in names)
    answer = repository.ask("cat-file", "--batch", stdin=wanted) if names else ""
    rest = (answer or "").encode(errors="surrogateescape")
    digests = []
    for name in names:
        header, _, rest = rest.partition(b"\n")
        size = header.rpartition(b" ")[2]
        digest = ""
        data = b""
        if size.isdigit():
            data, rest = rest[: int(size)], rest[int(size) + 1 :]
            with suppress(Unreadable):
                digest = version_of(decode(data, name).text)
        digests.append((digest, b"\r\n" in data))
    return digests


def _last_commit(repository: Repository, name: str, digest: str) -> Surveyed:
    answer = repository.ask("log", "-1", "--format=%H%x00%ct%x00%aN", "HEAD", "--", name) if digest else None
    match (answer or "").rstrip("\n").split("\0"):
        case commit, seconds, author if seconds.isdigit():
            return Surveyed(digest, commit, printable(author)[:200], min(int(seconds), 10**11))
    return Surveyed(digest)


def _name_of(path: Path, top: Path) -> str:
    if path.is_relative_to(top):
        return path.relative_to(top).as_posix()
    return short_path(path)


def _digest(stamps: Iterable[files.Stamp | None]) -> str:
    return version_of(repr(list(stamps)))


def _stored(path: Path) -> _Stored | None:
    stamp = files.stamp(path)
    if stamp is None:
        return None
    return _read(path) if stamp.recent else _read_once(path, stamp)


@lru_cache(maxsize=1_000)
def _read_once(path: Path, _: files.Stamp) -> _Stored | None:
    return _read(path)


def _read(path: Path) -> _Stored | None:
    """None if it is damaged, and then it is made again."""
    try:
        given = json.loads(path.read_bytes())
        return _Stored(Survey.load(given["survey"]), list(map(str, given["looked_at"])), given["stamps"])
    except (OSError, AttributeError, LookupError, TypeError, ValueError):
        return None
