"""What `serve` does in the background, besides watching the files."""

import logging
import threading
import time
from collections.abc import Callable

from django.conf import settings
from django.db import close_old_connections

from memory.core.environment import environment
from memory.core.errors import WunderlandError
from memory.core.prompt import vocabulary
from memory.services import purged_text, submissions, webhook
from memory.services.sessions import activity, buffers

_CLEAN_UP_SECONDS = 60

logger = logging.getLogger(__name__)


def start() -> None:
    """The threads end with the process."""
    threading.Thread(target=_fetch_vocabularies, name="vocabularies", daemon=True).start()
    _repeat("clean-up", _clean_up, _CLEAN_UP_SECONDS)
    # With no webhook set, delivering only empties the queue, which need not be prompt.
    _repeat("webhook", webhook.deliver_due, 1 if settings.WEBHOOK_URL else _CLEAN_UP_SECONDS)


def _repeat(name: str, job: Callable[[], None], seconds: float) -> None:
    def run() -> None:
        while True:
            try:
                close_old_connections()
                job()
            except Exception:  # the next round tries again
                logger.exception("The %s job failed.", name)
            time.sleep(seconds)

    threading.Thread(target=run, name=name, daemon=True).start()


def _clean_up() -> None:
    buffers.drop_idle()
    activity.drop_old()
    submissions.drop_old()
    purged_text.clear_caches_after_a_purge()


def _fetch_vocabularies() -> None:
    """Tried once. Until a vocabulary is on disk, token counts are estimates."""
    if environment().offline:
        return
    try:
        for missing in vocabulary.missing():
            vocabulary.download(missing.url)
    except WunderlandError as error:
        logger.warning("Token counts are estimates. %s", error)
