"""Every emission family, by maximum likelihood and variational Bayes, under the driver's contract."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, stats
from scipy.special import digamma, gammaln

from lateo.em.runner import Runner
from lateo.families.counts import NegativeBinomial, Poisson
from lateo.formats.source import Source
from lateo.kinds.hmm.read import read
from lateo.kinds.hmm.schema import HmmOptions
from lateo.models.power_kernels import exponentials
from tests.contract import Case, ModelContract
from tests.kinds.hmm import twin

LENGTHS = [60, 1, 35, 20, 2, 12, 30, 9, 25, 16]


def model_of(table, **options):
    checked = HmmOptions(states=2, **options)
    return read({"data": Source("data", table)}, checked, Runner(1)).task.task.candidates[0].model


class TestFamilies(ModelContract):
    @pytest.fixture(params=twin.TRUTHS)
    def case(self, request):
        emission = request.param
        table = twin.simulate(emission, LENGTHS, seed=2, missing=0.05)[0]
        model, values, sequences = (
            model_of(table, emission=emission),
            *table.select("x", "sequence").to_numpy().T,
        )

        def objective(parameters, dataset):
            initial, transition, own = np.split(model.in_user_units(parameters), [2, 6])
            named = dict(zip(twin.TRUTHS[emission], np.split(own, len(twin.TRUTHS[emission])), strict=True))
            logs = twin.log_emissions(emission, named, values)
            return twin.forward(initial, transition.reshape(2, 2), logs, sequences)

        return Case(model, objective)


class TestPositiveValuesAndAngles(ModelContract):
    @pytest.fixture(params=["gamma", "von_mises"])
    def case(self, request):
        def frozen(mean, other):
            return (
                stats.gamma(other, scale=mean / other)
                if request.param == "gamma"
                else stats.vonmises(other, mean)
            )

        table, path = twin.simulate("gaussian", LENGTHS, seed=2)
        values = frozen(np.array([0.5, 3])[path], np.array([3, 8])[path]).rvs(len(path), random_state=0)
        values[::17] = np.nan

        def objective(parameters, dataset):
            initial, transition, *own = np.split(parameters, [2, 6, 8])
            logs = np.nan_to_num(frozen(*own).logpdf(values[:, None]))
            return twin.forward(initial, transition.reshape(2, 2), logs, table["sequence"].to_numpy())

        return Case(model_of(table.with_columns(x=values), emission=request.param), objective)


class TestGaps(ModelContract):
    @pytest.fixture
    def case(self):
        table = twin.simulate("gaussian", [120] * 8, seed=2)[0].with_columns(
            time=pl.int_range(pl.len()) % 120
        )
        kept = (np.random.default_rng(0).random(960) < 0.25) | (table["time"].to_numpy() == 0)
        values = np.where(kept, table["x"], np.nan)

        def objective(parameters, dataset):
            initial, transition, mean, variance = np.split(model.in_user_units(parameters), [2, 6, 8])
            logs = twin.log_emissions("gaussian", {"mean": mean, "covariance": variance}, values)
            return twin.forward(initial, transition.reshape(2, 2), logs, table["sequence"].to_numpy())

        model = model_of(table.filter(kept))
        return Case(model, objective)


class TestCovariatesAndContinuousTime(ModelContract):
    @pytest.fixture(params=["even", "gaps", "uneven", "uneven alone"])
    def case(self, request):
        spacing, *alone = request.param.split()
        table = twin.driven(240, 1, 20, spacing)
        values, dose, gaps = (
            table["x"].to_numpy(),
            table["dose"].to_numpy(),
            np.diff(table["time"], prepend=0),
        )
        model = model_of(table, columns=["x"], covariates=None if alone else ["dose"], emission="gaussian")
        centred, moves = dose - dose.mean(), ~np.eye(2, dtype=bool)

        def objective(parameters, dataset):
            initial, own, mean, variance = np.split(model.in_user_units(parameters), [2, -4, -2])
            slopes, rates = np.zeros((2, 2)), np.zeros((2, 2))
            slopes[moves], rates[moves] = 0 if alone else own[-2:], own[:2]
            if spacing == "uneven":
                matrices = twin.spanned(rates, slopes, centred, gaps)
            else:
                matrices = map(
                    np.linalg.matrix_power, twin.tilted(own[:4].reshape(2, 2), slopes, centred), gaps
                )
            logs = twin.log_emissions("gaussian", {"mean": mean, "covariance": variance}, values)
            return twin.varying_forward(initial, list(matrices), logs, np.arange(240) % 20 == 0)[0]

        return Case(model, objective)


class TestRegressions(ModelContract):
    @pytest.fixture(params=[0, 2])
    def case(self, request):
        lags, table = request.param, twin.regressed(240, 1, 20, (0.5, 0.2), (0.3, -0.2))
        values = np.where(np.arange(240) % 37 == 5, np.nan, table["x"])
        model = model_of(
            table.with_columns(x=values), predictors=["heat"], autoregressive=lags, emission="gaussian"
        )
        earlier = (
            np.where(np.arange(240) % 20 >= lag, np.roll(values, lag), np.nan) for lag in range(1, lags + 1)
        )
        terms = np.column_stack([table["heat"], *earlier])
        seen = values[~np.isnan(values)]
        overall = stats.norm.logpdf(values, np.sort(seen)[len(seen) // 2], seen.std())[:, None]

        def objective(parameters, dataset):
            initial, transition, intercept, variance, slopes = np.split(
                model.in_user_units(parameters), [2, 6, 8, 10]
            )
            logs = stats.norm.logpdf(
                values[:, None], intercept + terms @ slopes.reshape(2, -1).T, np.sqrt(variance)
            )
            logs = np.nan_to_num(np.where(np.isnan(logs), overall, logs))
            return twin.forward(initial, transition.reshape(2, 2), logs, table["sequence"].to_numpy())

        return Case(model, objective)


@given(st.integers(2, 6), st.integers(0, 1000), st.floats(1e-4, 1e3))
def test_exponentials_and_their_derivatives_match_scipy(states, seed, scale):
    rng = np.random.default_rng(seed)
    rates = rng.exponential(size=(states, states)) * (rng.random((states, states)) < 0.6)
    generator, direction = rates - np.diag(rates.sum(axis=1)), rng.random((states, states))
    times = scale * rng.exponential(size=40)
    found = exponentials(np.array([[generator, direction]])[..., None].repeat(40, axis=4), times)[0]
    for at in 0, 17, 39:
        expected = linalg.expm_frechet(generator * times[at], direction * times[at])
        np.testing.assert_allclose(found[..., at], expected, rtol=1e-9, atol=1e-13)


class TestVariational(ModelContract):
    @pytest.fixture
    def case(self):
        table = twin.simulate("categorical", LENGTHS, seed=2, missing=0.05)[0]
        priors = {"initial_concentration": 2, "transition_concentration": 0.5, "emission_concentration": 3}
        model = model_of(table, emission="categorical", method="vb", prior=priors)
        values, sequences = table.select("x", "sequence").to_numpy().T

        def objective(parameters, dataset):
            bound, geometric = 0, []
            for own, prior in zip(
                np.split(parameters * len(values), [2, 4, 6, 9]), [2, 0.5, 0.5, 3, 3], strict=True
            ):
                logs = digamma(own) - digamma(own.sum())
                expected_prior = (
                    gammaln(prior * len(own)) - len(own) * gammaln(prior) + (prior - 1) * logs.sum()
                )
                bound += expected_prior + stats.dirichlet(own).entropy()
                geometric.append(np.exp(logs))
            logs = twin.log_emissions("categorical", {"probability": geometric[3:]}, values)
            return bound + twin.forward(geometric[0], np.array(geometric[1:3]), logs, sequences)

        return Case(model, objective, has_errors=False)


@given(st.floats(1e-3, 1e4), st.floats(1e-4, 50))
def test_count_densities_match_scipy(mean, dispersion):
    counts = np.unique(np.r_[0:40, np.round(mean * np.array([0.9, 0.97, 1, 1.02, 1.1, 30]))])
    poisson = Poisson("x", counts, 1).log_table(np.array([[mean]]))[0, 0]
    np.testing.assert_allclose(poisson, stats.poisson.logpmf(counts, mean), rtol=1e-9, atol=1e-9)
    binomial = NegativeBinomial("x", counts, 1).log_table(np.array([[mean, dispersion]]))[0, 0]
    expected = stats.nbinom.logpmf(counts, 1 / dispersion, 1 / (1 + dispersion * mean))
    np.testing.assert_allclose(binomial, expected, rtol=1e-8, atol=1e-8)


def test_a_vanishing_dispersion_is_poisson_even_for_large_counts():
    counts = np.array([0, 3, 1e6 - 900, 1e6, 1e6 + 2500])
    binomial = NegativeBinomial("x", counts, 1).log_table(np.array([[1e6, 1e-14]]))
    np.testing.assert_allclose(binomial, Poisson("x", counts, 1).log_table(np.array([[1e6]])), rtol=1e-7)
