from django.db import models

from memory.core.findings.kinds import RISKY, Finding


class Attention(models.IntegerChoices):
    FINE = 0
    NEARLY_FULL = 1
    CUT = 2
    BROKEN = 3


class Policy(models.TextChoices):
    OPEN = "open", "writes apply at once, and risky ones are flagged"
    GUARDED = "guarded", "risky tool writes are held for review"
    REVIEW = "review", "every write becomes a proposal"
    FROZEN = "frozen", "no write is accepted"


class Label(models.Model):
    name = models.CharField(max_length=40, unique=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class AgentRecord(models.Model):
    """An agent's row. It stands for one folder under one root, so a namesake elsewhere shares nothing."""

    root = models.TextField()
    folder = models.CharField(max_length=255)
    head = models.ForeignKey("Version", models.SET_NULL, null=True, related_name="+")
    archived = models.BooleanField(default=False)
    example = models.BooleanField(default=False)
    policy = models.CharField(max_length=10, choices=Policy, default=Policy.OPEN)
    owner = models.ForeignKey("User", models.SET_NULL, null=True, related_name="+")
    labels = models.ManyToManyField(Label, related_name="agents")
    baseline = models.ForeignKey("Version", models.SET_NULL, null=True, related_name="+")  # last signed off
    signed_off_findings = models.JSONField(default=list)
    bom = models.BooleanField(default=False)  # these two are of the memory file as it was last seen
    line_ends = models.JSONField(default=list)

    # The remaining fields are an index of the files, which a scan rebuilds.
    files_digest = models.CharField(max_length=32)  # changes when a file or a setting does
    # False while a file is so new that another edit could leave the digest unchanged.
    settled = models.BooleanField(default=False)
    gone = models.BooleanField(default=False)
    agent_id = models.TextField()
    name = models.TextField()
    description = models.TextField()
    search_text = models.TextField()  # case-folded here, because SQLite folds only ASCII
    tokens = models.PositiveIntegerField(default=0)
    token_limit = models.PositiveIntegerField(default=0)
    percent_used = models.PositiveIntegerField(default=0)
    lines_cut = models.PositiveIntegerField(default=0)
    cut_label = models.TextField()
    cut_ranges = models.JSONField(default=list)
    cut_since = models.DateTimeField(null=True)
    estimated = models.BooleanField(default=False)
    runtime_mode = models.CharField(max_length=10)
    injected = models.BooleanField(default=True)
    problem = models.TextField()
    attention = models.PositiveSmallIntegerField(choices=Attention, default=Attention.FINE)
    stored_findings = models.JSONField(default=list)
    has_secret = models.BooleanField(default=False)
    unreviewed = models.BooleanField(default=False)
    risk = models.PositiveIntegerField(default=0)
    waiting_kinds = models.JSONField(default=list)
    waiting_since = models.DateTimeField(null=True, db_index=True)  # set while it is in the inbox

    class Meta:
        constraints = [models.UniqueConstraint(fields=["folder", "root"], name="one_record_per_folder")]

    def __str__(self) -> str:
        return self.agent_id

    @property
    def findings(self) -> list[Finding]:
        return [Finding.load(stored) for stored in self.stored_findings]

    @property
    def risky(self) -> bool:
        """Whether something risky waits for a reviewer."""
        return self.risk >= RISKY


class LiveBuffer(models.Model):
    """One session's buffer. It is in the database so that every process sees the same one."""

    agent = models.ForeignKey(AgentRecord, models.CASCADE, related_name="buffers")
    session = models.CharField(max_length=100)
    items = models.JSONField(default=list)
    evicted = models.JSONField(default=list)  # by the last change
    expired = models.JSONField(default=list)
    used_at = models.DateTimeField(db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "session"], name="one_buffer_per_session")]

    def __str__(self) -> str:
        return self.session
