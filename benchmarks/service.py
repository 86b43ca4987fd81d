"""The service's own speed, on both set-ups, beside a plain FastAPI and Celery service."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np
import polars as pl
from sqlalchemy import text

from benchmarks import baseline
from benchmarks.alleles import requests
from benchmarks.harness import arguments, measure, report, scratch
from lateo_store import keys
from lateo_store.ids import created_at, new_id
from tests.service.deployment import eventually
from tests.service.jobs import LONG, accepted, drill
from tests.service.servers import SETUPS, deployed

CLIENTS = 8


@contextmanager
def started(setup, given, **settings):
    with scratch() as folder, deployed(setup, folder, {}, warm=given.warm, **settings) as service:
        if given.warm:
            service.wait_until_ready(check=lambda readiness: readiness["warm"], seconds=900)
        yield service


def finish(service, request):
    ended = accepted(service, request, wait=600)
    assert ended["status"] == "succeeded" or list(ended["counts"]) == ["succeeded"]
    return ended


def many_restarts(service, rng, restarts):
    path = service.folder / "clusters.csv"
    centres = rng.normal(0, 2, (6, 4))
    pl.DataFrame(centres[rng.integers(6, size=5000)] + rng.normal(size=(5000, 4))).write_csv(path)
    return service.request("mixture", {"data": path}, components=6, restarts=restarts)


def small_jobs(given, rng):
    singles, size = max(int(100 * given.scale), 10), int(1000 * given.scale)

    def latency(run):
        waiting = requests(rng, singles)
        return measure(lambda: run(waiting.pop()), singles).seconds

    def rate(run_all, count=size):
        lots = [requests(rng, count) for _ in range(3)]
        return count / measure(lambda: run_all(lots.pop()), 3).seconds

    with baseline.running() as plain, ThreadPoolExecutor(CLIENTS) as clients:
        list(clients.map(plain.run, requests(rng, 40)))
        plain_latency = latency(plain.run)
        polling = rate(lambda lot: list(clients.map(plain.run, lot)), size // 4)
        queued = rate(lambda lot: [plain.collect(id) for id in list(map(plain.submit, lot))])
    report("baseline: one job", ms=1000 * plain_latency)
    report(f"baseline: {CLIENTS} clients that submit and poll", jobs_a_second=polling)
    report("baseline: all submitted, then all collected", jobs_a_second=queued)

    for setup in SETUPS:
        with started(setup, given) as service:

            def as_batch(lot, service=service):
                return finish(service, {"jobs": lot})

            def with_table(lot, service=service):
                service.get(f"/v1/batches/{as_batch(lot)['id']}/tables/frequencies")

            for _ in range(3):
                as_batch(requests(rng, 200))
            seconds = latency(partial(finish, service))
            report(f"{setup}: one job", ms=1000 * seconds, times_quicker=plain_latency / seconds)
            for case, run_all in (("ended", as_batch), ("stacked table downloaded", with_table)):
                ours = rate(run_all)
                ratios = {"times_polling": ours / polling, "times_queued": ours / queued}
                report(f"{setup}: batch of {size:,}, {case}", jobs_a_second=ours, **ratios)
            beside_long_jobs(setup, service, given, rng)


def beside_long_jobs(setup, service, given, rng):
    long = accepted(service, {"jobs": [many_restarts(service, rng, 5000)] * 20})
    time.sleep(3)
    waiting = requests(rng, max(int(300 * given.scale), 30))
    times = [measure(partial(finish, service, each)).seconds * 1000 for each in waiting]
    assert service.get(f"/v1/batches/{long['id']}").json()["counts"]["queued"]
    report(f"{setup}: short jobs beside long ones", p50_ms=np.median(times), p99_ms=np.quantile(times, 0.99))


def sharing(given, _):
    seconds, fits = {}, {}
    for count in (1, 2):
        with started("production", given, threads=1, long_workers=count, short_workers=1) as service:
            request = many_restarts(
                service, np.random.default_rng(given.seed), int(given.restarts * given.scale)
            )
            if not given.warm:
                quick = request | {"options": request["options"] | {"restarts": 20}}
                finish(service, {"jobs": [quick] * count})
            measured = measure(partial(finish, service, request))
            seconds[count], fits[count] = measured.seconds, service.download(measured.value, "parameters")
    ratio, same = seconds[1] / seconds[2], fits[1] == fits[2]
    report(
        "many restarts, single-thread workers", one=seconds[1], two=seconds[2], times_sooner=ratio, same=same
    )


def cancelling(given, _):
    with scratch() as folder, deployed("embedded", folder, warm=given.warm) as service:
        id = accepted(service, drill(mishap="spin", seconds=LONG))["id"]
        eventually(lambda: service.job(id)["progress"]["activity"] == "spinning", seconds=900)
        time.sleep(1)

        def cancel_and_run_another():
            service.http.post(f"/v1/jobs/{id}/cancel")
            finish(service, drill(seconds=LONG))

        report(
            "cancel in a kernel, to the next job's result", seconds=measure(cancel_and_run_another).seconds
        )


def stored(given, rng):
    for setup in SETUPS:
        with scratch() as folder, deployed(setup, folder, {}, warm=False, short_workers=1) as service:
            batch = finish(service, {"jobs": requests(rng, 100)})
            total, prefix = 0, f"{int(new_id()[:7], 16) + 1:07x}"
            for count in (1000, int(1_000_000 * given.scale)):
                add_ended_jobs(service, prefix, total, count)
                total, middle = count, f"{prefix}{count // 2:07}"
                paths = {
                    "poll": f"/v1/jobs/{batch['job_ids'][0]}",
                    "list": "/v1/jobs?limit=50",
                    "page": f"/v1/jobs?cursor={middle}",
                    "time": f"/v1/jobs?created_before={created_at(middle):%Y-%m-%dT%H:%M:%S.%fZ}",
                    "status": "/v1/jobs?status=failed",
                    "kind": "/v1/jobs?kind=alleles",
                    "label": "/v1/jobs?label=sample 7",
                    "rare_tag": "/v1/jobs?tag=sample:7",
                    "common_tag": "/v1/jobs?tag=site:north",
                    "batch": f"/v1/jobs?batch={batch['id']}",
                    "metrics": "/metrics",
                }
                actions = {name: partial(fetch, service, path) for name, path in paths.items()}
                actions["run"] = partial(finish, service, requests(rng, 1)[0])
                times = {name: round(1000 * measure(each, 15).seconds, 1) for name, each in actions.items()}
                report(f"{setup}: ms with {count:,} jobs stored", **times)


def fetch(service, path):
    service.http.get(path).raise_for_status()


def add_ended_jobs(service, prefix, first, count):
    """Rows as ended jobs leave them, though without results. An id is the prefix, a number and zeros."""
    database = service.store.database
    project = keys.caller_with_key(database, service.key).project_id
    for start in range(first, count, 100_000):
        numbered = f"""
            WITH RECURSIVE numbers(n) AS (
                SELECT {start} UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < {min(start + 100_000, count)}
            ), samples AS (
                SELECT '{prefix}' || substr(CAST(10000000 + n AS text), 2) || '{"0" * 18}' AS id,
                CAST(n AS text) AS sample FROM numbers
            )"""
        tags = """'{"sample": "' || sample || '", "site": "north"}'"""
        with database.transaction() as connection:
            connection.exec_driver_sql(f"""
                INSERT INTO jobs (id, project_id, label, tags, kind, status, lane,
                    attempts, seconds, turn, due_at, started_at, finished_at) {numbered}
                SELECT id, '{project}', 'sample ' || sample, json({tags}), 'abo', 'succeeded', 'short',
                    1, 1, 1, 1, 1, 1 FROM samples""")
            connection.exec_driver_sql(f"""
                INSERT INTO job_tags (job_id, name, value) {numbered}
                SELECT id, 'sample', sample FROM samples UNION ALL SELECT id, 'site', 'north' FROM samples""")
    if not database.embedded:
        # What autovacuum would do within a minute.
        database.write(text("ANALYZE"))


def main():
    given = arguments(__doc__, warm=True, only="", restarts=1000)
    for part in (small_jobs, sharing, cancelling, stored):
        if given.only in ("", part.__name__):
            part(given, np.random.default_rng(given.seed))


if __name__ == "__main__":
    main()
