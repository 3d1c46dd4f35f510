"""The packages that the install lines download from the dashboard.

Each file's name has a digest of its content, so no cache can give an old one for a new one. A project's lock
file keeps that name, so a file that was once downloaded is kept in the data folder, and outlasts an upgrade.
"""

import hashlib
from contextlib import suppress

from memory.client_packages import npm
from memory.client_packages.command import command_wheel
from memory.client_packages.python import client_wheel
from memory.core import files
from memory.core.environment import environment
from memory.core.errors import NotFound, WunderlandError


def npm_file_name() -> str:
    digest = hashlib.sha256(npm.tarball()).hexdigest()
    return f"{npm.file_name().removesuffix('.tgz')}-{digest[:8]}.tgz"


def content_of(file_name: str) -> bytes:
    folder = environment().data_dir / "packages"
    for kept in folder.glob("wunderland*"):
        if kept.name == file_name:
            return kept.read_bytes()

    current = {wheel.file_name: wheel.content for wheel in (client_wheel(), command_wheel())}
    current[npm_file_name()] = npm.tarball()
    if file_name not in current:
        raise NotFound("This server has no such package. Copy the install line from the dashboard again.")
    with suppress(OSError, WunderlandError):  # a full disk need not stop the download
        folder.mkdir(exist_ok=True)
        with files.locked(folder / file_name):
            files.replace(folder / file_name, current[file_name])
    return current[file_name]
