"""The row of each memory file."""

from django.db import models

from memory.core.findings.kinds import RISKY, Finding
from memory.core.markdown.layout import Layout
from memory.core.messages import shorten
from memory.core.prompt.cut import Gauge
from memory.core.runtimes.base import Reach
from memory.models.agents import AgentRecord, Attention, EndUser

_OF_A_USER = models.Q(end_user__isnull=False)


class MemoryRecord(models.Model):
    """The row of one markdown file. Lock the agent's row before changing this row's index fields."""

    agent = models.ForeignKey(AgentRecord, models.CASCADE, related_name="memories")
    name = models.TextField()  # its path in the agent's folder
    end_user = models.OneToOneField(EndUser, models.CASCADE, null=True, related_name="memory")
    head = models.ForeignKey("Version", models.SET_NULL, null=True, related_name="+")
    # The version that was last signed off. A new file has none.
    baseline = models.ForeignKey("Version", models.SET_NULL, null=True, related_name="+")
    # The baseline's text with the decisions made since. None while there are none. See `history.baseline`.
    accepted_text = models.TextField(null=True)  # noqa: DJ001 - an empty text can be accepted
    signed_off_findings = models.JSONField(default=list)
    bom = models.BooleanField(default=False)  # `bom` and `line_ends` describe the file as last seen
    line_ends = models.JSONField(default=list)
    revision = models.PositiveBigIntegerField(default=0)  # incremented by every change except a new head
    purges = models.PositiveIntegerField(default=0)  # incremented when a purge changes this memory's rows
    # Set while the `Line` rows of a large version are being written, a batch at a time.
    blame_pending = models.BooleanField(default=False)
    # The number of the first version whose flags, audit entry and delta are still to be derived.
    unindexed_from = models.PositiveIntegerField(null=True)
    # The file's stamp when it was last recorded. It identifies a renamed folder: see `index.new_agents`.
    last_stamp = models.CharField(max_length=32, blank=True, db_index=True)

    # The remaining fields are an index of the files, which a scan rebuilds.
    files_digest = models.CharField(max_length=32)  # of the files and settings. Empty while it is stale
    # False while a file is so new that another edit could leave the digest unchanged.
    settled = models.BooleanField(default=False)
    # For a user's memory, the stamp of that file alone.
    file_stamp = models.CharField(max_length=100, blank=True)
    has_file = models.BooleanField(default=False)
    is_rules = models.BooleanField(default=False)  # git reviews it, and only its own machine changes it
    link_target = models.TextField(blank=True, db_index=True)  # the file that it is a link to
    size = models.PositiveIntegerField(default=0)  # in bytes
    tokens = models.PositiveIntegerField(default=0)
    token_limit = models.PositiveIntegerField(default=0)
    stored_gauge = models.JSONField(default=dict)  # of the limit that it is nearest to, if it has any
    percent_used = models.PositiveIntegerField(default=0)
    lines_cut = models.PositiveIntegerField(default=0)
    lines_cut_beside = models.PositiveIntegerField(default=0)  # of the read-only memories in its prompt
    # Set on the main memory of an agent with users. A user's memory with more tokens is over its limit.
    room_for_users = models.IntegerField(null=True)
    cut_label = models.TextField()
    cut_ranges = models.JSONField(default=list)
    cut_since = models.DateTimeField(null=True)
    estimated = models.BooleanField(default=False)
    reach = models.CharField(max_length=10, default=Reach.IN_PROMPT.value)
    problem = models.TextField()
    attention = models.PositiveSmallIntegerField(choices=Attention, default=Attention.FINE)
    stored_findings = models.JSONField(default=list)
    has_secret = models.BooleanField(default=False)
    unreviewed = models.BooleanField(default=False)
    risk = models.PositiveIntegerField(default=0)
    waiting_kinds = models.JSONField(default=list)
    waiting_since = models.DateTimeField(null=True)  # set while it waits for a reviewer

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "name"], name="one_record_per_memory")]
        # These keep the queries of a turn or a page from slowing down as an agent gains users.
        indexes = [
            models.Index(fields=["agent", "end_user"], name="own_memories"),
            models.Index(fields=["agent", "risk", "head"], name="memories_by_risk"),
            models.Index(fields=["agent", "waiting_since"], name="waiting_memories"),
            models.Index(fields=["agent"], condition=models.Q(has_secret=True), name="memories_with_secrets"),
            models.Index(fields=["agent", "tokens", "end_user"], condition=_OF_A_USER, name="users_by_size"),
            models.Index(
                fields=["agent", "end_user", "unreviewed"],
                condition=_OF_A_USER & models.Q(unreviewed=True),
                name="unreviewed_users",
            ),
            models.Index(fields=["id"], condition=models.Q(files_digest=""), name="stale_memories"),
        ]

    def __str__(self) -> str:
        return self.agent.agent_id if self.is_main else f"{self.agent}/{self.label}"

    @property
    def label(self) -> str:
        """The memory's name within its agent. It is safe to log, since it names no user."""
        return f"user {self.end_user_id}" if self.end_user_id is not None else self.name

    @property
    def is_main(self) -> bool:
        return self.name in self.agent.memory_names[:1]

    @property
    def address(self) -> str:
        """The part of a page's URL that identifies this memory."""
        if self.end_user_id is not None:
            return f"{self.agent}/users/{self.end_user_id}"
        return self.agent.agent_id if self.is_main else f"{self.agent}/memories/{self.name}"

    @property
    def title(self) -> str:
        name = shorten(self.end_user.shown_name, 80) if self.end_user else self.name
        agent = f"{self.agent.name} on {self.agent.machine}" if self.agent.machine else self.agent.name
        return agent if self.is_main else f"{agent} · {name}"

    @property
    def reaches_several_users(self) -> bool:
        return self.end_user_id is None and (self.agent.user_count > 0 or self.agent.is_shared)

    @property
    def layout(self) -> Layout:
        return self.agent.kind.layout

    @property
    def gauge(self) -> Gauge | None:
        return Gauge(**self.stored_gauge) if self.stored_gauge else None

    @property
    def findings(self) -> list[Finding]:
        return [Finding.load(stored) for stored in self.stored_findings]

    @property
    def risky(self) -> bool:
        """Whether something risky waits for a reviewer."""
        return self.risk >= RISKY
