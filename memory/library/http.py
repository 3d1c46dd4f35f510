"""A connection to a server that is kept open between requests."""

import os
import time
import weakref
from collections.abc import Mapping

import httpx2

from memory.core import server_address
from memory.core.errors import Unavailable
from memory.core.server_answers import ServerAnswer

_IDLE_SECONDS = 55  # less than `serve` and most proxies allow, so that it is we who close

_BEFORE_SENDING = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)


class NotSent(Unavailable):
    """The request never reached the server, so it is certain that it had no effect."""


class KeptConnection:
    """Safe to share between threads. After `close` or a fork, the next request opens a new one.

    After a timeout, requests fail at once for `pause` seconds, so that they do not all have to wait.
    """

    def __init__(self, url: str, token: str, timeout: float | httpx2.Timeout, pause: float = 0) -> None:
        self.url = url.rstrip("/")
        self._is_local = server_address.parsed(url).hostname in server_address.LOOPBACK
        self._headers = server_address.headers(token)
        self._timeout = timeout
        self._pause = pause
        self._paused_until = 0.0
        self._open()

    def request(self, path: str, body: bytes | None, query: Mapping[str, str | int]) -> ServerAnswer:
        """A POST if it has a body. The path is within the API."""
        if time.monotonic() < self._paused_until:
            raise NotSent(f"{self.url} timed out, so requests to it are paused for {self._pause:g} seconds.")
        if self._client.is_closed or self._process != os.getpid():
            self._open()
        try:
            response = self._client.request(
                "POST" if body else "GET", f"{self.url}/api/v1/{path}", params=query, content=body
            )
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            if isinstance(error, httpx2.TimeoutException):
                self._paused_until = time.monotonic() + self._pause
            failed = server_address.no_answer(self.url, error)
            raise (NotSent(str(failed)) if isinstance(error, _BEFORE_SENDING) else failed) from error
        return ServerAnswer(response.status_code, response.content, response.headers.get("Retry-After", ""))

    def close(self) -> None:
        self._client.close()

    def _open(self) -> None:
        limits = httpx2.Limits(keepalive_expiry=_IDLE_SECONDS)
        try:
            self._client = httpx2.Client(
                headers=self._headers,
                timeout=self._timeout,
                follow_redirects=False,
                limits=limits,
                # A proxy cannot reach our loopback. With a transport of its own, the client uses none.
                transport=httpx2.HTTPTransport(limits=limits) if self._is_local else None,
            )
        except (OSError, ValueError) as error:
            raise Unavailable(
                f"A proxy or certificate setting cannot be used: {error}. "
                "Correct or unset ALL_PROXY, HTTPS_PROXY, HTTP_PROXY or SSL_CERT_FILE."
            ) from error
        self._process = os.getpid()
        weakref.finalize(self, self._client.close)
