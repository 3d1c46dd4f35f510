"""Turns and writes a second over HTTP, beside a minimal Django view, and with two workers beside one.

A round ends when the list of agents has been shown. That indexes every write, so deferred work counts.

32 clients call 200 agents, in rounds of ten seconds. Each writer has seen only a part of its memory, so
each write is a merge. The clients and PostgreSQL share the server's cores.
"""

import argparse
import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, nullcontext
from itertools import cycle
from pathlib import Path

from benchmarks.installation import free_port, installation, let_files_rest
from benchmarks.memories import memory, revisions
from benchmarks.timer import HEADER, duration, verdict

DATABASES = {"sqlite": "SQLite", "postgres": "PostgreSQL"}
SHARE_OF_MINIMAL = {"turns": 4, "writes": 6}  # a quarter, and a sixth
GAIN_OF_WORKERS = 1.5
MESSAGES = ("Who owns the billing service?", "Is the nightly build green again?", "Thanks, and the rest?")
MAKE_TOKENS = """
from memory.management.base import WunderlandCommand
from memory.services.accounts import access_tokens
from memory.services.agents import open_agents
owner = WunderlandCommand().owner()
for name in {names}:
    print(access_tokens.create(open_agents.open_agent(name, owner)))
"""


class Agent:
    """Makes the bytes of its requests."""

    def __init__(self, name, token):
        self.name, self.token = name, token
        self.messages, self.texts = cycle(MESSAGES), revisions(memory(name))

    def turns(self):
        return self._post("turn", {"message": next(self.messages)})

    def writes(self):
        return self._post("tools", {"name": "update_working_memory", "input": {"content": next(self.texts)}})

    def _post(self, route, value):
        body = json.dumps(value)
        return (
            f"POST /api/v1/agents/{self.name}/{route} HTTP/1.1\r\nHost: 127.0.0.1\r\n"
            f"Authorization: Bearer {self.token}\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}"
        ).encode()


async def client(address, agents, work, seconds):
    """It shares the server's cores, so it speaks HTTP by hand. With no seconds, each agent calls once."""
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    deadline = time.monotonic() + seconds
    count = 0
    for agent in cycle(agents) if seconds else agents:
        writer.write(getattr(agent, work)())
        head = await reader.readuntil(b"\r\n\r\n")
        if length := re.search(rb"content-length: (\d+)", head):
            body = await reader.readexactly(int(length[1]))
        else:
            body = await reader.readuntil(b"\r\n0\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 200"), head + body
        assert b'"success": false' not in body, body
        count += 1
        if seconds and time.monotonic() > deadline:
            break
    writer.close()
    return count


class Contender:
    """A server, and what it has done in the timed rounds."""

    def __init__(self, server, agents, clients, has_pages):
        self.server, self.shares = server, [agents[first::clients] for first in range(clients)]
        self.browser = server.browser() if has_pages else None
        self.rounds = {work: [] for work in SHARE_OF_MINIMAL}

    def run(self, work, seconds):
        async def all_clients():
            each = (client(self.server.link, share, work, seconds) for share in self.shares)
            return sum(await asyncio.gather(*each))

        began, used = time.perf_counter(), self.server.processor_seconds()
        count = asyncio.run(all_clients())
        if self.browser:
            while "Assessing" in self.browser.get("/"):
                time.sleep(0.1)
        return count, time.perf_counter() - began, self.server.processor_seconds() - used

    def rate(self, work):
        count, seconds, _ = map(sum, zip(*self.rounds[work], strict=True))
        return count / seconds

    def described(self, work):
        count, _, processor = map(sum, zip(*self.rounds[work], strict=True))
        return f"{self.rate(work):.0f}, at {duration(processor / count)} of CPU each"


@contextmanager
def contender(workers, database_url, agent_count, clients):
    """With no workers, it is the minimal view."""
    with installation() as place:
        place.variables["WUNDERLAND_DATABASE_URL"] = database_url
        names = [f"agent-{number}" for number in range(agent_count)]
        for name in names:
            place.add(name, memory(name))
        if workers:
            place.run("agents")
            tokens = place.run("shell", "--no-imports", "-c", MAKE_TOKENS.format(names=names)).split()
            serving = place.serving(workers)
        else:
            (place.folder / "data").mkdir()
            tokens = names
            serving = place.started(sys.executable, "-m", "benchmarks.minimal_django")
        with serving as server:
            agents = [Agent(name, token) for name, token in zip(names, tokens, strict=True)]
            yield Contender(server, agents, min(clients, agent_count), has_pages=bool(workers))
            assert "Traceback" not in server.log.read_text(), server.log.read_text()


@contextmanager
def postgresql():
    """A throwaway server, with its default durability. Gives a function that makes a database."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    if not found[-1]:
        sys.exit("PostgreSQL is not installed. Install it, or pass `--databases sqlite` to this module.")
    user = "postgres" if os.geteuid() == 0 else None  # it does not run as root
    port = str(free_port())

    def run(program, *arguments):
        command = [Path(found[-1]).with_name(program), *arguments]
        subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    def new_database(name):
        run("createdb", "-h", "127.0.0.1", "-p", port, "-U", "bench", name)
        return f"postgres://bench@127.0.0.1:{port}/{name}"

    with tempfile.TemporaryDirectory(prefix="wunderland-postgres-") as folder:
        if user:
            shutil.chown(folder, user)
        run("initdb", "-D", "data", "-U", "bench", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        options = f"-p {port} -k {folder} -c listen_addresses=127.0.0.1 -c max_connections=200"
        run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")
        try:
            yield new_database
        finally:
            run("pg_ctl", "-D", "data", "-m", "immediate", "stop")


def main(databases=tuple(DATABASES), workers=2, seconds=10, rounds=3, agents=200, clients=32):
    for database in databases:
        with ExitStack() as running:
            new_database = running.enter_context(
                postgresql() if database == "postgres" else nullcontext(lambda name: "")
            )
            contenders = {
                count: running.enter_context(contender(count, new_database(f"with_{count}"), agents, clients))
                for count in sorted({0, 1, workers})
            }
            for work, share in SHARE_OF_MINIMAL.items():
                for each in contenders.values():
                    each.run(work, 0)
                let_files_rest()
                for _ in range(rounds):
                    for each in contenders.values():
                        each.rounds[work].append(each.run(work, seconds))
                title = f"{work.capitalize()} a second, {DATABASES[database]}"
                row(title, work, contenders[1], "A minimal view", contenders[0], 1 / share)
                if workers > 1:
                    title += f", {workers} workers"
                    row(title, work, contenders[workers], "One worker", contenders[1], GAIN_OF_WORKERS)


def row(title, work, measured, baseline_name, baseline, target):
    ratio = measured.rate(work) / baseline.rate(work)
    print(
        f"| {title} | {measured.described(work)} | {baseline_name}: {baseline.described(work)} "
        f"| {ratio:.2f}× | At least {target:.2g}×, {verdict(ratio >= target)} |",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("--databases", nargs="+", choices=DATABASES)
    parser.add_argument("--workers", type=int, help="1 leaves out the comparison of workers")
    parser.add_argument("--seconds", type=float, help="of each round")
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--agents", type=int)
    parser.add_argument("--clients", type=int)
    options = vars(parser.parse_args())
    print(HEADER)
    main(**options)
