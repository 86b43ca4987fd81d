"""What the one driver promises of every kind."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from polars.testing import assert_frame_equal
from threadpoolctl import threadpool_info, threadpool_limits

import lateo
from lateo.em.runner import Runner
from lateo.formats.source import Source
from lateo.kinds import all_kinds, get_kind
from tests.kinds.hmm import twin as series
from tests.kinds.mixture.twin import blobs
from tests.notices import codes

VARIANTS = [
    *((kind, {}) for kind in all_kinds()),
    *((kind, {"uncertainty": "bootstrap", "bootstraps": 4}) for kind in all_kinds()),
    ("haplotypes", {"method": "mcem"}),
    ("association", {"window": 2}),
    ("association", {"trait_column": "age", "covariates": ["status"]}),
    ("transcripts", {"method": "vb"}),
    ("mixture", {"components": None, "covariance": ["full", "tied_spherical"]}),
    ("mixture", {"method": "vb"}),
    ("mixture", {"method": "vb", "components": 3, "covariance": "auto"}),
    ("hmm", {"states": None, "restarts": None}),
    ("hmm", {"method": "vb", "states": [2, 3]}),
]


def fit_example(kind, **options):
    example = get_kind(kind).example
    return lateo.fit(kind, example["input"], **example.get("options", {}) | options)


def assert_same(one, other):
    assert (one.fit, one.history, one.warnings) == (other.fit, other.history, other.warnings)
    assert one.provenance == other.provenance
    for name, table in one.tables.items():
        assert_frame_equal(table, other.tables[name], check_exact=True)


def many_clusters(seed):
    rng = np.random.default_rng(seed)
    members = rng.choice(14, 1500, p=rng.dirichlet(np.full(14, 2)))
    return rng.normal(rng.uniform(0, 25, (14, 2))[members], rng.uniform(0.4, 1.4, (14, 2))[members])


@pytest.mark.parametrize(("kind", "options"), VARIANTS, ids=str)
def test_a_results_options_repeat_its_fit_exactly(kind, options):
    first = fit_example(kind, **options)
    assert_same(first, fit_example(kind, **first.provenance.options))
    assert first.tables["checks"].columns == ["check", "subject", "statistic", "p_value", "passed"]


@pytest.mark.parametrize(
    ("kind", "data", "options"),
    [
        ("mixture", many_clusters(0), {"components": 14}),
        ("mixture", blobs(11_000, apart=3), {"components": [1, 2, 3, 4]}),
        ("mixture", blobs(50)[:, [0, 0, 1]], {"components": 2, "covariance": "diag", "method": "vb"}),
        ("hmm", series.simulate("poisson", [2500])[0], {"emission": "poisson", "states": [1, 2, 3]}),
    ],
    ids=["rearranged", "rough and subsampled", "singular prior", "rough chain"],
)
def test_they_also_repeat_a_hard_search(kind, data, options):
    first = lateo.fit(kind, data, **options)
    assert_same(first, lateo.fit(kind, data, **first.provenance.options))


@pytest.mark.parametrize("kind", ["mixture", "hmm"])
def test_they_also_repeat_a_scoring(kind):
    earlier, data = fit_example(kind), get_kind(kind).example["input"]
    first = lateo.fit(kind, data, model_from=earlier)
    assert_same(first, lateo.fit(kind, data, **first.provenance.options | {"model_from": earlier}))


@pytest.mark.parametrize("seed", range(3))
def test_more_restarts_are_never_worse(seed):
    options = {"components": 14, "uncertainty": "none"}
    counts = 1, 5, 12, 13, 40, None, 121, 200
    fits = [lateo.fit("mixture", many_clusters(seed), restarts=count, **options).fit for count in counts]
    assert [fit.restarts for fit in fits] == [count or 120 for count in counts]
    reached = [fit.log_likelihood for fit in fits if fit.stop_reason == "converged"]
    assert np.diff(reached).min() > -1e-5
    assert reached[-1] > reached[0]


@pytest.mark.parametrize("kind", all_kinds())
def test_giving_bootstraps_asks_for_the_bootstrap_whatever_uncertainty_says(kind):
    asked, contrary = (fit_example(kind, uncertainty=each, bootstraps=10) for each in ("bootstrap", "none"))
    assert_same(asked, contrary)


def test_a_bootstrap_is_costed_and_counted_as_it_is_run(monkeypatch):
    abo = get_kind("abo")

    def seconds(**options):
        sources = {"counts": Source("counts", abo.example["input"]["counts"])}
        return abo.computation.read(sources, abo.options(**options), Runner(1)).seconds

    monkeypatch.setattr("lateo.em.runner._REPORT_EVERY_SECONDS", 0)
    seen = []
    result = fit_example("abo", uncertainty="bootstrap", progress=seen.append, threads=1)
    assert result.provenance.options["bootstraps"] == 1000
    assert seconds(uncertainty="bootstrap") == seconds(bootstraps=1000) > seconds(bootstraps=200)
    counted = [(each.done, each.total) for each in seen if each.activity == "bootstrapping"]
    assert (counted[0], counted[-1]) == ((0, 1000), (1000, 1000))


@pytest.mark.parametrize("kind", ["abo", "cnv", "hmm", "mixture"])
def test_no_kind_drops_the_warnings_of_its_errors(kind, monkeypatch):
    monkeypatch.setattr("lateo.em.uncertainty.MOST_PARAMETERS", 1)
    result = fit_example(kind)
    assert "errors_skipped" in codes(result)
    assert result.tables["frequencies" if kind == "abo" else "parameters"]["se"].count() == 0


def test_overlapping_fits_do_not_affect_each_other():
    """The first to start ends first, while the second is still at work."""
    second_started, first_ended, seen = threading.Event(), threading.Event(), []

    def blas_threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    def second(_):
        second_started.set()
        assert first_ended.wait(60)
        seen.append(blas_threads())

    def first(_):
        if not started:
            started.append(pool.submit(fit_example, "mixture", progress=second))
        assert second_started.wait(60)

    alone, started = fit_example("mixture"), []
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as pool:
        before = blas_threads()
        fit_example("abo", progress=first)
        first_ended.set()
        assert_same(started[0].result(), alone)
        assert blas_threads() == before
    assert set().union(*seen) == {1}


def test_importing_lateo_changes_nothing_in_the_process():
    program = """
import atexit, csv, gc, importlib, logging, os, pkgutil, signal, sys, threading, warnings
import bed_reader, fastexcel, httpx, jinja2, numba, numpy, polars, xlsxwriter
import scipy.linalg, scipy.optimize, scipy.sparse.csgraph, scipy.special, scipy.stats, sklearn.base
from threadpoolctl import threadpool_info

def state():
    return (
        csv.field_size_limit(), gc.get_threshold(), dict(os.environ), list(warnings.filters), numpy.geterr(),
        sys.getrecursionlimit(), logging.root.level, list(logging.root.handlers), polars.Config.state(),
        signal.getsignal(signal.SIGINT), threadpool_info(), threading.active_count(), list(sys.path),
        [name for name, module in sys.modules.items() if module is None], numba.config.CACHE_DIR,
    )

before = state()
import lateo, lateo_cli.main
for module in pkgutil.walk_packages(lateo.__path__, "lateo."):
    importlib.import_module(module.name)
assert state() == before, [pair for pair in zip(before, state()) if pair[0] != pair[1]]
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
