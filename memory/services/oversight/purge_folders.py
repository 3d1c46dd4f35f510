"""Searches agents' folders for a purged text, in the files that a purge does not change."""

import glob
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

from memory.core.git import Repository
from memory.core.messages import short_path
from memory.core.text import folded

FILE_BYTES = 16 * 1024 * 1024
FOLDER_BYTES = 256 * 1024 * 1024
FOLDER_FILES = 100_000
GIT_BYTES = 64 * 1024 * 1024  # the uncompressed total of a repository's objects

# How gzip, zip, bzip2, xz, zstd, 7z and PDF files begin.
_COMPRESSED = (b"\x1f\x8b", b"PK\x03\x04", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"%PDF-")


@dataclass
class FileSearch:
    """Collects a sentence for each file that has the text, and one for each that was not searched."""

    wanted: str  # folded
    remaining: list[str] = field(default_factory=list)
    unsearched: list[str] = field(default_factory=list)
    done: set[Path] = field(default_factory=set)  # the files that have been searched, here or by the caller

    def in_folder(self, folder: Path) -> None:
        size = 0
        for count, path in enumerate(self._files_in(folder)):
            if count >= FOLDER_FILES or size > FOLDER_BYTES:
                self._skip(
                    folder, f"the rest of it is past {FOLDER_FILES:,} files or {FOLDER_BYTES >> 20} MiB"
                )
                return
            size += self._in_file(path, folder)

    def in_copies_of(self, path: Path) -> None:
        """Search a file outside an agent's folder, and copies such as ".name.md.swp" or "name.bak"."""
        for copy in sorted(path.parent.glob(f"*{glob.escape(path.stem)}*")):
            if not copy.is_symlink():
                self._in_file(copy, path.parent)

    def _files_in(self, folder: Path) -> Iterator[Path]:
        def note_failure(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError):
                self._skip(Path(error.filename), f"it cannot be listed ({error.strerror})")

        for parent, folders, names in os.walk(folder, onerror=note_failure):
            if Path(parent).name == ".git":
                self._in_git_objects(Path(parent))
                # These folders are compressed. The other files in .git are searched as usual.
                for name in {"objects", "modules", "reftable"}.intersection(folders):
                    folders.remove(name)
                    if name != "objects":
                        self._skip(Path(parent, name), "it is compressed")
            links = [name for name in folders if Path(parent, name).is_symlink()]
            yield from (Path(parent, name) for name in sorted([*names, *links]))

    def _in_git_objects(self, git_dir: Path) -> None:
        objects = _objects_of(Repository(git_dir.parent, git_dir, git_dir))
        if objects is None:
            self._skip(git_dir, "git could not give all of its history. Look there with `git log -S`")
        elif any(self.wanted in folded(text) for data in objects for text in _decodings(data)):
            self.remaining.append(
                f"The text is in git's history in {short_path(git_dir)}, which a purge does not change. "
                "Rewrite that history, prune git's old objects, and purge again."
            )
        elif any(data.startswith(_COMPRESSED) for data in objects):
            self._skip(git_dir, "its history has a compressed file")

    def _in_file(self, path: Path, folder: Path) -> int:
        """Search one file, and return how many bytes were read."""
        if path in self.done:
            return 0
        self.done.add(path)
        try:
            status = path.lstat()
            if stat.S_ISLNK(status.st_mode):
                target = Path(os.path.realpath(path))
                if target.exists() and not (target.is_relative_to(folder) or target in self.done):
                    self._skip(path, "it is a link that leaves the folder")
            if not stat.S_ISREG(status.st_mode):
                return 0
            if status.st_size > FILE_BYTES:
                self._skip(path, f"it is larger than {FILE_BYTES >> 20} MiB")
                return 0
            data = path.read_bytes() if status.st_size else b""
        except FileNotFoundError:  # such as the staged file of a save that has just landed
            return 0
        except OSError as error:
            self._skip(path, f"it cannot be read ({error.strerror})")
            return 0
        if any(self.wanted in folded(text) for text in _decodings(data)):
            self.remaining.append(
                f"The text is in {short_path(path)}, which a purge does not change. Remove the text or "
                "delete the file, and purge again."
            )
        elif data.startswith(_COMPRESSED):
            self._skip(path, "it is compressed")
        return len(data)

    def _skip(self, path: Path, reason: str) -> None:
        self.unsearched.append(f"Not searched: {short_path(path)}, since {reason}.")


def _objects_of(repository: Repository) -> list[bytes] | None:
    """Every object that git stores, reachable or not. None if they are too large or may be incomplete."""
    has_no_stray_files = "\ngarbage: 0\n" in (repository.ask("count-objects", "-v") or "")
    listed = repository.ask("cat-file", "--batch-all-objects", "--batch-check=%(objectsize)")
    if not has_no_stray_files or listed is None or not all(map(str.isdigit, listed.split())):
        return None
    sizes = list(map(int, listed.split()))
    if sum(sizes) > GIT_BYTES:
        return None
    printed = repository.ask("cat-file", "--batch-all-objects", "--batch=%(objectsize)")
    if printed is None:
        return None
    stream = BytesIO(printed.encode(errors="surrogateescape"))
    objects = []
    while (size := stream.readline().strip()).isdigit():
        objects.append(stream.read(int(size)))
        stream.readline()
    return objects if len(objects) == len(sizes) else None


def _decodings(data: bytes) -> Iterator[str]:
    """Decode the bytes in each likely encoding. A swap file or a database mixes text with other bytes."""
    yield data.decode(errors="replace")
    if not data.isascii():
        yield data.decode("cp1252", errors="replace")
    if b"\0" in data:
        yield data.decode("utf-16-le", errors="replace")
        yield data.decode("utf-16-be", errors="replace")
