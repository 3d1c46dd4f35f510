from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("memory", "0008_revisions_and_baselines")]

    operations = [
        migrations.AddField("activity", "chosen", models.JSONField(null=True)),
        migrations.AddField("agentrecord", "recalled_at", models.DateTimeField(null=True)),
    ]
