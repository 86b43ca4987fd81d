"""Any family in a mixture, under the driver's contract."""

import numpy as np
import pytest
from scipy.special import digamma, logsumexp

from lateo.em.information import observed_information
from lateo.em.runner import Runner
from lateo.families.covariance import Covariance
from lateo.families.gamma import solve_shape
from lateo.families.gaussian import Gaussian
from lateo.families.schema import STRUCTURE_NAMED
from lateo.formats.measurements import Measurements
from lateo.models.mixture import Mixture
from lateo.models.weights import Shares
from tests.contract import Case, ModelContract, fitted
from tests.kinds.hmm import twin as series
from tests.kinds.hmm.test_model import model_of
from tests.kinds.mixture import twin


class TestAMixtureOfEachFamily(ModelContract):
    @pytest.fixture(params=["gaussian", "student_t", "poisson", "negative_binomial"])
    def case(self, request):
        emission = request.param
        table = series.simulate(emission, [400], seed=2, missing=0.05)[0].drop_nans().drop_nulls()
        row_weights = np.random.default_rng(0).integers(1, 4, table.height).astype(float)
        family = model_of(table, emission=emission).family
        model = Mixture(family, weights=Shares(2), row_weights=row_weights)

        def objective(parameters, dataset):
            weights, own = np.split(model.in_user_units(parameters), [2])
            names = series.TRUTHS[emission]
            named = dict(zip(names, np.split(own, len(names)), strict=True))
            return (
                logsumexp(series.log_emissions(emission, named, table["x"].to_numpy()), 1, weights)
                @ row_weights
            )

        return Case(model, objective)


def test_a_mixture_of_one_categorical_column_fits_its_frequencies_and_says_that_it_can_do_no_more():
    table = series.simulate("categorical", [300])[0]
    model = Mixture(model_of(table, emission="categorical").family, weights=Shares(2))
    fit, counts = fitted(model), table["x"].value_counts()["count"].to_numpy()
    assert fit.objective[0] == pytest.approx(counts @ np.log(counts / 300))
    assert observed_information(model, fit.parameters, Runner(1)).not_identified().any()


@pytest.mark.parametrize("missing", [0, 0.2])
def test_the_fused_kernel_is_only_a_quicker_way(missing):
    class Unfused(Gaussian):
        def fused_e_step(self, *_):
            return None

    data = Measurements.of(["a", "b"], twin.blobs(700, missing=missing).T.copy())
    informative = data.take(np.flatnonzero(~np.isnan(data.values).all(axis=0)))
    fused, plain = (
        Mixture(family(informative, Covariance(STRUCTURE_NAMED["full"], 3, 2)), weights=Shares(3))
        for family in (Gaussian, Unfused)
    )
    start, first = fused.start(np.random.default_rng(0), 0)[None], np.zeros(1, int)
    (ours, our_total), (theirs, their_total) = fused.expect(start, first), plain.expect(start, first)
    assert our_total == pytest.approx(their_total, rel=1e-12)
    np.testing.assert_allclose(fused.maximise(ours, start), plain.maximise(theirs, start), atol=1e-10)
    for one, other in zip(fused.assign(start[0], 30, 400), plain.assign(start[0], 30, 400), strict=True):
        np.testing.assert_allclose(one, other, atol=1e-10)


def test_ties_give_a_gamma_a_huge_shape_however_they_round():
    gaps = np.array([-1e-16, 0, 1e-3, 0.1, 30])
    shapes = solve_shape(gaps)
    assert shapes[:2].min() > 1e12
    assert np.log(shapes[2:]) - digamma(shapes[2:]) == pytest.approx(gaps[2:], rel=1e-9)
