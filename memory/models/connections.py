"""Access tokens, callers and the activity log."""

from django.db import models
from django.utils import timezone

from memory.models.agents import AgentRecord, EndUser
from memory.models.memories import MemoryRecord


class Tokens(models.QuerySet["Token"]):
    def active(self) -> "Tokens":
        """The tokens that are neither revoked nor expired. This includes suspended ones."""
        return self.filter(revoked_at=None).exclude(expires_at__lte=timezone.now())


class Token(models.Model):
    """Lets a program act as one agent or as a person, or sync one machine. Only its hash is kept."""

    agent = models.ForeignKey(AgentRecord, models.CASCADE, null=True, related_name="access_tokens")
    user = models.ForeignKey("User", models.CASCADE, null=True, related_name="access_tokens")
    machine = models.ForeignKey("Machine", models.CASCADE, null=True, related_name="tokens")  # `user` owns it
    # The end user whom the token is bound to, if any. It then cannot reach any other user.
    end_user = models.ForeignKey(EndUser, models.CASCADE, null=True, related_name="tokens")
    made_by = models.ForeignKey("User", models.SET_NULL, null=True, related_name="made_tokens")
    # The token that made it, if any.
    parent = models.ForeignKey("self", models.SET_NULL, null=True, related_name="children")
    name = models.CharField(max_length=100, blank=True)
    token_hash = models.CharField(max_length=64, unique=True)
    ending = models.CharField(max_length=4)  # its last characters, by which people recognise it
    read_only = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)
    # The rate limit: how many requests are reserved in `minute`. See `services.accounts.token_rates`.
    minute = models.BigIntegerField(default=0)
    requests = models.PositiveIntegerField(default=0)

    objects = Tokens.as_manager()

    def __str__(self) -> str:
        return self.name or f"token …{self.ending}"

    @property
    def state(self) -> str:
        if self.revoked_at:
            return "revoked"
        if self.expires_at and self.expires_at <= timezone.now():
            return "expired"
        return "suspended" if self.user and self.user.is_suspended else "active"


class Caller(models.Model):
    """One actor in one session of an agent, and what it has seen of one memory."""

    STDIO = "stdio-"  # the prefix of a stdio connection's key, which is new each time a client starts
    COMMAND = "command"  # the key of the commands, and so of a client's hooks

    memory = models.ForeignKey(MemoryRecord, models.CASCADE, related_name="callers")
    session = models.CharField(max_length=100)
    key = models.CharField(max_length=40)
    label = models.CharField(max_length=150)
    seen = models.JSONField(default=dict)  # a `core.tools.seen.Seen`, as `writes.seen_copies` packs it
    active_lines = models.JSONField(default=list)  # as `core.recall.active_lines.dump` gives them
    has_read = models.BooleanField(default=False)
    # The time of the latest rejection in another session that this caller was told about.
    heard_until = models.DateTimeField(null=True)
    last_seen_at = models.DateTimeField(db_index=True)
    calls = models.PositiveBigIntegerField(default=0)  # counts calls, to trim the session's log periodically

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["memory", "session", "key"], name="one_row_per_caller")
        ]

    def __str__(self) -> str:
        return f"{self.session} through {self.label}"

    @classmethod
    def proposer(cls, key: str) -> str:
        """The key that owns a caller's proposals. A session's hooks and stdio connections share one."""
        return cls.COMMAND if key.startswith(cls.STDIO) else key

    @property
    def over_stdio(self) -> bool:
        return self.key.startswith(self.STDIO)


class Happening(models.TextChoices):
    PROMPT = "prompt", "Prompt served"
    CALL = "call", "Tool call"
    ERROR = "error", "Error"
    EVICTED = "evicted", "Evicted"
    EXPIRED = "expired", "Expired"
    REMOVED = "removed", "Removed"


class Activity(models.Model):
    """An entry in a session's bounded log."""

    agent = models.ForeignKey(AgentRecord, models.CASCADE, related_name="activity", db_index=False)
    end_user = models.ForeignKey(EndUser, models.CASCADE, null=True, related_name="+")
    session = models.CharField(max_length=100)
    kind = models.CharField(max_length=10, choices=Happening)
    text = models.TextField()
    version = models.CharField(max_length=32, blank=True)
    dropped = models.JSONField(default=list)  # ranges of the lines that a prompt left out
    chosen = models.JSONField(null=True)  # ranges of the lines picked for a message, if any
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        indexes = [models.Index(fields=["agent", "end_user", "session", "id"], name="activity_by_session")]

    def __str__(self) -> str:
        return self.get_kind_display()

    @property
    def summary(self) -> str:
        return self.text.partition("\n")[0] if self.kind == Happening.CALL else self.text

    @property
    def stored(self) -> list[str]:
        """The first lines or items that a call stored, which follow its summary in `text`."""
        return self.text.split("\n")[1:] if self.kind == Happening.CALL else []
