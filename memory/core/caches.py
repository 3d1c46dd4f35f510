"""The caches that hold text of a memory, so that a purge can empty them."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, Protocol, TypeVar


class _Cache(Protocol):
    def cache_clear(self) -> None: ...


_C = TypeVar("_C", bound=_Cache)
_F = TypeVar("_F", bound=Callable[..., Any])
_caches: list[_Cache] = []


def holds_text(cached: _C) -> _C:
    """A decorator, placed above `lru_cache`, that registers the cache so that `forget` clears it."""
    _caches.append(cached)
    return cached


def by_text(function: _F) -> _F:
    """An `lru_cache` for a function of a text or an outline. It keeps more small texts than large ones.

    One call asks about the same few texts many times, and a server has many calls under way.
    """
    small, medium, large = (holds_text(lru_cache(maxsize=count)(function)) for count in (256, 32, 8))

    @wraps(function)
    def cached(source: Any, *arguments: Any) -> Any:
        size = len(source if isinstance(source, str) else source.text)
        return (small if size <= 4_000 else medium if size <= 32_000 else large)(source, *arguments)

    return cached  # type: ignore[return-value]


def forget() -> None:
    """Drop every line and vector that this process has cached."""
    for cache in _caches:
        cache.cache_clear()
