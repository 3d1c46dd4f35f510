"""Everything at once, against a real server: first calm, and then beside agents that make trouble.

It exits 1 on any fault, or if the trouble slows the other agents' 99th percentile more than three times.

Every writer adds lines of its own and later removes them, so each acknowledged write can be looked for:
at the end, a file must have exactly the lines that were added and not removed.

The server has 10,000 agents. On 20 of them, 50 clients take turns of five requests, 20 pages poll, preview
and save, and an outside program edits under the lock. In the second half, one more agent's lock is held
while 24 clients write to it, another replaces a memory of 1 MiB again and again, and three machines sync.
The run also fails if RAM grows by 10 MB from the third minute to the fifth.
"""

import argparse
import json
import random
import statistics
import sys
import threading
import time
import traceback
from collections import Counter, deque
from contextlib import ExitStack, contextmanager
from itertools import cycle

from benchmarks.idle_page import PULSE_SECONDS, Page
from benchmarks.installation import RELEASE, Installation, installation
from benchmarks.memories import memory
from benchmarks.sync import add_machine, running
from benchmarks.timer import duration, row, verdict
from memory.core import files, limits
from memory.core.errors import RETRY_SECONDS

BUSY_AGENTS = 20
STUCK_WRITERS = 24
MACHINE_AGENTS = ("first", "second")
MOST_GROWTH_MB = 10
MOST_SLOWED = 3


class Soak:
    def __init__(self, place, server):
        self.place, self.server = place, server
        self.stopping = threading.Event()
        self.done, self.faults, self.counting = Counter(), [], threading.Lock()
        self.ledgers = []
        self.waits = []  # how long each request of an agent client took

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

    @contextmanager
    def timed(self):
        start = time.perf_counter()
        yield
        self.waits.append(time.perf_counter() - start)

    def ledger(self, agent, writer):
        self.ledgers.append(Ledger(agent, writer))
        return self.ledgers[-1]

    def agent_client(self, number, agent, token):
        program, ledger = self.server.program(token), self.ledger(agent, f"client-{number}")

        def call(name, **arguments):
            with self.timed():
                answer = program.tool(agent, name, ledger.writer, **arguments)
            assert answer["success"], answer
            return answer["output"]

        def turn():
            with self.timed():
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

        polling = Page(browser, uses_tickets=True, pause=PULSE_SECONDS, agent=agent)

        def poll():
            polling.poll()
            if random.random() < 0.05:
                state = json.loads(browser.get(f"{page}pulse/"))
                with ledger.next_change() as change:
                    draft = change(state["text"])
                    browser.post(f"{page}preview/", content=draft)
                    assert 'id="saved"' in browser.post(page, content=draft, version=state["version"])
            elif random.random() < 0.02:
                browser.get(random.choice(("/", "/inbox/", f"{page}history/", f"{page}activity/")))

        return self.repeat("page polls", poll, PULSE_SECONDS)

    def outside_editor(self, agent):
        """It takes the lock, as the library does. One that does not is promised nothing."""
        path, ledger = self.place.root / agent / "working-memory.md", self.ledger(agent, "outside")

        def edit():
            with ledger.next_change() as change, files.locked(path):
                files.replace(path, change(path.read_text()).encode())

        return self.repeat("outside edits", edit, 10)

    def stuck_writer(self, number, token):
        """Its agent's lock is held. It tries again when the server says so."""
        program, ledger = self.server.program(token), self.ledger("stuck", f"stuck-{number}")

        def write():
            line = f"{ledger.prefix}number {ledger.count}"
            call = json.dumps({"name": "edit_working_memory", "input": {"append": line}})
            answer = json.loads(
                program.request("POST", "/api/v1/agents/stuck/tools", call, expected=(200, 503))
            )
            if answer["success"]:
                ledger.standing.append(line)
                ledger.count += 1
                self.stopping.wait()  # the lock is free, so the run is over
            else:
                assert answer["error"]["code"] == "unavailable", answer

        return self.repeat("writes to the stuck agent", write, RETRY_SECONDS)

    def large_writer(self, token, lines):
        """It replaces every line of a memory of 1 MiB."""
        program, letters = self.server.program(token), cycle("abcdefghijklmnopqrstuvwxyz")
        program.connection.timeout = 600
        width = limits.FILE_BYTES // lines
        version = json.loads(program.get("/api/v1/agents/large/memory"))["version"]

        def write():
            nonlocal version
            letter = next(letters)
            text = "".join(
                f"{letter}{number:x} ".ljust(width - 2, letter)[: width - 1] + "\n" for number in range(lines)
            )
            answer = program.tool("large", "update_working_memory", content=text, base_version=version)
            assert answer["success"], answer
            version = answer["output"]["version"]
            assert (self.place.root / "large" / "working-memory.md").read_text() == text

        return self.repeat("writes of 1 MiB", write, 2)

    def machine_editor(self, laptop, agent, name_on_server):
        path, ledger = laptop.root / agent / "working-memory.md", self.ledger(name_on_server, "machine")

        def edit():
            with ledger.next_change() as change, files.locked(path):
                files.replace(path, change(path.read_text()).encode())

        return self.repeat("edits on machines", edit, 5)

    def sizes_during(self, seconds):
        return [time.sleep(seconds / 100) or self.server.megabytes() for _ in range(100)]

    def wrong_lines(self):
        """Those that are lost, and those that are in a file although they were removed."""
        lost, surplus, browser = [], [], self.server.browser()
        for ledger in self.ledgers:
            lines = browser.get(f"/agents/{ledger.agent}/download/").split("\n")
            found = Counter(line for line in lines if line.startswith(ledger.prefix))
            lost += (line for line in Counter(ledger.standing) - found if line not in ledger.uncertain)
            surplus += (line for line in found - Counter(ledger.standing) if line not in ledger.uncertain)
        return lost, surplus


class Ledger:
    """The lines that one writer has been told are in a file."""

    def __init__(self, agent, writer):
        self.agent, self.writer, self.prefix = agent, writer, f"- Written by {writer} as "
        self.standing, self.count = deque(maxlen=5), 0
        self.uncertain = set()  # of changes that ended in an error, and may have been made or not

    @contextmanager
    def next_change(self):
        """Gives the change to make to a text. It counts as acknowledged if the block succeeds."""
        self.count += 1
        new = f"{self.prefix}number {self.count}"
        old = self.standing[0] if len(self.standing) == self.standing.maxlen else None
        try:
            yield lambda text: "".join(f"{line}\n" for line in (*text.splitlines(), new) if line != old)
        except Exception:
            self.uncertain |= {new, old}
            raise
        self.standing.append(new)


def laptops(place, server, count):
    browser = server.browser()
    browser.get("/account/")
    for number in range(count):
        laptop = Installation(place.folder / f"machine-{number}")
        for agent in MACHINE_AGENTS:
            laptop.add(agent, memory(f"{number} {agent}"))
        token = add_machine(browser, laptop.folder.name)
        laptop.variables |= {"WUNDERLAND_URL": f"http://{server.link.netloc}", "WUNDERLAND_TOKEN": token}
        laptop.run("sync", "--once")
        yield laptop


@contextmanager
def prepared(agents, clients, pages, workers=1, revision=None):
    """Gives a soak with its server running, the agents' tokens, and the calm half's threads."""
    busy = [f"agent-{number}" for number in range(min(BUSY_AGENTS, agents))]
    with installation(revision) as place:
        for number in range(agents):
            place.add(f"agent-{number}", memory(number))
        place.add("stuck", memory("stuck"))
        place.add("large", "")
        place.run("agents")
        tokens = {
            agent: place.run("token", "create", "--agent", agent) for agent in (*busy, "stuck", "large")
        }
        with place.serving(workers) as server:
            soak = Soak(place, server)
            for agent in busy:  # so that no start-up counts as calm
                server.program(tokens[agent]).get(f"/api/v1/agents/{agent}/prompt")
            usual = [
                *(
                    soak.agent_client(n, agent, tokens[agent])
                    for n, agent in zip(range(clients), cycle(busy))
                ),
                *(soak.open_page(n, agent) for n, agent in zip(range(pages), cycle(busy))),
                *map(soak.outside_editor, busy),
            ]
            yield soak, tokens, usual


def calm_median(revision, seconds, *sizes):
    with prepared(*sizes, revision=revision) as (soak, _, usual):
        print(f"Revision {revision}, calm, for {seconds} s.", flush=True)
        for thread in usual:
            thread.start()
        time.sleep(seconds)
        soak.stopping.set()
        for thread in usual:
            thread.join()
        print(f"Errors: {len(soak.faults)}.", *soak.faults[:1])
        return statistics.median(soak.waits[len(soak.waits) // 10 :])


def main(seconds, agents, clients, pages, machines, lines, workers, baseline):
    before = baseline and calm_median(baseline, seconds, agents, clients, pages)
    with prepared(agents, clients, pages, workers) as (soak, tokens, usual):
        place, server = soak.place, soak.server
        with ExitStack() as syncing:
            others = list(laptops(place, server, machines))
            trouble = [
                *(soak.stuck_writer(number, tokens["stuck"]) for number in range(STUCK_WRITERS)),
                soak.large_writer(tokens["large"], lines),
                *(
                    soak.machine_editor(laptop, agent, f"{agent}@{laptop.folder.name}")
                    for laptop in others
                    for agent in MACHINE_AGENTS
                ),
            ]
            print(f"Calm, for {seconds} s.", flush=True)
            for thread in usual:
                thread.start()
            sizes = soak.sizes_during(seconds)
            calm = soak.waits[:]
            print(f"With trouble, for {seconds} s.", flush=True)
            with files.locked(place.root / "stuck" / "working-memory.md"):
                for laptop in others:
                    syncing.enter_context(running(laptop))
                for thread in trouble:
                    thread.start()
                peak = max(soak.sizes_during(seconds))
                soak.stopping.set()
            for thread in (*usual, *trouble):
                thread.join()
            syncing.close()
            for laptop in others:
                laptop.run("sync", "--once")
            logged = [
                line
                for line in server.log.read_text().split("\n")
                if line.startswith(("ERROR", "WARN")) and "Unavailable: /api/v1/agents/stuck/" not in line
            ]
            waits = calm[len(calm) // 10 :], soak.waits[len(calm) :]  # without the warming up
            if before:
                row("The calm median", statistics.median(waits[0]), f"Revision {baseline}", before, 0.2)
            report(soak.done, [*soak.faults, *logged], *soak.wrong_lines(), sizes, peak, waits)


def report(done, faults, lost, surplus, sizes, peak, waits):
    fifths = [statistics.median(sizes[start : start + 20]) for start in range(0, 100, 20)]
    print(", ".join(f"{count:,} {kind}" for kind, count in sorted(done.items())))
    print(f"Errors: {len(faults)}. Lines lost: {len(lost)}. Removed lines that are there: {len(surplus)}.")
    print(f"RAM in each fifth of the calm: {', '.join(f'{size:.0f}' for size in fifths)} MB.")
    print(f"RAM with trouble: at most {peak:.0f} MB.")
    calm, troubled = (statistics.quantiles(each, n=100, method="inclusive") for each in waits)
    print(f"An agent's request, median: {duration(calm[49])} calm, {duration(troubled[49])} with trouble.")
    ratio = troubled[98] / calm[98]
    print(
        f"Its 99th percentile: {duration(calm[98])} calm, {duration(troubled[98])} with trouble. "
        f"That is {ratio:.1f}×. The target is {MOST_SLOWED}×, {verdict(ratio <= MOST_SLOWED)}."
    )
    for problem in (*faults[:5], *lost[:5], *surplus[:5]):
        print(problem)
    sys.exit(
        bool(faults or lost or surplus or ratio > MOST_SLOWED or fifths[-1] - fifths[2] > MOST_GROWTH_MB)
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=int, nargs="?", default=300, help="of each half")
    parser.add_argument("--agents", type=int, default=10_000)
    parser.add_argument("--clients", type=int, default=50)
    parser.add_argument("--pages", type=int, default=20)
    parser.add_argument("--machines", type=int, default=3)
    parser.add_argument("--lines", type=int, default=130_000, help="of the memory of 1 MiB")
    parser.add_argument("--workers", type=int, default=1, help="of the server")
    parser.add_argument(
        "--baseline",
        nargs="?",
        const=RELEASE,
        metavar="REVISION",
        help="first run the calm half against this revision in git (default: %(const)s)",
    )
    main(**vars(parser.parse_args()))
