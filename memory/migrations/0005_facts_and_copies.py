"""Key blame by a line's wording and path, and keep what a caller has seen as a list of copies.

Unlike most migrations this one imports the application's `Outline`: the keys must be the ones that the
running code works out.
"""

from collections.abc import Callable
from copy import copy
from typing import Any

from django.db import migrations, models

from memory.core.markdown.outline import Outline
from memory.core.text import version_of

Keys = Callable[[Outline], dict[int, str]]


def keys_by_text(shape: Outline) -> dict[int, str]:
    wordings = {index: shape.lines[index].strip().removesuffix("<!-- pinned -->") for index in shape.written}
    return {index: version_of(wording.rstrip()) for index, wording in wordings.items()}


def keys_by_fact(shape: Outline) -> dict[int, str]:
    return shape.fact_keys


def rekey(apps: Any, old_keys: Keys, new_keys: Keys) -> None:
    Line = apps.get_model("memory", "Line")
    agents = apps.get_model("memory", "AgentRecord").objects.filter(pk__in=Line.objects.values("agent"))
    for agent in agents.iterator():
        rows = {line.key: line for line in agent.lines.select_related("written_in", "removed_in")}
        unplaced = dict(rows)
        placed: dict[str, Any] = {}
        # A line is in the latest version, or else in the last one before its removal. The latest wins.
        numbers = {line.removed_in.number - 1 for line in rows.values() if line.removed_in}
        for number in sorted({*numbers, agent.head.number}):
            shape = Outline(agent.versions.get(number=number).text.content)
            keys = new_keys(shape)
            for index, old_key in old_keys(shape).items():
                line = rows.get(old_key)
                last_had = line and (line.removed_in.number - 1 if line.removed_in else agent.head.number)
                if last_had == number:
                    placed[keys[index]] = line
                    unplaced.pop(old_key, None)
                elif number == agent.head.number:
                    placed.pop(keys[index], None)  # it is there, and from the first version

        rekeyed = []
        unused_ids = {line.pk for line in rows.values()}
        for key, line in (unplaced | placed).items():
            row = copy(line)
            row.key = key
            row.by_person = is_by_person(line.written_in)
            row.pk = line.pk if line.pk in unused_ids else None  # one text may be several facts
            unused_ids.discard(line.pk)
            rekeyed.append(row)
        agent.lines.all().delete()
        Line.objects.bulk_create(rekeyed)


def is_by_person(version: Any) -> bool:
    return bool(version.source != "tool" and (version.source != "outside" or version.number > 1))


def forwards(apps: Any, schema_editor: Any) -> None:
    rekey(apps, keys_by_text, keys_by_fact)
    for caller in apps.get_model("memory", "Caller").objects.exclude(seen_text=None).iterator():
        shown = {
            "text": caller.seen_text,
            "at": caller.last_seen_at.timestamp(),
            "from_hook": caller.seen_in_prompt,
        }
        caller.seen = {"copies": [shown]}
        caller.save(update_fields=["seen"])


def backwards(apps: Any, schema_editor: Any) -> None:
    rekey(apps, keys_by_fact, keys_by_text)
    for caller in apps.get_model("memory", "Caller").objects.iterator():
        if copies := caller.seen.get("copies"):
            caller.seen_text = copies[-1]["text"]
            caller.save(update_fields=["seen_text"])
    schema_editor.connection.check_constraints()  # PostgreSQL alters no table that has checks pending


class Migration(migrations.Migration):
    dependencies = [("memory", "0004_receipts_and_file_format")]

    operations = [
        migrations.AddField("line", "by_person", models.BooleanField(default=False)),
        migrations.RenameField("caller", "seen", "seen_text"),
        migrations.AddField("caller", "seen", models.JSONField(default=dict)),
        migrations.RunPython(forwards, backwards),
        migrations.RemoveField("caller", "seen_text"),
        migrations.RemoveField("caller", "seen_in_prompt"),
    ]
