"""An agent's settings: policy, owner and labels in the database, and the few config keys that we write."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from django.db import transaction
from django.db.models import Q

from memory.core import limits
from memory.core.config import agent_config
from memory.core.errors import Conflict, InvalidInput, LimitExceeded, Outdated
from memory.core.messages import quoted
from memory.core.prompt.cut import budget_for
from memory.core.prompt.inputs import checked_budget
from memory.core.runtimes.cut_modes import View
from memory.core.store import links
from memory.core.text import accept, version_of
from memory.models import Action, AgentRecord, Defaults, Grant, Label, Policy, Role, User
from memory.services import access, audit, decisions_file, purged_text
from memory.services.access import Actor, OpenAgent
from memory.services.agents import fleet, open_agents

_LABEL = re.compile(r"\w[\w .-]{0,39}")


def set_policy(agent: OpenAgent, policy: Policy) -> None:
    agent.require(Role.ADMIN)
    with decisions_file.changing():
        AgentRecord.objects.filter(pk=agent.record.pk).update(policy=policy, original=None)
        if policy != agent.record.policy:
            detail = f"From {agent.record.policy} to {policy}"
            audit.record(agent.actor.name, Action.POLICY, detail, agent.record)


def set_policies(actor: Actor, record_ids: Iterable[int], policy: Policy) -> int:
    """Set the policy of all these agents, or of none if the actor is not an admin of them all."""
    chosen = [
        open_agents.open_record(record, actor) for record in fleet.visible(actor).filter(pk__in=record_ids)
    ]
    for agent in chosen:
        agent.require(Role.ADMIN)
    with decisions_file.changing():
        for agent in chosen:
            set_policy(agent, policy)
    return len(chosen)


def set_default_policy(actor: Actor, policy: Policy) -> None:
    access.require_admin(actor)
    with decisions_file.changing():
        Defaults.objects.update_or_create(pk=1, defaults={"policy": policy})
        audit.record(actor.name, Action.POLICY, f"New agents get {policy}")


def set_stewardship(agent: OpenAgent, policy: Policy, owner: User | None, names: Iterable[str]) -> None:
    """Set the policy, the owner and the labels in one transaction."""
    agent.require(Role.ADMIN)
    with decisions_file.changing():
        set_policy(agent, policy)
        set_owner_and_labels(agent, owner, names)


def set_owner_and_labels(agent: OpenAgent, owner: User | None, names: Iterable[str]) -> None:
    agent.require(Role.ADMIN)
    with transaction.atomic():
        labels = list(dict.fromkeys(map(label, names)))
        changed = set(labels).symmetric_difference(agent.record.labels.all())
        agent.record.labels.set(labels)
        AgentRecord.objects.filter(pk=agent.record.pk).update(owner=owner)
        detail = f"Owner: {owner or 'nobody'}. Labels: {', '.join(map(str, labels)) or 'none'}"
        audit.record(agent.actor.name, Action.ACCESS, detail, agent.record, about=changed)


def labels_in_use(actor: Actor) -> list[str]:
    """The labels of the agents that the actor can see. An admin also gets those that only a role uses."""
    in_use = Q(agents__in=fleet.visible(actor))
    if access.is_admin(actor):
        in_use |= Q(pk__in=Grant.objects.values("label"))
    return list(Label.objects.filter(in_use).distinct().values_list("name", flat=True))


def label(name: str) -> Label:
    check_label(name)
    return Label.objects.get_or_create(name=name.lower())[0]


def check_label(name: str) -> None:
    purged_text.refuse_as_name(name, "The label")
    if not _LABEL.fullmatch(name):
        raise InvalidInput(
            f"{quoted(name)} cannot be a label. Use up to 40 letters, digits, spaces, dots and hyphens."
        )


def set_limit(agent: OpenAgent, tokens: int, replacing: str = "") -> None:
    """Save the memory's limit under the key that the agent's runtime reads."""
    agent.require(Role.REVIEWER)
    snapshot = agent.snapshot
    if reason := snapshot.unheeded_config:
        raise Conflict(f"The limit was not saved, because the runtime would ignore it. {reason}")
    if snapshot.view is View.RUNTIME:  # Wunderland knows only the budget
        _set_in_config(agent, agent_config.BUDGET_KEY, checked_budget(budget_for(tokens)), replacing)
    if snapshot.view is View.STANDARD or snapshot.config.limit:
        _set_in_config(agent, agent_config.LIMIT_KEY, checked_budget(tokens))


def apply_remedy(agent: OpenAgent, replacing: str = "") -> None:
    """Make the one config change that lets the memory reach the model."""
    agent.require(Role.REVIEWER)
    remedy = agent.snapshot.delivery.remedy
    if remedy is None:
        raise Outdated("The config has changed since this page was opened, so nothing was saved. Reload it.")
    _set_in_config(agent, *remedy.setting, replacing)


def set_auto_consolidation(agent: OpenAgent, ticks: int, replacing: str = "") -> None:
    _set_in_config(agent, agent_config.AUTO_CONSOLIDATE_KEY, ticks, replacing)


def check_attachable(agent: OpenAgent, name: str) -> None:
    open_agents.require_agent(agent)
    _writable_config(agent)
    config = agent.snapshot.config
    if config.problems:
        raise Conflict(config.problems[0])
    if name not in config.shared and len(config.shared) >= limits.SHARED_PER_AGENT:
        raise LimitExceeded(f"An agent gets at most {limits.SHARED_PER_AGENT} shared memories. Detach one.")


def set_attached(agent: OpenAgent, name: str, attached: bool) -> None:
    (key,) = agent_config.SHARED_KEY
    agent_config.set_listed(_writable_config(agent), key, name, attached)
    detail = f"{'Attached' if attached else 'Detached'} the shared memory {name}"
    audit.record(agent.actor.name, Action.AGENT, detail, agent.record)
    open_agents.reopened(agent)  # reindex it, so that the lists show the change at once


def set_template(agent: OpenAgent, template: str, seen_version: str) -> None:
    _check_template_seen(agent, seen_version)
    template = accept(template, "The template")
    if not template.strip():
        raise InvalidInput("The template is empty. Write one, or press “Use the default”.")
    purged_text.refuse_purged(template, known=agent.snapshot.template)
    _set_in_config(agent, agent_config.TEMPLATE_KEY, template)


def use_default_template(agent: OpenAgent, seen_version: str) -> None:
    _check_template_seen(agent, seen_version)
    (key,) = agent_config.TEMPLATE_KEY
    agent_config.remove_key(_writable_config(agent), key)
    audit.record(agent.actor.name, Action.AGENT, f"Removed {key} from the config", agent.record)


def _check_template_seen(agent: OpenAgent, seen_version: str) -> None:
    if seen_version != version_of(agent.snapshot.template):
        raise Conflict("The template changed since this page was opened. Compare the two, then save again.")


def _set_in_config(agent: OpenAgent, keys: Sequence[str], value: object, replacing: str = "") -> None:
    agent_config.set_value(_writable_config(agent), keys, value, replacing)
    audit.record(agent.actor.name, Action.AGENT, f"Set {'.'.join(keys)} in the config", agent.record)


def _writable_config(agent: OpenAgent) -> Path:
    agent.require(Role.REVIEWER)
    open_agents.require_folder(agent)
    location = agent.snapshot.location
    if location.machine:
        raise InvalidInput(f"This agent's config stays on {location.machine}. Change it there.")
    location.runtime.check_config_writable()
    return links.config_target(location)
