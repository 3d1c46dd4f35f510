"""Make room for texts that belong to one memory. The next migration fills it, and the third clears up."""

from typing import Any

import django.utils.timezone
from django.db import migrations, models

COLUMNS = {
    "proposal": ("base", "content"),
    "revision": ("base", "content"),
    "syncconflict": ("base", "mine", "theirs"),
}
ACTIONS = (
    "write",
    "propose",
    "decide",
    "pin",
    "purge",
    "prune",
    "login",
    "refusal",
    "access",
    "token",
    "policy",
    "agent",
)


def key_to_text() -> Any:
    return models.ForeignKey("memory.text", models.DO_NOTHING, null=True, related_name="+")


class Migration(migrations.Migration):
    dependencies = [("memory", "0013_memory_revisions")]

    operations = [
        # The column keeps its name and its digests, and is no foreign key any more.
        migrations.AlterField("version", "text", models.CharField(max_length=32, db_column="text_id")),
        migrations.RenameField("version", "text", "text_id"),
        migrations.AlterField("version", "text_id", models.CharField(max_length=32)),
        migrations.AddIndex("version", models.Index(fields=["memory", "text_id"], name="versions_by_text")),
        migrations.RenameModel("Text", "SharedText"),
        migrations.CreateModel(
            "Text",
            [
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("memory", models.ForeignKey("memory.memoryrecord", models.CASCADE, related_name="texts")),
                ("base", key_to_text()),
                ("burden", models.PositiveIntegerField(default=0)),
                ("runs", models.JSONField(default=list)),
                ("lines", models.TextField()),
                ("folded", models.TextField()),
            ],
        ),
        migrations.AddField("version", "stored_text", key_to_text()),
        *(
            migrations.AddField(model, f"{name}_text", key_to_text())
            for model, names in COLUMNS.items()
            for name in names
        ),
        migrations.AlterField(
            "auditentry",
            "action",
            models.CharField(max_length=10, choices=[(each, each.title()) for each in ACTIONS]),
        ),
        migrations.AddField("line", "excerpt", models.TextField(default="")),
        migrations.AddField("receipt", "created_at", models.DateTimeField(default=django.utils.timezone.now)),
    ]
