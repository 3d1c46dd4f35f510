"""A bar chart of each version's tokens against its limit. Coordinates are percentages."""

from collections.abc import Iterable
from dataclasses import dataclass

from memory.models import Version

CHARTED_VERSIONS = 100


@dataclass(frozen=True)
class Bar:
    version: Version
    x: float
    width: float
    y: float
    height: float


@dataclass(frozen=True)
class Chart:
    bars: list[Bar]
    limit_path: str
    limit_y: float  # where the latest limit is labelled


def token_chart(newest_first: Iterable[Version], *, with_limit: bool) -> Chart | None:
    versions = list(newest_first)[::-1]
    if not versions:
        return None
    top = 1.2 * max(max(version.tokens, version.token_limit if with_limit else 0, 1) for version in versions)
    step = 100 / max(len(versions), 20)

    def y(tokens: int) -> float:
        return round(100 - 100 * tokens / top, 2)

    bars = []
    for at, version in enumerate(versions):
        x, width = round((at + 0.1) * step, 2), round(0.8 * step, 2)
        bars.append(Bar(version, x, width, y(version.tokens), round(100 - y(version.tokens), 2)))
    steps = " ".join(f"H{at * step:.2f} V{y(version.token_limit)}" for at, version in enumerate(versions))
    return Chart(bars, f"M0 {y(versions[0].token_limit)} {steps} H100", y(versions[-1].token_limit))
