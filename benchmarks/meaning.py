"""What recall by meaning costs beside recall by words alone, in CPU time.

Each turn has a new message. The server at rest has one agent, and is watched for 30 seconds.
"""

import json
import os
import random
import resource
import statistics
import subprocess
import time
from functools import partial
from unittest.mock import patch

from benchmarks.installation import PROGRAM, installation, let_files_rest
from benchmarks.memories import fact, memory
from benchmarks.timer import duration, limit_row, row
from memory.core.errors import Unavailable
from memory.core.recall import model_download, model_files

SIZE = 20_000
ROUNDS = 7
TURNS_IN_A_ROUND = 40  # a process's CPU time is counted in steps of 10 ms
SECONDS_AT_REST = 30

_chance = random.Random(1)


def main():
    with installation() as words, installation() as meaning:
        for place in (words, meaning):
            del place.variables["WUNDERLAND_TOKEN_BUDGET"]  # the default limit leaves more lines to choose
        try:
            meaning.variables["WUNDERLAND_MODEL"] = model_folder(meaning)
        except Unavailable as error:
            print(f"Meaning: skipped. {error}")
            return
        words.variables["WUNDERLAND_MODEL"] = model_files.OFF
        for place in (words, meaning):
            place.add("ada", memory(0, SIZE))
            place.run("agents")
        let_files_rest()
        hooks(words, meaning)
        servers(words, meaning)


def model_folder(place):
    """That of this machine's installation, or else a download into the scratch one."""
    if model_files.weights():
        return str(model_files.folder())
    with patch.dict(os.environ, WUNDERLAND_DATA_DIR=place.variables["WUNDERLAND_DATA_DIR"]):
        model_download.fetch()
        return str(model_files.folder())


def message():
    return f"Can you remind me about this? {fact(_chance)[2:]}"


def alternately(*costs):
    """The median of each, where each returns the seconds that it used."""
    rounds = [[cost() for cost in costs] for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def hooks(words, meaning):
    def turn(place):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [PROGRAM, "turn", "ada"]
        subprocess.run(command, input=message().encode(), env=place.env, capture_output=True, check=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    turn(words)
    first = turn(meaning)
    assert (meaning.folder / "data/vectors/vectors.sqlite3").exists(), "The model was not used."
    took, base = alternately(partial(turn, meaning), partial(turn, words))
    row("A local `turn` process on 20 KB, with meaning", took, "By words", base, 1.5)
    print(f"| The first such turn, which embeds every line | {duration(first)} | | | |", flush=True)


def servers(words, meaning):
    def turns(place, server):
        program = server.program(place.run("token", "create", "--agent", "ada"))

        def cost():
            before = server.processor_seconds()
            for _ in range(TURNS_IN_A_ROUND):
                body = json.dumps({"message": message()}).encode()
                program.request("POST", "/api/v1/agents/ada/turn", body, {"Content-Type": "application/json"})
            return (server.processor_seconds() - before) / TURNS_IN_A_ROUND

        cost()
        return cost

    with words.serving() as by_words, meaning.serving() as by_meaning:
        took, base = alternately(turns(meaning, by_meaning), turns(words, by_words))
        row("A turn on 20 KB at the server, with meaning", took, "By words", base, 2)
        more = by_meaning.megabytes() - by_words.megabytes()
        limit_row("The server's further RAM, with the model loaded", f"{more:.0f} MB", "150 MB", more <= 150)
        before = by_meaning.processor_seconds()
        time.sleep(SECONDS_AT_REST)
        share = (by_meaning.processor_seconds() - before) / SECONDS_AT_REST
        limit_row("The server at rest, with the model loaded", f"{share:.1%} of a core", "1%", share <= 0.01)
