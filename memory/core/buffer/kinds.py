"""The types and priorities that a buffer item may have."""

from enum import StrEnum


class BufferType(StrEnum):
    VERBAL = "verbal"
    SPATIAL = "spatial"
    EPISODIC = "episodic"


class Priority(StrEnum):
    CRITICAL = "critical"
    HIGH = "high"
    NORMAL = "normal"
    LOW = "low"
    BACKGROUND = "background"
