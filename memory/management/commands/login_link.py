from typing import Any

from django.core.management.base import CommandParser

from memory.management.base import WunderlandCommand
from memory.services.accounts import signin
from memory.services.operations import exposure


class Command(WunderlandCommand):
    help = "Print a link that signs the owner in once."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--url", help="the server's address, if it is not where `serve` last listened")

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(
            exposure.sign_in_link(options["url"] or exposure.last_url(), signin.single_use_token())
        )
        self.say(f"This link works once, within {signin.LINK_MINUTES} minutes.")
