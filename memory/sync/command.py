"""The command line of `sync`."""

import argparse
import sys
from contextlib import closing
from typing import Any

from memory.core import files, server_address
from memory.core.errors import InvalidInput, WunderlandError
from memory.core.messages import plural
from memory.core.store.catalog import Catalog
from memory.core.store.location import Location
from memory.shell import terminal
from memory.shell.arguments import refuse_repeats
from memory.sync.folders import Folders
from memory.sync.server import SyncServer
from memory.sync.syncer import Syncer

HELP = "Sync this machine's agents with the server at WUNDERLAND_URL, in both directions."
_MOST_NAMED = 5


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="wunderland-memory sync", description=HELP, allow_abbrev=False)
    parser.add_argument(
        "agents", nargs="*", metavar="AGENT", help="the agents to sync (default: all that `agents` lists)"
    )
    parser.add_argument(
        "--under",
        action="append",
        default=[],
        metavar="FOLDER",
        help="sync every project in this folder, including new ones. Other agents are synced only if named",
    )
    parser.add_argument("--once", action="store_true", help="sync once and exit, as from a hook or a timer")
    parser.add_argument(
        "--with",
        dest="joining",
        default="",
        metavar="SERVER_ID",
        help="join AGENT to an agent that the server has",
    )
    options = parser.parse_intermixed_args(arguments)
    refuse_repeats(arguments, vars(options))
    if options.joining and (len(options.agents) != 1 or options.under):
        raise InvalidInput("--with joins one agent. Name only that, as in `sync AGENT --with SERVER_ID`.")
    configured = server_address.configured()
    if configured is None:
        raise InvalidInput(
            "Set WUNDERLAND_URL and WUNDERLAND_TOKEN_FILE. The dashboard's Machines page gives the whole "
            "command."
        )
    folders = Folders(options.under) if options.under else None
    with closing(SyncServer(*configured)) as server:
        reporter = _TerminalReporter(server.url, options.joining)
        syncer = Syncer(server, options.agents, options.joining, reporter, folders)
        for why in Catalog().set_aside.values():
            terminal.say(f"Not synced. {why}")
        if folders and not syncer.agents:
            terminal.say(f"No project under {folders} has a memory or rules yet.")
        elif not syncer.agents:
            terminal.say(
                "There is no agent on this machine yet. To find your projects' agents, run `sync --under "
                "FOLDER`."
            )
        if not options.once:
            what = f"every project under {folders} " if folders else ""
            terminal.say(f"Syncing {what}with {server.url} until stopped (Ctrl-C).")
            if not (folders or options.agents):
                terminal.say("New projects will not be found. To include them, run `sync --under FOLDER`.")
            syncer.forever()
        elif problems := syncer.once():
            raise WunderlandError(f"{plural(len(problems), 'agent')} could not be synced.")


class _TerminalReporter:
    def __init__(self, url: str, joining: str) -> None:
        self._url = url
        self._joining = joining
        self._may_ask = sys.stdin.isatty() and sys.stderr.isatty()

    def say(self, message: str) -> None:
        terminal.say(message)

    def introduce(self, state: Any, agents: list[Location]) -> None:
        terminal.say(
            f"These files will be sent to {self._url} as {state['owner']}, and changes made there will be "
            "written back:"
        )
        for agent in agents:
            names = [each.memory for each in agent.of_each_memory() if files.stamp(each.memory_path)]
            more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
            there = self._joining or f"{agent.id}@{state['machine']}"
            terminal.say(
                f"  {there}: {', '.join(names[:_MOST_NAMED]) or 'no file yet'}{more}, in {agent.folder}"
            )
        terminal.say(
            "Each agent's name, model and limits are sent too, and for rules, the names of the other files "
            "that are loaded. No other settings leave this machine."
        )
        if self._may_ask:
            self._may_ask = False  # ask only at the start, since nobody may be watching later
            if not terminal.agrees("Go ahead?"):
                sys.exit("Nothing was sent.")
