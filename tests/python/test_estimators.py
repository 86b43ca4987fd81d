import numpy as np
import pandas as pd
import pytest
import sklearn
from hmmlearn.hmm import GaussianHMM
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from lateo.estimators import HiddenMarkov, Mixture

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def blobs(rows=400):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=rows)
    return rng.normal(size=(rows, 2)) @ [[1, 0.5], [0, 1]] + 5 * labels[:, None], labels


def series(rows=600):
    rng = np.random.default_rng(1)
    states = (rng.random(rows) < 0.1).cumsum() % 2
    return rng.normal(size=(rows, 2)) + 3 * states[:, None], states


@pytest.mark.parametrize("estimator", [Mixture, HiddenMarkov])
def test_scikit_learns_checks_pass(estimator):
    found = check_estimator(estimator(2, n_init=2), on_fail=None, on_skip=None)
    assert len(found) > 35
    assert {each["check_name"]: each["exception"] for each in found if each["status"] == "failed"} == {}


@pytest.mark.parametrize("covariance", ["full", "diag"])
def test_a_mixture_agrees_with_scikit_learns(covariance):
    X, _ = blobs()
    ours = Mixture(2, covariance_type=covariance).fit(X)
    peer = GaussianMixture(2, covariance_type=covariance, reg_covar=0, tol=1e-12, means_init=ours.means_).fit(
        X
    )
    covariances = peer.covariances_ if covariance == "full" else [np.diag(each) for each in peer.covariances_]
    np.testing.assert_allclose(ours.covariances_, covariances, atol=1e-4)
    for name in "weights_", "means_":
        np.testing.assert_allclose(getattr(ours, name), getattr(peer, name), atol=1e-4)
    for method in "predict", "predict_proba", "score_samples", "score":
        np.testing.assert_allclose(getattr(ours, method)(X + 0.5), getattr(peer, method)(X + 0.5), atol=1e-3)


def test_a_chain_scores_as_hmmlearn_does_with_its_arrays():
    X, _ = series()
    ours, peer, lengths = HiddenMarkov(2), GaussianHMM(2, "full"), [30] * 20
    ours.fit(X, lengths=lengths)
    peer.startprob_, peer.transmat_ = ours.startprob_, ours.transmat_
    peer.means_, peer.covars_ = ours.means_, ours.covariances_
    assert ours.log_likelihood_ == pytest.approx(peer.score(X, lengths))
    assert ours.score(X, sequences=np.repeat(list("abcdefghijklmnopqrst"), 30)) == pytest.approx(
        peer.score(X, lengths) / 600
    )
    np.testing.assert_array_equal(ours.predict(X, lengths=lengths), peer.predict(X, lengths))
    np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-9)
    with pytest.raises(ValueError, match="lengths="):
        ours.fit(X, lengths)


@pytest.mark.parametrize("distribution", ["gaussian", "poisson", "categorical"])
@pytest.mark.parametrize("estimator", [Mixture, HiddenMarkov])
def test_samples_are_like_the_data_that_were_fitted(estimator, distribution):
    (X, states), rng = series(), np.random.default_rng(2)
    width = 3 if estimator is Mixture else 1
    if distribution == "poisson":
        X = rng.poisson(1 + 7 * states[:, None], (600, width))
    if distribution == "categorical":
        X = 10 * rng.binomial(1, 0.05 + 0.9 * states[:, None], (600, width)) + 2
    fitted = estimator(2, distribution=distribution, n_init=6).fit(X)
    rows, labels = fitted.sample(20_000)
    np.testing.assert_allclose(rows.mean(axis=0), X.mean(axis=0), rtol=0.1)
    np.testing.assert_allclose(np.cov(rows.T), np.cov(X.T), rtol=0.1)
    assert (fitted.predict(rows) == labels).mean() > 0.9
    if estimator is HiddenMarkov:
        assert np.abs(np.diff(labels)).mean() == pytest.approx(np.abs(np.diff(states)).mean(), abs=0.03)


def test_a_grid_search_over_a_pipeline_finds_two_clusters_despite_holes():
    X, labels = blobs()
    X[::20, 1] = np.nan
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), Mixture(n_init=4))
    search = GridSearchCV(pipeline, {"mixture__n_components": [1, 2]}, cv=3, error_score="raise")
    # Names that would be left out of a file are modelled here.
    search.fit(frame := pd.DataFrame(X, columns=["id", "time"]))
    assert search.best_estimator_[-1].means_.shape == (2, 2)
    assert (search.predict(frame) == labels).mean() > 0.98


def test_a_grid_search_keeps_sequences_whole():
    (X, _), names = series(), np.arange(600) // 50
    with sklearn.config_context(enable_metadata_routing=True):
        chain = HiddenMarkov(n_init=4).set_fit_request(sequences=True).set_score_request(sequences=True)
        search = GridSearchCV(chain, {"n_components": [1, 2]}, cv=GroupKFold(3), error_score="raise")
        search.fit(X, sequences=names, groups=names)
    assert search.best_params_ == {"n_components": 2}
    assert search.best_estimator_.result_.tables["states"]["sequence"].n_unique() == 12
