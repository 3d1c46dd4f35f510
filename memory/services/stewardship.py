"""An agent's policy, owner and labels."""

import re
from collections.abc import Iterable

from memory.core.errors import InvalidInput
from memory.core.text import quoted
from memory.models import AgentRecord, Label, Policy, Role, User
from memory.services.access import OpenAgent

_LABEL = re.compile(r"\w[\w .-]{0,39}")


def set_policy(agent: OpenAgent, policy: Policy) -> None:
    agent.require(Role.ADMIN)
    AgentRecord.objects.filter(pk=agent.record.pk).update(policy=policy)


def set_owner_and_labels(agent: OpenAgent, owner: User | None, names: Iterable[str]) -> None:
    agent.require(Role.ADMIN)
    agent.record.labels.set([label(name) for name in names])
    AgentRecord.objects.filter(pk=agent.record.pk).update(owner=owner)


def label(name: str) -> Label:
    if not _LABEL.fullmatch(name):
        raise InvalidInput(
            f"{quoted(name)} cannot be a label. Use up to 40 letters, digits, spaces, dots and hyphens."
        )
    return Label.objects.get_or_create(name=name.lower())[0]
