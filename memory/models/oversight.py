"""Roles, the audit log, defaults, corrections, purges and form submissions."""

from typing import Any, NoReturn

from django.contrib.auth.models import Group
from django.db import models
from django.utils import timezone

from memory.models.agents import AgentRecord, Label, Policy
from memory.models.history import Source, Version
from memory.models.memories import MemoryRecord
from memory.models.people import Role, User
from memory.models.review import Proposal


class Grant(models.Model):
    """A role for a person or a group, on one agent or one label. With neither, it applies to all agents."""

    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="grants")
    group = models.ForeignKey(Group, models.CASCADE, null=True, related_name="+")
    role = models.PositiveSmallIntegerField(choices=Role)
    agent = models.ForeignKey(AgentRecord, models.CASCADE, null=True, related_name="+")
    label = models.ForeignKey(Label, models.CASCADE, null=True, related_name="+")

    def __str__(self) -> str:
        holder = f"group {self.group}" if self.group else self.user
        return f"{holder} is {self.reach}"

    @property
    def everywhere(self) -> bool:
        return self.agent_id is None and self.label_id is None

    @property
    def reach(self) -> str:
        scope = f"label {self.label}" if self.label else self.agent or "all agents"
        return f"{self.get_role_display()} of {scope}"


class Action(models.TextChoices):
    WRITE = "write"
    PROPOSE = "propose"
    DECIDE = "decide"
    PIN = "pin"
    PURGE = "purge"
    PRUNE = "prune"
    ERASE = "erase"
    LOGIN = "login"
    REFUSAL = "refusal"
    ACCESS = "access"
    TOKEN = "token"
    POLICY = "policy"
    AGENT = "agent"


class AppendOnly(models.QuerySet["AuditEntry"]):
    def update(self, **_: Any) -> NoReturn:
        raise TypeError("The audit log is append-only.")

    def delete(self) -> NoReturn:
        raise TypeError("The audit log is append-only.")

    def count_again(self) -> int:
        """Count one more repeat. This is the only change that an entry allows."""
        return super().update(times=models.F("times") + 1)

    def expire(self) -> int:
        """Delete entries that are past their retention period. Nothing else may delete one."""
        return super().delete()[0]


class AuditEntry(models.Model):
    """An entry stores names instead of foreign keys, so it outlives its subjects. It has no memory text."""

    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    person = models.CharField(max_length=255, db_index=True)
    action = models.CharField(max_length=10, choices=Action)
    agent = models.CharField(max_length=255, blank=True, db_index=True)
    detail = models.TextField()
    times = models.PositiveIntegerField(default=1)  # a repeated refusal is counted in one entry
    record_id = models.BigIntegerField(null=True)  # the agent's row id, since its name can be reused
    source = models.CharField(max_length=10, choices=Source, blank=True)  # of a write
    # Whose access it is about, and the group or label that it joins them to. See `services.audit.Party`.
    about = models.TextField(blank=True)
    through = models.TextField(blank=True)

    objects = AppendOnly.as_manager()

    def __str__(self) -> str:
        return f"{self.person}: {self.detail}"

    def save(self, **options: Any) -> None:
        options["force_insert"] = True
        super().save(**options)

    def delete(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("The audit log is append-only.")


class Defaults(models.Model):
    """Settings for new agents. The table has one row at most."""

    policy = models.CharField(max_length=10, choices=Policy, default=Policy.OPEN)

    def __str__(self) -> str:
        return self.policy

    @classmethod
    def current_policy(cls) -> str:
        return cls.objects.values_list("policy", flat=True).first() or Policy.OPEN


class Correction(models.Model):
    """One fact corrected across agents, kept together so that it can be undone as one."""

    user = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    undone = models.BooleanField(default=False)
    phrase = models.TextField(blank=True)  # empty in a correction that release 0.1.0 made
    replacement = models.TextField(blank=True)
    retires = models.BooleanField(default=False)  # it removed the copies of a rule, which is its `phrase`

    def __str__(self) -> str:
        return f"correction {self.pk}"


class CorrectionState(models.TextChoices):
    """What a correction has done to one memory. The first four are the statuses of a write."""

    SAVED = "saved", "Saved"
    MERGED = "merged", "Merged"
    UNCHANGED = "unchanged", "Unchanged"
    PENDING = "pending", "Pending"
    FAILED = "failed", "Not changed"
    UNDONE = "undone", "Undone"
    WITHDRAWN = "withdrawn", "Withdrawn"
    UNDO_PENDING = "undo_pending", "Undoing it is proposed"
    UNDO_FAILED = "undo_failed", "Not undone"


class CorrectionResult(models.Model):
    correction = models.ForeignKey(Correction, models.CASCADE, related_name="results")
    memory = models.ForeignKey(MemoryRecord, models.CASCADE, related_name="+")
    state = models.CharField(max_length=20, choices=CorrectionState)
    error = models.TextField(blank=True)  # why it failed, if it did
    version = models.ForeignKey(Version, models.CASCADE, null=True, related_name="+")
    proposal = models.ForeignKey(Proposal, models.CASCADE, null=True, related_name="+")

    def __str__(self) -> str:
        state = self.get_state_display()
        return f"{state}. {self.error}" if self.error else state


class Erased(models.TextChoices):
    USER = "user", "a user"
    AGENT = "agent", "an agent"


class Purge(models.Model):
    """Who purged something and when. Of the text, only its length and a keyed fingerprint are kept."""

    author = models.CharField(max_length=255)
    created_at = models.DateTimeField(default=timezone.now)
    # Set if a user or an agent was erased.
    erased = models.CharField(max_length=10, choices=Erased, blank=True)
    fingerprint = models.CharField(max_length=129)  # KEY:DIGEST. Empty once the text is allowed again
    length = models.PositiveIntegerField()
    files = models.PositiveIntegerField(default=0)
    rows = models.PositiveIntegerField(default=0)
    problems = models.JSONField(default=list)  # where the text still was, and what was not searched
    awaited = models.JSONField(default=list)  # copies on machines, as `purge_machines.Awaited`
    came_back = models.BooleanField(default=False)  # an outside edit has brought the text back
    compacted = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"purge {self.pk}"

    @property
    def found_anything(self) -> bool:
        return bool(self.files or self.rows)


class Submission(models.Model):
    """A submitted form, recorded so that a second submit repeats nothing. It holds no typed text."""

    key = models.CharField(max_length=64, primary_key=True)  # a keyed hash of the request
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    leads_to = models.TextField(blank=True)  # the page that shows its result. Empty until it is done

    def __str__(self) -> str:
        return self.key
