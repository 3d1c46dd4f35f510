from typing import Any

from django.core.management.commands import loaddata

from memory.services import decisions_file


class Command(loaddata.Command):
    """Django's `loaddata`. The data may change policies, so the library's copy of them is rewritten."""

    def handle(self, *args: Any, **options: Any) -> None:
        with decisions_file.withheld():
            super().handle(*args, **options)
