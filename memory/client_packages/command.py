"""The wheel of the full package, for a machine that runs the `wunderland-memory` command."""

import tomllib
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from memory.client_packages import CLIENTS, TOP, wheel

# Anyone may download the wheel, so whatever else lies in these folders stays out, such as a log or a .env.
_SUFFIXES = {".css", ".html", ".js", ".json", ".md", ".py", ".svg", ".toml", ".ts", ".typed", ".yaml"}


@cache
def command_wheel() -> wheel.Wheel:
    installed = distribution("wunderland-memory")
    metadata = installed.read_text("METADATA") or ""
    return wheel.build(metadata, published_files(), installed.read_text("entry_points.txt") or "")


def published_files() -> dict[str, bytes]:
    """By their paths in a wheel."""
    included = ["memory", "wunderland_site"]
    moved: dict[str, str] = {}
    if CLIENTS.parent == TOP:  # a checkout, where some folders are not yet inside those two
        project = tomllib.loads((TOP / "pyproject.toml").read_text(encoding="utf-8"))
        layout = project["tool"]["hatch"]["build"]["targets"]["wheel"]
        included = layout["only-include"]
        moved = layout["sources"]

    files = {}
    for name in included:
        for path in [TOP / name, *(TOP / name).rglob("*")]:
            top, *rest = path.relative_to(TOP).parts
            is_hidden = any(part.startswith(".") for part in rest)
            if path.suffix in _SUFFIXES and path.is_file() and not is_hidden:
                files[Path(moved.get(top, top), *rest).as_posix()] = path.read_bytes()
    return files
