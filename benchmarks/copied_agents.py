"""Multiplies an installation's agents. A copy has a real folder, and the rows of one that was indexed."""

import os
import sys
from copy import copy
from itertools import cycle

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "wunderland_site.settings"
django.setup()

from django.db import transaction  # noqa: E402

from memory.core.store.catalog import Catalog  # noqa: E402
from memory.core.store.snapshot import Snapshot  # noqa: E402
from memory.models import AgentRecord  # noqa: E402
from memory.services.index import summary  # noqa: E402

AT_ONCE = 1_000


def changed(row, **fields):
    made = copy(row)
    for name, value in fields.items():
        setattr(made, name, value)
    return made


def rows_for(location, original, pk, counting):
    """An agent, its memory, its text and its version. All four have this primary key."""
    snapshot = Snapshot.take(location)
    agent = changed(original, pk=pk, folder=location.name, main_id=pk, latest_id=pk)
    summary.describe_agent(agent, snapshot)
    digest = summary.files_digest(location, snapshot.stamps, counting)
    return (
        agent,
        changed(original.main, pk=pk, agent_id=pk, head_id=pk, baseline_id=pk, files_digest=digest),
        changed(original.latest.stored_text, pk=pk, memory_id=pk),
        changed(original.latest, pk=pk, memory_id=pk, stored_text_id=pk),
    )


def multiply(count):
    originals = list(AgentRecord.objects.select_related("main", "latest__stored_text"))
    root = Catalog().environment.roots[0]
    copies = list(zip(range(len(originals), count), cycle(originals)))
    for number, original in copies:
        folder = root / f"agent-{number}"
        folder.mkdir()
        (folder / original.main.name).write_text(original.latest.stored_text.content)
    catalog = Catalog()
    counting = summary.counting_settings(catalog.environment)
    for start in range(0, len(copies), AT_ONCE):
        agents = [
            rows_for(catalog.at(root, f"agent-{number}"), original, number + 1, counting)
            for number, original in copies[start : start + AT_ONCE]
        ]
        with transaction.atomic():
            for rows in zip(*agents, strict=True):
                type(rows[0]).objects.bulk_create(rows)


multiply(int(sys.argv[1]))
