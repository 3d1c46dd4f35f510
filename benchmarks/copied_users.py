"""Gives the agent "shop" many users. One is written by a tool, and the rest are copies of that one."""

import os
import sys
from copy import copy

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "wunderland_site.settings"
django.setup()

from django.db import transaction  # noqa: E402
from django.db.models import OuterRef  # noqa: E402

from memory.core import files  # noqa: E402
from memory.core.store import user_folders  # noqa: E402
from memory.core.store.snapshot import Snapshot  # noqa: E402
from memory.models import Activity, AgentRecord, EndUser, MemoryRecord, Source, Version  # noqa: E402
from memory.services import access  # noqa: E402
from memory.services.agents import open_agents  # noqa: E402
from memory.services.history import versions  # noqa: E402
from memory.services.index import summary  # noqa: E402
from memory.services.sessions import calls  # noqa: E402


def copies(row, changes):
    made = []
    for fields in changes:
        made.append(copy(row))
        for name, value in {"pk": None, **fields}.items():
            setattr(made[-1], name, value)
    return type(row).objects.bulk_create(made, batch_size=500)


def written(location, text):
    """Write a user's file, and give the fields that make a copied row stand for that file."""
    path = location.memory_path
    path.parent.mkdir()
    path.with_name(user_folders.NAME_FILE).write_text(location.user)
    path.write_text(text)
    return {
        "name": location.memory,
        "file_stamp": summary.stamp_text(files.stamp(path)),
        "last_stamp": versions.lasting_stamp(Snapshot.take(location)),
    }


@transaction.atomic
def multiply(agent, count):
    first = agent.memory
    location = agent.snapshot.location
    names = (f"user-{number}@example.com" for number in range(1, count))
    users = copies(first.end_user, ({"name": name, "search_text": name} for name in names))
    memories = copies(
        first,
        (
            {"end_user": user, "head": None, **written(location.of_user(user.name), agent.snapshot.text)}
            for user in users
        ),
    )
    texts = copies(first.head.text, ({"memory": memory} for memory in memories))
    copies(first.head, ({"memory": text.memory, "stored_text": text} for text in texts))
    copies(first.callers.get(), ({"memory": memory} for memory in memories))
    copies(Activity.objects.filter(end_user=first.end_user).first(), ({"end_user": user} for user in users))
    head = Version.objects.filter(memory=OuterRef("pk")).values("pk")
    MemoryRecord.objects.filter(end_user__isnull=False).update(head=head)
    AgentRecord.objects.update(user_count=EndUser.objects.count())


agent = open_agents.open_agent(
    "shop", access.Actor.person(access.owner(), Source.COMMAND), user="user-0@example.com"
)
call = {"name": "edit_working_memory", "input": {"append": "- Order 1041 came late"}}
calls.call_tool(access.as_itself(agent), "", call)
multiply(open_agents.reopened(agent), int(sys.argv[1]))
