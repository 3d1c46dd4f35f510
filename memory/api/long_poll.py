"""The long poll in which an idle `sync` waits for changes. It is ASGI, so that waiting holds no thread."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from memory import asgi_messages
from memory.core import parameters
from memory.core.errors import WunderlandError
from memory.models import Machine
from memory.services import database
from memory.services.accounts import access_tokens
from memory.services.machines import links

PATH = "/api/v1/sync/wait"
_LONGEST_WAIT_SECONDS = 45  # proxies often give up after 60
_CHECK_SECONDS = 1  # other processes write too, so poll the database, in one query for all waiters
_T = TypeVar("_T")

stopping = threading.Event()  # set at shutdown, so that every waiting request is answered

logger = logging.getLogger(__name__)


class WaitEndpoint:
    """Answers `{revision}` as soon as the machine's revision differs from `?revision=`."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(max_workers=2, thread_name_prefix="sync")
        self._waiting: dict[asyncio.Future[int], Machine] = {}
        self._checking: asyncio.Task[None] | None = None

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            machine = await self._in_thread(partial(_identify, asgi_messages.header(scope, "Authorization")))
            query = parameters.checked_query(scope["query_string"], ["revision"])
        except WunderlandError as error:
            await asgi_messages.refuse(send, error)
            return
        is_in_step = query.get("revision") == str(machine.revision)
        revision = await self._next_revision(machine) if is_in_step else machine.revision
        await asgi_messages.answer_json(send, 200, {"revision": revision})

    async def _next_revision(self, machine: Machine) -> int:
        next_revision: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._waiting[next_revision] = machine
        if self._checking is None or self._checking.done():
            self._checking = asyncio.create_task(self._check_while_any_waits())
        try:
            with suppress(TimeoutError, asyncio.CancelledError):  # cancelled if shutdown runs out of time
                return await asyncio.wait_for(next_revision, _LONGEST_WAIT_SECONDS)
            return machine.revision
        finally:
            del self._waiting[next_revision]

    async def _check_while_any_waits(self) -> None:
        while self._waiting:
            await asyncio.sleep(_CHECK_SECONDS)
            try:
                revisions = await self._in_thread(
                    partial(links.revisions, {each.pk for each in self._waiting.values()})
                )
            except WunderlandError as error:
                logger.warning("Machines cannot be told of changes for now: %s", error)
                continue
            for next_revision, machine in self._waiting.items():
                # A request that arrived during the query may already have a later revision.
                revision = max(revisions.get(machine.pk, 0), machine.revision)
                if (revision > machine.revision or stopping.is_set()) and not next_revision.done():
                    next_revision.set_result(revision)

    async def _in_thread(self, work: Callable[[], _T]) -> _T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, database.in_worker, work)


def _identify(authorization: str) -> Machine:
    _, machine = access_tokens.authenticate_machine(authorization)
    links.note_seen(machine)
    return machine
