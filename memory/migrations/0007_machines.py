import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memory", "0006_agents_and_memories"),
    ]

    operations = [
        migrations.AddField(
            model_name="agentrecord",
            name="machine",
            field=models.CharField(blank=True, db_index=True, max_length=40),
        ),
        migrations.AddField(
            model_name="memoryrecord",
            name="size",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AlterField(
            model_name="intent",
            name="source",
            field=models.CharField(
                choices=[
                    ("browser", "browser"),
                    ("tool", "tool"),
                    ("command", "command"),
                    ("outside", "outside edit"),
                    ("restore", "restore"),
                    ("sync", "sync"),
                ],
                max_length=10,
            ),
        ),
        migrations.AlterField(
            model_name="proposal",
            name="source",
            field=models.CharField(
                choices=[
                    ("browser", "browser"),
                    ("tool", "tool"),
                    ("command", "command"),
                    ("outside", "outside edit"),
                    ("restore", "restore"),
                    ("sync", "sync"),
                ],
                max_length=10,
            ),
        ),
        migrations.AlterField(
            model_name="version",
            name="source",
            field=models.CharField(
                choices=[
                    ("browser", "browser"),
                    ("tool", "tool"),
                    ("command", "command"),
                    ("outside", "outside edit"),
                    ("restore", "restore"),
                    ("sync", "sync"),
                ],
                max_length=10,
            ),
        ),
        migrations.CreateModel(
            name="Machine",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=40, unique=True)),
                ("key", models.UUIDField(default=uuid.uuid4)),
                ("revision", models.BigIntegerField(default=0)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("last_seen_at", models.DateTimeField(null=True)),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="machines",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="token",
            name="machine",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="tokens",
                to="memory.machine",
            ),
        ),
        migrations.CreateModel(
            name="SyncConflict",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("base", models.TextField()),
                ("mine", models.TextField()),
                ("theirs", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "machine",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="memory.machine"
                    ),
                ),
                (
                    "memory",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="conflicts",
                        to="memory.memoryrecord",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Link",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("local_id", models.CharField(max_length=255)),
                ("arrived", models.JSONField(null=True)),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="links",
                        to="memory.agentrecord",
                    ),
                ),
                (
                    "machine",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="links", to="memory.machine"
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("machine", "local_id"), name="one_link_per_local_agent"),
                    models.UniqueConstraint(fields=("machine", "agent"), name="one_link_per_agent"),
                ],
            },
        ),
    ]
