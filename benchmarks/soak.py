"""Five minutes of everything at once, against a real server. Exits 1 on any fault.

Every writer adds lines of its own and later removes them, so each acknowledged write can be looked for:
at the end, a file must have exactly the lines that were added and not removed.
"""

import json
import random
import statistics
import sys
import threading
import time
import traceback
from collections import Counter, deque
from contextlib import contextmanager
from itertools import cycle

from benchmarks.installation import installation
from benchmarks.memories import memory
from memory.core import files

AGENTS, BUSY_AGENTS, CLIENTS, PAGES = 10_000, 20, 50, 20
MOST_GROWTH_MB = 10


class Soak:
    def __init__(self, place, server):
        self.place, self.server = place, server
        self.stopping = threading.Event()
        self.done, self.faults, self.counting = Counter(), [], threading.Lock()
        self.ledgers = []

    def repeat(self, kind, step, pause):
        def loop():
            while not self.stopping.wait(random.uniform(0, 2 * pause)):
                try:
                    step()
                except Exception:
                    self.faults.append(traceback.format_exc())
                with self.counting:
                    self.done[kind] += 1

        return threading.Thread(target=loop)

    def ledger(self, agent, writer):
        self.ledgers.append(Ledger(agent, writer))
        return self.ledgers[-1]

    def agent_client(self, number, agent, token):
        program, ledger = self.server.program(token), self.ledger(agent, f"client-{number}")

        def call(name, **arguments):
            answer = program.tool(agent, name, ledger.writer, **arguments)
            assert answer["success"], answer
            return answer["output"]

        def turn():
            program.get(f"/api/v1/agents/{agent}/prompt?session={ledger.writer}")
            call("store_item", content=f"thought {ledger.count}")
            with ledger.next_change() as change:
                call("update_working_memory", content=change(call("read_working_memory")["content"]))
            call("tick_buffer")

        return self.repeat("agent turns", turn, 5)

    def open_page(self, number, agent):
        browser, ledger, page = (
            self.server.browser(),
            self.ledger(agent, f"page-{number}"),
            f"/agents/{agent}/",
        )
        browser.get(page)

        def poll():
            state = json.loads(browser.get(f"{page}pulse/"))
            if random.random() < 0.05:
                with ledger.next_change() as change:
                    draft = change(state["text"])
                    browser.post(f"{page}preview/", content=draft)
                    assert 'id="saved"' in browser.post(page, content=draft, version=state["version"])
            elif random.random() < 0.02:
                browser.get(random.choice(("/", "/inbox/", f"{page}history/", f"{page}activity/")))

        return self.repeat("page polls", poll, 0.5)

    def outside_editor(self, agent):
        """It takes the lock, as the library does. One that does not is promised nothing."""
        path, ledger = self.place.root / agent / "working-memory.md", self.ledger(agent, "outside")

        def edit():
            with ledger.next_change() as change, files.locked(path):
                files.replace(path, change(path.read_text()).encode())

        return self.repeat("outside edits", edit, 10)

    def lost(self):
        wrong = []
        for ledger in self.ledgers:
            lines = (self.place.root / ledger.agent / "working-memory.md").read_text().split("\n")
            found = Counter(line for line in lines if line.startswith(ledger.prefix))
            wrong += [*(found - Counter(ledger.standing)), *(Counter(ledger.standing) - found)]
        return wrong


class Ledger:
    """The lines that one writer has been told are in a file."""

    def __init__(self, agent, writer):
        self.agent, self.writer, self.prefix = agent, writer, f"- Written by {writer} as "
        self.standing, self.count = deque(maxlen=5), 0

    @contextmanager
    def next_change(self):
        """Gives the change to make to a text. It counts as acknowledged if the block succeeds."""
        self.count += 1
        new = f"{self.prefix}number {self.count}"
        old = self.standing[0] if len(self.standing) == self.standing.maxlen else None
        yield lambda text: "".join(f"{line}\n" for line in (*text.splitlines(), new) if line != old)
        self.standing.append(new)


def main(duration=300):
    busy = [f"agent-{number}" for number in range(BUSY_AGENTS)]
    with installation() as place:
        for number in range(AGENTS):
            place.add(f"agent-{number}", memory(number))
        place.run("agents")
        tokens = {agent: place.run("token", "create", "--agent", agent) for agent in busy}
        with place.serving() as server:
            soak = Soak(place, server)
            threads = [
                *(
                    soak.agent_client(n, agent, tokens[agent])
                    for n, agent in zip(range(CLIENTS), cycle(busy))
                ),
                *(soak.open_page(n, agent) for n, agent in zip(range(PAGES), cycle(busy))),
                *map(soak.outside_editor, busy),
            ]
            for thread in threads:
                thread.start()
            sizes = [time.sleep(duration / 100) or server.megabytes() for _ in range(100)]
            soak.stopping.set()
            for thread in threads:
                thread.join()
            logged = [
                line for line in server.log.read_text().split("\n") if line.startswith(("ERROR", "WARN"))
            ]
            report(soak.done, [*soak.faults, *logged], soak.lost(), sizes)


def report(done, faults, lost, sizes):
    fifths = [statistics.median(sizes[start : start + 20]) for start in range(0, 100, 20)]
    print(", ".join(f"{count:,} {kind}" for kind, count in sorted(done.items())))
    print(f"Errors: {len(faults)}. Lines lost or come back: {len(lost)}.")
    print(f"RAM in each fifth of the run: {', '.join(f'{size:.0f}' for size in fifths)} MB.")
    for problem in (*faults[:5], *lost[:5]):
        print(problem)
    sys.exit(bool(faults or lost or fifths[-1] - fifths[2] > MOST_GROWTH_MB))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
