from typing import Any

from memory.core.recall import model_files
from memory.management.base import WunderlandCommand


class Command(WunderlandCommand):
    help = "Get the embedding model, so that recall goes by meaning as well as by words."
    needs_database = False

    def handle(self, *args: Any, **options: Any) -> None:
        model_files.download()
        self.say(f"The model is in {model_files.folder()}.")
