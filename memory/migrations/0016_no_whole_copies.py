"""Drop the table and the columns that the last migration has emptied."""

from django.db import migrations, models

COLUMNS = [
    *((model, name) for model in ("proposal", "revision") for name in ("base", "content")),
    *(("syncconflict", name) for name in ("base", "mine", "theirs")),
]


class Migration(migrations.Migration):
    dependencies = [("memory", "0015_compact_history")]

    operations = [
        migrations.DeleteModel("SharedText"),
        # With a default, they can be added again on the way back.
        *(migrations.AlterField(model, name, models.TextField(default="")) for model, name in COLUMNS),
        *(migrations.RemoveField(model, name) for model, name in COLUMNS),
        *(
            migrations.AlterField(
                model, f"{name}_text", models.ForeignKey("memory.text", models.DO_NOTHING, related_name="+")
            )
            for model, name in COLUMNS
        ),
    ]
