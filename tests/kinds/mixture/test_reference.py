"""Against values that other programs computed."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

import lateo
from tests.kinds.mixture import twin


@pytest.fixture(scope="module")
def expected(reference):
    return json.loads((reference / "mixture" / "expected.json").read_text())["datasets"]


@pytest.mark.parametrize("name", ["faithful", "iris", "galaxies"])
def test_every_seed_finds_the_best_fits_and_bics_choice(reference, expected, name):
    case = expected[name]
    for seed in range(10):
        components = [each["k"] for each in case["by_k"]]
        result = lateo.fit("mixture", reference / "mixture" / case["file"], components=components, seed=seed)
        for row, best in zip(result.tables["models"].to_dicts(), case["by_k"], strict=True):
            assert row["n_parameters"] == best["n_parameters"]
            assert row["chosen"] == (best["k"] == case["bic_choice_full"])
            if best["k"] <= case["stated_k"]:
                assert row["log_likelihood"] == pytest.approx(best["loglik"], abs=1e-3), (seed, best["k"])
                assert row["bic"] == pytest.approx(best["bic"], abs=2e-3)
        assert result.fit.stop_reason == "converged"
    best = case["by_k"][case["bic_choice_full"] - 1]
    for ours, key in zip(twin.estimates(result), ("weights", "means", "covariances"), strict=True):
        np.testing.assert_allclose(ours, np.reshape(best[key], ours.shape), rtol=1e-3)


@pytest.mark.parametrize("name", ["faithful", "iris", "galaxies"])
def test_the_best_fits_over_http(service, reference, expected, name):
    case = expected[name]
    data = {"data": reference / "mixture" / case["file"]}
    stated = service.run("mixture", data, components=case["stated_k"])["result"]["fit"]
    assert stated["log_likelihood"] == pytest.approx(case["by_k"][case["stated_k"] - 1]["loglik"], abs=1e-3)
    models = service.run("mixture", data)["result"]["tables"]["models"]["rows"]
    assert [row["components"] for row in models if row["chosen"]] == [case["bic_choice_full"]]


def test_errors_on_faithful(reference, expected):
    errors = expected["faithful"]["standard_errors_k2"]
    for seed in range(10):
        result = lateo.fit("mixture", reference / "mixture" / "faithful.csv", components=2, seed=seed)
        weights, means, covariances = twin.estimates(result, "se")
        np.testing.assert_allclose(weights, errors["weight"], rtol=1e-3)
        np.testing.assert_allclose(means, errors["means"], rtol=1e-3)
        np.testing.assert_allclose(
            covariances[:, *np.tril_indices(2)], errors["covariances_lower_triangle"], 1e-3
        )


_MCLUST = """
suppressMessages(library(mclust))
x <- Filter(is.numeric, read.csv(commandArgs(TRUE)))
for (family in c("VVV", "EEE", "VVI", "EEI", "VII", "EII")) for (k in 1:8) {
  fit <- Mclust(x, G = k, modelNames = family, control = emControl(tol = 1e-12), verbose = FALSE)
  cat(family, k, fit$df, sprintf("%.8f", c(fit$loglik, -fit$icl)), "\n")
}
"""


@pytest.mark.parametrize("name", ["faithful", "iris"])
def test_no_family_is_lower_than_mclusts(reference, name):
    if not shutil.which("Rscript") or subprocess.run(["Rscript", "-e", "library(mclust)"]).returncode:
        pytest.skip("needs R with mclust")
    path = reference / "mixture" / f"{name}.csv"
    lines = subprocess.run(
        ["Rscript", "-e", _MCLUST, path], capture_output=True, text=True, check=True
    ).stdout
    for seed in range(3):
        models = lateo.fit("mixture", path, components=range(1, 9), covariance="auto", seed=seed).tables[
            "models"
        ]
        for row, line in zip(models.to_dicts(), lines.splitlines(), strict=True):
            family, *numbers = line.split()
            components, count, log_likelihood, icl = map(float, numbers)
            assert (row["mclust"], row["components"], row["n_parameters"]) == (family, components, count)
            assert row["log_likelihood"] > log_likelihood - 1e-5
            if row["log_likelihood"] < log_likelihood + 1e-5:
                assert row["icl"] == pytest.approx(icl, abs=0.1)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("covariance", ["full", "tied", "diag", "spherical"])
def test_textbook_steps_are_scikit_learns(covariance):
    values = twin.blobs(400, 3) * [1, 2, 3]
    start = {"weights": [0.4, 0.6], "means": [[0, 1, 0], [2, 0, -1]], "covariances": [2 * np.eye(3)] * 2}
    precisions = {"full": [np.eye(3) / 2] * 2, "tied": np.eye(3) / 2, "diag": np.full((2, 3), 0.5)}
    peer = GaussianMixture(
        2,
        covariance_type=covariance,
        weights_init=start["weights"],
        means_init=start["means"],
        precisions_init=precisions.get(covariance, [0.5, 0.5]),
        reg_covar=0,
        tol=0,
        max_iter=4,
    ).fit(values)
    result = lateo.fit(
        "mixture", values, covariance=covariance, start=start, restarts=1, accelerate=False, max_iterations=4
    )
    assert result.fit.stop_reason == "max_iterations"
    np.testing.assert_allclose(twin.estimates(result)[1], peer.means_, rtol=1e-9)
    assignments = result.tables["assignments"]
    np.testing.assert_allclose(assignments["log_density"], peer.score_samples(values), rtol=1e-9)
    np.testing.assert_allclose(
        assignments["probability_1", "probability_2"], peer.predict_proba(values), 1e-8
    )
    np.testing.assert_allclose(assignments["probability"], peer.predict_proba(values).max(axis=1))
    np.testing.assert_array_equal(assignments["component"], peer.predict(values) + 1)
