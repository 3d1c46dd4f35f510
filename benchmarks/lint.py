"""`lint --file` on a large made-up repository, beside one `git log` of its deletions.

The time is that of a whole process, with Python's start. Ten of the hundred paths are dead.
"""

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.timer import medians, row

COMMITS = 5_000
FILES = 20_000


def history():
    """Gives a stream for `git fast-import`, the paths that are left, and those that are gone.

    Each commit changes three files. Every fifth also deletes one and adds one, and every tenth renames one.
    """
    chance = random.Random(1)
    numbers = iter(range(10 * FILES))
    stream = []
    gone = []

    def new_path():
        return f"src/area{chance.randrange(40)}/part{chance.randrange(25)}/file{next(numbers)}.py"

    def write(path):
        content = "".join(f"value = {chance.random()}\n" for _ in range(8))
        stream.append(f"M 100644 inline {path}\ndata {len(content)}\n{content}")

    paths = [new_path() for _ in range(FILES)]
    for number in range(COMMITS):
        author = f"Example <someone@example.com> {1_700_000_000 + number} +0000"
        stream.append(f"commit refs/heads/main\ncommitter {author}\ndata 7\nChange\n")
        for path in chance.sample(paths, 3) if number else paths:
            write(path)
        if number % 5 == 1 or number % 10 == 3:
            gone.append(paths.pop(chance.randrange(FILES)))
            paths.append(new_path())
            if number % 5 == 1:
                stream.append(f"D {gone[-1]}\n")
                write(paths[-1])
            else:
                stream.append(f"R {gone[-1]} {paths[-1]}\n")
    return "".join(stream).encode(), paths, gone


def main():
    stream, paths, gone = history()
    dead = gone[::151]
    named = [*paths[::250], *dead, *(f"examples/made_up{number}.py" for number in range(10))]
    with tempfile.TemporaryDirectory() as folder:
        variables = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}

        def run(*command, check=True, stdin=None):
            return subprocess.run(
                command, cwd=folder, env=variables, input=stdin, capture_output=True, check=check
            ).stdout

        run("git", "init", "--initial-branch=main")
        run("git", "fast-import", stdin=stream)
        run("git", "reset", "--hard")
        Path(folder, "CLAUDE.md").write_text("".join(f"- Read `{path}` first.\n" for path in named))

        def lint():
            start = sys.executable, "-c", "from wunderland_site.cli import main; main()"
            printed = run(*start, "lint", "--file", "CLAUDE.md", check=False)
            assert printed.count(b"dead_reference") == len(dead), printed

        took, base = medians(lint, lambda: run("git", "log", "--diff-filter=D", "--name-only"), rounds=7)
    work = f"`lint --file` of {len(named)} paths, in {COMMITS:,} commits and {FILES:,} files"
    row(work, took, "`git log --diff-filter=D --name-only`", base, 3)
