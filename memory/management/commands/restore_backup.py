from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from memory.core.messages import plural
from memory.management.base import WunderlandCommand
from memory.management.progress import track
from memory.services.operations import restore_backup


class Command(WunderlandCommand):
    help = "Restore an archive made by `backup`."
    needs_database = False  # a damaged database may be the reason for the restore

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="the archive")
        parser.add_argument(
            "--force", action="store_true", help="replace existing data, and keep a copy of what is replaced"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        report = restore_backup.restore(options["file"], self.say, force=options["force"], track=track)
        self.say(*report.notes, f"Restored the database and {plural(report.memories, 'memory file')}.")
