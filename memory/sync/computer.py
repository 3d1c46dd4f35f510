"""Identifies this computer, so that the server notices if two computers use one machine's token."""

import socket
from uuid import uuid4

from memory.core import files
from memory.core.environment import environment
from memory.core.text import version_of


def identity() -> dict[str, str]:
    """Two digests. The server accepts either, since a data folder can be lost and a host can be renamed."""
    data_dir = environment().data_dir
    path = data_dir / "sync" / "installation"
    if files.stamp(path) is None:
        with files.writing_to(path.parent):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with files.locked(path):
            if files.stamp(path) is None:
                files.replace(path, uuid4().hex.encode(), new_mode=0o600)
    stored = files.read(path)
    return {
        "installation": version_of(stored.data.hex() if stored else uuid4().hex),
        "host": version_of(ascii((socket.gethostname(), str(data_dir)))),
    }
