"""A memory's history: its versions, the saves under way, and the blame of each line."""

from django.db import models
from django.utils import timezone

from memory.core.errors import NotFound
from memory.models.memories import MemoryRecord
from memory.models.texts import Text


class Source(models.TextChoices):
    BROWSER = "browser", "browser"
    TOOL = "tool", "tool"
    COMMAND = "command", "command"
    OUTSIDE = "outside", "outside edit"
    RESTORE = "restore", "restore"
    SYNC = "sync", "sync"
    CORRECTION = "correction", "correction"
    PURGE = "purge", "purge"


class Version(models.Model):
    """One saved revision of a memory."""

    FIRST_SEEN = "First seen"  # the note on the first version of a file that already existed
    FROM_MACHINE = "From "  # a synced version's note has this prefix, and then the machine's name

    memory = models.ForeignKey(MemoryRecord, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()  # counts from 1 for each memory
    text_id = models.CharField(max_length=32)  # the digest of its text
    # Null once the version is pruned. The row then stays only to say who wrote or removed a line.
    stored_text = models.ForeignKey(Text, models.DO_NOTHING, null=True, related_name="+")
    deleted = models.BooleanField(default=False)
    author = models.CharField(max_length=255)
    source = models.CharField(max_length=10, choices=Source)
    note = models.TextField(blank=True)
    # For rules, the git commit that `author` comes from.
    commit_id = models.CharField(max_length=64, blank=True)
    decided = models.BooleanField(default=False)  # a reviewer's decision or own save, which needs no review
    by_reviewer = models.BooleanField(default=False)  # it is a reviewer's own save
    undoes_waiting = models.BooleanField(default=False)  # it reverts changes that were never accepted
    harmless = models.BooleanField(default=False)  # a tool wrote it, and nothing risky was found then
    proposal = models.ForeignKey("Proposal", models.SET_NULL, null=True, related_name="versions")
    tokens = models.PositiveIntegerField()
    token_limit = models.PositiveIntegerField()
    token_change = models.IntegerField()
    created_at = models.DateTimeField(db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["memory", "number"], name="versions_count_up")]
        indexes = [models.Index(fields=["memory", "text_id"], name="versions_by_text")]

    def __str__(self) -> str:
        return f"version {self.number}"

    @property
    def text(self) -> Text:
        """`version.text.content` is the whole text. A list calls `history.texts.open_versions` first."""
        if self.stored_text is None:
            raise NotFound(f"Version {self.number} has been pruned. The history lists those that are kept.")
        return self.stored_text

    @property
    def pruned(self) -> bool:
        return self.stored_text_id is None

    @property
    def by_person(self) -> bool:
        """Whether a person may have written it. An outside edit counts, but a newly found file does not."""
        return self.source != Source.TOOL and (not self.has_happened or self.number > 1)

    @property
    def has_happened(self) -> bool:
        """Whether the change was made outside our write path, so that no policy could hold it."""
        return self.source in (Source.OUTSIDE, Source.SYNC)

    @property
    def machine(self) -> str:
        """The name of the machine that it was synced from, if any."""
        if self.source != Source.SYNC or not self.note.startswith(self.FROM_MACHINE):
            return ""
        return self.note.removeprefix(self.FROM_MACHINE).partition(":")[0]

    @property
    def mark(self) -> str:
        """The id by which machines know this version. A purge keeps it, and a restore never reuses it."""
        return f"{self.pk}-{self.created_at:%Y%m%d%H%M%S%f}"


class Intent(models.Model):
    """A save that is under way. If its process dies after the rename, another finishes it from this row."""

    memory = models.OneToOneField(MemoryRecord, models.CASCADE, related_name="intent")
    content = models.TextField()
    author = models.CharField(max_length=255)
    source = models.CharField(max_length=10, choices=Source)
    note = models.TextField(blank=True)
    created_at = models.DateTimeField()
    by_reviewer = models.BooleanField(default=False)  # whether a person with the reviewer role wrote it
    flags = models.JSONField(default=list)  # findings about this save, which become its version's flags

    # Set if the save comes from the editor. They become its `Receipt`.
    draft = models.UUIDField(null=True)
    attempt = models.UUIDField(null=True)

    # Set if the save is a reviewer's decision. `services.decisions.Decision` explains them.
    reviewer = models.CharField(max_length=255, blank=True)
    proposal = models.ForeignKey("Proposal", models.CASCADE, null=True, related_name="+")
    reply = models.TextField(blank=True)
    reason = models.TextField(blank=True)
    rejected_lines = models.JSONField(default=list)
    accepted_lines = models.JSONField(default=list)
    kept_lines = models.JSONField(default=list)
    edited = models.BooleanField(default=False)
    undoes_waiting = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"save by {self.author}"


class Receipt(models.Model):
    """Says which attempt to save a draft was accepted. `services.receipts` explains why."""

    memory = models.ForeignKey(MemoryRecord, models.CASCADE, related_name="receipts")
    draft = models.UUIDField()
    attempt = models.UUIDField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["memory", "draft"], name="one_receipt_per_draft")]

    def __str__(self) -> str:
        return f"receipt for draft {self.draft}"


class Line(models.Model):
    """Who wrote a fact and who removed it. A fact of the first version has no row until removed or moved."""

    memory = models.ForeignKey(MemoryRecord, models.CASCADE, related_name="lines")
    key = models.CharField(max_length=32)  # a digest of its wording and its path
    written_in = models.ForeignKey(Version, models.CASCADE, related_name="+")
    removed_in = models.ForeignKey(Version, models.CASCADE, null=True, related_name="+")
    by_person = models.BooleanField(default=False)  # a person wrote it, or put it back
    # The id of the version in which it last came back after a removal. It counts as new from then on.
    returned_in = models.PositiveBigIntegerField(default=0)
    number = models.PositiveIntegerField(default=0)  # these three are filled in on removal
    text = models.TextField()
    section = models.TextField()
    excerpt = models.TextField(default="")  # the line and its parents, kept once its last version is pruned

    class Meta:
        constraints = [models.UniqueConstraint(fields=["memory", "key"], name="one_row_per_line")]
        indexes = [models.Index(fields=["memory", "removed_in"], name="removed_lines")]

    def __str__(self) -> str:
        return self.key
