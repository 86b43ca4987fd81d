"""What users do with the kind: choose, constrain, decode new data, and feed it awkward series."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import stats

import lateo
from lateo.errors import FitError, InputError
from lateo.kinds import get_kind
from tests.kinds.hmm import twin
from tests.kinds.hmm.twin import estimates
from tests.notices import codes

NUMERIC = ["gaussian", "student_t", "poisson", "negative_binomial"]


def fit(table, **options):
    return lateo.fit("hmm", table, **{"states": 2, "restarts": 6} | options)


def assert_all_known(result):
    assert np.isfinite(result.fit.log_likelihood)
    # A state that is never left has no mean stay, and two such leave no stationary distribution.
    estimated = result.tables["parameters"].filter(~pl.col("parameter").is_in(["mean_stay", "stationary"]))
    assert np.isfinite(estimated["estimate"].to_numpy()).all()
    np.testing.assert_allclose(result.tables["states"].select(pl.col("^probability_.*$")).sum_horizontal(), 1)


@pytest.mark.parametrize("emission", twin.TRUTHS)
def test_recovers_the_truth_and_decodes_new_data(emission):
    table, path = twin.simulate(emission, [900, 1, 600], missing=0.03)
    result = fit(table, emission=emission, states=[1, 2, 3], max_iterations=300)
    assert result.tables["models"]["chosen"].to_list() == [False, True, False]
    assert result.fit.stop_reason == "converged"
    for name, truth in (twin.TRUTHS[emission] | {"transition": twin.TRANSITION.ravel()}).items():
        assert (np.abs(estimates(result, name) - truth) < 4 * estimates(result, name, "se")).all()
    assert (result.tables["states"]["viterbi"].to_numpy() == path + 1).mean() > 0.85
    assert "2-state" in get_kind("hmm").methods(result)

    again = lateo.fit("hmm", table, model_from=result)
    assert again.fit.stop_reason == "not_refitted"
    assert_frame_equal(again.tables["parameters"], result.tables["parameters"])
    other = twin.simulate(emission, [40], seed=9)[0]
    own = {name: estimates(result, name) for name in twin.TRUTHS[emission]}
    initial = np.maximum(estimates(result, "initial"), 0.5 / 3)
    chain = initial / initial.sum(), estimates(result, "transition").reshape(2, 2)
    expected = twin.forward(*chain, twin.log_emissions(emission, own, other["x"].to_numpy()), np.zeros(40))
    assert lateo.fit("hmm", other, model_from=result).fit.log_likelihood == pytest.approx(expected)


@pytest.mark.parametrize("emission", ["gaussian", "categorical"])
def test_variational_bayes_chooses_by_the_elbo(emission):
    table = twin.simulate(emission, [700], missing=0.03)[0]
    result = fit(table, emission=emission, states=[1, 2, 3], method="vb")
    assert result.tables["models"]["chosen"].to_list() == [False, True, False]
    low, high = (estimates(result, "transition", limit) for limit in ("ci_low", "ci_high"))
    assert ((low - 0.05 < twin.TRANSITION.ravel()) & (twin.TRANSITION.ravel() < high + 0.05)).all()
    assert_frame_equal(lateo.fit("hmm", table, model_from=result).tables["states"], result.tables["states"])


@pytest.mark.parametrize("emission", twin.TRUTHS)
def test_bootstrap_errors_agree_with_the_information(emission):
    table = twin.simulate(emission, [2500], missing=0.03)[0]
    by_information, by_bootstrap = fit(table, emission=emission), fit(table, emission=emission, bootstraps=30)
    for name in next(iter(twin.TRUTHS[emission])), "transition":
        assert estimates(by_bootstrap, name, "se") == pytest.approx(
            estimates(by_information, name, "se"), rel=0.5
        )


def test_the_bootstrap_claims_nothing_of_one_sequences_first_state():
    result = fit(twin.simulate("poisson", [300], seed=1)[0], emission="poisson", bootstraps=60)
    assert np.isnan(estimates(result, "initial", "ci_low")).all()


@pytest.mark.parametrize("emission", ["gaussian", "student_t"])
def test_overlapping_states_are_flagged_until_there_are_rows_enough(emission):
    for rows in 400, 6000:
        table = twin.simulate("gaussian", [rows], own={"mean": [0, 1], "covariance": [1, 0.5]})[0]
        result = fit(table, emission=emission, restarts=1, tolerance=1e-3)
        assert ("overlapping_states" in codes(result)) == (rows == 400)


def test_a_brief_regime_in_a_long_series_is_found():
    table = twin.simulate("gaussian", [40_000])[0]
    table[np.arange(31_000, 31_200), "x"] = np.random.default_rng(0).normal(1.5, 0.4, 200)
    result = fit(table, states=3, restarts=9, max_iterations=40, uncertainty="none")
    assert estimates(result, "mean") == pytest.approx([0, 1.5, 3], abs=0.1)


def test_the_chosen_candidate_of_a_long_series_is_fitted_in_full():
    table = twin.simulate("gaussian", [10_000])[0]
    among, alone = (fit(table, states=states, restarts=3) for states in ([1, 2, 3], 2))
    assert_frame_equal(among.tables["parameters"], alone.tables["parameters"], check_exact=True)


def test_missing_cells_of_a_row_are_marginalised():
    values = np.random.default_rng(0).standard_normal((60, 2)) @ [[1, 0.8], [0, 0.6]]
    values[::5, 0] = values[::7, 1] = np.nan
    result = fit(values, states=1)
    mean, (a, b, c) = estimates(result, "mean"), estimates(result, "covariance")
    covariance = np.array([[a, b], [b, c]])
    expected = sum(
        stats.multivariate_normal(mean[seen], covariance[seen][:, seen]).logpdf(row[seen])
        for row in values
        if (seen := ~np.isnan(row)).any()
    )
    assert result.fit.log_likelihood == pytest.approx(expected)


@pytest.mark.parametrize("method", ["em", "vb"])
def test_structural_zeros_hold_in_every_start_and_keep_the_users_order(method):
    rng = np.random.default_rng(1)
    transition = np.array([[0.9, 0.1, 0], [0, 0.9, 0.1], [0, 0, 1]])
    path = twin.walk(rng, [40] * 12, transition, [1, 0, 0])
    table = pl.DataFrame(
        {"sequence": np.arange(480) // 40, "x": rng.normal(np.array([5, 0, 2.5])[path], 0.5)}
    )
    result = fit(
        table, states=3, restarts=None, method=method, start={"initial": [1, 0, 0], "transition": transition}
    )
    assert ((estimates(result, "transition") == 0) == (transition.ravel() == 0)).all()
    assert np.isnan(estimates(result, "transition", "se")[transition.ravel() % 1 == 0]).all()
    assert estimates(result, "mean") == pytest.approx([5, 0, 2.5], abs=0.2)
    assert result.tables["models"]["n_parameters"][0] == (8 if method == "em" else None)


@pytest.mark.parametrize(
    ("emission", "start", "name"),
    [
        ("gaussian", {"transition": [[0.7, 0.3], [0.4, 0.6]]}, "transition"),
        ("gaussian", {"initial": [0.3, 0.7]}, "initial"),
        ("gaussian", {"means": [2.5, 0.5]}, "mean"),
        ("gaussian", {"means": [0, 3], "covariances": [2, 1]}, "covariance"),
        ("student_t", {"means": [0.5, 3.5]}, "mean"),
        ("student_t", {"means": [0, 3], "covariances": [1, 1]}, "scale"),
        ("poisson", {"rates": [1, 7]}, "rate"),
        ("negative_binomial", {"means": [5, 25]}, "mean"),
        ("negative_binomial", {"means": [5, 25], "dispersions": [0.1, 0.3]}, "dispersion"),
        ("categorical", {"probabilities": [[0.2, 0.2, 0.6], [0.5, 0.3, 0.2]]}, "probability"),
    ],
)
def test_fixed_parameters_stay_put_and_the_rest_are_maximised(emission, start, name):
    table, piece = twin.simulate(emission, [300])[0], list(start)[-1]
    result = fit(table, emission=emission, start=start, fixed=[piece])
    assert result.fit.stop_reason == "converged"
    assert estimates(result, name) == pytest.approx(np.ravel(start[piece]))
    assert np.isnan(estimates(result, name, "se")).all()

    def log_likelihood(own, transition):
        logs = twin.log_emissions(emission, own, table["x"].to_numpy())
        return twin.forward(estimates(result, "initial"), transition.reshape(2, 2), logs, np.zeros(300))

    own, transition = (
        {each: estimates(result, each) for each in twin.TRUTHS[emission]},
        estimates(result, "transition"),
    )
    assert result.fit.log_likelihood == pytest.approx(log_likelihood(own, transition))
    for free in own.keys() - {name, "probability", "degrees_of_freedom"}:
        for factor in 0.99, 1.01:
            assert log_likelihood(own | {free: own[free] * factor}, transition) < result.fit.log_likelihood


def test_degrees_of_freedom_can_be_held():
    result = fit(twin.simulate("student_t", [300])[0], emission="student_t", degrees_of_freedom=4)
    assert estimates(result, "degrees_of_freedom").tolist() == [4, 4]
    assert result.tables["models"]["n_parameters"][0] == 7


def test_counts_without_overdispersion_put_the_dispersion_on_its_boundary():
    table = pl.DataFrame({"x": np.random.default_rng(0).binomial(20, np.repeat([0.2, 0.7, 0.2], 80))})
    result = fit(table, emission="negative_binomial")
    assert result.fit.log_likelihood == pytest.approx(
        fit(table, emission="poisson").fit.log_likelihood, abs=1e-5
    )
    assert "boundary" in codes(result)
    assert np.isnan(estimates(result, "dispersion", "se")).all()
    assert np.isfinite(estimates(result, "mean", "se")).all()


@pytest.mark.parametrize("emission", ["gaussian", "student_t"])
@pytest.mark.parametrize(("factor", "offset"), [(1e-9, 0), (1e12, 0), (1, 1e7)])
def test_a_change_of_units_changes_nothing_else(emission, factor, offset):
    table = twin.simulate(emission, [250], missing=0.04)[0]
    plain = fit(table, emission=emission)
    moved = fit(table.with_columns(pl.col("x") * factor + offset), emission=emission)
    assert moved.fit.stop_reason == "converged"
    assert moved.fit.log_likelihood + table["x"].count() * np.log(factor) == pytest.approx(
        plain.fit.log_likelihood, abs=1e-4
    )
    assert (estimates(moved, "mean") - offset) / factor == pytest.approx(estimates(plain, "mean"), abs=1e-4)
    assert estimates(moved, "mean", "se") / factor == pytest.approx(estimates(plain, "mean", "se"), rel=1e-3)
    assert moved.tables["states"]["viterbi"].equals(plain.tables["states"]["viterbi"])


@pytest.mark.parametrize("emission", NUMERIC)
@pytest.mark.parametrize("outlier", [1e4, 1e12])
def test_an_extreme_outlier_gives_a_true_account(emission, outlier):
    table, path = twin.simulate(emission, [300])
    table[100, "x"] = outlier
    result = fit(table, emission=emission)
    assert_all_known(result)
    if result.fit.stop_reason != "converged":
        assert emission == "gaussian"
        assert result.fit.stop_reason in codes(result)
    if emission == "student_t":
        assert (result.tables["states"]["viterbi"].to_numpy() == path + 1).mean() > 0.9


@pytest.mark.parametrize(
    ("emission", "piece"), [("poisson", "rates"), ("gaussian", "means"), ("student_t", "means")]
)
def test_an_unvisited_state_is_named(emission, piece):
    table = twin.simulate(emission, [200])[0]
    start = {
        piece: [1, 5, 1e6],
        "initial": [0.5, 0.5, 0],
        "transition": [[0.9, 0.1, 0], [0.1, 0.9, 0], [0.3, 0.3, 0.4]],
    }
    result = fit(table, emission=emission, states=3, restarts=1, start=start)
    assert_all_known(result)
    assert "unvisited_state" in codes(result)
    assert np.isnan(result.tables["parameters"].filter(state=3)["se"].to_numpy()).all()


def test_sequences_of_one_row_make_a_mixture():
    table = twin.simulate("gaussian", [1] * 200)[0]
    result, mixture = fit(table), lateo.fit("mixture", table.select("x"), components=2)
    assert result.fit.log_likelihood == pytest.approx(mixture.fit.log_likelihood, abs=1e-4)
    assert np.isnan(estimates(result, "transition", "se")).all()
    assert "not_identified" in codes(result)


def test_a_probability_stuck_near_zero_is_not_called_converged():
    table = pl.DataFrame({"x": [5, 9, 8, 10, 9, 8, 1, 2, 3, 2, 1, 2] * 5})
    options = {"emission": "poisson", "restarts": 1, "uncertainty": "none"}
    free = fit(table, start={"rates": [2, 9], "initial": [0.1, 0.9]}, **options)
    stuck = fit(table, start={"rates": [2, 9], "initial": [1, 1e-90]}, **options)
    assert stuck.fit.log_likelihood == pytest.approx(free.fit.log_likelihood, abs=1e-5)


@settings(max_examples=30)
@given(
    st.lists(st.none() | st.sampled_from([0, 0, 1, 2, 3, 50, 10**9]), min_size=1, max_size=12),
    st.sampled_from(list(twin.TRUTHS)),
    st.integers(1, 3),
)
def test_any_short_series_gives_numbers_or_a_named_error(values, emission, states):
    try:
        result = fit(
            [{"x": value} for value in values],
            emission=emission,
            states=states,
            restarts=3,
            max_iterations=100,
        )
    except InputError as error:
        assert any(cause in error.message for cause in ("constant", "more states", "No row", "No column"))
    else:
        assert_all_known(result)
        assert result.fit.stop_reason != "objective_fell"


def test_data_that_the_model_forbids_are_refused():
    table = pl.DataFrame({"x": list("aaabbbaaabbb")})
    one_way = {"transition": [[0.5, 0.5], [0, 1]], "probabilities": [[1, 0], [0, 1]]}
    with pytest.raises(FitError, match="zeros that the data contradict"):
        fit(table, emission="categorical", start=one_way)
    model = fit(table.head(6), emission="categorical", start=one_way)
    with pytest.raises(InputError, match="row 7: The model gives this row no chance"):
        lateo.fit("hmm", table, model_from=model)
    with pytest.raises(InputError, match=r"row 2.*'c' is not among the symbols"):
        lateo.fit("hmm", [{"x": "a"}, {"x": "c"}], model_from=model)


@pytest.mark.parametrize("method", ["em", "vb"])
def test_a_long_sequence_gives_the_same_numbers_on_any_number_of_threads(method):
    table = twin.simulate("gaussian", [70_000])[0]
    one, two = (fit(table, threads=threads, restarts=3, method=method) for threads in (1, 2))
    for name in "parameters", "states":
        assert_frame_equal(one.tables[name], two.tables[name], check_exact=True)
    assert estimates(one, "transition") == pytest.approx(twin.TRANSITION.ravel(), abs=0.01)
