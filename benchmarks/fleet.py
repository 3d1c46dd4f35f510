"""A server with 10,000 agents, beside one with 100. `BENCH_AT_REST=0` skips five idle minutes.

New agents count as listed when the list's last page has its last agent, and as assessed when the list stops
showing its progress. That is a single run from the server's start, and it needs two free cores. Its
baseline reads each file from a warm cache.
"""

import os
import subprocess
import time

from benchmarks.installation import installation, let_files_rest
from benchmarks.memories import memory
from benchmarks.timer import limit_row, medians, row, seconds

SMALL, LARGE = 100, 10_000
IDLE_SECONDS = 300  # long enough to take in one periodic scan


def main():
    with installation() as small, installation() as large:
        for place, count in ((small, SMALL), (large, LARGE)):
            place.run("agents")  # makes the database
            for number in range(count):
                place.add(f"agent-{number}", memory(number))
        let_files_rest()
        (reading,) = medians(lambda: [path.read_bytes() for path in large.root.glob("*/*.md")], rounds=5)
        with large.serving() as server:
            browser = server.browser()
            listed = seconds(lambda: see_the_last(browser))
            assessed = listed + seconds(lambda: wait_for_index(browser))
            row(f"{LARGE:,} new agents are listed", listed, "Reading each file", reading, 10)
            row(f"{LARGE:,} new agents are assessed", assessed, "Reading each file", reading, 60)
            with small.serving() as other:
                pages(browser, other.browser())
            search(large, browser)
            if os.environ.get("BENCH_AT_REST") != "0":
                at_rest(server)


def see_the_last(browser):
    assert f"–{LARGE:,} of {LARGE:,}" in browser.get(f"/?page={LARGE}")


def wait_for_index(browser):
    while "Assessing" in (page := browser.get("/")):
        time.sleep(1)
    assert f"{LARGE:,}" in page


def pages(large, small):
    for title, path in (("Fleet page", "/"), ("Inbox", "/inbox/")):
        took, base = medians(*(lambda each=each, path=path: each.get(path) for each in (large, small)))
        row(f"{title}, {LARGE:,} agents", took, f"{SMALL} agents", base, 2)


def search(place, browser):
    phrase = memory(77).split("\n")[5][2:]
    path = "/search/?q=" + phrase.replace(" ", "+")
    assert "agent-77" in browser.get(path)
    grep = ["grep", "-r", "-F", phrase, place.root]
    took, base = medians(
        lambda: browser.get(path), lambda: subprocess.run(grep, capture_output=True, check=True), rounds=15
    )
    row(f"Search, {LARGE:,} memories", took, "`grep -r`", base, 1)


def at_rest(server):
    before = server.processor_seconds()
    time.sleep(IDLE_SECONDS)
    busy, size = 100 * (server.processor_seconds() - before) / IDLE_SECONDS, server.megabytes()
    limit_row(f"The server's RAM, {LARGE:,} agents", f"{size:.0f} MB", "400 MB", size < 400)
    limit_row(f"The server at rest, {LARGE:,} agents", f"{busy:.1f}% of a core", "1%", busy < 1)
