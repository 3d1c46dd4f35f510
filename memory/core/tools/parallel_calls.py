"""Refuses an update that was sent in parallel with another call, and would remove lines in its answer."""

from dataclasses import dataclass

from memory.core.errors import Conflict, failure
from memory.core.text import split_lines
from memory.core.tools.definition import Result


@dataclass(frozen=True, eq=False)
class Shown:
    """A tool's answer that contained the memory's text."""

    content: str


class ParallelCalls:
    """Tracks one caller's latest `Shown`. Read `latest` when a call arrives, and pass it to `refusal`."""

    latest: Shown | None = None

    def note(self, answer: Result) -> Result:
        body = answer["output"] if answer["success"] else answer["error"]
        if "content" in body and "version" in body:
            self.latest = Shown(body["content"])
        return answer

    def refusal(self, name: str, arguments: object, on_arrival: Shown | None) -> Result | None:
        if name != "update_working_memory" or self.latest is None or self.latest is on_arrival:
            return None
        if not isinstance(arguments, dict) or not isinstance(arguments.get("content"), str):
            return None  # the tool says what is wrong
        if set(split_lines(self.latest.content)) <= {"", *split_lines(arguments["content"])}:
            return None
        return failure(
            Conflict(
                "Nothing was written: this update was sent together with another call, and would remove "
                "lines that are in that call's answer. Base the update on that answer, and send it again."
            )
        )
