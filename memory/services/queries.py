"""Queries that nearly every request runs."""

import threading
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, ParamSpec, TypeVar

from django.db.models import QuerySet

from memory.core.caches import holds_text

_P = ParamSpec("_P")
_Q = TypeVar("_Q", bound=QuerySet[Any, Any])


def built_once(build: Callable[_P, _Q]) -> Callable[_P, _Q]:
    """Building a query costs more than running it. The query is kept, and its rows never are.

    For one with a subquery, use `built_once_per_thread`.
    """
    kept: Any = holds_text(lru_cache(maxsize=512)(build))  # an argument may be a user's name

    @wraps(build)
    def fresh(*arguments: _P.args, **named: _P.kwargs) -> _Q:
        query: _Q = kept(*arguments, **named).all()
        return query

    return fresh


def built_once_per_thread(build: Callable[_P, _Q]) -> Callable[_P, _Q]:
    """Copies of a query share its subqueries, which Django changes while it compiles them."""

    @built_once
    def for_thread(_thread: int, /, *arguments: _P.args, **named: _P.kwargs) -> _Q:
        return build(*arguments, **named)

    @wraps(build)
    def fresh(*arguments: _P.args, **named: _P.kwargs) -> _Q:
        return for_thread(threading.get_ident(), *arguments, **named)

    return fresh
