from django.apps.registry import Apps
from django.db import migrations, models

STATES = [
    ("saved", "Saved"),
    ("merged", "Merged"),
    ("unchanged", "Unchanged"),
    ("pending", "Pending"),
    ("failed", "Not changed"),
    ("undone", "Undone"),
    ("withdrawn", "Withdrawn"),
    ("undo_pending", "Undoing it is proposed"),
    ("undo_failed", "Not undone"),
]


def sentences_to_states(apps: Apps, _: object) -> None:
    """A result was one sentence: the state's label, and after a full stop the error."""
    states = {label: state for state, label in STATES}
    for result in apps.get_model("memory", "CorrectionResult").objects.all():
        label, _, result.error = result.error.partition(". ")
        result.state = states[label]
        result.save(update_fields=["state", "error"])


def states_to_sentences(apps: Apps, _: object) -> None:
    for result in apps.get_model("memory", "CorrectionResult").objects.all():
        result.error = ". ".join(filter(None, [dict(STATES)[result.state], result.error]))
        result.save(update_fields=["error"])


class Migration(migrations.Migration):
    dependencies = [("memory", "0002_fleet_index")]

    operations = [
        migrations.RenameField("agentrecord", "fingerprint", "files_digest"),
        migrations.AddField("intent", "reply", models.TextField(blank=True)),
        migrations.AddField("intent", "reason", models.TextField(blank=True)),
        migrations.AddField("intent", "rejected_lines", models.JSONField(default=list)),
        migrations.AddField("intent", "accepted_lines", models.JSONField(default=list)),
        migrations.RenameField("correctionresult", "outcome", "error"),
        migrations.AlterField("correctionresult", "error", models.TextField(blank=True)),
        migrations.AddField(
            "correctionresult",
            "state",
            models.CharField(choices=STATES, max_length=20, default=""),
            preserve_default=False,
        ),
        migrations.RunPython(sentences_to_states, states_to_sentences),
    ]
