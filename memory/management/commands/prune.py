from typing import Any

from django.core.management.base import CommandParser

from memory.core.messages import plural
from memory.management.base import WunderlandCommand
from memory.management.progress import track
from memory.services.retention import prune


class Command(WunderlandCommand):
    help = "Delete old history now, as the retention settings say."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--dry-run", action="store_true", help="show what would be deleted, and change nothing"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        pruned = prune.prune(dry_run=options["dry_run"], track=track)
        self.write_line(f"{'Would prune' if options['dry_run'] else 'Pruned'} {pruned}.")
        if prune.Retention.configured().keeps_all:
            self.say(
                "All history is kept. To delete old history, set WUNDERLAND_KEEP_VERSIONS_DAYS, "
                "WUNDERLAND_KEEP_REMOVED_LINES_DAYS, WUNDERLAND_KEEP_PROPOSALS_DAYS or "
                "WUNDERLAND_KEEP_AUDIT_DAYS."
            )
        if pruned.unreviewed:
            self.say(f"Kept until the inbox is signed off: {plural(pruned.unreviewed, 'old version')}.")
        if pruned.unsynced:
            self.say(f"Kept until every machine has synced: {plural(pruned.unsynced, 'old version')}.")
