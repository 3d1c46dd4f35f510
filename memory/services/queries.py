"""Queries that nearly every request runs."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, ParamSpec, TypeVar

from django.db.models import QuerySet

from memory.core.caches import holds_text

_P = ParamSpec("_P")
_Q = TypeVar("_Q", bound=QuerySet[Any, Any])


def built_once(build: Callable[_P, _Q]) -> Callable[_P, _Q]:
    """Building a query costs more than running it. The query is kept, and its rows never are."""
    kept: Any = holds_text(lru_cache(maxsize=512)(build))  # an argument may be a user's name

    @wraps(build)
    def fresh(*arguments: _P.args, **named: _P.kwargs) -> _Q:
        query: _Q = kept(*arguments, **named).all()
        return query

    return fresh
