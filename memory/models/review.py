"""Proposals, flags, rejections, comments and the webhook's queue."""

from django.db import models
from django.utils import timezone

from memory.core.findings.kinds import Finding
from memory.core.merge.operations import Operation
from memory.core.text import version_of
from memory.models.history import Source, Version
from memory.models.memories import MemoryRecord
from memory.models.people import User
from memory.models.texts import Text


class ProposalStatus(models.TextChoices):
    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"
    SUPERSEDED = "superseded", "Withdrawn"


class Proposal(models.Model):
    """The writes of one caller that the policy holds, or a tidy-up.

    `base` and `content` are its latest revision.
    """

    TIDY_UP = "tidy-up"  # the `caller` of a tidy-up

    memory = models.ForeignKey(MemoryRecord, models.CASCADE, related_name="proposals")
    base_text = models.ForeignKey(Text, models.DO_NOTHING, related_name="+")
    content_text = models.ForeignKey(Text, models.DO_NOTHING, related_name="+")
    author = models.CharField(max_length=255)
    source = models.CharField(max_length=10, choices=Source)
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    caller = models.CharField(max_length=40)
    session = models.CharField(max_length=100)
    note = models.TextField(blank=True)
    stored_operations = models.JSONField(default=list)  # a tidy-up's rows, which number the lines of `base`
    stored_findings = models.JSONField(default=list)
    risk = models.PositiveIntegerField()
    created_at = models.DateTimeField(default=timezone.now)
    status = models.CharField(
        max_length=10, choices=ProposalStatus, default=ProposalStatus.PENDING, db_index=True
    )
    decided_by = models.CharField(max_length=255, blank=True)
    decided_at = models.DateTimeField(null=True)
    reason = models.TextField(blank=True)
    told = models.BooleanField(default=False)  # whether the decision has been delivered to the agent

    class Meta:
        indexes = [
            models.Index(
                fields=["memory", "session"], condition=models.Q(told=False), name="untold_proposals"
            )
        ]

    def __str__(self) -> str:
        return f"proposal {self.pk}"

    @property
    def base(self) -> str:
        return self.base_text.content

    @property
    def content(self) -> str:
        return self.content_text.content

    @property
    def findings(self) -> list[Finding]:
        return [Finding.load(stored) for stored in self.stored_findings]

    @property
    def is_tidy_up(self) -> bool:
        return self.caller == self.TIDY_UP

    @property
    def operations(self) -> list[Operation]:
        return [Operation.load(stored) for stored in self.stored_operations]

    @property
    def version(self) -> str:
        """A decision names this version, so that it applies only to the revision that the reviewer saw."""
        return version_of(self.content)

    @property
    def is_pending(self) -> bool:
        return self.status == ProposalStatus.PENDING


class Revision(models.Model):
    """An earlier state of a proposal, from before its author revised it."""

    proposal = models.ForeignKey(Proposal, models.CASCADE, related_name="revisions")
    base_text = models.ForeignKey(Text, models.DO_NOTHING, related_name="+")
    content_text = models.ForeignKey(Text, models.DO_NOTHING, related_name="+")
    note = models.TextField(blank=True)
    replaced_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"a revision of {self.proposal}"

    @property
    def base(self) -> str:
        return self.base_text.content

    @property
    def content(self) -> str:
        return self.content_text.content


class Flag(models.Model):
    """A finding about a saved change. It stays until the change is signed off or reverted."""

    memory = models.ForeignKey(MemoryRecord, models.CASCADE, related_name="flags")
    version = models.ForeignKey(Version, models.CASCADE, related_name="flags")
    stored_finding = models.JSONField()

    def __str__(self) -> str:
        return self.finding.label

    @property
    def finding(self) -> Finding:
        return Finding.load(self.stored_finding)


class Dismissal(models.Model):
    memory = models.ForeignKey(MemoryRecord, models.CASCADE, related_name="dismissals")
    key = models.CharField(max_length=32)
    author = models.CharField(max_length=255)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["memory", "key"], name="one_dismissal_per_finding")]

    def __str__(self) -> str:
        return self.key


class Rejection(models.Model):
    """A line that a reviewer rejected or reverted, kept so that it is recognised if it comes back."""

    memory = models.ForeignKey(MemoryRecord, models.CASCADE, related_name="rejections")
    key = models.CharField(max_length=32)
    text = models.TextField()
    removal = models.BooleanField(default=False)  # what was rejected is the line's removal
    reason = models.TextField(blank=True)
    author = models.CharField(max_length=255)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["memory", "key"], name="one_rejection_per_line")]

    def __str__(self) -> str:
        return self.key


class Thread(models.Model):
    """A conversation about a proposal or a line. The line is found by its text, so it may move."""

    memory = models.ForeignKey(MemoryRecord, models.CASCADE, related_name="threads")
    proposal = models.ForeignKey(Proposal, models.CASCADE, null=True, related_name="threads")
    line = models.TextField(blank=True)
    dropped = models.TextField(blank=True)  # what a write tried to put in place of a pinned `line`
    resolved_by = models.CharField(max_length=255, blank=True)
    last_author = models.CharField(max_length=255)
    updated_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"thread {self.pk}"


class Comment(models.Model):
    thread = models.ForeignKey(Thread, models.CASCADE, related_name="comments")
    author = models.CharField(max_length=255)
    text = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"comment by {self.author}"


class Notification(models.Model):
    """A message queued for the webhook, so that a save never waits for the network."""

    payload = models.JSONField()
    attempts = models.PositiveSmallIntegerField(default=0)
    due_at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return f"notification {self.pk}"


class WebhookPause(models.Model):
    """No server may post to the webhook until this time. The table has one row at most."""

    until = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"pause until {self.until}"
