"""Make the files beside this script. It runs only against the code of commit d64e0fd, release 0.1.0:

    mkdir /tmp/d64e0fd && git archive d64e0fd | tar -x -C /tmp/d64e0fd
    .venv/bin/python tests/data/releases/format-1/make.py /tmp/d64e0fd

It is kept to show how they came about. Do not run it to mend a failing test: users have data like this.
"""

import hashlib
import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import django

HERE = Path(__file__).resolve().parent
SCRATCH = Path("/tmp/wunderland-format-1")  # fixed and neutral, since the database stores the root's path
RELEASED_CODE = "a6d326a2bdf29f8a84ffc43acd9cd740de6947015ca2a18834202795a53b3f9d"


def digest_of_code(checkout):
    sources = sorted(
        path for name in ("memory", "wunderland_site") for path in (checkout / name).rglob("*.py")
    )
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def start_django(checkout):
    for name in list(os.environ):
        if name.startswith(("WUNDERLAND_", "AGENTOS_", "TIKTOKEN_", "DATABASE_URL")):
            del os.environ[name]
    os.environ.update(
        HOME=str(SCRATCH / "home"),
        WUNDERLAND_AGENTS_DIR=str(SCRATCH / "agents"),
        WUNDERLAND_DATA_DIR=str(SCRATCH / "data"),
        WUNDERLAND_OFFLINE="1",
        DJANGO_SETTINGS_MODULE="wunderland_site.settings",
    )
    sys.path.insert(0, str(checkout))
    from wunderland_site import data_folder

    data_folder.prepare()
    django.setup()


def keep_the_folders():
    with closing(sqlite3.connect(SCRATCH / "data/memory.sqlite3")) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # the killed process left its log behind
    for name in ("agents", "data"):
        shutil.rmtree(HERE / name, ignore_errors=True)
        shutil.copytree(SCRATCH / name, HERE / name, ignore=shutil.ignore_patterns(".*.lock"))


def main(checkout):
    if digest_of_code(checkout) != RELEASED_CODE:
        sys.exit(f"{checkout} does not have the code of commit d64e0fd.")
    SCRATCH.mkdir()
    try:
        start_django(checkout)
        import story

        credentials = story.tell()
        keep_the_folders()
        # Only now, since a backup first completes the interrupted save.
        story.command("backup", SCRATCH / "backup.zip")
        shutil.copyfile(SCRATCH / "backup.zip", HERE / "backup.zip")
    finally:
        shutil.rmtree(SCRATCH)
    about = {
        "note": "Made-up example data. These credentials open nothing but a copy of it.",
        "made_at": datetime.now(UTC).isoformat(),
        **credentials,
    }
    (HERE / "about.json").write_text(json.dumps(about, indent=2) + "\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve())
