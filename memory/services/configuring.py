"""The two things in an agent's config that the dashboard changes: its template and its budget."""

from collections.abc import Sequence

from memory.core import config, links
from memory.core.errors import Conflict
from memory.core.prompt import checked_budget
from memory.core.template import with_missing_sections
from memory.core.text import accept, version_of
from memory.services import agents, writing
from memory.services.authors import Author
from memory.services.index import OpenAgent


def set_budget(agent: OpenAgent, budget: int) -> None:
    _set(agent, config.BUDGET_KEY, checked_budget(budget))


def set_template(agent: OpenAgent, template: str, seen_version: str) -> None:
    if seen_version != version_of(agent.snapshot.template):
        raise Conflict("The template changed since this page was opened. Compare the two, then save again.")
    _set(agent, config.TEMPLATE_KEY, accept(template, "The template"))


def reset_to_template(agent: OpenAgent, seen_version: str, author: Author) -> writing.Saved:
    def revise(now: OpenAgent) -> str:
        if now.snapshot.version != seen_version:
            raise Conflict("The memory changed after you saw what would go. Look again, then reset.")
        return now.snapshot.template

    return writing.change(agent, author, revise, note="Reset to the template")


def add_missing_sections(agent: OpenAgent, author: Author) -> writing.Saved:
    def revise(now: OpenAgent) -> str:
        return with_missing_sections(now.snapshot.text, now.snapshot.template)

    return writing.change(agent, author, revise, note="Added the template's missing sections")


def _set(agent: OpenAgent, keys: Sequence[str], value: object) -> None:
    agents.require_folder(agent)
    location = agent.snapshot.location
    target = links.config_target(location)
    config.check_unsealed(location.config_path)
    config.check_unsealed(target)
    config.set_value(target, keys, value)
