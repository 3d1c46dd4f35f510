"""The wheel of the Python client, as clients/python/pyproject.toml describes it."""

import tomllib
from functools import cache
from importlib.metadata import version

from memory.client_packages import CLIENTS, TOP, wheel


@cache
def client_wheel() -> wheel.Wheel:
    folder = CLIENTS / "python"
    config = tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))
    project = config["project"]
    fields = [
        "Metadata-Version: 2.4",
        f"Name: {project['name']}",
        f"Version: {version('wunderland-memory')}",
        f"Summary: {project['description']}",
        f"License-Expression: {project['license']}",
        f"Requires-Python: {project['requires-python']}",
        *(f"Requires-Dist: {requirement}" for requirement in project["dependencies"]),
    ]
    for extra, requirements in project["optional-dependencies"].items():
        fields.append(f"Provides-Extra: {extra}")
        fields += [f"Requires-Dist: {requirement}; extra == '{extra}'" for requirement in requirements]

    patterns = config["tool"]["hatch"]["build"]["hooks"]["custom"]["files"]
    paths = [path for pattern in patterns for path in TOP.glob(pattern)]
    files = {path.relative_to(TOP).as_posix(): path.read_bytes() for path in paths}
    return wheel.build("\n".join(fields) + "\n", files)
