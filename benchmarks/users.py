"""One agent with 50,000 end users, beside one with 50. Each has a saved line that waits for review.

Each turn is for a user picked at random.
"""

import json
import random
import subprocess
import sys

from benchmarks.installation import installation, let_files_rest
from benchmarks.timer import limit_row, medians, row

SMALL, LARGE = 50, 50_000


def main():
    with installation() as small, installation() as large:
        tokens = {}
        for place, count in ((small, SMALL), (large, LARGE)):
            place.add("shop", "- Ask for the order number first\n")
            tokens[count] = place.run("token", "create", "--agent", "shop")
            subprocess.run(
                [sys.executable, "-m", "benchmarks.copied_users", str(count)], env=place.env, check=True
            )
        let_files_rest()
        with large.serving() as many, small.serving() as few:
            servers = {LARGE: many, SMALL: few}
            compare(
                "A turn", [turns(server.program(tokens[count]), count) for count, server in servers.items()]
            )
            for title, path in (("Agent page", "/agents/shop/"), ("Inbox", "/inbox/")):
                browsers = [server.browser() for server in servers.values()]
                compare(title, [lambda each=each, path=path: each.get(path) for each in browsers])
            assert f'Users <span class="count">{LARGE:,}<' in many.browser().get("/agents/shop/")
            size = many.megabytes()
            limit_row(f"The server's RAM, {LARGE:,} users", f"{size:.0f} MB", "400 MB", size < 400)


def compare(title, works):
    took, base = medians(*works, rounds=100)
    row(f"{title}, {LARGE:,} users", took, f"{SMALL} users", base, 2)


def turns(client, count):
    """Each is a user's first since the server started, or with few users soon their second."""
    chance = random.Random(0)

    def turn():
        path = f"/api/v1/agents/shop/turn?user=user-{chance.randrange(count)}@example.com"
        answer = client.request(
            "POST", path, b'{"message": "Where is my order?"}', {"Content-Type": "application/json"}
        )
        assert len(json.loads(answer)["memories"]) == 2

    return turn
