"""The `wunderland-memory` command, which `manage.py` also runs."""

import gc
import io
import os
import sys
from importlib import import_module

from memory.core import server_address
from memory.core.errors import WunderlandError
from memory.shell import terminal

# Our Django commands, in the order of the help. `sync` is not one, since it runs without Django.
COMMANDS = (
    "serve",
    "agents",
    "create",
    "delete",
    "discover",
    "add",
    "read",
    "write",
    "prompt",
    "turn",
    "tool",
    "mcp",
    "token",
    "user",
    "policy",
    "lint",
    "tidy",
    "history",
    "restore",
    "prune",
    "backup",
    "restore-backup",
    "login-link",
    "fetch-model",
    "fetch-vocab",
    "doctor",
)
# These work through a server when WUNDERLAND_URL is set.
_AGENT_COMMANDS = ("read", "write", "prompt", "turn", "tool", "mcp")


def main() -> None:
    gc.set_threshold(50_000)  # at the default of 700, garbage collection takes a tenth of start-up
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's threads cost more to start than they save
    os.environ["DJANGO_SETTINGS_MODULE"] = "wunderland_site.settings"
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # memories are UTF-8 with LF, whatever the locale
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    try:
        _run(sys.argv[1:])
    except WunderlandError as error:
        sys.exit(terminal.plain(f"Error: {error}"))
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # the reader, such as `head`, has closed the pipe
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    finally:
        gc.freeze()  # skips the slow garbage collection at exit


def _run(arguments: list[str]) -> None:
    match arguments:
        case ["--version"]:
            from importlib.metadata import version

            sys.stdout.write(version("wunderland-memory") + "\n")
        case [] | ["help" | "-h" | "--help"]:
            sys.stdout.write(_help())
        case ["help", "sync"]:
            _run(["sync", "--help"])
        case ["sync", *rest]:
            import_module("memory.sync.command").main(rest)
        case ["lint", *rest] if any(each.partition("=")[0] == "--file" for each in rest):
            import_module("memory.shell.lint").main(rest)
        case [name, *rest] if name in _AGENT_COMMANDS and (server := server_address.configured()):
            import_module("memory.shell.remote").main(name, rest, *server)
        case _:
            _run_with_django(arguments)


def _run_with_django(arguments: list[str]) -> None:
    from django.core.management import execute_from_command_line

    from wunderland_site import data_folder, database_choice

    database_choice.check()
    data_folder.prepare()
    name_at = 1 if arguments[0] == "help" else 0
    if arguments[name_at] in COMMANDS:
        arguments[name_at] = _module_name(arguments[name_at])
    execute_from_command_line(["wunderland-memory", *arguments])


def _help() -> str:
    import django

    from memory.sync.command import HELP as SYNC_HELP

    django.setup()
    summaries = {
        name: import_module(f"memory.management.commands.{_module_name(name)}").Command.help
        for name in COMMANDS
    }
    summaries["sync"] = SYNC_HELP
    listed = "".join(f"  {name:<16}{summary}\n" for name, summary in summaries.items())
    return (
        f"usage: wunderland-memory COMMAND [--help]\n\n{listed}\n"
        "Django's own commands work too: `wunderland-memory help --commands`.\n"
    )


def _module_name(command: str) -> str:
    return command.replace("-", "_")
