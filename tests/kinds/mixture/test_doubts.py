"""What the checks and the headline say of a fit that is in doubt."""

import numpy as np
import polars as pl
import pytest

import lateo
from tests.kinds.mixture.fits import estimates, fit, two_groups
from tests.kinds.mixture.twin import separated


def test_a_headline_counts_only_the_sound_candidates():
    result = fit(np.random.default_rng(0).normal(size=(30, 8)), covariance="full")
    assert result.tables["models"]["bic"].count() == 1
    assert "the only one of 9 models that had a sound fit" in result.headline


@pytest.mark.parametrize(
    ("check", "spoil"),
    [
        ("shape", lambda rng, z: np.exp(z / 2)),
        ("shape", lambda rng, z: rng.standard_t(3, len(z))),
        ("shape", lambda rng, z: z.clip(-0.5)),
        ("shape", lambda rng, z: z.clip(-1.3)),
        ("outliers", lambda rng, z: np.where(np.arange(len(z)) == 7, 15, z)),
    ],
)
def test_a_failed_check_names_the_column(rng, check, spoil):
    table = two_groups(rng, 600, apart=8)[1]
    result = fit(table | {"m1": spoil(rng, rng.normal(size=600))}, components=2, covariance="full")
    assert "m1" in result.tables["checks"].filter(check=check, passed=False)["subject"]
    assert result.headline.startswith("The model does not describe")
    assert "'m1'" in next(each.message for each in result.warnings if each.code == "model_misfit")


def test_overdispersion_and_dependent_items_fail_their_checks(rng):
    counts = fit(rng.negative_binomial(2, 0.2, 400), components=1, types="poisson")
    assert "spread" in counts.tables["checks"].filter(passed=False)["check"]
    items = (rng.random((1500, 6)) < np.where(rng.random((1500, 1)) < 0.5, 0.85, 0.15)).astype(int)
    items[:400, 5] = items[:400, 4] = rng.integers(2, size=400)
    assert fit(items, components=2).tables["checks"].filter(passed=False)["subject"].to_list() == ["x5", "x6"]


def test_new_rows_far_outside_the_model_are_named():
    along = np.random.default_rng(0).normal(size=(300, 2)) @ [[1, 1], [0.1, -0.1]]
    model = fit(along, components=1)
    near, far = (
        lateo.fit("mixture", np.array(rows), model_from=model)
        for rows in ([[1, 1]], [[1, 1], [1, -1], [0, 30]])
    )
    assert (near.fit.model_check, far.fit.model_check) == ("passed", "failed")
    assert far.tables["outside"]["row"].to_list() == [2, 3]
    assert far.tables["outside"]["column"][1] == "x2"
    assert next(iter(far.tables)) == "assignments"
    assert "2 lie far outside" in far.headline


def test_the_headline_says_if_another_number_of_components_fits_nearly_as_well(reference):
    # Mclust's BICs for iris are −561.7 for two components and −562.6 for three.
    options = {"covariance": "VEV", "criterion": "bic"}
    close = lateo.fit("mixture", reference / "mixture/iris.csv", components=[1, 2, 3, 4], **options)
    assert "not settled: 3 would fit nearly as well" in close.headline
    clear = lateo.fit("mixture", reference / "mixture/iris.csv", components=[1, 2], **options)
    assert "not settled" not in clear.headline


@pytest.mark.parametrize("seed", range(3))
def test_lines_through_the_few_rows_that_are_not_censored_have_collapsed(seed):
    rng = np.random.default_rng(seed)
    table = {name: rng.normal(size=25) for name in "abc"}
    table["y"] = [f"{each:.2f}" if each > 0 else "<0" for each in table["a"] + rng.normal(size=25)]
    options = {"components": 2, "covariance": "tied", "noise": True, "uncertainty": "none", "restarts": 8}
    result = lateo.fit("mixture", pl.DataFrame(table), predictors=list("abc"), **options)
    assert "objective_fell" not in {each.stop_reason for each in result.history}
    assert result.fit.stop_reason == "degenerate" or min(estimates(result, "covariance")) > 1e-5


def test_components_that_only_trace_a_shape_are_not_announced_as_groups(rng):
    assert "shape of 1 distinct group" in fit({"x": -rng.gamma(3, 2, 2000)}, components=[1, 2, 3]).headline
    assert "distinct" not in fit(separated(rng, 300, 1, 2, apart=5), components=[1, 2, 3]).headline


def test_latent_classes_that_overlap_are_not_said_to_trace_a_shape(rng):
    positive = rng.random((2000, 4)) < np.where(rng.random((2000, 1)) < 0.4, 0.7, 0.3)
    headline = fit(dict(zip("abcd", positive.T.astype(int), strict=True)), components=[1, 2]).headline
    assert "2 latent classes" in headline
    assert "shape" not in headline
