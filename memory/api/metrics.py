"""Serves `/metrics` as ASGI with its own threads, so that it answers while all of Django's are busy."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from django.db import DatabaseError, close_old_connections

from memory import asgi_messages
from memory.core.errors import HttpRefusal, Unavailable, WunderlandError, failure
from memory.services.oversight import metrics
from memory.services.oversight.metrics import Readings

PATH = "/metrics"

logger = logging.getLogger(__name__)


class MetricsEndpoint:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(max_workers=2, thread_name_prefix="metrics")

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["method"] not in ("GET", "HEAD"):
            refusal = failure(HttpRefusal("Use GET here.", 405))
            await asgi_messages.answer_json(send, 405, refusal, {"Allow": "GET, HEAD"})
            return
        authorization = asgi_messages.header(scope, "Authorization")
        try:
            readings = await asyncio.get_running_loop().run_in_executor(self._threads, _read, authorization)
        except WunderlandError as error:
            await asgi_messages.refuse(send, error)
            return

        from memory.api import prometheus  # so that a server which nobody scrapes never loads the library

        text = prometheus.Scrape(readings).text()
        await asgi_messages.answer(send, 200, text, {"Content-Type": prometheus.CONTENT_TYPE})


def _read(authorization: str) -> Readings | None:
    close_old_connections()
    try:
        metrics.authorise(authorization)
    except DatabaseError as error:
        raise Unavailable(
            "The database is unavailable, so this token cannot be checked. WUNDERLAND_METRICS_TOKEN works "
            "without the database."
        ) from error
    try:
        return metrics.read()
    except DatabaseError as error:
        logger.warning("The database's figures are missing from the metrics: %s", error)
        return None
