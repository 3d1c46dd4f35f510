"""The metrics, in Prometheus's format."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, product

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from memory.api.request_counters import BUCKET_SECONDS, DOORS, STATUSES, Traffic
from memory.services.oversight.metrics import Readings

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


@dataclass
class Scrape(Collector):
    readings: Readings | None  # None if the database failed

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        yield from _of_traffic()
        yield _gauge("database_up", "Whether this server can read its database.", self.readings is not None)
        if self.readings:
            yield from _of_readings(self.readings)


def _of_traffic() -> Iterator[Metric]:
    requests = CounterMetricFamily(
        "wunderland_requests", "Requests that this server answered.", labels=["door", "status"]
    )
    for door, status in product(DOORS, STATUSES):
        count = Traffic.total("requests", door, status)
        if count or status in (200, 500, 503):  # Prometheus misses an increase unless it saw the 0 first
            requests.add_metric([door, str(status)], count)
    yield requests

    durations = HistogramMetricFamily(
        "wunderland_request_duration_seconds", "Time until the answer began.", labels=["door"]
    )
    bounds = [*(str(float(bound)) for bound in BUCKET_SECONDS), "+Inf"]
    for door in DOORS:
        counts = [Traffic.total("bucket", door, number) for number in range(len(bounds))]
        durations.add_metric(
            [door], list(zip(bounds, accumulate(counts), strict=True)), Traffic.total("seconds", door)
        )
    yield durations


def _of_readings(now: Readings) -> Iterator[Metric]:
    yield CounterMetricFamily("wunderland_writes", "Versions saved, by any process.", now.writes)
    yield _gauge("agents", "Agents that are neither archived nor gone.", now.agents)
    yield _gauge("agents_cut", "Agents that are over their limit and do not use recall.", now.agents_cut)
    yield _gauge("agents_broken", "Agents with a problem in a memory or a config.", now.agents_broken)
    yield _gauge("inbox_entries", "Proposals and agents that wait for a reviewer.", now.inbox_entries)
    yield _gauge(
        "inbox_oldest_age_seconds",
        "How long the oldest inbox entry has waited.",
        now.inbox_oldest_seconds,
    )
    yield _gauge("machines_online", "Machines seen in the last five minutes.", now.machines_online)
    yield _gauge(
        "machines_offline",
        "Machines that have a token but were not seen in the last five minutes.",
        now.machines_offline,
    )
    yield _gauge("webhook_queue_length", "Notifications not yet delivered.", now.webhook_queue)
    yield _gauge("database_size_bytes", "The database's size on disk.", now.database_bytes)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"wunderland_{name}", meaning, value)
