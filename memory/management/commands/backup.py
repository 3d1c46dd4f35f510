from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from memory.core.messages import plural
from memory.management.base import WunderlandCommand
from memory.management.progress import track
from memory.services.operations import backup


class Command(WunderlandCommand):
    help = "Save the database, the memory files and the agents' settings in a zip archive."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="the zip archive to create")

    def handle(self, *args: Any, **options: Any) -> None:
        report = backup.back_up(options["file"], track)
        done = f"Archived the database and {plural(report.memories, 'memory file')} in {options['file']}."
        self.say(*report.notes, done)
