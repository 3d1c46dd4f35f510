"""Talking to the person at the terminal. Messages go to standard error."""

import re
import sys

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")  # and the marks that reorder text


def plain(line: str) -> str:
    """Text from users, files and servers must not reach the terminal as control codes."""
    return _CONTROL.sub(" ", line)


def say(message: str) -> None:
    sys.stderr.write(plain(message) + "\n")
    sys.stderr.flush()


def agrees(question: str) -> bool:
    sys.stderr.write(f"{plain(question)} [y/N] ")
    sys.stderr.flush()
    return sys.stdin.readline().strip().lower() in ("y", "yes")
