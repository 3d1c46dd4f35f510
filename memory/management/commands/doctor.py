from typing import Any

from memory.core.errors import WunderlandError
from memory.core.messages import plural
from memory.management.base import WunderlandCommand
from memory.management.progress import track
from memory.services.operations import doctor


class Command(WunderlandCommand):
    help = "Show the roots, database and counter, and each problem with its fix."
    needs_database = False  # it has to run, and report, when the database cannot be opened

    def handle(self, *args: Any, **options: Any) -> None:
        found = doctor.diagnose(track)
        self.write_table(
            [
                *map(list, found.facts),
                *(["Warning", text] for text in found.warnings),
                *(["Problem", text] for text in found.problems),
            ]
        )
        if found.problems:
            raise WunderlandError(f"Found {plural(len(found.problems), 'problem')}.")
