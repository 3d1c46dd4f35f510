"""Checking the address and the token with which a client reaches a server."""

from urllib.parse import SplitResult, urlsplit

from memory.core.errors import InvalidInput, Unavailable
from memory.core.messages import quoted

LOOPBACK = ("127.0.0.1", "localhost", "::1")


def parsed(url: str) -> SplitResult:
    try:
        address = urlsplit(url)
        is_web = address.scheme in ("http", "https") and address.hostname and address.port != 0
    except ValueError:
        is_web = False
    if not is_web or not url.isprintable():
        raise InvalidInput(f"{quoted(url)} is not a server's address. Use one like http://127.0.0.1:8000.")
    return address


def headers(token: str) -> dict[str, str]:
    token = token.strip()
    if not (token.isascii() and token.isprintable()):
        raise InvalidInput("The token has characters that no token has. Copy it again.")
    return {
        "Authorization": f"Bearer {token}".strip(),
        "Content-Type": "application/json",
        "User-Agent": "wunderland-memory",
    }


def no_answer(url: str, error: Exception) -> Unavailable:
    return Unavailable(
        f"{url} did not answer: {error}. Check the address, and that `wunderland-memory serve` is running."
    )


def foreign_answer(url: str, status: int) -> Unavailable:
    return Unavailable(f"{url} answered {status}, but not as Wunderland Memory. Check the address.")
