"""The worker processes that answer requests. A new worker imports this module before Django is set up."""

import gc
import logging
import multiprocessing
import signal
import socket
import sys
import time
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any

import django
import uvicorn
from django.conf import settings

from memory.core import process_pool

_RESTART_SECONDS = 1  # so that a worker which cannot start does not take a whole core
_STOP_SECONDS = 10

logger = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Clean up here, since after SIGTERM uvicorn raises the signal again and no later code runs."""
        from memory.api import long_poll

        long_poll.stopping.set()
        await super().shutdown(sockets)
        process_pool.end_idle()


def load_server() -> uvicorn.Server:
    config = uvicorn.Config(
        "wunderland_site.asgi:application",
        http="wunderland_site.connections:Connection",
        log_config=None,
        access_log=False,  # it would log the tokens in sign-in links
        proxy_headers=False,  # our middleware decides which proxies to trust
        timeout_keep_alive=75,  # so that an agent's connection outlasts its wait for a model
        timeout_graceful_shutdown=3,
    )
    config.load()
    return _Server(config)


def prepare_process() -> None:
    """Set up a child process as `serve` has set up the main one."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches all; the main process ends us
    gc.set_threshold(50_000)
    django.setup()


def supervise(listener: socket.socket, count: int) -> None:
    """Keep `count` workers running until Ctrl-C or SIGTERM, both of which raise KeyboardInterrupt."""
    from memory.api.request_counters import Traffic
    from memory.services.accounts import signin

    spawning = multiprocessing.get_context("spawn")  # a fork would copy the other threads' locks
    listeners = _listeners_for_workers(listener, count)
    counters = [spawning.RawArray("d", Traffic.SIZE) for _ in range(count)]
    shared = counters, settings.ALLOWED_HOSTS, signin.startup_hashes
    workers: dict[int, BaseProcess] = {}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        while True:
            for number in set(range(count)) - workers.keys():
                started = spawning.Process(target=_work, args=(number, listeners[number], *shared))
                started.start()
                workers[number] = started
            ended = wait([each.sentinel for each in workers.values()])
            time.sleep(_RESTART_SECONDS)
            for number, worker in list(workers.items()):
                if worker.sentinel in ended:
                    logger.warning("A worker ended with code %s, so another is started.", worker.exitcode)
                    del workers[number]
    finally:
        for worker in workers.values():
            worker.terminate()
        for worker in workers.values():
            worker.join(_STOP_SECONDS)
            worker.kill()
        process_pool.end_idle()


def _listeners_for_workers(listener: socket.socket, count: int) -> list[socket.socket]:
    """One socket for each worker. Linux balances a port's sockets, but not the readers of one socket."""
    if sys.platform != "linux":
        return [listener] * count
    # Set after binding, or binding to another server's port would have succeeded.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    address = listener.getsockname()
    others = [socket.create_server(address, family=listener.family, reuse_port=True) for _ in range(1, count)]
    for each in others:
        each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # as `serve` does for the first
    return [listener, *others]


def _work(
    number: int, listener: socket.socket, counters: list[Any], hosts: list[str], links: set[str]
) -> None:
    process_pool.end_with_parent()
    prepare_process()
    from memory.api.request_counters import Traffic
    from memory.services.accounts import signin
    from memory.services.operations import jobs

    settings.ALLOWED_HOSTS = hosts
    signin.startup_hashes.update(links)
    Traffic.own, Traffic.of_all_workers = counters[number], counters
    jobs.start_in_each_process()
    load_server().run(sockets=[listener])
