"""Asks the team's own language model, at an OpenAI-compatible chat endpoint.

No error message includes the key or the endpoint's response, since that may quote the key or the memory.
"""

import asyncio
import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from django.conf import settings

from memory.core import server_address
from memory.core.errors import InvalidInput, WunderlandError
from memory.core.server_answers import ServerAnswer, seconds_to_wait

ANSWER_SECONDS = 300
MOST_SECONDS_WAITED = 120  # in total for one request, while the endpoint answers 429
POLL_SECONDS = 1.0

_MOST_TRIES = 5
_SECONDS_BEFORE_A_RETRY = 10  # if a 429 has no Retry-After
_MOST_ANSWER_BYTES = 1_000_000
_FIXES = {
    400: "Check WUNDERLAND_LLM_MODEL, and that the model takes at least 8,000 tokens.",
    401: "Check WUNDERLAND_LLM_KEY.",
    403: "Check WUNDERLAND_LLM_KEY.",
    404: "Check WUNDERLAND_LLM_MODEL, and WUNDERLAND_LLM_URL, which usually ends in /v1.",
}


class ModelFailed(WunderlandError):
    code = "model_failed"
    status = 502


@dataclass(frozen=True)
class Endpoint:
    url: str
    model: str
    key: str = field(repr=False)

    def ask(self, instructions: str, question: str, meanwhile: Callable[[], None]) -> str:
        """The model's answer. `meanwhile` is called about once a second, and may raise to stop waiting."""
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": question}]
        # No token limit or response format is sent, since servers disagree on the names of those parameters.
        body = json.dumps({"model": self.model, "messages": messages}).encode()
        waited = 0
        for tries in range(1, _MOST_TRIES + 1):
            answer = self._wait_for_answer(body, meanwhile)
            if answer.status != 429:
                break
            asked = seconds_to_wait(answer.retry_after)
            pause = _SECONDS_BEFORE_A_RETRY if asked is None else asked
            waited += pause
            if waited > MOST_SECONDS_WAITED or tries == _MOST_TRIES:
                raise ModelFailed(f"{self.url} is limiting the rate of requests. Try again later.")
            until = time.monotonic() + pause
            while time.monotonic() < until:
                time.sleep(min(POLL_SECONDS, pause))
                meanwhile()
        if 300 <= answer.status < 400:
            raise ModelFailed(
                f"{self.url} redirects to another address. Set WUNDERLAND_LLM_URL to that address."
            )
        if answer.status != 200:
            fix = _FIXES.get(answer.status, "Try again later.")
            raise ModelFailed(f"{self.url} answered with status {answer.status}. {fix}")
        match answer.fields:
            case {"choices": [{"message": {"content": str(content)}}, *_]}:
                return content
        raise ModelFailed(f"{self.url} did not answer with a chat message. Check WUNDERLAND_LLM_URL.")

    def _wait_for_answer(self, body: bytes, meanwhile: Callable[[], None]) -> ServerAnswer:
        """Run the request as a task, so that giving up disconnects and the model stops working on it."""
        deadline = time.monotonic() + ANSWER_SECONDS
        with asyncio.Runner() as runner:
            meanwhile()
            request = runner.get_loop().create_task(self._post(body))
            while time.monotonic() < deadline:
                runner.run(asyncio.wait([request], timeout=POLL_SECONDS))
                if request.done():
                    return request.result()
                meanwhile()
        raise ModelFailed(
            f"{self.url} did not answer within {ANSWER_SECONDS} seconds. Try again, or use a faster model."
        )

    async def _post(self, body: bytes) -> ServerAnswer:
        import httpx2  # slow to import

        headers = {"Content-Type": "application/json"}
        if self.key:
            headers["Authorization"] = f"Bearer {self.key}"
        # A local request must not go through a proxy.
        is_local = urlsplit(self.url).hostname in server_address.LOOPBACK
        received = bytearray()
        try:
            async with (
                httpx2.AsyncClient(timeout=None, trust_env=not is_local, headers=headers) as client,
                client.stream("POST", f"{self.url}/chat/completions", content=body) as response,
            ):
                async for chunk in response.aiter_bytes():
                    received += chunk
                    if len(received) > _MOST_ANSWER_BYTES:
                        raise ModelFailed(f"{self.url} sent an answer of over 1 MB. Try another model.")
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
            raise ModelFailed(
                f"{self.url} gave no answer ({type(error).__name__}). "
                "Check that it is running, and check WUNDERLAND_LLM_URL."
            ) from None
        return ServerAnswer(response.status_code, bytes(received), response.headers.get("Retry-After", ""))


def configured() -> Endpoint | None:
    """The configured endpoint, or None. Pages show its address, so that must not contain a credential."""
    url, model, key = settings.LLM_URL, settings.LLM_MODEL, settings.LLM_KEY
    if not (url or model):
        return None
    try:
        address = urlsplit(url)
        is_plain = address.scheme in ("http", "https") and address.hostname and address.port != 0
    except ValueError:
        is_plain = False
    if not is_plain or any(mark in url for mark in "@?#"):
        raise InvalidInput(
            "Set WUNDERLAND_LLM_URL to an address like http://localhost:11434/v1, with no password or query. "
            "A key goes in WUNDERLAND_LLM_KEY."
        )
    if not model:
        raise InvalidInput("WUNDERLAND_LLM_URL is set, so set WUNDERLAND_LLM_MODEL to the model's name.")
    if not (key.isascii() and key.isprintable()):
        raise InvalidInput("WUNDERLAND_LLM_KEY has a character that no key has. Copy it again.")
    return Endpoint(url.rstrip("/").removesuffix("/chat/completions"), model, key)
