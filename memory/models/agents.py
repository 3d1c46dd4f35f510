"""Agents, with their labels, end users and live buffers."""

import re
from functools import cached_property
from typing import TYPE_CHECKING

from django.db import models
from django.db.models.functions import Cast
from django.utils import timezone

from memory.core.findings.kinds import RISKY
from memory.core.runtimes.base import Reach, Runtime
from memory.core.runtimes.registry import runtime_named
from memory.core.runtimes.standard import Standard
from memory.core.store.shared import SharedFile
from memory.core.writes import policy as policies

if TYPE_CHECKING:
    from memory.models.memories import MemoryRecord


class Attention(models.IntegerChoices):
    FINE = 0
    NEARLY_FULL = 1
    CUT = 2
    BROKEN = 3


class Urgency(models.IntegerChoices):
    """An agent's `Attention`, with a rank for a secret or a risky change."""

    FINE = 0
    NEARLY_FULL = 1
    UNSAFE = 2
    CUT = 3
    BROKEN = 4


class Policy(models.TextChoices):
    OPEN = policies.OPEN, "writes apply at once, and risky ones are flagged"
    GUARDED = policies.GUARDED, "risky tool writes are held for review"
    REVIEW = policies.REVIEW, "every write becomes a proposal"
    FROZEN = policies.FROZEN, "no write is accepted"


class Label(models.Model):
    name = models.CharField(max_length=40, unique=True)
    tidies_weekly = models.BooleanField(default=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


_UNSEEN_SPACE = re.compile(r"^\s+|\s+$|\s{2,}|[^\S ]")
PRESENT = models.Q(gone=False, archived=False)
IN_A_PROJECT = models.Q(project__gt="")
_SET_APART = models.Q(gone=True) | models.Q(archived=True) | models.Q(example=True)
_IN_INBOX = models.Q(waiting_since__isnull=False, archived=False)
IS_RISKY = models.Q(risk__gte=RISKY) | models.Q(users_risk__gte=RISKY)
_IS_UNSAFE = models.Q(has_secret=True) | IS_RISKY
MOST_URGENT_FIRST = ["-urgency", "-has_secret", "-urgent_risk", "-lines_cut"]
_PLACE = ["root", "machine", "folder"]  # every list filters on these columns


class AgentRecord(models.Model):
    """An agent's row, keyed by its root and folder. An agent of the same name elsewhere has its own row."""

    root = models.TextField()  # `root` and `folder` are a `Location`'s root and name
    folder = models.CharField(max_length=255)
    main = models.ForeignKey("MemoryRecord", models.SET_NULL, null=True, related_name="+")
    first_seen_at = models.DateTimeField(null=True, default=timezone.now)  # older releases did not note it
    archived = models.BooleanField(default=False)
    example = models.BooleanField(default=False)
    policy = models.CharField(max_length=10, choices=Policy, default=Policy.OPEN)
    owner = models.ForeignKey("User", models.SET_NULL, null=True, related_name="+")
    labels = models.ManyToManyField(Label, related_name="agents")
    # These two fields recognise a folder that gets its old name back. See `services.index.new_agents`.
    renamed_from = models.TextField(blank=True, db_index=True)
    renamed_at = models.DateTimeField(null=True)
    # The stricter agent of which this one seemed to be a copy when it was first seen.
    # See `services.copied_folders`.
    original = models.ForeignKey("self", models.SET_NULL, null=True, related_name="copies")

    # The remaining fields are an index of the files, which a scan rebuilds.
    gone = models.BooleanField(default=False)
    agent_id = models.TextField()
    name = models.TextField()
    description = models.TextField()
    search_text = models.TextField()  # folded and without accents, which SQLite cannot do
    runtime = models.CharField(max_length=40)
    machine = models.CharField(max_length=40, blank=True, db_index=True)  # its name, for a synced agent
    project = models.CharField(max_length=16, blank=True)  # the id of the repository that it works in
    project_name = models.TextField(blank=True)
    path = models.TextField()  # of the main memory
    memory_names = models.JSONField(default=list)  # the main one, and the others that have a file

    shared_names = models.TextField(blank=True)  # its shared memories, in the form "/a/b/"
    user_count = models.PositiveIntegerField(default=0, db_index=True)

    recalled_at = models.DateTimeField(null=True)  # set while its prompts have recalled lines

    # Totals of the agent's own memories. `latest`, `attention` and `has_secret` include its users' too.
    latest = models.ForeignKey("Version", models.SET_NULL, null=True, related_name="+")
    lines_cut = models.PositiveIntegerField(default=0)  # including those of its shared memories
    problem = models.TextField()
    attention = models.PositiveSmallIntegerField(choices=Attention, default=Attention.FINE)
    has_secret = models.BooleanField(default=False)
    unreviewed = models.BooleanField(default=False)
    risk = models.PositiveIntegerField(default=0)
    waiting_since = models.DateTimeField(null=True)  # set while it is in the inbox
    users_risk = models.PositiveIntegerField(default=0)  # the highest among its users' memories
    users_cut = models.PositiveIntegerField(default=0)  # how many users' prompts leave out lines
    users_unreviewed = models.PositiveIntegerField(default=0)

    # The database computes these three fields, so that an index can hold the list's order.
    urgency = models.GeneratedField(
        expression=models.Case(
            models.When(attention=Attention.BROKEN, then=Urgency.BROKEN),
            models.When(attention=Attention.CUT, then=Urgency.CUT),
            models.When(_IS_UNSAFE, then=Urgency.UNSAFE),
            models.When(attention=Attention.NEARLY_FULL, then=Urgency.NEARLY_FULL),
            default=Urgency.FINE,
        ),
        output_field=models.IntegerField(),
        db_persist=True,
    )
    urgent_risk = models.GeneratedField(
        expression=models.Case(
            models.When(_IS_UNSAFE, then="risk"), default=0, output_field=models.IntegerField()
        ),
        output_field=models.IntegerField(),
        db_persist=True,
    )
    sort_name = models.GeneratedField(  # PostgreSQL limits the size of an index's entry
        expression=Cast("search_text", models.CharField(max_length=100)),
        output_field=models.TextField(),
        db_persist=True,
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["folder", "root"], name="one_record_per_folder")]
        # These let the list and the inbox read only the rows that they show, and count from an index alone.
        indexes = [
            models.Index(
                fields=[*MOST_URGENT_FIRST, "sort_name", "id", *_PLACE],
                condition=PRESENT,
                name="agents_by_urgency",
            ),
            models.Index(fields=["sort_name", "id"], condition=PRESENT, name="agents_by_name"),
            models.Index(
                fields=["runtime", *_PLACE, "gone", "archived"],
                condition=PRESENT,
                name="agents_counted",
            ),
            models.Index(fields=["project"], condition=IN_A_PROJECT, name="agents_by_project"),
            models.Index(fields=["id"], condition=_SET_APART, name="agents_set_apart"),
            models.Index(
                fields=["-risk", "waiting_since", "id", *_PLACE, "archived"],
                condition=_IN_INBOX,
                name="agents_in_inbox",
            ),
        ]

    def __str__(self) -> str:
        return self.agent_id

    @property
    def kind(self) -> type[Runtime]:
        return SharedFile if self.is_shared else runtime_named(self.runtime)

    @property
    def is_shared(self) -> bool:
        """Whether this is the row of a shared memory, which is managed like an agent."""
        return self.runtime == SharedFile.name

    @property
    def noun(self) -> str:
        """What a page calls it."""
        return "shared memory" if self.is_shared else "agent"

    @property
    def own_memories(self) -> "models.QuerySet[MemoryRecord]":
        return self.memories.filter(end_user=None)

    @property
    def shared(self) -> list[str]:
        return shared_in(self.shared_names)

    @property
    def has_no_file(self) -> bool:
        """Whether the agent has no file for its prompt. It may still have files that are read on demand."""
        return not (self.main and self.main.has_file) and not self.has_other_in_prompt

    @property
    def has_other_in_prompt(self) -> bool:
        others = self.own_memories.filter(has_file=True, reach=Reach.IN_PROMPT)
        return len(self.memory_names) > 1 and others.exists()

    @property
    def file_count(self) -> int:
        return len(self.memory_names) - (not (self.main and self.main.has_file))

    @property
    def is_cut(self) -> bool:
        """Whether any of its prompts with no message leaves out a line of any memory."""
        return bool(self.lines_cut or self.users_cut)

    @property
    def is_full(self) -> bool:
        """Whether a memory has passed a limit at which nothing is cut, and nothing more is added."""
        return self.attention == Attention.CUT and not self.is_cut

    @property
    def can_recall(self) -> bool:
        """Whether a line that is left out can still be recalled. Other runtimes have no recall."""
        return self.runtime == Standard.name

    @cached_property
    def measured_memory(self) -> "MemoryRecord | None":
        """The memory whose size a list shows: the main one, unless `fleet.measure` found a fuller one."""
        return self.main

    @property
    def risky(self) -> bool:
        """Whether something risky waits for a reviewer."""
        return max(self.risk, self.users_risk) >= RISKY


def shared_in(shared_names: str) -> list[str]:
    return shared_names.split("/")[1:-1]


class EndUser(models.Model):
    """A user of an agent. Logs and URLs have only the row's id, so deleting the row anonymises them."""

    agent = models.ForeignKey(AgentRecord, models.CASCADE, related_name="end_users")
    name = models.TextField()
    search_text = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"user {self.pk}"

    @property
    def shown_name(self) -> str:
        """The name with hidden spaces made visible, since a space can be all that tells two users apart."""
        return _UNSEEN_SPACE.sub(lambda found: "␣" * len(found[0]), self.name)


class LiveBuffer(models.Model):
    """One session's buffer. It is in the database so that every process sees the same one."""

    agent = models.ForeignKey(AgentRecord, models.CASCADE, related_name="buffers")
    end_user = models.ForeignKey(EndUser, models.CASCADE, null=True, related_name="+", db_index=False)
    session = models.CharField(max_length=100)
    items = models.JSONField(default=list)
    evicted = models.JSONField(default=list)  # by the last change
    expired = models.JSONField(default=list)
    used_at = models.DateTimeField(db_index=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["agent", "session"],
                condition=models.Q(end_user=None),
                name="one_own_buffer_per_session",
            ),
            models.UniqueConstraint(
                fields=["end_user", "agent", "session"], name="one_users_buffer_per_session"
            ),
        ]

    def __str__(self) -> str:
        return self.session
