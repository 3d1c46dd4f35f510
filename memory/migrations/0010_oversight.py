import re
import unicodedata
from typing import Any

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

_ROLE = re.compile(
    r"(?:Gave a role|Took a role away): (group )?(.+?) is (?:viewer|editor|reviewer|admin) of (?:label (.+)|.+)"
)
_GROUPS = re.compile(r"Set the groups of (\S+): (.*)")
_LABELS = re.compile(r"Owner: \S+\. Labels: (.*)")
_PERSON = re.compile(r"(?:Invited|Issued a password link for|Deactivated|Reactivated) (\S+).*")


def _tags(kind: str, names: list[str]) -> str:
    folded = (" ".join(unicodedata.normalize("NFKC", name).casefold().split()) for name in names if name)
    return "".join(f"\n{kind} {name}\n" for name in folded)


def _listed(names: str) -> list[str]:
    return [] if names == "none" else names.split(", ")


def _parties(detail: str) -> tuple[str, str]:
    """Whom an entry is about, and through what."""
    if found := _ROLE.fullmatch(detail):
        return _tags("group" if found[1] else "person", [found[2]]), _tags("label", [found[3]])
    if found := _GROUPS.fullmatch(detail):
        return _tags("person", [found[1]]), _tags("group", _listed(found[2]))
    if found := _LABELS.fullmatch(detail):
        return _tags("label", _listed(found[1])), ""
    if found := _PERSON.fullmatch(detail):
        return _tags("person", [found[1]]), ""
    return "", ""


def read_the_audit_log(apps: Any, schema_editor: Any) -> None:
    """Fill the new columns from what the entries already say in words."""
    entries = apps.get_model("memory", "AuditEntry").objects
    records = apps.get_model("memory", "AgentRecord").objects
    tokens = apps.get_model("memory", "Token").objects
    users = dict(apps.get_model("memory", "User").objects.values_list("username", "pk"))

    for pk, agent_id in list(records.values_list("pk", "agent_id")):
        entries.filter(agent=agent_id).update(record_id=pk)
    for source in ("browser", "tool", "command", "outside", "restore", "sync"):
        entries.filter(action="write", detail__endswith=f"({source})").update(source=source)
    for pk, detail in list(entries.filter(action="access").values_list("pk", "detail")):
        about, through = _parties(detail)
        entries.filter(pk=pk).update(about=about, through=through)
    for person, detail in list(entries.filter(action="token").values_list("person", "detail")):
        if found := re.fullmatch(r"Created token (\d+)", detail):
            tokens.filter(pk=int(found[1])).update(made_by=users.get(person))
    if schema_editor.connection.vendor == "postgresql":  # it makes no index while such checks are pending
        schema_editor.execute("SET CONSTRAINTS ALL IMMEDIATE")


class Migration(migrations.Migration):
    dependencies = [
        ("memory", "0009_recall"),
    ]

    operations = [
        migrations.CreateModel(
            name="Submission",
            fields=[
                ("key", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("leads_to", models.TextField(blank=True)),
            ],
        ),
        migrations.AddField(
            model_name="auditentry",
            name="about",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="auditentry",
            name="record_id",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="auditentry",
            name="source",
            field=models.CharField(
                blank=True,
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
        migrations.AddField(
            model_name="auditentry",
            name="through",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="auditentry",
            name="times",
            field=models.PositiveIntegerField(default=1),
        ),
        migrations.AddField(
            model_name="correction",
            name="phrase",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="correction",
            name="replacement",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="purge",
            name="awaited",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="token",
            name="made_by",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="made_tokens",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.RunPython(read_the_audit_log, migrations.RunPython.noop),
    ]
