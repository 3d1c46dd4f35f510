"""What the database grows by with each small change to a large memory.

Each change is made 400 times by tool, through a real `serve`. A figure is the average growth of the SQLite
file, with the version, its blame, the audit entry and the activity log.
"""

import sqlite3
from contextlib import closing

from benchmarks.installation import installation
from benchmarks.memories import memory, revisions
from benchmarks.timer import verdict

SIZE, TIMES, TARGET = 25_000, 400, 4_000


def main():
    print(f"| On {SIZE // 1000} KB | The database grows by | Target of {TARGET // 1000} KB |\n|---|---|---|")
    with installation() as place, place.serving() as server:

        def measure(title, name, policy, step):
            place.add(name, memory(name, SIZE))
            place.run("policy", name, policy)
            program = server.program(place.run("token", "create", "--agent", name))

            def call(tool, session="", **arguments):
                answer = program.tool(name, f"{tool}_working_memory", session, **arguments)
                assert answer["success"], answer

            call("read")
            before = size_of(place)
            for number in range(TIMES):
                step(call, number)
            each = (size_of(place) - before) / TIMES
            print(f"| {title} | {each / 1000:.1f} KB | {verdict(each < TARGET)} |", flush=True)

        changed = revisions(memory("changed", SIZE))
        measure("Append a line", "appended", "open", lambda call, n: call("edit", append=f"- Learned {n}"))
        measure("Change a line", "changed", "open", lambda call, _: call("update", content=next(changed)))
        measure(
            "Propose a line, in a new session",
            "proposed",
            "review",
            lambda call, n: call("edit", f"s{n}", append=f"- Idea {n}"),
        )
        measure(
            "Revise a proposal by a line",
            "revised",
            "review",
            lambda call, n: call("edit", append=f"- Idea {n}"),
        )
        measure("Read in a new session", "read", "open", lambda call, n: call("read", f"s{n}"))


def size_of(place):
    """With free pages, and with what is still in the write-ahead log."""
    with closing(sqlite3.connect(place.folder / "data/memory.sqlite3")) as database:
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return database.execute(query).fetchone()[0]
