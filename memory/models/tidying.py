"""The latest tidy-up of a memory that ran in the background."""

from datetime import timedelta

from django.db import models
from django.utils import timezone

from memory.models.history import Version
from memory.models.memories import MemoryRecord
from memory.models.review import Proposal

SILENT_FOR = timedelta(seconds=60)  # a run that has not reported for this long counts as interrupted


class RunState(models.TextChoices):
    RUNNING = "running"
    FINISHED = "finished"
    FAILED = "failed"
    CANCELLED = "cancelled"


class TidyRun(models.Model):
    """The progress of a run. It holds no memory text: that stays in the running process until proposed."""

    memory = models.OneToOneField(MemoryRecord, models.CASCADE, related_name="tidy_run")
    # The version that the run read.
    head = models.ForeignKey(Version, models.SET_NULL, null=True, related_name="+")
    state = models.CharField(max_length=10, choices=RunState, default=RunState.RUNNING)
    started_at = models.DateTimeField(default=timezone.now)
    reported_at = models.DateTimeField(default=timezone.now)
    parts = models.PositiveIntegerField(default=0)
    parts_done = models.PositiveIntegerField(default=0)
    dropped = models.PositiveIntegerField(default=0)  # the model's operations that failed a check
    problem = models.TextField(blank=True)
    proposal = models.ForeignKey(Proposal, models.SET_NULL, null=True, related_name="+")

    def __str__(self) -> str:
        return f"tidy run {self.pk}"

    @property
    def was_interrupted(self) -> bool:
        return self.state == RunState.RUNNING and self.reported_at < timezone.now() - SILENT_FOR

    @property
    def is_running(self) -> bool:
        return self.state == RunState.RUNNING and not self.was_interrupted
