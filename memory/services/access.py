from dataclasses import dataclass

from memory.models import Source


@dataclass(frozen=True)
class Author:
    """Who makes a change, and through which door."""

    name: str
    source: Source


UNKNOWN = Author("unknown", Source.OUTSIDE)
