"""What the dashboard changes in an agent's config, and what it does with the template."""

from memory.core.errors import Conflict
from memory.core.markdown.template import with_missing_sections
from memory.core.merge import pins
from memory.core.text import LEGACY_ENCODINGS
from memory.services.access import OpenAgent
from memory.services.index.observing import Observed
from memory.services.writes import writing
from memory.services.writes.policy import Clearance, Draft


def reset_to_template(agent: OpenAgent, seen_version: str) -> writing.Saved:
    def revise(now: Observed) -> str:
        if now.snapshot.version != seen_version:
            raise Conflict("The memory changed after you saw what would go. Look again, then reset.")
        return now.snapshot.template

    return writing.change(agent, revise, note="Reset to the template")


def add_missing_sections(agent: OpenAgent) -> writing.Saved:
    def revise(now: Observed) -> str:
        return with_missing_sections(now.snapshot.text, now.snapshot.template)

    return writing.change(agent, revise, note="Added the template's missing sections")


def toggle_pin(agent: OpenAgent, number: int, seen_version: str) -> writing.Saved:
    text = writing.known_text(agent, seen_version)
    if text is None:
        raise Conflict("The memory has changed. Reload the page, then pin the line.")
    return writing.save(agent, pins.toggled(text, number), base_version=seen_version, note="Changed a pin")


def convert(agent: OpenAgent, encoding: str) -> writing.Saved:
    """Rewrite as UTF-8 a file that a person has recognised as being in `encoding`."""
    note = f"Converted from {LEGACY_ENCODINGS.get(encoding)}"
    return writing.write(
        agent, Draft(lambda now, _: now.snapshot.text, note, clearance=Clearance.APPROVED), encoding
    )
