"""The address and the token with which a client reaches a server."""

import os
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from memory.core.errors import InvalidInput, Unavailable
from memory.core.messages import quoted
from memory.core.text import decode

LOOPBACK = ("127.0.0.1", "localhost", "::1")

_TOKEN_FILE_BYTES = 1024


def configured() -> tuple[str, str] | None:
    """The address and the token from the environment variables, or None if none of them is set.

    One without the other is refused. Otherwise a command meant for a server would change this machine's
    files.
    """
    names = ("WUNDERLAND_URL", "WUNDERLAND_TOKEN", "WUNDERLAND_TOKEN_FILE")
    url, token, file = (os.environ.get(name, "").strip() for name in names)
    if not (url or token or file):
        return None
    if token and file:
        raise InvalidInput("WUNDERLAND_TOKEN and WUNDERLAND_TOKEN_FILE are both set. Unset one of them.")
    if not url:
        given = "WUNDERLAND_TOKEN" if token else "WUNDERLAND_TOKEN_FILE"
        raise InvalidInput(f"{given} is set, but no server is. Set WUNDERLAND_URL too, or unset {given}.")
    if not (token or file):
        raise InvalidInput(
            "WUNDERLAND_URL is set, but no token is. "
            "Set WUNDERLAND_TOKEN_FILE or WUNDERLAND_TOKEN too, or unset WUNDERLAND_URL."
        )
    return url.rstrip("/"), token or _token_in(file)


def _token_in(file: str) -> str:
    """Read the token file. No error message quotes its contents, which may be some other secret."""
    if file.startswith("wm_") and file[3:].isalnum() and not Path(file).exists():
        raise InvalidInput(
            "WUNDERLAND_TOKEN_FILE seems to be a token. Set it to the path of a file that holds the token."
        )
    about = f"WUNDERLAND_TOKEN_FILE names {file}, which"
    fix = "Save the token there, by itself."
    try:
        # A client's settings are not run through a shell, so `~` arrives unexpanded.
        with open(os.path.expanduser(file), "rb") as stream:  # noqa: PTH111, PTH123 - pathlib may raise
            data = stream.read(_TOKEN_FILE_BYTES + 1)
    except OSError as error:
        raise InvalidInput(f"{about} cannot be read: {error.strerror}. {fix}") from error
    words = decode(data, about).text.split()
    if not words:
        raise InvalidInput(f"{about} is empty. {fix}")
    if len(words) > 1 or len(data) > _TOKEN_FILE_BYTES:
        raise InvalidInput(f"{about} holds more than a token. {fix}")
    return words[0]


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
