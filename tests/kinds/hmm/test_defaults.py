"""With no options: the distribution that is chosen, the verdict, and new rows under an earlier model."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import signal, stats

import lateo
from lateo.errors import InputError
from tests.kinds.hmm import twin
from tests.kinds.hmm.twin import estimates
from tests.notices import codes

PATH = twin.walk(np.random.default_rng(0), [500], np.array([[0.95, 0.05], [0.05, 0.95]]))


def fit(columns, **options):
    return lateo.fit("hmm", pl.DataFrame(columns), **{"states": [1, 2, 3], "restarts": 3} | options)


def failed(result):
    return set(result.tables["checks"].filter(passed=False)["check"])


@pytest.mark.parametrize(
    ("draw", "distribution"),
    [
        (lambda rng: {"x": rng.binomial(1, 0.1 + 0.8 * PATH)}, "categorical"),
        (lambda rng: {"x": np.where(rng.binomial(1, 0.1 + 0.8 * PATH), "awake", "asleep")}, "categorical"),
        (lambda rng: {"x": rng.poisson(0.02 + 4 * PATH)}, "poisson"),
        (lambda rng: {"x": PATH * rng.normal(120, 8, 500)}, "gaussian + point_mass"),
        (lambda rng: {"x": rng.normal(10 + 3 * PATH) * (rng.random(500) > 0.1)}, "gaussian"),
        (lambda rng: {"x": rng.normal(2 * PATH), "n": rng.poisson(0.5 + 3 * PATH)}, "gaussian + poisson"),
        (lambda rng: {"x": PATH * rng.gamma(1.5, 9, 500)}, "gamma + point_mass"),
        (
            lambda rng: {
                "step": rng.gamma(2, 0.1 + 1.4 * PATH) * (rng.random(500) > 0.1 * (1 - PATH)),
                "angle": rng.vonmises(np.pi * (1 - PATH), 0.5 + 4 * PATH),
            },
            "gamma + von_mises",
        ),
        (lambda rng: {"x": rng.lognormal(3 * PATH, 0.8)}, "lognormal"),
        (lambda rng: {"x": 6 * PATH + rng.standard_t(2, 500)}, "student_t"),
        (
            lambda rng: dict(
                zip("xy", 6 * PATH + stats.multivariate_t([0, 0], df=3).rvs(500, rng).T, strict=True)
            ),
            "student_t",
        ),
        (lambda rng: {"heading": np.degrees(rng.vonmises(np.pi * PATH, 4)).round() % 360}, "von_mises"),
    ],
    ids=[
        "binary",
        "words",
        "bursts",
        "off",
        "dropouts",
        "mixed",
        "skewed off",
        "track",
        "logs",
        "spikes",
        "tails",
        "degrees",
    ],
)
def test_two_states_are_found_whatever_they_emit(draw, distribution):
    columns = draw(np.random.default_rng(1))
    result = fit(columns, bootstraps=3, forecast=2)
    assert result.tables["models"].filter("chosen").select("states", "distribution").row(0) == (
        2,
        distribution,
    )
    assert abs(np.mean(result.tables["states"]["viterbi"].to_numpy() == PATH + 1) - 0.5) > 0.43
    assert result.fit.model_check == "passed"
    scored = lateo.fit("hmm", pl.DataFrame(columns), model_from=result).tables["states"]
    assert scored["viterbi"][5:].equals(result.tables["states"]["viterbi"][5:])


def test_an_off_state_has_the_likelihood_of_its_known_path():
    values = PATH * np.random.default_rng(1).normal(120, 8, 500)
    result, on = fit({"watts": values}, states=2), values[PATH == 1]
    pairs = np.bincount(2 * PATH[:-1] + PATH[1:]).reshape(2, 2)
    by_path = (pairs * np.log(pairs / pairs.sum(axis=1, keepdims=True))).sum()
    assert result.fit.log_likelihood == pytest.approx(
        by_path + stats.norm.logpdf(on, on.mean(), on.std()).sum()
    )
    assert estimates(result, "mean") == pytest.approx([0, on.mean()])
    assert estimates(result, "mean", "se")[1] == pytest.approx(on.std() / np.sqrt(len(on)), rel=1e-3)
    assert result.tables["states"]["residual"].drop_nulls().to_numpy() == pytest.approx(
        stats.zscore(on), abs=1e-5
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_smooth_drift_is_one_regime_or_fails_a_check(seed):
    values = signal.lfilter([1], [1, -0.7], np.random.default_rng(seed).normal(size=500))
    result = fit({"x": values})
    assert result.tables["models"].filter("chosen")["states", "distribution"].row(0) == (
        1,
        "gaussian + autoregressive",
    )
    assert estimates(result, "slope") == pytest.approx(np.polyfit(values[:-1], values[1:], 1)[0])
    assert result.fit.model_check == "passed"
    sliced = fit({"x": values}, autoregressive=0)
    assert failed(sliced) & {"autocorrelation", "autoregression"}
    assert sliced.headline.startswith("The model does not describe")


def test_types_and_a_transform_are_by_column():
    rng = np.random.default_rng(0)
    columns = {"a": rng.lognormal(PATH), "b": rng.poisson(20 + 9 * PATH), "c": rng.normal(PATH)}
    result = fit(columns, states=2, types={"b": "poisson", "c": "gaussian"}, transform={"a": "log"})
    logged = fit(columns | {"a": np.log(columns["a"])}, states=2, emission="gaussian", types={"b": "poisson"})
    assert result.tables["columns"]["type"].to_list() == ["lognormal", "poisson", "gaussian"]
    assert result.fit.log_likelihood == pytest.approx(logged.fit.log_likelihood - np.log(columns["a"]).sum())


def test_degrees_are_radians_in_other_units():
    angles = np.random.default_rng(0).vonmises(2 * PATH, 4)
    radians, degrees = (
        fit({"x": each}, states=2, emission="von_mises") for each in (angles, np.degrees(angles))
    )
    assert estimates(degrees, "mean") == pytest.approx(np.degrees(estimates(radians, "mean")))
    assert degrees.fit.log_likelihood == pytest.approx(radians.fit.log_likelihood + 500 * np.log(np.pi / 180))


def test_a_limit_of_detection_adds_a_tail_probability():
    values = np.random.default_rng(0).normal(3 * PATH)
    result = fit({"x": [f"{each}" if each > 0 else "<0" for each in values]})
    frozen = stats.norm(estimates(result, "mean"), np.sqrt(estimates(result, "covariance")))
    logs = np.where(values[:, None] > 0, frozen.logpdf(values[:, None]), frozen.logcdf(0))
    chain = estimates(result, "initial"), estimates(result, "transition").reshape(2, 2)
    assert result.fit.log_likelihood == pytest.approx(twin.forward(*chain, logs, np.zeros(500)))


def test_independent_overdispersed_counts_are_one_state_or_a_failed_check():
    counts = {"x": np.random.default_rng(0).negative_binomial(2, 0.2, 500)}
    assert fit(counts).tables["models"].filter("chosen")["states"][0] == 1
    assert "memory" in failed(fit(counts, emission="poisson"))


@pytest.mark.parametrize("emission", twin.TRUTHS)
def test_right_models_pass(emission):
    tables = (twin.simulate(emission, [150, 150], seed, missing=0.02)[0] for seed in range(4))
    assert not any(failed(fit(each, emission=emission, states=2, uncertainty="none")) for each in tables)


def switch(lengths, means):
    return {"x": np.random.default_rng(2).normal(np.repeat(means, lengths))}


def as_released(result):
    """With the fields that the first storage format had."""
    state = json.loads(result.artifacts["state"].item())
    kept = {
        name: state[name]
        for name in ("columns", "centre", "scale", "parameters", "summary", "total", "prior")
    }
    kept |= {"states": 2, "emission": "gaussian", "covariance": "full", "symbols": []}
    return replace(result, artifacts={"state": pl.DataFrame({"json": [json.dumps(kept)]})})


@pytest.mark.parametrize("stored", [lambda result: result, as_released], ids=["now", "released"])
def test_an_estimated_zero_rules_nothing_out_and_a_structural_one_does(stored):
    training, new = switch([200, 200], [0, 6]), pl.DataFrame(switch([1, 30, 4, 60], [6, 0, 6, 0]))
    runs = lateo.fit("hmm", new, model_from=stored(fit(training, states=2))).tables["runs"]
    assert runs.select("state", "length").rows() == [(2, 1), (1, 30), (2, 4), (1, 60)]
    one_way = stored(fit(training, states=2, start={"transition": [[0.9, 0.1], [0, 1]]}))
    assert lateo.fit("hmm", new, model_from=one_way).tables["runs"]["state"].to_list() == [1]


def test_a_state_that_never_showed_a_symbol_or_a_count_may_yet():
    for old, new in (["a"] * 99 + ["b"] * 99, "b"), ([0] * 99 + [9, 8, 12] * 33, 1):
        model = fit({"x": old}, emission="poisson" if new == 1 else "categorical", states=2)
        scored = lateo.fit("hmm", pl.DataFrame({"x": [*old[:9], new, *old[:9]]}), model_from=model)
        assert scored.tables["runs"].height == 1


def test_a_symbol_that_the_model_never_saw_is_refused():
    with pytest.raises(InputError, match=r"row 2.*not among those"):
        lateo.fit("hmm", [{"x": 0}, {"x": 2}], model_from=fit({"x": PATH}, states=2))


def test_new_rows_that_the_model_does_not_describe_fail_a_check():
    model = fit(switch([200, 200], [0, 6]), states=2)
    assert (
        lateo.fit("hmm", pl.DataFrame(switch([90, 50], [6, 0])), model_from=model).fit.model_check == "passed"
    )
    shifted = lateo.fit("hmm", pl.DataFrame(switch([90, 50], [8, 2])), model_from=model)
    assert "spread" in failed(shifted)
    assert "model_misfit" in codes(shifted)


def test_more_states_are_tried_while_the_most_fit_best():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"x": rng.normal(6 * twin.walk(rng, [400], 0.7 * np.eye(6) + 0.05))})
    result = lateo.fit("hmm", table, emission="gaussian", restarts=6, tolerance=1e-3)
    assert result.tables["models"]["states"].to_list() == [1, 2, 3, 4, 5, 6, 7]
    assert "6 hidden states" in result.headline
    assert (
        lateo.fit("hmm", table, **result.provenance.options).tables["models"].equals(result.tables["models"])
    )


def test_states_that_overlap_are_not_taken_for_a_weak_drift():
    table = twin.simulate("gaussian", [500], 1, own={"mean": [0, 1.5], "covariance": [1, 0.5]})[0]
    result, drift = fit(table), fit(table, states=1, autoregressive=1, emission="gaussian")
    assert drift.tables["models"]["bic"][0] < result.tables["models"]["bic"].min()
    assert "2 hidden states" in result.headline


@pytest.mark.parametrize("freedom", [3, 20])
def test_a_long_series_tries_other_tails_from_the_leaders_states(freedom):
    rng = np.random.default_rng(freedom)
    values = rng.standard_t(freedom, 25_000) + 5 * (np.cumsum(rng.random(25_000) < 0.05) % 2)
    models = fit({"x": values}, states=None).tables["models"]
    assert models.filter("chosen").select("states", "distribution").row(0) == (2, "student_t")
    assert models["states"].max() == 4


def test_whole_numbers_that_drift_are_not_cut_into_states_of_counts():
    drift = signal.lfilter([1], [1, -0.85], np.random.default_rng(1).normal(0, 8, 200))
    chosen = fit({"approval": (56 + drift).round()}).tables["models"].filter("chosen")
    assert chosen.select("states", "distribution").row(0) == (1, "gaussian + autoregressive")


def test_the_headline_says_if_another_number_of_states_fits_nearly_as_well():
    rng = np.random.default_rng(0)
    results = [fit({"x": rng.normal(apart * PATH)}, autoregressive=0) for apart in (0.6, 0.7, 0.8, 0.9, 4)]
    gaps = [
        each.tables["models"].group_by("states").agg(pl.min("bic"))["bic"].sort().diff()[1]
        for each in results
    ]
    assert ["not settled" in each.headline for each in results] == [each < 6 for each in gaps]
    assert min(gaps) < 6 < max(gaps)


@pytest.mark.parametrize("columns", [1, 3])
def test_a_slight_skew_is_not_taken_for_states(columns):
    values = np.random.default_rng(1).lognormal(3, 0.25, (columns, 1500))
    chosen = fit(dict(zip("xyz", values, strict=False))).tables["models"].filter("chosen")
    assert chosen.select("states", "distribution").row(0) == (1, "lognormal")
