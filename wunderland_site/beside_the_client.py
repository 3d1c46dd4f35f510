"""Protects the server in an environment that also has wunderland-memory-client.

Both distributions install files in `memory`, and pip silently lets one overwrite or delete the other's. This
module cannot import `memory`. Every hook runs it, so it does little unless the client is installed.
"""

import base64
import csv
import hashlib
import sys
from importlib.util import find_spec
from pathlib import Path

_TOP = Path(__file__).parent.parent  # the checkout, or site-packages

_REPAIR = (
    "The full package already contains the client. To repair the installation, run this in a checkout of "
    "Wunderland Memory, or with the address that you installed it from in place of the dot: "
    "pip uninstall -y wunderland-memory-client && pip install --force-reinstall --no-deps ."
)


def use_own_files() -> None:
    """Exits with the command that repairs the installation, if the server's own files are gone."""
    own = _TOP / "memory" / "__init__.py"
    if not own.exists():
        sys.exit(
            f"Error: Uninstalling wunderland-memory-client removed files that the server needs. {_REPAIR}"
        )
    if any(_TOP.glob("wunderland_memory_client-*.dist-info")) and not _is_as_installed():
        sys.exit(f"Error: Another version of wunderland-memory-client replaced the server's files. {_REPAIR}")

    found = find_spec("memory")
    if found and found.origin != str(own):  # site-packages comes before an editable install of a checkout
        sys.path.insert(0, str(_TOP))


def _is_as_installed() -> bool:
    for record in _TOP.glob("wunderland_memory-*.dist-info/RECORD"):
        for name, recorded, _size in csv.reader(record.read_text(encoding="utf-8").splitlines()):
            if name.startswith("memory/") and recorded.startswith("sha256="):
                path = _TOP / name
                digest = hashlib.sha256(path.read_bytes()).digest() if path.exists() else b""
                if recorded != "sha256=" + base64.urlsafe_b64encode(digest).decode().rstrip("="):
                    return False
    return True
