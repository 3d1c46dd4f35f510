"""The server's and the library's work on a large fleet, each beside its baseline."""

import os
import statistics
import subprocess
import tempfile
import time
import timeit
from pathlib import Path

SMALL, LARGE = 100, 10_000


def median(work, repeat=15):
    work()
    return statistics.median(timeit.repeat(work, number=1, repeat=repeat))


def write_agents(root, numbers):
    for number in numbers:
        path = root / f"agent-{number}" / "working-memory.md"
        path.parent.mkdir(parents=True)
        path.write_text(
            "".join(f"- Agent {number} keeps the fact with number {n} in mind\n" for n in range(40))
        )
    time.sleep(2)  # a file that has only just changed is read again by the next scan


def row(work, baseline, took, base, target):
    verdict = "met" if took / base <= target else "**missed**"
    print(
        f"| {work} | {took * 1000:,.2f} ms | {baseline} | {took / base:,.1f}× | {target}×, {verdict} |",
        flush=True,
    )


def main():
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "agents")
        os.environ.update(
            DJANGO_SETTINGS_MODULE="wunderland_site.settings",
            DATABASE_URL="",
            WUNDERLAND_AGENTS_DIR=str(root),
            WUNDERLAND_DATA_DIR=scratch,
            WUNDERLAND_SECRET_KEY="for a benchmark",
        )
        measure(root)


def measure(root):
    import django

    django.setup()
    from django.test import Client

    from memory import Agent
    from memory.services import database, index, signin
    from memory.services.watcher import Watcher

    database.prepare()
    client = Client(SERVER_NAME="localhost")
    client.force_login(signin.owner())

    def time_pages(*paths):
        watcher = Watcher()
        watcher.start()
        time.sleep(15)  # for its first scans to end
        assert {client.get(path).status_code for path in paths} == {200}
        times = [median(lambda path=path: client.get(path), 9) for path in paths]
        watcher.stop()
        return times

    write_agents(root, range(SMALL))
    print("| Work | Time | Baseline | Ratio | Target |\n|---|---|---|---|---|")
    agent, path = Agent.open("agent-0"), root / "agent-0/working-memory.md"
    row(
        "`build_prompt`, file unchanged",
        "Reading the file",
        median(agent.build_prompt, 500),
        median(path.read_text, 500),
        10,
    )
    small = time_pages("/", "/inbox/")

    write_agents(root, range(SMALL, LARGE))
    reading = median(lambda: [each.read_bytes() for each in root.glob("*/*.md")], 1)
    row("First index", "Reading each file once", timeit.timeit(index.scan, number=1), reading, 30)
    *large, search = time_pages("/", "/inbox/", "/search/?q=agent+77+keeps")
    for name, took, base in zip(("Fleet page", "Inbox"), large, small, strict=True):
        row(name, f"The same with {SMALL} agents", took, base, 2)
    grep = median(
        lambda: subprocess.run(["grep", "-ril", "agent 77 keeps", root], capture_output=True, check=True), 5
    )
    row("Search page", "`grep -ril`", search, grep, 1)
