"""Syncs the chosen agents with the server, either once or in a loop that waits for changes."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

from memory.core import files
from memory.core.errors import Forbidden, NotFound, RateLimited, Unauthorized, Unavailable, WunderlandError
from memory.core.store.catalog import Catalog
from memory.core.store.location import Location
from memory.sync import local_agents
from memory.sync.file_names import Names, name_on_server
from memory.sync.file_sync import FileSync
from memory.sync.folders import Folders, were_ever_chosen
from memory.sync.local_agents import ChangeDetector
from memory.sync.server import Disconnected, SyncServer
from memory.sync.sync_state import SyncState, folder_for

_POLL_SECONDS = 2
_RETRY_SECONDS = 3
_SEARCH_SECONDS = 30  # between searches of the folders for new projects
_RECHECK_SECONDS = 600  # between full rounds, which retry failures and find undetected changes
_ENDS_A_ROUND = (Disconnected, Unauthorized, RateLimited)
_NOT_CHOSEN = "This machine syncs by folder, so a new agent is sent only if you name it or give --under."


class Reporter(Protocol):
    def say(self, message: str) -> None: ...

    def introduce(self, state: Any, agents: list[Location]) -> None:
        """Announce the agents that are about to be sent for the first time. `state` is the server's."""


class Syncer:
    def __init__(
        self,
        server: SyncServer,
        names: Sequence[str],
        joining: str,
        reporter: Reporter,
        folders: Folders | None = None,
    ) -> None:
        self._server = server
        self._names = names
        self._joining = joining
        self._reporter = reporter
        self._folders = folders
        self._search_at = time.monotonic() + _SEARCH_SECONDS
        self._said: set[str] = set()
        self._skipped: dict[str, str] = {}  # the reason, for each chosen agent that is not synced
        self.agents = self._choose()
        self._list_detector = ChangeDetector.over_the_list()
        self._detectors: dict[str, ChangeDetector] = {}
        self._known: dict[str, object] = {}  # each agent's state on the server after its last sync
        self._problems: dict[str, str] = {}
        self._retry_at: dict[str, float] = {}  # for an agent that was busy, on the server or here
        self._revision = -1

    def once(self) -> list[str]:
        """Sync each agent that has changed on either side. Returns a message for each that failed."""
        state = self._server.state()
        folder = folder_for(str(state["key"]))
        with files.writing_to(folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.agents and state["agents"] and self._revision < 0:
            self._reporter.say(
                f"The server has these agents from this machine: {', '.join(state['agents'])}. To get one "
                "back, `create` or `add` it here under that id, and sync again."
            )
        self._update_skipped(state)
        new = [each for each in self._active if self._joining or each.id not in state["agents"]]
        new = [each for each in new if self._has_changed(each)]  # retry a refused agent only after a change
        if new:
            self._reporter.introduce(state, new)
        with files.locked(folder / "ledgers"):  # a hook may run `sync --once` beside a running one
            for location in new:
                self._run_for_agent(location, partial(self._link, location))
                if location.id not in self._problems:
                    del self._detectors[location.id]
            state = self._server.state()  # again, since it may have changed while we waited for the lock
            if self._joining and self._problems:
                raise WunderlandError(*self._problems.values())
            self._joining = ""
            for location in self._active:
                there = state["agents"].get(location.id)
                if there is None:
                    continue
                is_unchanged_on_server = self._known.get(location.id) == (
                    there["marks"],
                    there.get("profile"),
                )
                if self._has_changed(location) or not is_unchanged_on_server:
                    self._run_for_agent(location, partial(self._sync, str(state["key"]), location, there))
            self._report_gone_checkouts(state)
        self._revision = int(state["revision"])
        return [f"{name}: {problem}" for name, problem in self._problems.items()]

    def forever(self) -> None:
        news = threading.Event()
        threading.Thread(target=self._listen, args=[news], daemon=True).start()
        news.set()
        recheck_at = time.monotonic() + _RECHECK_SECONDS
        last_error = ""
        while True:
            due = news.wait(_POLL_SECONDS)
            news.clear()
            if time.monotonic() > recheck_at:
                recheck_at = time.monotonic() + _RECHECK_SECONDS
                self._detectors.clear()
                self._problems.clear()
            try:
                if (
                    self._reload_agent_list()
                    or due
                    or last_error
                    or any(map(self._has_changed, self._active))
                ):
                    self.once()
                    if last_error:
                        self._reporter.say("Syncing again.")
                    last_error = ""
            except (Unauthorized, Forbidden):
                raise
            except WunderlandError as error:
                if not last_error:
                    self._reporter.say(f"{error} Trying again until it works.")
                last_error = str(error)

    def _listen(self, news: threading.Event) -> None:
        heard = -1
        while True:
            try:
                revision = self._server.wait(heard)
            except WunderlandError:
                heard = -1
                news.set()  # the next round reports the error
                time.sleep(_RETRY_SECONDS)
                continue
            if revision != heard and revision != self._revision:
                news.set()
            heard = revision

    @property
    def _active(self) -> list[Location]:
        return [each for each in self.agents if each.id not in self._skipped]

    def _choose(self) -> list[Location]:
        if self._folders is None:
            return local_agents.chosen(self._names)
        for problem in self._folders.add_new_agents():
            if problem not in self._said:
                self._said.add(problem)
                self._reporter.say(problem)
        named = local_agents.chosen(self._names) if self._names else []
        under = self._folders.agents_among(local_agents.chosen([]))
        return list({each.id: each for each in (*named, *under)}.values())

    def _update_skipped(self, state: Any) -> None:
        """Skip agents that were archived or deleted on the server, and those that nobody chose to send."""
        reasons = {} if self._joining else dict(state["stopped"])
        if not (self._names or self._folders) and were_ever_chosen():
            unsent = (each.id for each in self.agents if each.id not in state["agents"])
            reasons = dict.fromkeys(unsent, _NOT_CHOSEN) | reasons
        before = self._skipped
        self._skipped = {each.id: str(reasons[each.id]) for each in self.agents if each.id in reasons}
        for agent_id, reason in self._skipped.items():
            self._detectors.pop(agent_id, None)
            self._problems.pop(agent_id, None)
            if before.get(agent_id) != reason:
                self._reporter.say(f"{agent_id}: Not synced. {reason}")

    def _report_gone_checkouts(self, state: Any) -> None:
        """Tell the server of deleted checkouts, or it would keep showing their rules as the project's."""
        rules = [name for name, there in state["agents"].items() if there.get("rules") and not there["gone"]]
        catalog = Catalog()
        if not rules or catalog.problem:  # with a problem, we cannot tell which agents are here
            return
        here = {each.id for each in catalog.local() if each.listed}
        for agent_id in rules:
            if agent_id not in here:
                self._server.checkout_gone(agent_id)
                self._reporter.say(
                    f"{agent_id}: The checkout is gone, so the server now lists it as deleted."
                )

    def _reload_agent_list(self) -> bool:
        is_search_due = self._folders is not None and time.monotonic() > self._search_at
        if not (is_search_due or self._list_detector.changed or (not self._folders and not self._detectors)):
            return False
        self._search_at = time.monotonic() + _SEARCH_SECONDS
        self._list_detector = ChangeDetector.over_the_list()
        before = self.agents
        try:
            self.agents = self._choose()
        except NotFound:  # a named agent's folder is missing: skip it, and delete nothing
            self.agents = [each for each in before if each.folder.is_dir()]
        return self.agents != before

    def _link(self, location: Location) -> None:
        self._server.link(location.id, local_agents.profile_of(location).dump(), self._joining)

    def _has_changed(self, location: Location) -> bool:
        if time.monotonic() > self._retry_at.get(location.id, math.inf):
            return True
        return location.id not in self._detectors or self._detectors[location.id].changed

    def _run_for_agent(self, location: Location, work: Callable[[], None]) -> None:
        """Run `work` for one agent, and record its error so that the other agents are still synced."""
        detector = ChangeDetector.over_agent(location)  # first, so that a change meanwhile is not missed
        self._retry_at.pop(location.id, None)
        try:
            work()
            self._problems.pop(location.id, None)
        except _ENDS_A_ROUND:
            raise
        except WunderlandError as error:
            if self._problems.get(location.id) != str(error):
                self._reporter.say(f"{location.id}: Not synced. {error}")
            self._problems[location.id] = str(error)
            if isinstance(error, Unavailable):
                self._retry_at[location.id] = time.monotonic() + _RETRY_SECONDS
        self._detectors[location.id] = detector

    def _sync(self, machine_key: str, location: Location, there: Any) -> None:
        if not location.folder.is_dir():
            self._tell_arrived(location, there, {}, {})
            return
        sync_state = SyncState.load(machine_key, location, there["key"])
        profile = local_agents.profile_of(location)
        # A restored server may have an older profile. For a joined agent it stores none, so use our record.
        on_server = there.get("profile")
        if there["gone"] or profile.digest != (sync_state.profile if on_server is None else on_server):
            self._server.link(location.id, profile.dump(), "")
            sync_state.profile = profile.digest
            sync_state.save()
        marks = dict.fromkeys(there["marks"], "") if there["gone"] else there["marks"]
        if not any(files.stamp(each.memory_path) for each in location.of_each_memory()):
            sync_state.file_states.clear()  # every file is gone: treat it as wiped, and fetch them again
        failures = self._sync_files(location, sync_state, marks)
        arrived = {
            name: each.mark
            for name, each in sync_state.file_states.items()
            if each.mark and not (each.unfinished or each.declined) and name not in failures
        }
        problems = {name or location.memory: str(error) for name, error in failures.items()}
        self._tell_arrived(location, there, arrived, problems)
        if failures:
            raise next(iter(failures.values()))
        self._known[location.id] = arrived, None if on_server is None else profile.digest

    def _sync_files(
        self, agent: Location, sync_state: SyncState, marks: dict[str, str]
    ) -> dict[str, WunderlandError]:
        """Sync each of an agent's files. Returns the errors, by the file's name."""
        names = Names(agent, sync_state.file_states, marks)

        def attempt(memory: Location, step: Callable[[FileSync], None]) -> WunderlandError | None:
            file = FileSync(self._server, sync_state, names, memory)
            try:
                step(file)
            except _ENDS_A_ROUND:
                raise
            except WunderlandError as error:
                return error
            finally:
                if file.notes:
                    self._reporter.say(f"{agent.id} {memory.memory}: {' '.join(dict.fromkeys(file.notes))}")
            return None

        memories = {name_on_server(memory): memory for memory in names.in_order()}
        # Finish interrupted exchanges first, so that a file which was renamed since then has a known base.
        failures = {
            name: error for name, memory in memories.items() if (error := attempt(memory, FileSync.resume))
        }
        for name, memory in memories.items():
            run = partial(FileSync.run, server_mark=marks.get(name, ""))
            if error := failures.get(name) or attempt(memory, run):
                failures[name] = error
        return failures

    def _tell_arrived(
        self, location: Location, there: Any, arrived: dict[str, str], problems: dict[str, str]
    ) -> None:
        if (arrived, problems) != (there["arrived"], there["problems"]):
            self._server.arrived(location.id, arrived, problems)
