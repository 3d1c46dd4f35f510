"""Split each agent's row in two. Its memory gets the same primary key, so no other row has to change."""

from typing import Any

import django.db.models.deletion
from django.core.management.color import no_style
from django.db import migrations, models

MAIN = "working-memory.md"
CASCADE = django.db.models.deletion.CASCADE
SET_NULL = django.db.models.deletion.SET_NULL
ATTENTION = [(0, "Fine"), (1, "Nearly Full"), (2, "Cut"), (3, "Broken")]


def moved_fields() -> dict[str, Any]:
    return {
        "head": models.ForeignKey("memory.version", SET_NULL, null=True, related_name="+"),
        "baseline": models.ForeignKey("memory.version", SET_NULL, null=True, related_name="+"),
        "signed_off_findings": models.JSONField(default=list),
        "bom": models.BooleanField(default=False),
        "line_ends": models.JSONField(default=list),
        "files_digest": models.CharField(max_length=32),
        "settled": models.BooleanField(default=False),
        "tokens": models.PositiveIntegerField(default=0),
        "token_limit": models.PositiveIntegerField(default=0),
        "percent_used": models.PositiveIntegerField(default=0),
        "cut_label": models.TextField(),
        "cut_ranges": models.JSONField(default=list),
        "cut_since": models.DateTimeField(null=True),
        "estimated": models.BooleanField(default=False),
        "stored_findings": models.JSONField(default=list),
        "waiting_kinds": models.JSONField(default=list),
    }


def shared_fields() -> dict[str, Any]:
    """An agent keeps these too, as the sum of its memories."""
    return {
        "lines_cut": models.PositiveIntegerField(default=0),
        "problem": models.TextField(),
        "attention": models.PositiveSmallIntegerField(choices=ATTENTION, default=0),
        "has_secret": models.BooleanField(default=False),
        "unreviewed": models.BooleanField(default=False),
        "risk": models.PositiveIntegerField(default=0),
        "waiting_since": models.DateTimeField(null=True),
    }


# The models that now belong to a memory: the name by which it knows them, and what is unique with it.
OWNED = {
    "version": ("versions", "versions_count_up", ["number"]),
    "line": ("lines", "one_row_per_line", ["key"]),
    "receipt": ("receipts", "one_receipt_per_draft", ["draft"]),
    "dismissal": ("dismissals", "one_dismissal_per_finding", ["key"]),
    "rejection": ("rejections", "one_rejection_per_line", ["key"]),
    "caller": ("callers", "one_row_per_caller", ["session", "key"]),
    "proposal": ("proposals", "", []),
    "flag": ("flags", "", []),
    "thread": ("threads", "", []),
    "correctionresult": ("+", "", []),
}


def split(apps: Any, schema_editor: Any) -> None:
    AgentRecord = apps.get_model("memory", "AgentRecord")
    MemoryRecord = apps.get_model("memory", "MemoryRecord")
    columns = [MemoryRecord._meta.get_field(name).attname for name in (*moved_fields(), *shared_fields())]
    rows = AgentRecord.objects.values("pk", *columns)
    MemoryRecord.objects.bulk_create(
        (MemoryRecord(agent_id=row["pk"], name=MAIN, **row) for row in rows), batch_size=500
    )
    MemoryRecord.objects.filter(head__deleted=False).update(has_file=True)
    MemoryRecord.objects.update(files_digest="")  # so that the next scan fills in what is new in the index
    AgentRecord.objects.update(
        main=models.F("pk"), latest=models.F("head"), memory_names=[MAIN], runtime="standard"
    )
    for statement in schema_editor.connection.ops.sequence_reset_sql(no_style(), [MemoryRecord]):
        schema_editor.execute(statement)
    schema_editor.connection.check_constraints()  # PostgreSQL alters no table that has checks pending


def join(apps: Any, schema_editor: Any) -> None:
    AgentRecord = apps.get_model("memory", "AgentRecord")
    MemoryRecord = apps.get_model("memory", "MemoryRecord")
    columns = [MemoryRecord._meta.get_field(name).attname for name in moved_fields()]
    for row in MemoryRecord.objects.values("agent", *columns):
        AgentRecord.objects.filter(pk=row.pop("agent")).update(**row)
    schema_editor.connection.check_constraints()


def check_joinable(apps: Any, schema_editor: Any) -> None:
    memories = apps.get_model("memory", "MemoryRecord").objects
    if memories.exclude(name=MAIN, pk=models.F("agent")).exists():
        raise RuntimeError("The older schema cannot hold added agents' history. Restore a backup instead.")


def given_to_memories() -> list[Any]:
    operations: list[Any] = [migrations.RemoveIndex("line", "memory_line_agent_i_e0ee12_idx")]
    for model, (related_name, constraint, others) in OWNED.items():
        if constraint:
            operations.append(migrations.RemoveConstraint(model, constraint))
        field: Any = models.ForeignKey("memory.memoryrecord", CASCADE, related_name=related_name)
        operations += [
            migrations.RenameField(model, "agent", "memory"),
            migrations.AlterField(model, "memory", field),
        ]
        if constraint:
            unique = models.UniqueConstraint(fields=("memory", *others), name=constraint)
            operations.append(migrations.AddConstraint(model, unique))
    return [
        *operations,
        migrations.AddIndex("line", models.Index(fields=["memory", "removed_in"], name="removed_lines")),
        migrations.RenameField("intent", "agent", "memory"),
        migrations.AlterField(
            "intent", "memory", models.OneToOneField("memory.memoryrecord", CASCADE, related_name="intent")
        ),
    ]


class Migration(migrations.Migration):
    dependencies = [("memory", "0005_facts_and_copies")]

    operations = [
        migrations.CreateModel(
            "MemoryRecord",
            [
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("agent", models.ForeignKey("memory.agentrecord", CASCADE, related_name="memories")),
                ("name", models.TextField()),
                ("has_file", models.BooleanField(default=False)),
                ("stored_gauge", models.JSONField(default=dict)),
                ("reach", models.CharField(max_length=10, default="in_prompt")),
                *moved_fields().items(),
                *shared_fields().items(),
            ],
            {
                "constraints": [
                    models.UniqueConstraint(fields=("agent", "name"), name="one_record_per_memory")
                ]
            },
        ),
        migrations.AddField(
            "agentrecord",
            "main",
            models.ForeignKey("memory.memoryrecord", SET_NULL, null=True, related_name="+"),
        ),
        migrations.AddField(
            "agentrecord",
            "latest",
            models.ForeignKey("memory.version", SET_NULL, null=True, related_name="+"),
        ),
        migrations.AddField("agentrecord", "memory_names", models.JSONField(default=list)),
        migrations.AddField("agentrecord", "path", models.TextField(default=""), preserve_default=False),
        migrations.RenameField("agentrecord", "runtime_mode", "runtime"),
        migrations.AlterField("agentrecord", "runtime", models.CharField(max_length=40)),
        migrations.AddField("line", "number", models.PositiveIntegerField(default=0)),
        migrations.RunPython(split, join),
        *given_to_memories(),
        # With a default, these two can be added again on the way back.
        migrations.AlterField("agentrecord", "files_digest", models.CharField(max_length=32, default="")),
        migrations.AlterField("agentrecord", "cut_label", models.TextField(default="")),
        *(migrations.RemoveField("agentrecord", name) for name in (*moved_fields(), "injected")),
        migrations.RunPython(migrations.RunPython.noop, check_joinable),
    ]
