"""One agent: its prompt, its preview, and its pages once it has a long history.

Pages come from a real `serve`, over one connection on loopback. Each preview has a new draft.
"""

import os
import subprocess
import sys
from functools import partial
from unittest.mock import patch

from benchmarks.installation import PROGRAM, installation, let_files_rest
from benchmarks.memories import memory, revisions
from benchmarks.timer import medians, row
from memory import Agent

SHORT, LONG = 100, 10_000


def main():
    with installation() as place:
        prompt(place)
        with place.serving() as server:
            hook(place, server)
            preview(place, server)
            history(place, server)


def prompt(place):
    path = place.add("library", memory(0))
    let_files_rest()
    with patch.dict(os.environ, place.variables):
        took, base = medians(Agent.open("library").build_prompt, path.read_text, rounds=2_000)
    row("`build_prompt`, file unchanged", took, "Reading the file", base, 10)


def hook(place, server):
    place.add("hooked", memory(0))
    token = place.run("token", "create", "--agent", "hooked")
    env = place.env | {"WUNDERLAND_URL": f"http://{server.link.netloc}", "WUNDERLAND_TOKEN": token}

    def process(*command):
        return partial(subprocess.run, command, input=b"Hello", env=env, capture_output=True, check=True)

    let_files_rest()
    took, base = medians(
        process(PROGRAM, "turn", "hooked"), process(sys.executable, "-c", "import json, http.client")
    )
    row("A `turn` process, through a server", took, "Python importing `json` and `http.client`", base, 4)


def preview(place, server):
    text, browser = memory(1), server.browser()
    place.add("typing", text)
    let_files_rest()
    browser.get("/agents/typing/")
    drafts = revisions(text)
    took, base = medians(
        lambda: browser.post("/agents/typing/preview/", content=next(drafts), view="standard"),
        lambda: browser.post("/empty/", content=text, view="standard"),
        rounds=500,
    )
    row("Preview while typing", took, "An empty view", base, 4)


def history(place, server):
    for name, count in (("short", SHORT), ("long", LONG)):
        place.add(name, memory(name))
        program = server.program(place.run("token", "create", "--agent", name))
        texts = revisions(memory(name))
        program.tool(name, "read_working_memory")
        for _ in range(count - 1):
            assert program.tool(name, "update_working_memory", content=next(texts))["success"]
    let_files_rest()
    browser = server.browser()
    tabs = {"Agent page": "", "History": "history/", "Blame": "blame/", "The second version": "history/2/"}
    for title, tab in tabs.items():
        took, base = medians(
            *(lambda path=f"/agents/{name}/{tab}": browser.get(path) for name in ("long", "short"))
        )
        row(f"{title}, {LONG:,} versions", took, f"{SHORT} versions", base, 2)
