"""The TypeScript client's tarball: the files that `npm pack` takes, and the licence. It needs no Node."""

import gzip
import io
import json
import tarfile
from functools import cache
from importlib.metadata import distribution
from typing import Any

from memory.client_packages import CLIENTS

_FOLDER = CLIENTS / "typescript"
_NPM_DATE = 499_162_500  # npm gives every file this date, in 1985


def file_name() -> str:
    return "{name}-{version}.tgz".format_map(_manifest())


@cache
def tarball() -> bytes:
    """It has no date of its own, because a user's lock file keeps its checksum."""
    paths = [_FOLDER / "package.json", _FOLDER / "README.md"]
    paths += [path for pattern in _manifest()["files"] for path in _FOLDER.glob(pattern)]
    files = {path.relative_to(_FOLDER).as_posix(): path.read_bytes() for path in paths}
    if licence := distribution("wunderland-memory").read_text("licenses/LICENSE"):
        files["LICENSE"] = licence.encode()
    packed = io.BytesIO()

    with (
        gzip.GzipFile(fileobj=packed, mode="wb", mtime=0) as stream,
        tarfile.open(fileobj=stream, mode="w") as archive,
    ):
        for name, content in sorted(files.items()):
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(content)
            entry.mtime = _NPM_DATE
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


@cache
def _manifest() -> dict[str, Any]:
    manifest: dict[str, Any] = json.loads((_FOLDER / "package.json").read_bytes())
    return manifest
