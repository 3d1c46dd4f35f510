"""The first version of a new agent or shared memory, whose row may be that of a deleted namesake."""

from django.db.models import F

from memory.core.store.location import Location
from memory.core.writes.changes import Replace
from memory.models import Action, AgentRecord
from memory.services import audit
from memory.services.access import Actor, OpenAgent
from memory.services.agents import opening
from memory.services.index import namesakes, observing
from memory.services.writes import writing
from memory.services.writes.request import Clearance, WriteRequest


def start(location: Location, actor: Actor, text: str | None) -> OpenAgent:
    """With no text, the memory starts as its template."""
    agent = opening.authorised(*observing.observe(location, new=True), actor)
    namesakes.end_access(agent.record, actor.name)
    audit.record(actor.name, Action.AGENT, "Created", agent.record)
    AgentRecord.objects.filter(pk=agent.record.pk).update(archived=False, example=False)
    agent.record.memories.update(bom=False, line_ends=[], revision=F("revision") + 1)
    first_text = Replace(agent.snapshot.text if text is None else text)
    return writing.write(agent, WriteRequest(first_text, "Created", clearance=Clearance.OVERRIDING)).agent
