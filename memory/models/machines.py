"""The machines that sync, their links to agents, and sync conflicts."""

from uuid import uuid4

from django.db import models
from django.utils import timezone

from memory.models.agents import AgentRecord
from memory.models.memories import MemoryRecord
from memory.models.texts import Text


class Machine(models.Model):
    """Another computer, whose agents `sync` mirrors here. Its name is never reassigned to another person."""

    name = models.CharField(max_length=40, unique=True)
    owner = models.ForeignKey("User", models.PROTECT, related_name="machines")
    key = models.UUIDField(default=uuid4)  # lets the machine notice that the server was set up again
    revision = models.BigIntegerField(default=0)  # incremented when the machine has something to fetch
    created_at = models.DateTimeField(default=timezone.now)
    last_seen_at = models.DateTimeField(null=True)
    # Identifies the computer that uses this name. See `sync.computer`.
    computer = models.JSONField(default=list)

    def __str__(self) -> str:
        return self.name


class Link(models.Model):
    """Links a machine's agent to the agent here that it syncs with: its own copy, or one that it joined."""

    machine = models.ForeignKey(Machine, models.CASCADE, related_name="links")
    local_id = models.CharField(max_length=255)
    # Null once the agent is deleted. The link stays, so that the machine does not send the agent again.
    agent = models.ForeignKey(AgentRecord, models.SET_NULL, null=True, related_name="links")
    # For each memory's name, the mark of the version that the machine has. Null until its first sync ends.
    arrived = models.JSONField(null=True)
    problems = models.JSONField(default=dict)  # why the machine cannot sync a file, by the file's name

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["machine", "local_id"], name="one_link_per_local_agent"),
            models.UniqueConstraint(fields=["machine", "agent"], name="one_link_per_agent"),
        ]

    def __str__(self) -> str:
        return f"{self.local_id}@{self.machine}"

    @property
    def is_joined(self) -> bool:
        """Whether the machine's agent syncs with an agent other than its own copy."""
        own = (self.machine.name, self.local_id)
        return self.agent is not None and (self.agent.machine, self.agent.folder) != own


class SyncConflict(models.Model):
    """A machine changed lines that had changed here too. The file has both, until a person chooses."""

    memory = models.ForeignKey(MemoryRecord, models.CASCADE, related_name="conflicts")
    machine = models.ForeignKey(Machine, models.CASCADE, related_name="+")
    # The machine that the other lines came from. Null if they were written on the server.
    other_machine = models.ForeignKey(Machine, models.SET_NULL, null=True, related_name="+")
    base_text = models.ForeignKey(Text, models.DO_NOTHING, related_name="+")
    mine_text = models.ForeignKey(Text, models.DO_NOTHING, related_name="+")  # the machine's
    theirs_text = models.ForeignKey(Text, models.DO_NOTHING, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"conflict {self.pk}"

    @property
    def between(self) -> str:
        return f"{self.machine} and {self.other_machine or 'the server'}"

    @property
    def base(self) -> str:
        return self.base_text.content

    @property
    def mine(self) -> str:
        return self.mine_text.content

    @property
    def theirs(self) -> str:
        return self.theirs_text.content
