"""An agent without a database. It uses the same lock, merge, pins and policy as the server."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Self

from memory.core import files
from memory.core.buffer.model import Buffer, BufferResult, Item
from memory.core.environment import Environment, environment
from memory.core.errors import InvalidInput, NotFound, Unreadable
from memory.core.findings import checks
from memory.core.findings.kinds import Finding
from memory.core.markdown import expiry
from memory.core.markdown.outline import outline
from memory.core.names import DEFAULT_SESSION, RUN_PREFIX
from memory.core.prompt.agent_prompt import AgentPrompt
from memory.core.prompt.assembly import Prompt
from memory.core.recall.active_lines import ActiveLine, faded
from memory.core.recall.cue import Cue, WrittenOrder
from memory.core.store import atomic_save
from memory.core.store.catalog import Catalog, make_folder
from memory.core.store.location import Location
from memory.core.store.snapshot import Snapshot, load_config
from memory.core.text import version_of
from memory.core.tools import table, ticks
from memory.core.tools.definition import Result
from memory.core.tools.handlers import HANDLERS
from memory.core.tools.seen import Seen
from memory.core.tools.workspace import Measures
from memory.core.writes import policy
from memory.core.writes.changes import Change
from memory.core.writes.result import Written
from memory.library.policy import Guard

_REMEMBERED_VERSIONS = 32
_REMEMBERED_SESSIONS = 1_000
_REMEMBERED_FACTS = 5_000

_sessions_lock = threading.Lock()


@dataclass(frozen=True, eq=False)
class _Built:
    """A prompt, with everything that it was built from."""

    prompt: AgentPrompt
    parts: Prompt
    snapshot: Snapshot
    inputs: tuple[Environment, int | None, list[Item], date]
    stamps: dict[Path, files.Stamp | None]


class LocalWorkspace:
    """One user's session with an agent. Its buffer, and what it has been shown, are kept only in RAM."""

    def __init__(self, location: Location | None = None, session: str = DEFAULT_SESSION) -> None:
        self.agent_id = location.id if location else ""
        self.seen = Seen()
        self._location = location  # None for a buffer on its own
        self._found: Location | None = None  # where the current call found the agent
        self._buffer = Buffer()
        self._active_lines: tuple[ActiveLine, ...] = ()
        self._texts: dict[str, str] = {}
        self._own_facts: set[str] = set()  # the keys of the facts that this session wrote
        self._written: dict[str, None] = {}  # the same for all of the sessions, oldest first
        self._built: _Built | None = None
        self._shown: tuple[_Built, Seen] | None = None
        self._session = session
        user = location.user if location else None
        # All workspaces that `for_user` and `for_session` have made share this, least recently used first.
        self._sessions: dict[tuple[str | None, str], LocalWorkspace] = {(user, session): self}
        self._lock = threading.RLock()

    @classmethod
    def open(cls, agent_id: str, user: str | None) -> Self:
        location = Catalog().find(agent_id)
        location.runtime.refresh()
        return cls(location if user is None else location.of_user(user))

    @classmethod
    def create(cls, agent_id: str) -> Self:
        """Make an agent, with its template for a memory. As on the server, no policy holds that write."""
        location = Catalog().new(agent_id)
        make_folder(location)
        workspace = cls(location)

        def write_template(file: atomic_save.LockedFile) -> None:
            old = workspace.current()
            if not old.has_file:
                file.replace(old, atomic_save.storable(old, old.text))

        atomic_save.under_lock(workspace._locate(), write_template)
        return workspace

    def call_tool(self, call: object, *, news: bool = True) -> Result:
        """`news` changes nothing, since there are no proposals without the database."""

        def run() -> Result:
            tool, arguments = table.parse_call(call)
            return HANDLERS[tool.name](self, **arguments)

        with self._lock:
            self._found = None
            return table.answer(run)

    def turn(self, message: str, budget: int | None, earlier: Sequence[str]) -> AgentPrompt:
        with self._lock:
            self._found = None
            ticks.begin_turn(self, message, budget)
            cue = Cue(message, active=faded(self._active_lines), earlier=earlier)
            built = self._prompt(budget, cue)
            self._active_lines = built.parts.active_after(cue)
            return built.prompt

    def prompt(self, budget: int | None, message: str = "") -> AgentPrompt:
        with self._lock:
            self._found = None
            return self._prompt(budget, Cue(message, active=self._active_lines)).prompt

    def for_user(self, user: str) -> "LocalWorkspace":
        return self._workspace_for(self._look_up().of_user(user), self._session)

    def for_session(self, session: str) -> "LocalWorkspace":
        return self._workspace_for(self._look_up(), session)

    def close(self) -> None:
        """Does nothing, since no file stays open between calls."""

    def read(self) -> Snapshot:
        return self.current()

    def current(self) -> Snapshot:
        snapshot = Snapshot.take(self._locate())
        self._remember(snapshot.text)
        return snapshot

    def known_text(self, version: str) -> str | None:
        return self._texts.get(version)

    def written_order(self, snapshot: Snapshot) -> WrittenOrder:
        """With no database, the only history is what this `Agent` has written."""
        return lambda: {key: place for place, key in enumerate(list(self._written), 1)}

    def assess(self, snapshot: Snapshot) -> tuple[Measures, list[Finding]]:
        return Measures.of(snapshot.cut(snapshot.text)), checks.in_text(snapshot, snapshot.text)

    def rejected(self) -> Mapping[str, str]:
        return {}

    def write(self, change: Change, note: str = "", *, seen: str | None = None) -> Written:
        def attempt(file: atomic_save.LockedFile) -> Written:
            self._found = None  # the agent may have been deleted while we waited for the lock
            old = self.current()
            guard = Guard(old.location, file.path, self._own_facts)
            applied = policy.applied(change, old, old.text, keeps_pins=True)
            text = applied.text
            guard.check(old, text)
            self._remember(text)
            if not atomic_save.is_in_file(old, text):
                file.replace(old, text)
            before, after = (set(outline(each).fact_keys.values()) for each in (old.text, text))
            self._own_facts = after - (before - self._own_facts)
            self._note_written(key for key in outline(text).fact_keys.values() if key not in before)
            findings = checks.brought_by(old, old.text, text)
            return Written(old, applied.revised, text, applied.remarks, tuple(findings))

        return atomic_save.under_lock(self._locate(), attempt)

    def buffer(self) -> Buffer:
        if self._location:
            self._buffer.tuning = load_config(self._locate()).tuning
            self._buffer.evict()
        return self._buffer

    def change_buffer(self, act: Callable[[Buffer], BufferResult]) -> tuple[BufferResult, Buffer]:
        return act(self.buffer()), self._buffer

    def _workspace_for(self, location: Location, session: str) -> "LocalWorkspace":
        """Reuses the workspace of that user and session, since its buffer is stored nowhere else."""
        key = location.user, session
        with _sessions_lock:
            known = self._sessions.pop(key, None)
            space = known or LocalWorkspace(location, session)
            space._sessions = self._sessions
            space._written = self._written
            self._sessions[key] = space
            if not known and len(self._sessions) > _REMEMBERED_SESSIONS:
                self._forget_oldest_sessions()
            return space

    def _forget_oldest_sessions(self) -> None:
        """Named sessions, made-up ones with items, and empty made-up ones each have a limit of their own.

        Adapters make up a session for each run, and those must not push out a conversation that has items.
        """
        kinds = defaultdict(list)
        for key, space in self._sessions.items():
            is_made_up = space._session.startswith(RUN_PREFIX)
            kinds[is_made_up, is_made_up and not space._buffer.items].append(key)
        for keys in kinds.values():
            for key in keys[:-_REMEMBERED_SESSIONS]:
                del self._sessions[key]

    def _locate(self) -> Location:
        """Looked up once in each call, since a config may have appeared or the folder may be gone."""
        self._found = self._found or self._look_up()
        return self._found

    def _look_up(self) -> Location:
        if self._location is None:
            raise InvalidInput("This buffer has no memory file. Use the buffer of `Agent.open`.")
        if self._location.is_shared:
            raise InvalidInput(f"{self._location.id} is a shared memory, which agents only read.")
        for location in Catalog().named(self._location.name):
            if location.root == self._location.root and location.listed:
                return location.of_user(self._location.user) if self._location.user else location
        raise NotFound(f"{self._location.folder} is gone. Restore it, or create the agent again.")

    def _note_written(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._written.pop(key, None)
            self._written[key] = None
        for key in list(self._written)[:-_REMEMBERED_FACTS]:
            self._written.pop(key, None)

    def _remember(self, text: str) -> None:
        version = version_of(text)
        self._texts[version] = self._texts.pop(version, text)
        if len(self._texts) > _REMEMBERED_VERSIONS:
            del self._texts[next(iter(self._texts))]

    def _prompt(self, budget: int | None, cue: Cue) -> _Built:
        """Builds the prompt or reuses the last one, and records that the session has seen it."""
        built = self._built
        if cue.message or built is None or not self._still_holds(built, budget):
            built = self._build(budget, cue)
        if self._shown != (built, self.seen):
            self.seen = self.seen.after_prompt(built.snapshot.text, built.parts.persistent)
            self._shown = built, self.seen
        return built

    def _build(self, budget: int | None, cue: Cue) -> _Built:
        location = self._locate()
        settings = environment()
        others = [location.folder / name for name in location.runtime.in_prompt if name != location.memory]
        stamps = {path: files.stamp(path) for path in (*location.inputs(), *others)}
        snapshot = self.read()
        stamps = {path: files.stamp(path) for path in location.inputs(snapshot.config.shared)} | stamps
        buffer = self.buffer()
        if snapshot.counter.estimated:
            stamps[settings.vocabulary_dir] = files.stamp(settings.vocabulary_dir)
        inputs = settings, budget, list(buffer.items), expiry.today()
        cue = replace(cue, items=buffer.strongest_first, written_order=self.written_order(snapshot))
        prompt, parts = snapshot.served(cue, budget)
        built = _Built(prompt, parts, snapshot, inputs, stamps)
        may_change_unseen = any(stamp and stamp.recent for stamp in stamps.values())
        self._built = None if cue.message or may_change_unseen else built
        return built

    def _still_holds(self, built: _Built, budget: int | None) -> bool:
        """Whether the last prompt can be used again. The file is always read; only counting is skipped."""
        contents = built.snapshot.contents
        inputs = environment(), budget, self._buffer.items, expiry.today()
        if not contents or not contents.data or built.inputs != inputs:
            return False
        try:
            now = files.read(built.snapshot.location.memory_path)
        except Unreadable:
            return False
        return now == contents and all(files.stamp(path) == stamp for path, stamp in built.stamps.items())
