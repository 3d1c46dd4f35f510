"""What the dashboard changes in an agent's config, and what it does with the template."""

from collections.abc import Sequence

from memory.core import config, links
from memory.core.errors import Conflict
from memory.core.prompt import checked_budget
from memory.core.template import with_missing_sections
from memory.core.text import accept, version_of
from memory.models import Action, Role
from memory.services import agents, audit, writing
from memory.services.access import OpenAgent
from memory.services.index import Observed


def set_budget(agent: OpenAgent, budget: int) -> None:
    _set(agent, config.BUDGET_KEY, checked_budget(budget))


def set_auto_consolidation(agent: OpenAgent, ticks: int) -> None:
    _set(agent, config.AUTO_CONSOLIDATE_KEY, ticks)


def set_template(agent: OpenAgent, template: str, seen_version: str) -> None:
    if seen_version != version_of(agent.snapshot.template):
        raise Conflict("The template changed since this page was opened. Compare the two, then save again.")
    _set(agent, config.TEMPLATE_KEY, accept(template, "The template"))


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


def _set(agent: OpenAgent, keys: Sequence[str], value: object) -> None:
    agent.require(Role.REVIEWER)
    agents.require_folder(agent)
    location = agent.snapshot.location
    target = links.config_target(location)
    config.check_unsealed(location.config_path)
    config.check_unsealed(target)
    config.set_value(target, keys, value)
    audit.record(agent.actor.name, Action.AGENT, f"Set {'.'.join(keys)} in the config", agent.record)
