"""A server with 100,000 agents, beside one with 100. Each agent is over its limit, and so in the inbox.

The agents are real folders. 100 are indexed, and the others' texts and rows are copies of theirs. Timing
starts once the server has looked at every file.
"""

import json
import subprocess
import sys
import time
from functools import partial

from benchmarks.installation import installation, let_files_rest
from benchmarks.memories import memory
from benchmarks.timer import limit_row, medians, row

SMALL, LARGE = 100, 100_000
AGENT = "agent-77"
PAGES = {"Fleet page": "/", "Inbox": "/inbox/"}


def main():
    with installation() as small, installation() as large:
        for place in (small, large):
            for number in range(SMALL):
                place.add(f"agent-{number}", memory(number))
        let_files_rest()
        for place in (small, large):
            place.run("agents")
        subprocess.run(
            [sys.executable, "-m", "benchmarks.copied_agents", str(LARGE)], env=large.env, check=True
        )
        tokens = [place.run("token", "create", "--agent", AGENT) for place in (large, small)]
        with large.serving() as many, small.serving() as few:
            browsers = many.browser(), few.browser()
            peak = peak_until_at_rest(many)
            for title, path in PAGES.items():
                assert f"–50 of {LARGE:,}" in browsers[0].get(path)
                compare(title, [partial(each.get, path) for each in browsers])
            compare("A turn", [partial(turn, many.program(tokens[0])), partial(turn, few.program(tokens[1]))])
            peak = max(peak, many.megabytes())
            limit_row(f"The server's peak RAM, {LARGE:,} agents", f"{peak:.0f} MB", "600 MB", peak < 600)


def peak_until_at_rest(server):
    """A server that starts looks at every file. This waits for three seconds in which it does little."""
    sizes = []
    used = []
    while len(used) < 30 or used[-1] - used[-30] > 0.1:
        sizes.append(server.megabytes())
        used.append(server.processor_seconds())
        time.sleep(0.1)
    return max(sizes)


def compare(title, works):
    took, base = medians(*works)
    row(f"{title}, {LARGE:,} agents", took, f"{SMALL} agents", base, 2)


def turn(client):
    body = b'{"message": "Who owns the search index?"}'
    answer = client.request(
        "POST", f"/api/v1/agents/{AGENT}/turn", body, {"Content-Type": "application/json"}
    )
    assert json.loads(answer)["memories"]
