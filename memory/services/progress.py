"""Progress reports for long tasks."""

from collections.abc import Iterable, Sequence
from typing import Protocol, TypeVar

_T = TypeVar("_T")


class Track(Protocol):
    def __call__(self, items: Sequence[_T], doing: str, /) -> Iterable[_T]:
        """Give each of `items` in turn."""


def untracked(items: Sequence[_T], _doing: str, /) -> Iterable[_T]:
    return items
