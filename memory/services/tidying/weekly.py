"""The weekly tidy-up of the agents that have a label."""

import logging
from collections.abc import Collection
from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from memory.core.errors import InvalidInput, LimitExceeded, WunderlandError
from memory.core.messages import quoted
from memory.models import Action, Label, MemoryRecord, RunState, Source, TidyRun
from memory.services import access, audit, llm_endpoint
from memory.services.access import Actor
from memory.services.agents import open_agents
from memory.services.tidying import model_runs

AUTHOR = "weekly tidy-up"

_WEEK = timedelta(days=7)

logger = logging.getLogger(__name__)


def labels(actor: Actor) -> QuerySet[Label]:
    """The labels that an admin can choose from."""
    access.require_admin(actor)
    return Label.objects.filter(Q(agents__isnull=False) | Q(tidies_weekly=True)).distinct()


def set_labels(actor: Actor, names: Collection[str]) -> None:
    known = {label.name for label in labels(actor)}
    if unknown := sorted(set(names) - known):
        raise InvalidInput(f"No agent has the label {quoted(unknown[0])}. Choose from those on the page.")
    with transaction.atomic():
        Label.objects.exclude(name__in=names).update(tidies_weekly=False)
        Label.objects.filter(name__in=names).update(tidies_weekly=True)
        audit.record(actor.name, Action.POLICY, f"Labels tidied weekly: {', '.join(sorted(names)) or 'none'}")


def failed_runs(actor: Actor) -> QuerySet[TidyRun]:
    """The failed runs of the memories that are tidied each week, newest first."""
    access.require_admin(actor)
    failed = TidyRun.objects.filter(state=RunState.FAILED, memory__in=_chosen())
    return failed.select_related("memory__agent").order_by("-started_at")


def run_due() -> None:
    """Tidy each memory that is due. Each is claimed first, so any number of servers may call this."""
    if llm_endpoint.configured() is None:
        return
    for pk in list(_due().values_list("pk", flat=True)):
        previous = TidyRun.objects.filter(memory_id=pk).first()  # read first, so that a newer run is not lost
        if memory := _due().filter(pk=pk).select_related("agent").first():
            _run(memory, previous)


def _chosen() -> QuerySet[MemoryRecord]:
    own = MemoryRecord.objects.filter(end_user=None, has_file=True, is_rules=False)
    return own.filter(agent__labels__tidies_weekly=True, agent__gone=False, agent__archived=False)


def _due() -> QuerySet[MemoryRecord]:
    return _chosen().exclude(tidy_run__started_at__gt=timezone.now() - _WEEK).distinct().order_by("pk")


def _run(memory: MemoryRecord, previous: TidyRun | None) -> None:
    try:
        agent = open_agents.open_memory(memory, Actor(AUTHOR, Source.COMMAND, agent_id=memory.agent_id))
        if previous and previous.state == RunState.FINISHED and previous.head_id == agent.memory.head_id:
            return
        request = model_runs.request_for(agent)
        run = model_runs.claim(agent, request, previous)
    except LimitExceeded as error:  # this will not pass by itself, so an admin must hear of it
        logger.warning("The weekly tidy-up skips %s. %s", memory, error)
        if previous:
            TidyRun.objects.filter(pk=previous.pk).delete()
        TidyRun.objects.get_or_create(
            memory=memory, defaults={"state": RunState.FAILED, "problem": str(error)}
        )
        return
    except WunderlandError as error:  # such as that a tidy-up waits, or that another server has claimed it
        logger.info("The weekly tidy-up skips %s. %s", memory, error)
        return
    try:
        model_runs.carry_out(run, agent, request)
    except WunderlandError as error:
        logger.warning("The weekly tidy-up of %s changed nothing. %s", memory, error)
