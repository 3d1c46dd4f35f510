"""Prints the public surface, to keep at a release: `python -m tests.releases.record > FILE`."""

import json
import os
import sys
import tempfile
from pathlib import Path

import django


def current_surface(folder):
    # Imported late, since these need Django to be set up.
    from tests.releases import answers, surface
    from tests.releases.installation import installed

    with installed(folder, "folder") as installation:
        installation.serve()
        return {
            "library": surface.library(),
            "commands": surface.commands(),
            "routes": surface.routes(),
            "api": surface.api(installation.get("openapi.json")),
            "tools": surface.tools(),
            "library answers": answers.of_library(),
            "command answers": answers.of_commands(installation),
            "http answers": answers.of_http(installation),
            "tool answers": answers.of_tools(installation),
        }


def _one_entry_to_a_line(part):
    if isinstance(part, list):
        return json.dumps(part, indent=2)
    lines = [f"  {json.dumps(name)}: {json.dumps(entry)}" for name, entry in part.items()]
    return "{\n" + ",\n".join(lines) + "\n}"


def main():
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    with tempfile.TemporaryDirectory() as folder:
        parts = current_surface(Path(folder))
    entries = [f"{json.dumps(name)}: {_one_entry_to_a_line(part)}" for name, part in parts.items()]
    sys.stdout.write("{\n" + ",\n".join(entries) + "\n}\n")


if __name__ == "__main__":
    main()
