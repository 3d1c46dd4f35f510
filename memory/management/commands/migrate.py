from contextlib import nullcontext
from typing import Any

from django.core.management.commands import migrate

from memory.services import database


class Command(migrate.Command):
    """Django's `migrate`, with the precautions that our own commands take before an upgrade."""

    def handle(self, *args: Any, **options: Any) -> None:
        only_looks = options["plan"] or options["check_unapplied"]
        with nullcontext() if only_looks else database.migrating():
            super().handle(*args, **options)
