"""Getting the vocabularies that make counts exact."""

import logging

from memory.core import vocabulary
from memory.core.environment import environment
from memory.core.errors import WunderlandError
from memory.core.vocabulary import VOCABULARIES, Vocabulary

logger = logging.getLogger(__name__)


def missing() -> list[Vocabulary]:
    return [each for each in VOCABULARIES.values() if not each.installed]


def fetch_missing_quietly() -> None:
    """One try, for `serve` to make in the background. Until it succeeds, counts are estimates."""
    try:
        for each in [] if environment().offline else missing():
            vocabulary.download(each.url)
    except WunderlandError as error:
        logger.warning("Token counts are estimates. %s", error)
