"""Models that users write. The manual's two are taken from its page, so that the page stays true."""

import io
import pickle
import re
from contextlib import redirect_stdout
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from polars.testing import assert_frame_equal
from scipy import optimize, stats

import lateo
from tests.contract import numerical_covariance
from tests.kinds.mixture import twin
from tests.notices import codes

PAGE = (Path(__file__).parents[2] / "docs" / "own-model.md").read_text()


@pytest.fixture(scope="module")
def page():
    names, printed = {}, []
    for block in re.findall(r"```python\n(.*?)```", PAGE, re.S):
        with redirect_stdout(io.StringIO()) as output:
            exec(block, names)
        printed.append(output.getvalue())
    return SimpleNamespace(**names, printed=printed)


class Normal(lateo.Model):
    """Two columns, the second sometimes missing."""

    parameters = {"mean": "real", "spread": "covariance"}  # noqa: RUF012

    def __init__(self, values):
        self.values, self.seen = values, ~np.isnan(values[:, 1])

    def start(self, rng):
        return {"mean": rng.choice(self.values[self.seen]), "spread": np.diag(np.nanvar(self.values, axis=0))}

    def expect(self, mean, spread):
        (x, y), slope = self.values.T, spread[0, 1] / spread[0, 0]
        guess, left = mean[1] + slope * (x - mean[0]), spread[1, 1] - slope * spread[0, 1]
        total = stats.norm.logpdf(x, mean[0], spread[0, 0] ** 0.5).sum()
        total += stats.norm.logpdf(y, guess, left**0.5)[self.seen].sum()
        return (np.column_stack([x, np.where(self.seen, y, guess)]), left * (1 - self.seen.mean())), total

    def maximise(self, expected):
        filled, left = expected
        return {"mean": filled.mean(axis=0), "spread": np.cov(filled.T, bias=True) + np.diag([0, left])}

    def resample(self, rng, **_):
        return Normal(rng.choice(self.values, len(self.values)))


def incomplete_rows():
    values = twin.blobs(300, components=1) @ [[1, 0.7], [0, 1]]
    values[::3, 1] = np.nan
    return values


def test_the_page_shows_what_its_code_prints(page):
    shown = re.findall(r"```text\n(.*?)```", PAGE, re.S)
    assert [each.split() for each in page.printed] == [each.split() for each in shown]


def test_a_zero_inflated_poisson_agrees_with_direct_maximisation(page):
    def log_likelihood(at):
        return np.log(at[0] * (page.counts == 0) + (1 - at[0]) * stats.poisson.pmf(page.counts, at[1])).sum()

    peer = optimize.minimize(lambda at: -log_likelihood(at), [0.5, 2], method="Nelder-Mead", tol=1e-10)
    table, covariance = (
        page.result.tables["parameters"],
        numerical_covariance(log_likelihood, peer.x, np.eye(2)),
    )
    np.testing.assert_allclose(table["estimate"], peer.x, rtol=1e-4)
    np.testing.assert_allclose(table["se"], np.sqrt(covariance.diagonal()), rtol=1e-4)
    assert page.result.fit.log_likelihood == pytest.approx(-peer.fun, abs=1e-7)
    assert (page.result.fit.restarts_at_best, len(page.result.history)) == (20, 20)
    assert (page.result.fit.model_check, page.result.warnings) == (None, [])


def test_acceleration_saves_steps_and_the_missing_information_is_ems_rate(page):
    model = page.ZeroInflatedPoisson(np.random.default_rng(0).poisson(0.8, 2000) * (np.arange(2000) % 3 > 0))
    quick, plain = (lateo.fit_model(model, restarts=1, accelerate=each) for each in (True, False))
    assert quick.fit.log_likelihood == pytest.approx(plain.fit.log_likelihood, abs=1e-6)
    assert quick.fit.iterations < plain.fit.iterations / 3
    steps = plain.history[0].step
    assert quick.fit.missing_information == pytest.approx(steps[-1] / steps[-2], abs=1e-3)


@pytest.mark.parametrize("unit", [1, 1e-6, 1e7])
def test_errors_agree_with_a_built_in_kinds_in_any_units(unit):
    values = (incomplete_rows() + 50) * unit
    own, built_in = lateo.fit_model(Normal(values)), lateo.fit("mixture", values, components=1)
    assert own.tables["parameters"]["index"].to_list() == ["[0]", "[1]", "[0, 0]", "[0, 1]", "[1, 1]"]
    for column in "estimate", "se":
        np.testing.assert_allclose(
            own.tables["parameters"][column], built_in.tables["parameters"][column][1:], 1e-3
        )
    assert own.fit.missing_information == pytest.approx(built_in.fit.missing_information, abs=1e-3)
    assert own.warnings == []


def test_the_bootstrap_agrees_and_threads_change_no_number():
    model = Normal(incomplete_rows())
    one, two = (
        lateo.fit_model(model, restarts=2, bootstraps=100, tolerance=1e-3, threads=each) for each in (1, 2)
    )
    assert_frame_equal(one.tables["parameters"], two.tables["parameters"], check_exact=True)
    expected = lateo.fit_model(model, restarts=2).tables["parameters"]["se"]
    np.testing.assert_allclose(one.tables["parameters"]["se"], expected, rtol=0.3)


def test_what_the_data_do_not_determine_has_no_error(page):
    class Thinned(page.ZeroInflatedPoisson):
        """Only the product of the two chances can be seen."""

        parameters = {"exposed": "probability", "infected": "probability", "rate": "positive"}  # noqa: RUF012

        def start(self, rng):
            return {"exposed": rng.uniform(), "infected": rng.uniform(), "rate": 2.0}

        def expect(self, exposed, infected, rate):
            never, total = super().expect(1 - exposed * infected, rate)
            return (1 - never, 1 - never * (1 - exposed) / (1 - exposed * infected)), total

        def maximise(self, expected):
            infected, exposed = (each.sum() for each in expected)
            return {
                "exposed": exposed / 500,
                "infected": infected / exposed,
                "rate": self.counts.sum() / infected,
            }

    result = lateo.fit_model(Thinned(page.counts))
    errors = result.tables["parameters"]["se"]
    assert errors[:2].to_list() == [None, None]
    assert errors[2] == pytest.approx(page.result.tables["parameters"]["se"][1], rel=1e-3)
    assert {"not_identified", "tied_optima"} <= codes(result)


def test_a_probability_of_zero_is_found_exactly(page):
    counts = np.random.default_rng(0).binomial(6, 0.4, 300)
    table = lateo.fit_model(page.ZeroInflatedPoisson(counts), restarts=3).tables["parameters"]
    assert table["estimate"].to_list() == [0, pytest.approx(counts.mean())]
    assert table["se"].to_list() == [None, pytest.approx((counts.mean() / 300) ** 0.5, rel=1e-4)]


def test_a_failed_check_is_told_everywhere(page, tmp_path):
    assert page.chosen.fit.model_check == "passed"
    assert "model_misfit" not in codes(page.chosen)
    result = pickle.loads(pickle.dumps(lateo.fit_model(page.Lifetimes(page.hours, page.died, 1))))
    assert result.fit.model_check == "failed"
    assert result.tables["checks"].columns == ["check", "subject", "statistic", "p_value", "passed"]
    assert result.tables["checks"]["passed"].to_list() == [False]
    assert "times of death" in next(each.message for each in result.warnings if each.code == "model_misfit")
    assert result.headline.startswith("The model does not describe these data")
    result.report(tmp_path / "report.html")
    assert "the model does not describe the data" in (tmp_path / "report.html").read_text()


def test_a_results_options_repeat_its_fit(page):
    model = page.ZeroInflatedPoisson(page.counts)
    first = lateo.fit_model(model, start={"unexposed": 0.5, "rate": np.float64(2)}, restarts=3)
    assert first.history[0].start_parameters == pytest.approx([0.5, 0.5, 2])
    assert lateo.fit_model(model, **first.provenance.options).history == first.history


def test_a_wrong_m_step_is_not_called_converged(page):
    class Wrong(page.ZeroInflatedPoisson):
        def maximise(self, never):
            return {"unexposed": 0.9, "rate": 9.0}

    result = lateo.fit_model(Wrong(page.counts), start={"unexposed": 0.3, "rate": 2.4}, restarts=1)
    assert result.fit.stop_reason == "objective_fell"


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"parameters": {"unexposed": "fraction", "rate": "positive"}}, {}, "'fraction' is no range"),
        ({"parameters": {"unexposed": "proportions", "rate": "positive"}}, {}, "cannot have the shape"),
        ({"start": lambda *_: {"rate": 1.0}}, {}, "`start` must give a dictionary of unexposed, rate"),
        ({"start": lambda *_: {"unexposed": 1.5, "rate": 1.0}}, {}, "gave unexposed a value outside"),
        ({"maximise": lambda _, never: {"unexposed": never, "rate": 1}}, {}, r"unexposed the shape \(500,\)"),
        ({}, {"start": {"unexposed": 0.5, "rate": -1}}, "gave rate a value outside"),
        ({}, {"bootstraps": 10}, "needs the model's `resample`"),
        ({}, {"components": 2}, "no such field"),
    ],
)
def test_mistakes_are_named(page, change, options, message):
    model = type("Mistaken", (page.ZeroInflatedPoisson,), change)(page.counts)
    with pytest.raises(lateo.InputError, match=message):
        lateo.fit_model(model, **options)
