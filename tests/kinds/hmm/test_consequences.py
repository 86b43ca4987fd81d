"""What follows from a fit: mean stays, residuals, effects and forecasts."""

import itertools
from datetime import date

import numpy as np
import polars as pl
import pytest
from scipy import optimize, stats

import lateo
from lateo.errors import InputError
from lateo.kinds import get_kind
from tests.kinds.hmm import twin
from tests.kinds.hmm.twin import estimates
from tests.notices import codes


def fit(table, **options):
    return lateo.fit("hmm", table, **{"states": 2, "restarts": 3} | options)


def chain(result):
    return estimates(result, "initial"), estimates(result, "transition").reshape(2, 2)


@pytest.mark.parametrize(
    "options", [{}, {"bootstraps": 150, "tolerance": 1e-3}], ids=["information", "bootstrap"]
)
def test_stays_and_stationary_shares_have_the_errors_of_a_known_path(options):
    table, path = twin.simulate("gaussian", [1500], own={"mean": [0, 30], "covariance": [1, 1]})
    result, pairs = (
        fit(table, emission="gaussian", **options),
        np.bincount(2 * path[:-1] + path[1:]).reshape(2, 2),
    )
    leaving = pairs[[0, 1], [1, 0]] / pairs.sum(axis=1)
    errors, close = np.sqrt(leaving * (1 - leaving) / pairs.sum(axis=1)), 0.2 if options else 1e-3
    assert estimates(result, "mean_stay") == pytest.approx(1 / leaving)
    assert estimates(result, "mean_stay", "se") == pytest.approx(errors / leaving**2, rel=close)
    assert estimates(result, "stationary") == pytest.approx(leaving[::-1] / leaving.sum())
    assert estimates(result, "stationary", "se") == pytest.approx(
        np.hypot(*(leaving[::-1] * errors)) / leaving.sum() ** 2, rel=close
    )


def test_a_state_that_is_never_left_has_no_mean_stay():
    result = fit(pl.DataFrame({"x": np.random.default_rng(0).normal(np.repeat([0, 9], 50))}))
    np.testing.assert_allclose(estimates(result, "mean_stay"), [50, np.nan], rtol=1e-5)
    assert estimates(result, "stationary") == pytest.approx([0, 1])
    assert np.isnan(estimates(result, "stationary", "se")).all()


@pytest.mark.parametrize("emission", ["gaussian", "student_t", "poisson", "negative_binomial"])
def test_residuals_and_forecasts_are_those_of_the_slow_twin(emission):
    table = twin.simulate(emission, [150, 100], missing=0.05)[0]
    result, values = fit(table, emission=emission, forecast=3), table["x"].to_numpy()
    own, (initial, transition) = (
        {name: estimates(result, name) for name in twin.TRUTHS[emission]},
        chain(result),
    )
    logs, frozen = twin.log_emissions(emission, own, values), twin.distribution(emission, own, slice(None))
    _, predicted, filtered = twin.varying_forward(
        initial, [transition] * 250, logs, np.isin(range(250), [0, 150])
    )
    below, up_to = (np.vecdot(predicted, frozen.cdf(values[:, None] - less)) for less in (1e-9, 0))
    places, seen = stats.norm.cdf(result.tables["states"]["residual"].to_numpy()), values == values
    assert (np.isnan(places) == ~seen).all()
    assert ((below - 1e-6 < places) & (places < up_to + 1e-6))[seen].all()

    for row in result.tables["forecast"].iter_rows(named=True):
        chances = filtered[[149, 249][int(row["sequence"])]] @ np.linalg.matrix_power(transition, row["step"])
        assert row["probability_2"] == pytest.approx(chances[1])
        assert row["mean"] == pytest.approx(chances @ frozen.mean())
        for name, level in ("low", 0.025), ("median", 0.5), ("high", 0.975):
            assert chances @ frozen.cdf(row[name] - 1e-6) < level <= chances @ frozen.cdf(row[name] + 1e-6)


def test_an_autoregressive_forecast_has_the_mean_of_all_paths():
    table = twin.regressed(400, 0, lag=(0.6, 0.3)).drop("heat")
    result, values = fit(table, autoregressive=1, emission="gaussian", forecast=3), table["x"].to_numpy()
    intercepts, slopes, variances = (estimates(result, name) for name in ("intercept", "slope", "covariance"))
    assert estimates(result, "mean") == pytest.approx(intercepts / (1 - slopes))
    last, transition = (
        np.array(result.tables["states"]["probability_1", "probability_2"].row(-1)),
        chain(result)[1],
    )
    for steps in 1, 3:
        paths = []
        for path in itertools.product(range(2), repeat=steps):
            chance, mean, variance = (
                (last @ transition)[path[0]] * transition[path[:-1], path[1:]].prod(),
                values[-1],
                0,
            )
            for state in path:
                mean, variance = (
                    intercepts[state] + slopes[state] * mean,
                    variances[state] + slopes[state] ** 2 * variance,
                )
            paths.append((chance, mean, np.sqrt(variance)))
        (chances, means, deviations), row = (
            np.transpose(paths),
            result.tables["forecast"].row(steps - 1, named=True),
        )
        assert row["mean"] == pytest.approx(chances @ means)
        assert chances @ stats.norm.cdf(row["high"], means, deviations) == pytest.approx(
            0.975, abs=1e-7 if steps == 1 else 0.005
        )


def test_a_forecast_of_an_off_state_symbols_and_angles():
    rng, months = (
        np.random.default_rng(0),
        pl.date_range(date(2000, 1, 1), date(2024, 12, 1), "1mo", eager=True),
    )
    path = twin.walk(rng, [300])
    off = fit(pl.DataFrame({"month": months, "x": path * rng.normal(120, 8, 300)}), forecast=40)
    assert off.tables["forecast"]["time"][[0, 1, 39]].to_list() == ["2025-01-01", "2025-02-01", "2028-04-01"]
    share, mean, variance = (estimates(off, name)[1] for name in ("stationary", "mean", "covariance"))
    expected = share * mean, 0, stats.norm.ppf(1 - 0.025 / share, mean, np.sqrt(variance))
    assert off.tables["forecast"]["mean", "low", "high"].row(-1) == pytest.approx(expected, rel=1e-4)

    table = pl.DataFrame(
        {
            "call": np.where(rng.random(300) < 0.1 + 0.8 * path, "yes", "no"),
            "angle": rng.vonmises(2.5 + path, 5),
        }
    )
    result = fit(table, columns=table.columns, forecast=1)
    no, yes, angle = result.tables["forecast"].iter_rows(named=True)
    chances = np.array([yes["probability_1"], yes["probability_2"]])
    assert (no["symbol"], no["mean"], yes["mean"]) == (
        "no",
        *map(pytest.approx, chances @ estimates(result, "probability").reshape(2, 2)),
    )
    frozen = stats.vonmises(estimates(result, "concentration"), estimates(result, "mean"))
    assert chances @ (frozen.cdf(angle["high"]) - frozen.cdf(angle["low"])) == pytest.approx(0.95)


def test_effects_are_the_logistic_curves_of_a_known_path():
    rng = np.random.default_rng(0)
    dose = rng.normal(50, 4, 1500)
    path = twin.varying_walk(
        rng, twin.tilted(twin.TRANSITION, twin.SLOPES, (dose - 50) / 4), np.arange(1500) == 0
    )
    result = fit(
        pl.DataFrame({"dose": dose, "x": rng.normal(30 * path)}), covariates=["dose"], emission="gaussian"
    )
    terms, moved = np.column_stack([np.ones(1499), dose[:-1]])[path[:-1] == 0], path[1:][path[:-1] == 0]
    found = optimize.root(lambda own: (moved - stats.logistic.cdf(terms @ own)) @ terms, [0, 0]).x
    covariance = np.linalg.inv(terms.T * stats.logistic.pdf(terms @ found) @ terms)
    assert estimates(result, "coefficient")[:2] == pytest.approx(found, rel=1e-4)
    assert estimates(result, "coefficient", "se")[:2] == pytest.approx(
        np.sqrt(covariance.diagonal()), rel=1e-3
    )
    assert "a higher dose makes a move from state 1 to 2 more likely" in result.headline

    figure = next(each for each in get_kind("hmm").figures(result) if each.name == "transition_effect")
    band, _, line, _ = figure.draw(figure.view()).data
    end = np.array([1, dose.min()])
    assert line["y"][0] == pytest.approx(stats.logistic.cdf(end @ found), rel=1e-3)
    assert band["y"][0] == pytest.approx(
        stats.logistic.cdf(end @ found + 1.96 * np.sqrt(end @ covariance @ end)), rel=0.01
    )


def test_a_covariate_that_foretells_a_move_gets_no_coefficient():
    rng = np.random.default_rng(0)
    dose, path = rng.normal(size=600), [0]
    for own in dose[:-1]:
        path.append(int(own > 1 if path[-1] == 0 else rng.random() > 0.2))
    result = fit(
        pl.DataFrame({"dose": dose, "x": rng.normal(8 * np.array(path))}),
        covariates=["dose"],
        emission="gaussian",
    )
    assert np.isnan(estimates(result, "coefficient")).tolist() == [True, True, False, False]
    assert "separation" in codes(result)
    assert result.fit.stop_reason == "converged"


@pytest.mark.parametrize("spacing", ["even", "uneven"])
def test_a_forbidden_move_stays_so_at_every_covariate(spacing):
    table = twin.driven(300, 0, 10, spacing)
    result = fit(table, covariates=["dose"], start={"transition": [[0.9, 0.1], [0, 1]]})
    assert estimates(result, "transition")[2] == 0
    assert result.tables["models"]["n_parameters"].to_list() == [7]
    assert not any("2→1" in each.message for each in result.warnings)
    scored = lateo.fit("hmm", table, model_from=result).tables["runs"]
    assert scored.filter(pl.col("state").diff().over("sequence") < 0).is_empty()


def test_a_long_series_is_smoothed_in_chunks_with_their_own_matrices():
    table = twin.driven(70_000, 0, 7000)
    result = fit(table, covariates=["dose"], emission="gaussian", restarts=2, uncertainty="none")
    dose, slopes = table["dose"].to_numpy(), np.zeros((2, 2))
    slopes[[0, 1], [1, 0]] = estimates(result, "coefficient")[1::2]
    logs = twin.log_emissions(
        "gaussian", {name: estimates(result, name) for name in ("mean", "covariance")}, table["x"].to_numpy()
    )
    matrices = twin.tilted(chain(result)[1], slopes, dose - dose.mean())
    total = twin.varying_forward(chain(result)[0], matrices, logs, np.arange(70_000) % 7000 == 0)[0]
    assert result.fit.log_likelihood == pytest.approx(total, abs=1e-5)
    assert slopes == pytest.approx(twin.SLOPES, abs=0.06)


def test_a_bootstrap_of_an_autoregression_feeds_its_own_values_back():
    table, options = (
        twin.regressed(400, 0, 100, (0.8, 0.3), (0.3, 0)),
        {"autoregressive": 1, "predictors": ["heat"]},
    )
    plain, drawn = (
        fit(table, emission="gaussian", **options, **more)
        for more in ({}, {"bootstraps": 100, "tolerance": 1e-2})
    )
    assert estimates(drawn, "slope", "se") == pytest.approx(estimates(plain, "slope", "se"), rel=0.3)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (
            {"dose": pl.when(pl.col("time") != 7).then("dose")},
            {"covariates": ["dose"]},
            "row 7, column 'dose'",
        ),
        ({"time": pl.col("time") ** 1.5}, {"autoregressive": 1}, "times are uneven"),
        ({"time": pl.col("time") ** 1.5}, {"method": "vb"}, "Use `em`"),
        ({}, {"autoregressive": 19}, "are needed"),
        ({"x": pl.col("x") > 1}, {"predictors": ["dose"]}, "No column is continuous"),
        ({}, {"forecast": 10_000, "sequence_column": "time"}, "rows in the forecast"),
    ],
)
def test_what_cannot_be_fitted_is_refused(change, options, message):
    with pytest.raises(InputError, match=message):
        fit(twin.driven(200, 0, 20).with_columns(**change), **options)


def test_a_model_with_every_part_scores_and_forecasts_through_the_service(service):
    table = twin.driven(300, 0, 30).with_columns(
        arm=pl.col("sequence").mod(2).replace_strict({0: "a", 1: "<b>"})
    )
    options = {"covariates": ["dose", "arm"], "predictors": ["dose"], "autoregressive": 1, "forecast": 2}
    job = service.run("hmm", {"data": table.to_dicts()}, states=2, restarts=3, **options)
    scored = service.run("hmm", {"data": table.to_dicts()}, model_from=job["id"], forecast=2)
    ours, theirs = (service.table(each, "forecast") for each in (job, scored))
    assert ours["mean"].to_numpy() == pytest.approx(theirs["mean"].to_numpy(), abs=1e-3)
    assert ours["time"][:2].to_list() == [31, 32]
    local = fit(table, **options)
    assert (
        service.table(job, "parameters")["estimate"].to_list()
        == local.tables["parameters"]["estimate"].to_list()
    )
    drawn = {each.name: each.draw(each.view()).to_json() for each in get_kind("hmm").figures(local)}
    assert drawn.keys() >= {"transition_effect", "mean_effect", "forecast", "autocorrelation"}
