"""Changes that a person makes to a memory with one click."""

from dataclasses import dataclass
from functools import partial

from memory.core.errors import InvalidInput, Outdated
from memory.core.findings import checks
from memory.core.markdown.template import with_missing_sections
from memory.core.merge import pins, rearrange
from memory.core.store.snapshot import Snapshot
from memory.core.writes.changes import Change, Replace, Revised
from memory.models import Role
from memory.services.access import OpenAgent
from memory.services.agents import open_agents
from memory.services.writes import write_path
from memory.services.writes.request import Transform, WriteRequest


@dataclass(frozen=True)
class _ResetToTemplate(Change):
    seen_version: str

    def apply(self, snapshot: Snapshot, with_proposal: str) -> Revised:
        if snapshot.version != self.seen_version:
            raise Outdated(
                "The memory changed after you saw what the reset would remove. Look again, then reset."
            )
        return Replace(snapshot.template).apply(snapshot, with_proposal)


def reset_to_template(agent: OpenAgent, seen_version: str) -> write_path.Saved:
    if not agent.snapshot.runtime.documented:
        raise InvalidInput(f"{agent.snapshot.runtime.title} has no template.")
    return write_path.write(agent, WriteRequest(_ResetToTemplate(seen_version), "Reset to the template"))


def add_missing_sections(agent: OpenAgent) -> write_path.Saved:
    change = Transform(partial(with_missing_sections, template=agent.snapshot.template))
    return write_path.write(agent, WriteRequest(change, "Added the template's missing sections"))


def toggle_pin(agent: OpenAgent, number: int, seen_version: str) -> write_path.Saved:
    text = write_path.known_text(agent, seen_version)
    if text is None:
        raise Outdated("The memory has changed. Reload the page, then pin the line.")
    return write_path.save(agent, pins.toggled(text, number), base_version=seen_version, note="Changed a pin")


def move_pins_to_main(agent: OpenAgent, seen_version: str) -> write_path.Saved:
    """Move the pinned lines of a memory that is read on demand to the top of the main one."""
    agent.require(Role.EDITOR)
    text = agent.snapshot.text
    numbers = [
        number for number, _ in checks.undelivered_pins(agent.snapshot, text, agent.snapshot.cut(text))
    ]
    rest, items = rearrange.split_off(text, [number - 1 for number in numbers])
    if seen_version != agent.snapshot.version or agent.memory.is_main or not items:
        raise Outdated(
            "No pin was moved: the pins are not saved yet, or the memory has changed. Save or reload, and "
            "try again."
        )
    main = open_agents.at_memory(agent, agent.snapshot.runtime.main)
    # Add the pins before removing them, so that a failure in between duplicates them instead of losing them.
    change = Transform(partial(rearrange.with_first, items=items))
    added = write_path.write(main, WriteRequest(change, f"Moved pins from {agent.memory.name}"[:200]))
    if not added.proposal_id:
        write_path.save(
            agent, rest, base_version=seen_version, note=f"Moved pins to {main.memory.name}"[:200]
        )
    return added
