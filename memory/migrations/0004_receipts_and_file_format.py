import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memory", "0003_decisions_and_states"),
    ]

    operations = [
        migrations.AddField(
            model_name="agentrecord",
            name="bom",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="agentrecord",
            name="line_ends",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="intent",
            name="attempt",
            field=models.UUIDField(null=True),
        ),
        migrations.AddField(
            model_name="intent",
            name="draft",
            field=models.UUIDField(null=True),
        ),
        migrations.CreateModel(
            name="Receipt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("draft", models.UUIDField()),
                ("attempt", models.UUIDField()),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="receipts",
                        to="memory.agentrecord",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("agent", "draft"), name="one_receipt_per_draft")
                ],
            },
        ),
    ]
