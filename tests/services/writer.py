"""Programs for test_processes.py: one adds lines from a stale base, and one dies at a step of a save."""

import os
import signal
import sys

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "wunderland_site.settings"
django.setup()

from memory.core import files  # noqa: E402
from memory.models import Source  # noqa: E402
from memory.services.access import Actor  # noqa: E402
from memory.services.agents import opening  # noqa: E402
from memory.services.index import observing, versions  # noqa: E402
from memory.services.writes import writing  # noqa: E402

STEPS = {
    "observe": (observing, "observe"),
    "stage": (files, "_write_like"),
    "sync": (os, "fsync"),
    "intent": (writing, "insert"),
    "rename": (files, "_rename"),
    "record": (versions, "_append"),
    "finalise": (writing, "_finalise"),
}


def add(name, count):
    for number in range(int(count)):
        agent = opening.open_agent("ada", Actor(name, Source.TOOL))
        text = f"{agent.snapshot.text}- {name} adds {number}\n"
        writing.save(agent, text, base_version=agent.snapshot.version)


def die(when, step):
    agent = opening.open_agent("ada", Actor("doomed", Source.TOOL))
    holder, name = STEPS[step]
    original = getattr(holder, name)

    def fatal(*args, **kwargs):
        if when == "after":
            original(*args, **kwargs)
        os.kill(os.getpid(), signal.SIGKILL)

    setattr(holder, name, fatal)
    writing.save(agent, "- new\n")


if __name__ == "__main__":
    {"add": add, "die": die}[sys.argv[1]](*sys.argv[2:])
