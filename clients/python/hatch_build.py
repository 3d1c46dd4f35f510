"""Adds the client's source files to a build. They are two folders up in a checkout, and here in an sdist."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class SourceFiles(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here = Path(self.root)
        top = here if (here / "PKG-INFO").exists() else here.parent.parent
        included = build_data["force_include"]
        for pattern in self.config["files"]:
            paths = sorted(top.glob(pattern))
            if not paths:
                raise FileNotFoundError(f"{top} has no {pattern}. Build the client in a whole checkout.")
            included.update({str(path): path.relative_to(top).as_posix() for path in paths})

        if top != here:  # hatchling looks for a licence only beside pyproject.toml
            dist_info = f"wunderland_memory_client-{self.metadata.version}.dist-info"
            place = f"{dist_info}/licenses/LICENSE" if self.target_name == "wheel" else "LICENSE"
            included[str(top / "LICENSE")] = place
