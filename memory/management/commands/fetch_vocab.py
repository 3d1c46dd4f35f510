from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from memory.core.prompt import vocabulary
from memory.management.base import WunderlandCommand


class Command(WunderlandCommand):
    help = "Get tiktoken's vocabularies, for exact token counts."
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--from",
            dest="file",
            type=Path,
            metavar="FILE",
            help="read the vocabulary from this file instead of downloading it",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        if options["file"]:
            self.say(f"Installed {vocabulary.install_file(options['file']).name}.")
            return
        for missing in vocabulary.missing():
            self.say(f"Getting {missing.name}…")
            vocabulary.download(missing.url)
        self.say("The vocabularies are in place, so counts are exact.")
