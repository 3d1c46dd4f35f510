"""Reports a line that was not written because it would have replaced a pinned line.

The report is a comment thread on the pin, so it appears in the inbox.
"""

from collections.abc import Sequence

from django.db import transaction

from memory.core.merge.pins import Dropped
from memory.services import purged_text
from memory.services.access import OpenAgent

_MOST_OPEN = 50  # for one memory, so that an agent in a loop cannot fill the inbox


def report(agent: OpenAgent, dropped: Sequence[Dropped]) -> None:
    threads = agent.memory.threads
    name = agent.actor.name
    for line, pin in dropped[:_MOST_OPEN]:
        about = {"line": pin, "dropped": purged_text.scrubbed(line, known="")}
        with transaction.atomic():
            is_full = threads.filter(resolved_by="").exclude(dropped="").count() >= _MOST_OPEN
            if not (is_full or threads.filter(**about).exists()):
                thread = threads.create(**about, last_author=name)
                thread.comments.create(
                    author=name, text="A write would have replaced a pinned line, which stayed."
                )
