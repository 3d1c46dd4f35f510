"""Running the command in a process that is forked from one which has imported the slow libraries already.

That halves the cost of each run. The process is as separate as any, and reads its settings anew.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

AVAILABLE = sys.platform == "linux"

_STREAMS = (("stdin", "r"), ("stdout", "w"), ("stderr", "w"))


def run(arguments, stdin, timeout):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.preloaded"])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "stdin").write_bytes(stdin)
        process = context.Process(target=_main, args=(arguments, dict(os.environ), folder))
        process.start()
        process.join(timeout)
        if process.is_alive():
            process.kill()
            raise subprocess.TimeoutExpired(arguments, timeout)
        output = [(folder / stream).read_bytes() for stream in ("stdout", "stderr")]
    return subprocess.CompletedProcess(arguments, process.exitcode, *output)


def _main(arguments, variables, folder):
    from django.db import connections

    from wunderland_site.cli import main

    os.environ.clear()
    os.environ.update(variables)
    for descriptor, (name, mode) in enumerate(_STREAMS):
        with (folder / name).open(mode) as file:
            os.dup2(file.fileno(), descriptor)
    sys.stdin = os.fdopen(0, encoding="utf-8")
    sys.argv = ["wunderland-memory", *arguments]
    try:
        main()
    finally:
        for connection in connections.all(initialized_only=True) if "memory.models" in sys.modules else ():
            connection.close()  # as at the end of any other process
