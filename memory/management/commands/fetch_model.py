from typing import Any

from memory.core.errors import Unavailable
from memory.core.recall import model_files
from memory.management.base import WunderlandCommand


class Command(WunderlandCommand):
    help = "Get the embedding model, so that recall goes by meaning as well as by words."
    needs_database = False

    def handle(self, *args: Any, **options: Any) -> None:
        if not model_files.has_extra():
            raise Unavailable(
                "The semantic extra is not installed. "
                'Install Wunderland Memory again with it, as in `pip install ".[semantic]"`.'
            )
        model_files.download()
        self.say(f"The model is in {model_files.folder()}.")
