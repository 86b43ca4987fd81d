import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import stats
from scipy.special import logsumexp

import lateo
from lateo.kinds import get_kind
from tests.kinds.mixture import twin
from tests.kinds.mixture.twin import blobs, estimates
from tests.notices import codes


def fit(data, **options):
    return lateo.fit("mixture", data, **options)


@settings(max_examples=20)
@given(
    st.sampled_from(twin.NAMES),
    st.lists(st.sampled_from([1e-60, 1e-3, 1, 7e5, 1e60]), min_size=2, max_size=2),
    st.sampled_from([0, -3e3, 1e9]),
    st.sampled_from([0, 0.1]),
)
def test_units_and_offsets_change_only_themselves(covariance, factors, offset, missing):
    values = blobs(missing=missing)
    factors = np.array(factors[:1] * 2 if "spherical" in covariance else factors)
    plain, moved = (
        fit(each, components=2, covariance=covariance, restarts=6)
        for each in (values, (values + offset) * factors)
    )
    jacobian = (~np.isnan(values) * np.log(factors)).sum()
    assert moved.fit.log_likelihood + jacobian == pytest.approx(plain.fit.log_likelihood, abs=1e-4)
    for column, shift in ("estimate", offset), ("se", 0):
        weights, means, covariances = estimates(moved, column)
        restored = weights, means / factors - shift, covariances / np.outer(factors, factors)
        for ours, theirs in zip(restored, estimates(plain, column), strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("method", ["em", "vb"])
def test_weights_are_repeated_rows(method):
    values = blobs(missing=0.1)
    counts = np.random.default_rng(0).integers(0, 4, len(values))
    options = {"components": [1, 2], "covariance": "full", "method": method}
    weighted = fit(np.column_stack([values, counts]), weight_column="x3", **options)
    repeated = fit(values.repeat(counts, axis=0), **options)
    for table in "parameters", "models":
        assert_frame_equal(weighted.tables[table], repeated.tables[table], rel_tol=1e-3, abs_tol=1e-4)
    assert weighted.tables["assignments"].height == len(values)


def test_rows_with_missing_cells_are_kept_in_place():
    values = blobs(columns=3, missing=0.25)
    values[[4, 90]] = np.nan
    result = fit(values, components=2)
    joint, table = twin.log_joint(values, *estimates(result)), result.tables["assignments"]
    densities = logsumexp(joint, axis=1)
    np.testing.assert_allclose(table["log_density"], densities, atol=1e-9)
    np.testing.assert_allclose(table["probability_1"], np.exp(joint[:, 0] - densities), atol=1e-9)
    assert result.fit.log_likelihood == pytest.approx(densities.sum())
    assert result.tables["models"]["bic"][0] == pytest.approx(-2 * densities.sum() + 19 * np.log(148))
    assert "empty_rows" in codes(result)


def test_a_collapse_never_wins():
    rng = np.random.default_rng(3)
    values = np.concatenate([rng.normal(0, 1, 60), rng.normal(6, 1, 60), [2.5, 2.5001, 2.5002]])
    start = {"weights": [0.9, 0.1], "means": [3, 2.5001], "covariances": [10, 1e-8]}
    alone = fit(values, start=start, restarts=1)
    assert alone.fit.stop_reason == "degenerate"
    assert alone.tables["parameters"]["se"].count() == alone.tables["models"]["bic"].count() == 0
    assert "No sound mixture" in get_kind("mixture").headline(alone)
    among = fit(values, start=start)
    assert among.history[0].stop_reason == "degenerate"
    assert among.fit.stop_reason == "converged"
    assert estimates(among)[1].ravel() == pytest.approx([0, 6], abs=0.4)


@pytest.mark.parametrize("covariance", ["full", "diag"])
def test_a_tight_cluster_of_many_distinct_rows_is_kept(covariance):
    rng = np.random.default_rng(0)
    values = np.vstack([rng.normal(0, 1, (200, 2)), rng.normal(3, 1e-6, (60, 2))])
    result = fit(values, components=2, covariance=covariance)
    assert result.fit.stop_reason == "converged"
    assert np.diag(estimates(result)[2][1]) == pytest.approx(values[200:].var(axis=0), rel=1e-6, abs=0)
    assert estimates(result, "se")[1][1] == pytest.approx(values[200:].std(axis=0) / 60**0.5, rel=1e-3)


def test_small_clusters_far_apart_are_not_collapses():
    rng = np.random.default_rng(0)
    values = rng.normal(0, 0.01, (30, 2)) + np.repeat([[0, 0], [50, 10], [20, 80]], 10, axis=0)
    assert (
        fit(values, components=3).tables["assignments"]["component"].to_list()
        == [1] * 10 + [3] * 10 + [2] * 10
    )


def test_screening_on_a_subsample_finds_a_rare_cluster_with_any_threads():
    rng = np.random.default_rng(0)
    values = np.vstack([blobs(100_000, apart=5), rng.normal([2, 25], 1, (40, 2))])
    one, two = (fit(values, components=3, restarts=12, threads=threads) for threads in (1, 2))
    assert one.tables["assignments"]["component"].value_counts()["count"].min() == 40
    assert any(history.stages for history in one.history)
    assert one.fit.log_likelihood == pytest.approx(twin.log_likelihood(values, *estimates(one)), rel=1e-12)
    for table in "parameters", "assignments":
        assert_frame_equal(one.tables[table], two.tables[table], check_exact=True)


def test_the_chosen_candidate_is_what_a_job_of_its_own_would_give():
    values = blobs(3000)
    among = fit(values, components=[1, 2, 3], covariance=["EII", "full"], restarts=6)
    assert_frame_equal(among.tables["parameters"], fit(values, components=2, restarts=6).tables["parameters"])
    models = among.tables["models"]
    assert models.filter("chosen")["tolerance"][0] == among.provenance.options["tolerance"] < 1e-5
    assert models["tolerance"].max() > 0.1
    assert {history.fit for history in among.history} == set(range(1, 7))


@pytest.mark.parametrize("method", ["em", "vb"])
def test_candidates_that_cannot_win_are_only_surveyed(method):
    values, options = (
        blobs(200, components=3, apart=6, missing=0.05),
        {"method": method, "covariance": "full", "uncertainty": "none"},
    )
    one, two = (fit(values, components=range(1, 7), threads=threads, **options) for threads in (1, 2))
    models = one.tables["models"]
    assert_frame_equal(models, two.tables["models"], check_exact=True)
    deviance = models["bic"] if method == "em" else -2 * models["elbo"]
    surveyed = models["search"] == "survey"
    assert surveyed.any()
    assert deviance.filter(surveyed).min() >= deviance.min() + 15
    starts = np.bincount([history.fit for history in one.history])[1:].tolist()
    assert models["restarts"].to_list() == one.tables["fits"]["restarts"].to_list() == starts
    assert models["restarts"].filter(surveyed).max() <= 10 < 72 <= one.fit.restarts
    alone = fit(values, components=3, **options)
    assert_frame_equal(one.tables["parameters"], alone.tables["parameters"], abs_tol=1e-3)
    assert "searched less thoroughly" in one.methods


def test_rearranging_finds_what_random_starts_miss():
    rng = np.random.default_rng(0)
    sizes, centres = np.resize([150, 15, 15], 24), 8.0 * np.array(list(np.ndindex(6, 4)))
    spreads = np.resize([1.5, 0.4, 0.4], 24)
    values = rng.normal(centres.repeat(sizes, axis=0), spreads.repeat(sizes)[:, None])
    options = {"components": 24, "covariance": "spherical", "uncertainty": "none"}
    start = {"weights": sizes, "means": centres, "covariances": spreads[:, None, None] ** 2 * np.eye(2)}
    known, found = fit(values, start=start, restarts=1, **options), fit(values, **options)
    assert found.fit.log_likelihood > known.fit.log_likelihood - 1e-3
    assert [history.restart for history in found.history] == list(range(1, found.fit.restarts + 1))
    best = found.history[found.tables["fits"]["best_restart"][0] - 1]
    assert best.objective[-1] == found.fit.log_likelihood


def test_one_components_limits_use_students_t():
    values = blobs(12, 1)
    mean = fit(values, components=1).tables["parameters"].row(1, named=True)
    limits = stats.t.interval(0.95, 12, values.mean(), values.std() / 12**0.5)
    assert (mean["ci_low"], mean["ci_high"]) == pytest.approx(limits)


def test_icl_merges_what_overlaps():
    values = blobs(1500, 1, apart=2.4)
    by_bic, by_icl = (fit(values, components=[1, 2], criterion=each, restarts=4) for each in ("bic", "icl"))
    assert (len(estimates(by_bic)[0]), len(estimates(by_icl)[0])) == (2, 1)
    assert "largest_model_chosen" in codes(by_bic)


def test_the_bootstrap_agrees_with_the_information():
    values = blobs(600, apart=6)
    errors = [
        fit(values, components=2, **how).tables["parameters"]["se"] for how in ({}, {"bootstraps": 400})
    ]
    np.testing.assert_allclose(*errors, rtol=0.25)


@pytest.mark.parametrize("gaps", [0, 5])
def test_errors_of_nearly_collinear_columns_are_right_or_null(gaps):
    def errors(share):
        values = blobs(300)
        values[:gaps, 1] = np.nan
        values[:, 1] = values[:, 0] + share * values[:, 1]
        return fit(values, components=2, restarts=8).tables["parameters"]

    first_column = (pl.col("column") == "x1") & (pl.col("column_2").fill_null("x1") == "x1")
    np.testing.assert_allclose(*(errors(each).filter(first_column)["se"] for each in (1, 0.005)), rtol=1e-3)
    assert errors(3e-4)["se"].count() == 0


def test_costly_errors_are_skipped_until_forced(monkeypatch):
    monkeypatch.setattr("lateo.em.uncertainty.PATIENCE_SECONDS", 0)
    skipped, forced = (fit(blobs(), components=2, force_errors=force) for force in (False, True))
    assert skipped.tables["parameters"]["se"].count() == forced.tables["parameters"]["se"].null_count() == 0
    assert any("force_errors" in warning.message for warning in skipped.warnings)


@pytest.mark.parametrize("method", ["em", "vb"])
@pytest.mark.parametrize("covariance", ["full", "tied_spherical"])
def test_an_earlier_model_scores_new_rows(method, covariance):
    frame = pl.DataFrame(blobs(missing=0.1) * [1, 3] + 100, ["a", "b"])
    earlier = fit(frame, components=2, covariance=covariance, method=method)
    scored = fit(frame[20:21].select("b", pl.lit(5).alias("other"), "a"), model_from=earlier)
    assert scored.fit.stop_reason == "not_refitted"
    assert_frame_equal(
        scored.tables["assignments"].drop("row"), earlier.tables["assignments"][20:21].drop("row")
    )
    assert_frame_equal(scored.tables["parameters"], earlier.tables["parameters"])
    again = fit(frame.rename({"a": "first"}), model_from=scored, columns=["first", "b"])
    assert again.fit.log_likelihood == pytest.approx(earlier.fit.log_likelihood)
    kind = get_kind("mixture")
    assert "without refitting" in kind.methods(again)
    assert "150 rows were scored" in kind.headline(again)
    assert ("variational Bayes" in kind.methods(earlier)) == (method == "vb")


def test_through_the_service(service, tmp_path):
    frame = pl.DataFrame(blobs(missing=0.05), ["a", "b"]).fill_nan(None)
    frame = frame.with_columns(sample_id=pl.format("00{}", pl.row_index()))
    frame.write_csv(tmp_path / "cells.csv")
    job = service.run("mixture", {"data": tmp_path / "cells.csv"}, components=[1, 2, 3])
    local = fit(frame, components=[1, 2, 3])
    assert job["result"]["fit"] == local.fit.model_dump()
    scored = service.run("mixture", {"data": frame[:3].to_dicts()}, model_from=job["id"])
    rows = scored["result"]["tables"]["assignments"]["rows"]
    # Three rows alone are another request, and may be summed in another order than among all the rest.
    assert_frame_equal(pl.DataFrame(rows), local.tables["assignments"][:3], rel_tol=1e-12)
