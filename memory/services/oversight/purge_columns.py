"""What a purge does with each column of text. A test fails for a column that is in none of these lists."""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.contrib.auth.models import Group, Permission
from django.contrib.contenttypes.models import ContentType
from django.contrib.sessions.models import Session
from django.db.models import CharField, JSONField, Model, TextField

from memory import models
from memory.services import lookups

Columns = dict[type[Model], tuple[str, ...]]

# Text from a memory or a buffer, or from a person writing about them. A purge changes it.
HOLDERS: Columns = {
    models.Activity: ("text",),
    models.Caller: ("seen",),
    models.Comment: ("text",),
    models.Correction: ("phrase", "replacement"),
    models.CorrectionResult: ("error",),
    models.Flag: ("stored_finding",),
    models.Intent: (
        *("content", "note", "flags", "reply", "reason"),
        *("rejected_lines", "accepted_lines", "kept_lines"),
    ),
    models.Line: ("text", "section", "excerpt"),
    models.LiveBuffer: ("items", "evicted", "expired"),
    models.MemoryRecord: ("accepted_text", "stored_findings", "cut_label"),
    models.Proposal: ("note", "reason", "stored_findings", "stored_operations"),
    models.Rejection: ("text", "reason"),
    models.Revision: ("note",),
    models.Submission: ("leads_to",),
    models.Thread: ("line", "dropped"),
    models.Version: ("note",),
}
TEXT_KEYS = ("content", "tags", "message", "copies", "text", "made_from", "unedited")  # within their JSON

# Unkeyed digests of such text, against which a guess could be checked. A purge replaces them.
DIGESTS: Columns = {
    models.Activity: ("version",),
    models.Caller: ("seen",),
    models.Dismissal: ("key",),
    models.Flag: ("stored_finding",),
    models.Intent: ("flags",),
    models.MemoryRecord: ("stored_findings", "signed_off_findings"),
    models.Proposal: ("stored_findings",),
    models.Rejection: ("key",),
}

# Stored texts, and the digests that identify rows and lines. A purge has a separate step for each.
REKEYED: Columns = {
    models.Caller: ("active_lines",),
    models.Text: ("lines", "folded"),
    models.Version: ("text_id",),
    models.Line: ("key",),
}

# Names, paths and values derived from them. Changing one would break a reference, so a purge only reports it.
NAMES: Columns = {
    Group: ("name",),
    models.Activity: ("session",),
    models.AgentRecord: (
        *("root", "folder", "renamed_from", "agent_id", "name", "description", "search_text"),
        *("machine", "path", "memory_names", "shared_names", "problem", "project_name"),
    ),
    models.AuditEntry: ("person", "agent", "detail", "about", "through"),
    models.Caller: ("session", "label"),
    models.Comment: ("author",),
    models.Dismissal: ("author",),
    models.Identity: ("issuer", "subject"),
    models.EndUser: ("name", "search_text"),
    models.Intent: ("author", "reviewer"),
    models.Label: ("name",),
    models.Link: ("local_id", "problems"),
    models.LiveBuffer: ("session",),
    models.LoginAttempt: ("address",),
    models.Machine: ("name",),
    models.MemoryRecord: ("name", "link_target", "problem"),
    models.Notification: ("payload",),
    models.Proposal: ("author", "session", "decided_by"),
    models.Rejection: ("author",),
    models.Thread: ("resolved_by", "last_author"),
    models.TidyRun: ("problem",),
    models.Token: ("name",),
    models.User: ("username", "first_name", "last_name", "email"),
    models.Version: ("author",),
}

# Numbers, fixed words, and hashes that are keyed or not derived from a memory. Fields with choices belong
# here too. These are not searched, since a purge of a word such as "critical" could then never be complete.
NO_TEXT: Columns = {
    ContentType: ("app_label", "model"),
    Permission: ("name", "codename"),
    Session: ("session_key", "session_data"),
    models.Activity: ("dropped", "chosen"),
    models.AgentRecord: ("runtime", "project"),
    models.Caller: ("key",),
    models.Link: ("arrived",),
    models.LoginAttempt: ("name",),
    models.Machine: ("computer",),
    models.Version: ("commit_id",),
    models.MemoryRecord: (
        "line_ends",
        "files_digest",
        "file_stamp",
        "last_stamp",
        "stored_gauge",
        "cut_ranges",
        "reach",
        "waiting_kinds",
    ),
    models.Proposal: ("caller",),
    models.Purge: ("author", "fingerprint", "problems", "awaited"),
    models.SignInLink: ("token_hash",),
    models.Submission: ("key",),
    models.Text: ("runs",),
    models.Token: ("token_hash", "ending"),
    models.User: ("password",),
}
_NO_TEXT_KEYS = ("kind", "buffer_type", "priority", "activation", "event", "kinds")  # within JSON


def searched() -> Columns:
    """The columns that are searched after a purge.

    They come from the models and not from the lists above, so that a forgotten column is searched too.
    """
    columns = {
        model: tuple(
            field.name
            for field in model._meta.get_fields()
            if isinstance(field, CharField | TextField | JSONField)
            and not field.choices
            and field.name not in NO_TEXT.get(model, ())
        )
        for model in apps.get_models()
    }
    return {model: names for model, names in columns.items() if names}


def strings_in(value: Any) -> Iterator[str]:
    """The texts in one column of one row."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple):
        for each in value:
            yield from strings_in(each)
    elif isinstance(value, dict):
        yield from strings_in([each for key, each in value.items() if key not in _NO_TEXT_KEYS])


def rows_of(model: type[Model], names: tuple[str, ...]) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Each row's primary key, and its values in these columns."""
    for batch in lookups.in_batches(model, *names):
        for pk, *values in batch:
            yield pk, dict(zip(names, values, strict=True))
