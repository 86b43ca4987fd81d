"""Prometheus metrics. Those of jobs come from the database, so any API process gives the whole service's."""

from collections.abc import Iterator
from contextlib import suppress

from fastapi import APIRouter, Request, Response
from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import CONTENT_TYPE_LATEST
from prometheus_client.registry import Collector

from lateo_store import census, roster
from lateo_store.errors import DATABASE_UNAVAILABLE
from lateo_store.settings import LANES
from lateo_store.store import Store

router = APIRouter(tags=["health"])


class Metrics(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store
        self.registry = CollectorRegistry()
        self.requests = Histogram(
            "lateo_http_request_seconds",
            "Time to answer, including any wait that was asked for",
            ["method", "route", "status"],
            registry=self.registry,
        )
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def collect(self) -> Iterator[Metric]:
        failures = self._store.doorbell.failures
        yield CounterMetricFamily(
            "lateo_broker_failures", "Messages this process could not publish", failures
        )
        stored: list[Metric] = []
        with suppress(*DATABASE_UNAVAILABLE):
            stored = list(self._stored())
        yield GaugeMetricFamily("lateo_database_up", "Whether the database answered", bool(stored))
        yield from stored

    def _stored(self) -> Iterator[Metric]:
        ended = CounterMetricFamily("lateo_jobs_ended", "Jobs that have ended", labels=["kind", "status"])
        spent = CounterMetricFamily(
            "lateo_job_seconds", "Their time from start to end", labels=["kind", "status"]
        )
        for tally in census.ended(self._store):
            ended.add_metric([tally.kind, tally.status], tally.jobs)
            spent.add_metric([tally.kind, tally.status], tally.seconds)
        jobs = GaugeMetricFamily("lateo_jobs", "Jobs that have not ended", labels=["lane", "status"])
        oldest = GaugeMetricFamily(
            "lateo_oldest_job_seconds", "The oldest one's age", labels=["lane", "status"]
        )
        for place, (count, age) in census.unfinished(self._store).items():
            jobs.add_metric(place, count)
            oldest.add_metric(place, age)
        workers = GaugeMetricFamily("lateo_workers", "Living workers", labels=["lane"])
        lanes = [worker.lane for worker in roster.living(self._store)]
        for lane in LANES:
            workers.add_metric([lane], lanes.count(lane))
        pending = census.pending_deliveries(self._store)
        yield from (ended, spent, jobs, oldest, workers)
        yield GaugeMetricFamily("lateo_webhooks_pending", "Messages still to be delivered", pending)


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def get_metrics(request: Request) -> Response:
    """Totals for the whole service, which name no project, job or file."""
    return Response(generate_latest(request.app.state.metrics.registry), media_type=CONTENT_TYPE_LATEST)
