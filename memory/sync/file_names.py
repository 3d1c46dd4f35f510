"""The names of one agent's files, here and on the server: which to sync, and which may be renames."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property

from memory.core import files
from memory.core.store.location import Location
from memory.sync.sync_state import FileState

_MOST_CANDIDATES = 20  # the server compares the text of each


class Names:
    """The files to sync. A name from the server is used only if it could be one of this agent's memories."""

    def __init__(
        self, agent: Location, file_states: Mapping[str, FileState], marks: Mapping[str, str]
    ) -> None:
        self._agent = agent
        self._file_states = file_states
        self._marks = marks
        had = {name.casefold(): name for name, file_state in file_states.items() if file_state.digest}
        self._here = [self._as_synced(name, had.get(name.casefold())) for name in agent.runtime.memories()]
        named = {*file_states, *marks}.difference(self._here)
        self._missing = sorted(name for name in named if agent.runtime.may_have(name))
        self._spellings = defaultdict(list)
        for name in (*self._here, *self._missing):
            self._spellings[name.casefold()].append(name)

    def in_order(self) -> list[Location]:
        """The files to sync: those that are here, then those deleted here, then those new on the server.

        In this order, a rename is sent before the deletion of its old name, and is received after it.
        """
        missing = sorted(self._missing, key=lambda name: not self._had(name))
        return [self._agent.of(name) for name in (*self._here, *missing)]

    def twin_of(self, name: str) -> str | None:
        """The file whose name differs from this one only by case. Some systems treat the two as one file."""
        others = [each for each in self._spellings[name.casefold()] if each != name]
        if not others or name in self._here:
            return None
        in_prompt = self._agent.runtime.in_prompt
        return next(
            (each for each in others if each in in_prompt or files.stamp(self._agent.folder / each)), None
        )

    def former(self, name: str, digest: str) -> list[dict[str, str | None]]:
        """The names that a file may have been renamed from, each with its last synced state."""
        gone = {each: self._file_state(each) for each in self._unsettled}
        same_but_for_case = [each for each in gone if each.casefold() == name.casefold()]
        had = [each for each, file_state in gone.items() if file_state.mark]
        equal = [each for each in had if gone[each].digest == digest]
        # Among files with equal text, prefer one with the same name in another folder.
        likely = sorted(same_but_for_case or equal or had, key=lambda each: _file_of(each) != _file_of(name))
        return [
            {
                "memory": each,
                "mark": gone[each].mark,
                "base_text": gone[each].base_text,
                "digest": gone[each].digest,
            }
            for each in likely[:_MOST_CANDIDATES]
            if gone[each].offer is None
        ]

    @cached_property
    def _unsettled(self) -> list[str]:
        """The missing names that the server may still have a file for."""
        return [
            name
            for name in self._missing
            if self._had(name) or self._file_state(name).mark != self._marks.get(name, "")
        ]

    def _had(self, name: str) -> bool:
        file_state = self._file_state(name)
        return bool(file_state.digest) or file_state.unfinished

    def _file_state(self, name: str) -> FileState:
        return self._file_states.get(name) or FileState()

    def _as_synced(self, name: str, synced: str | None) -> str:
        """The spelling to use for a file whose folder's name differs from the synced one only by case.

        A case-insensitive system writes into an existing folder however it is spelt, which is not a rename.
        """
        if synced is None or synced == name or _file_of(synced) != _file_of(name):
            return name
        here, there = (files.stamp(self._agent.folder / each) for each in (name, synced))
        return synced if here == there else name


def name_on_server(location: Location) -> str:
    return "" if location.is_main else location.memory


def _file_of(name: str) -> str:
    return name.rpartition("/")[2]
