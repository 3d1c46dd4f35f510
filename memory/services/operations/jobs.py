"""What `serve` does in the background, besides watching the files."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import date
from functools import lru_cache

from django.conf import settings

from memory.core.environment import environment
from memory.core.errors import Unavailable, WunderlandError
from memory.core.markdown import expiry
from memory.core.prompt import vocabulary
from memory.core.recall import embedder, model_download, vector_store
from memory.core.text import version_of
from memory.models import Purge
from memory.services import database, decisions_file, purged_text, submissions, webhook
from memory.services.accounts import sso_groups
from memory.services.agents import users
from memory.services.index import scan
from memory.services.oversight import purges
from memory.services.retention import prune
from memory.services.sessions import activity, buffers, recall_log
from memory.services.tidying import weekly

_CLEAN_UP_SECONDS = 60
_USERS_SECONDS = 300
_TIDY_SECONDS = 3600

logger = logging.getLogger(__name__)


def start() -> None:
    """Start the jobs that only the server's main process runs. Their threads end with that process."""
    start_in_each_process()
    threading.Thread(target=_fetch_vocabularies, name="vocabularies", daemon=True).start()
    model_download.ensure(at_once=True)
    _repeat("model", model_download.ensure, _CLEAN_UP_SECONDS)
    _repeat("new day", lambda: _begin_day(expiry.today()), _CLEAN_UP_SECONDS)
    _repeat("pruning", lambda: _prune(expiry.today()), _CLEAN_UP_SECONDS)
    _repeat("clean-up", _clean_up, _CLEAN_UP_SECONDS)
    _repeat("decisions", decisions_file.refresh, _CLEAN_UP_SECONDS)  # another server may change them
    _repeat("vectors", forget_vectors_after_a_purge, _CLEAN_UP_SECONDS)
    _repeat("users", _look_after_users, _USERS_SECONDS)
    _repeat("weekly tidy-up", weekly.run_due, _TIDY_SECONDS)
    # With no webhook set, this job only empties the queue, so it can run less often.
    _repeat("webhook", webhook.deliver_due, 1 if settings.WEBHOOK_URL else _CLEAN_UP_SECONDS)


def start_in_each_process() -> None:
    embedder.embed_large_memories_in_the_background()
    _repeat("caches", purged_text.clear_caches_after_a_purge, _CLEAN_UP_SECONDS)


def forget_vectors_after_a_purge() -> None:
    """Delete our vectors after another server's purge or erasure, which only reaches its own folder."""
    if states := list(Purge.objects.order_by("pk").values_list("pk", "rows", "compacted", "problems")):
        vector_store.forget_once(version_of(ascii(states)))


def _repeat(name: str, job: Callable[[], None], seconds: float) -> None:
    def run() -> None:
        while True:
            try:
                database.in_worker(job)
            except Unavailable as error:
                logger.warning("The %s job must wait for its next round. %s", name, error)
            except Exception:  # the next round tries again
                logger.exception("The %s job failed.", name)
            time.sleep(seconds)

    threading.Thread(target=run, name=name, daemon=True).start()


def _clean_up() -> None:
    buffers.drop_idle()
    activity.drop_old()
    submissions.drop_old()
    sso_groups.drop_unconfirmed()
    recall_log.drop_lapsed()


def _look_after_users() -> None:
    scan.all_users()
    users.drop_unused()
    if Purge.objects.filter(compacted=False).exclude(erased="").exists():
        purges.compact_files()  # an agent's admin has no Purge page on which to retry this


@lru_cache(maxsize=1)  # so that it runs once a day
def _begin_day(_: date) -> None:
    recall_log.begin_day()


@lru_cache(maxsize=1)  # so that it runs once a day, unless it fails
def _prune(_: date) -> None:
    prune.prune()


def _fetch_vocabularies() -> None:
    """Download the missing vocabularies, in one attempt. Without them, token counts are estimates."""
    if environment().offline:
        return
    try:
        for missing in vocabulary.missing():
            vocabulary.download(missing.url)
    except WunderlandError as error:
        logger.warning("Token counts are estimates. %s", error)
