from typing import Any

from memory.core.errors import WunderlandError
from memory.core.messages import plural
from memory.management.base import WunderlandCommand
from memory.management.progress import track
from memory.services.operations import doctor


class Command(WunderlandCommand):
    help = "Check the installation and every agent, and list each problem with its fix."
    needs_database = False  # it has to run, and report, when the database cannot be opened

    def handle(self, *args: Any, **options: Any) -> None:
        found = doctor.diagnose(track)
        warnings = [["Warning", text] for text in found.warnings]
        problems = [["Problem", text] for text in found.problems]
        self.write_table([*map(list, found.facts), *warnings, *problems])
        if found.problems:
            raise WunderlandError(f"Found {plural(len(found.problems), 'problem')}.")
