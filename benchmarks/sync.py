"""What `sync` costs while nothing changes, on a machine and on the server, and how soon a save arrives.

One machine has 200 agents, and 99 more machines only wait. Another has 50 repositories, each with rules and
a memory of four files, and its figure includes the search for new projects.
"""

import json
import re
import statistics
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import psutil

from benchmarks.installation import PROGRAM, installation, let_files_rest
from benchmarks.memories import memory
from benchmarks.timer import duration, seconds, verdict
from tests.repositories import Repo

AGENTS = 200
MACHINES = 100
PROJECTS = 50
IDLE_SECONDS = 90  # long enough for each machine to ask twice


def main():
    print("| Work | Measured | Target |\n|---|---|---|")
    many_agents()
    many_projects()


def many_agents():
    with installation() as place, installation() as laptop, place.serving() as server:
        browser = server.browser()
        browser.get("/account/")
        tokens = [add_machine(browser, f"machine-{number}") for number in range(MACHINES)]
        paths = [laptop.add(f"agent-{number}", memory(number)) for number in range(AGENTS)]
        laptop.variables |= {"WUNDERLAND_URL": f"http://{server.link.netloc}", "WUNDERLAND_TOKEN": tokens[0]}
        first = seconds(lambda: laptop.run("sync", "--once"))
        print(f"| The first sync of {AGENTS} agents | {duration(first)} | |")
        for token in tokens[1:]:
            threading.Thread(target=keep_waiting, args=[server.program(token)], daemon=True).start()
        with running(laptop) as process:
            let_files_rest()
            time.sleep(10)
            at_rest(process, server)
            took = [arrival(browser, paths[0], number) for number in range(10)]
        print(
            f"| A save reaches the machine's file | {duration(statistics.median(took))}, at most "
            f"{duration(max(took))} | 5 s, {verdict(max(took) < 5)} |"
        )


def many_projects():
    with installation() as place, installation() as laptop, place.serving() as server:
        browser = server.browser()
        browser.get("/account/")
        token = add_machine(browser, "laptop")
        laptop.variables |= {"WUNDERLAND_URL": f"http://{server.link.netloc}", "WUNDERLAND_TOKEN": token}
        for number in range(PROJECTS):
            add_project(laptop.folder, number)
        under = "--under", str(laptop.folder / "work")
        laptop.run("sync", "--once", *under)
        assert len(json.loads(place.run("agents", "--json"))) == 2 * PROJECTS  # a memory and the rules
        let_files_rest()
        with running(laptop, *under) as process:
            while process.cpu_percent(interval=3) > 5:  # its first round
                pass
            before = sum(process.cpu_times()[:4])  # with any git that it runs
            time.sleep(IDLE_SECONDS)
            used = 100 * (sum(process.cpu_times()[:4]) - before) / IDLE_SECONDS
        work = f"An idle `sync --under` of {PROJECTS} projects"
        print(f"| {work} | {used:.1f}% of a core | 1%, {verdict(used < 1)} |")


def add_project(home, number):
    """A repository with rules and 20 source files, and Claude Code's memory of it with three topics."""
    rules = {"CLAUDE.md": "@AGENTS.md\n", "AGENTS.md": "- Run `scripts/test.sh` before you push\n"}
    sources = {f"src/part-{part}/main.py": "" for part in range(20)}
    project = Repo.create(home / f"work/project-{number}", rules | sources | {"scripts/test.sh": ""}).path
    folder = home / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(project)) / "memory"
    folder.mkdir(parents=True)
    for name in ("MEMORY", "builds", "reviews", "releases"):
        (folder / f"{name}.md").write_text(memory(number))


def add_machine(browser, name):
    return browser.post("/machines/", name=name).partition("WUNDERLAND_TOKEN=")[2].split()[0]


def keep_waiting(client):
    """All that an idle `sync` asks of the server."""
    revision = -1
    with suppress(Exception):  # the server stops at the end
        while True:
            client.used_at = time.monotonic()
            revision = json.loads(client.get(f"/api/v1/sync/wait?revision={revision}"))["revision"]


@contextmanager
def running(laptop, *arguments):
    with subprocess.Popen(
        [PROGRAM, "sync", *arguments], env=laptop.env, stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield psutil.Process(process.pid)
        finally:
            process.terminate()


def at_rest(process, server):
    client_before, server_before = sum(process.cpu_times()[:2]), server.processor_seconds()
    time.sleep(IDLE_SECONDS)
    client = 100 * (sum(process.cpu_times()[:2]) - client_before) / IDLE_SECONDS
    busy = 100 * (server.processor_seconds() - server_before) / IDLE_SECONDS
    size = process.memory_info().rss / 1e6
    print(f"| An idle `sync` of {AGENTS} agents | {client:.1f}% of a core | 1%, {verdict(client < 1)} |")
    print(f"| Its RAM | {size:.0f} MB | 80 MB, {verdict(size < 80)} |")
    print(f"| The server, with {MACHINES} idle machines | {busy:.1f}% of a core | 5%, {verdict(busy < 5)} |")


def arrival(browser, path, number):
    page = "/agents/agent-0@machine-0/"
    now = json.loads(browser.get(f"{page}pulse/"))
    line = f"- Saved on the page, number {number}\n"
    browser.post(page, content=now["text"] + line, version=now["version"])
    start = time.perf_counter()
    while line not in path.read_text():
        time.sleep(0.02)
    return time.perf_counter() - start
