"""What every benchmark shares. Run one from the checkout, as `python -m benchmarks.NAME --scale 0.1`."""

import argparse
import statistics
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import psutil

from tests.service.deployment import Deployment


def arguments(description, **extra):
    """The command line: `--scale`, `--seed`, and an option for each further default that is given."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the size of the inputs")
    parser.add_argument("--seed", type=int, default=1)
    for name, default in extra.items():
        how = (
            {"action": argparse.BooleanOptionalAction}
            if isinstance(default, bool)
            else {"type": type(default)}
        )
        parser.add_argument(f"--{name.replace('_', '-')}", default=default, **how)
    return parser.parse_args()


@contextmanager
def scratch():
    with TemporaryDirectory(prefix="lateo-benchmark-") as folder:
        yield Path(folder)


@contextmanager
def warm_service(**settings):
    """`lateo serve` with its default settings, once every worker has loaded every kernel.

    With `warm=False` it starts sooner and compiles only what is used, so discard a first run.
    """
    with scratch() as folder, Deployment(folder, **settings) as service:
        service.serve()
        if settings.get("warm", True):
            service.wait_until_ready(check=lambda readiness: readiness["warm"], seconds=900)
        yield service


@dataclass
class Measured:
    seconds: float
    """The median of the repeats."""
    peak_bytes: int
    """The largest resident size of any one process that was watched."""
    value: object
    """What the last repeat returned."""


def measure(action, repeats=1, processes=None):
    """Time `action()`, while watching the memory of these processes, or of this one."""
    processes = processes or [psutil.Process()]
    peak, done, times = 0, threading.Event(), []

    def watch():
        nonlocal peak
        while True:
            for process in processes:
                with suppress(psutil.Error):
                    peak = max(peak, process.memory_info().rss)
            if done.wait(0.02):
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        for _ in range(repeats):
            began = time.perf_counter()
            value = action()
            times.append(time.perf_counter() - began)
    finally:
        done.set()
        watcher.join()
    return Measured(statistics.median(times), peak, value)


def end_to_end(service, kind, input, tables, repeats=1, **options):
    """From uploading each `Path` of `input` to having saved these tables as CSV. The value is the job."""

    def round_trip():
        job = service.run(kind, input, **options)
        for name in [tables] if isinstance(tables, str) else tables:
            download = service.http.stream("GET", f"/v1/jobs/{job['id']}/tables/{name}")
            with download as response, TemporaryFile() as file:
                file.writelines(response.raise_for_status().iter_bytes())
        return job

    return measure(round_trip, repeats, [*service.processes, *service.workers()])


def report(case, measured=None, **figures):
    """Print one row: the case, the time and memory of a `Measured`, and any other figures by name."""
    if measured is not None:
        figures = {"seconds": measured.seconds, "peak_mb": round(measured.peak_bytes / 1e6)} | figures
    cells = (f"{name}={_shown(value)}" for name, value in figures.items())
    print(f"{case:<48}", *cells, sep="  ", flush=True)


def _shown(value):
    if not isinstance(value, float):
        return value
    return f"{value:.4g}" if abs(value) < 100 else f"{value:.3f}"
