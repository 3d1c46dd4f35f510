"""What a caller is told of its proposals. It hears each decision once."""

from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from memory.core.prompt.news import News
from memory.models import Caller, Proposal, ProposalStatus
from memory.services.access import OpenAgent
from memory.services.review import outcomes

_MOST_DECISIONS = 3  # in one answer. The next answer has the rest
_MOST_IN_A_READ = 20
_HEARD_FOR = timedelta(days=7)  # how long other sessions are told of a rejection


def decisions(agent: OpenAgent, caller: Caller) -> list[News]:
    """The new decisions on the caller's own proposals. Of two concurrent calls, only one gets each."""
    untold = agent.memory.proposals.filter(_own(agent, caller), told=False)
    decided = untold.exclude(status=ProposalStatus.PENDING).order_by("pk")[:_MOST_DECISIONS]
    news = [_about(proposal) for proposal in decided]
    return [each for each in news if untold.filter(pk=each.id).update(told=True)]


def for_a_read(agent: OpenAgent, caller: Caller) -> list[News]:
    """The caller's new decisions and pending proposals, and new rejections from its author's other sessions.

    Those are included because the session that proposed may have ended.
    This changes `caller`, and does not save it.
    """
    own = _own(agent, caller)
    since = caller.heard_until or timezone.now() - _HEARD_FOR
    elsewhere = ~own & Q(user=agent.actor.user, status=ProposalStatus.REJECTED, decided_at__gt=since)
    found = agent.memory.proposals.filter(own & Q(told=False) | elsewhere).exclude(caller=Proposal.TIDY_UP)
    shown = list(found.order_by("decided_at", "pk")[:_MOST_IN_A_READ])
    news = [_about(proposal) for proposal in sorted(shown, key=lambda proposal: proposal.pk)]
    if decided := [proposal for proposal in shown if proposal.decided_at]:
        Proposal.objects.filter(own, pk__in=[proposal.pk for proposal in decided]).update(told=True)
        caller.heard_until = decided[-1].decided_at
    return news


def _own(agent: OpenAgent, caller: Caller) -> Q:
    """`call_sql.memory_rows` asks the same, so that a call with no news runs no query here."""
    proposer = Caller.proposer(agent.actor.caller_key)
    own = Q(caller=proposer)
    if proposer == Caller.COMMAND:
        own |= Q(caller__startswith=Caller.STDIO)
    return own & Q(session=caller.session)


def _about(proposal: Proposal) -> News:
    return News(proposal.pk, proposal.status, outcomes.told(proposal))
