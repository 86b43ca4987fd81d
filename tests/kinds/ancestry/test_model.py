"""The kernels and steps, against slow twins."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lateo.kinds.ancestry.matrix import FLOOR
from lateo.kinds.ancestry.model import Admixture
from lateo.kinds.ancestry.packing import CODES, planes_of_codes, tiled
from lateo.kinds.ancestry.starts import principal_axes
from tests.contract import Case, ModelContract, fitted
from tests.kinds.ancestry.cohorts import NO_CALL, log_likelihood, simulate


def model_of(genotypes, components, **fields):
    sites, people = genotypes.shape
    matrix = tiled([planes_of_codes(CODES[genotypes])], np.ones(sites, bool), people)
    axes = principal_axes(matrix, components, np.random.default_rng(0))
    return Admixture(matrix, components, np.full(people, -1), axes=axes, **fields)


def unpadded(model, vector, genotypes):
    proportions, frequencies = model.split(vector)
    return proportions, frequencies[: len(genotypes)]


def stepped(model, vector):
    statistics, _ = model.expect(vector[None], np.zeros(1, int))
    return model.maximise(statistics, vector[None])[0]


def posterior_copies(genotypes, proportions, frequencies):
    """(site, person, component) expected copies of each allele."""
    copies = np.where(genotypes == NO_CALL, 0, [genotypes, 2 - genotypes.astype(int)])
    joint = np.array([frequencies, 1 - frequencies])[:, :, None] * proportions
    return copies[..., None] * joint / joint.sum(axis=3, keepdims=True)


class TestAdmixture(ModelContract):
    @pytest.fixture
    def case(self):
        genotypes = simulate(37, 150, 3, 1, fst=0.3, missing=0.1).genotypes
        model = model_of(genotypes, 3)
        return Case(
            model, lambda at, _: log_likelihood(genotypes, *unpadded(model, at, genotypes)), None, False
        )


def test_textbook_steps_are_those_of_em():
    genotypes = simulate(45, 70, 6, 2, missing=0.1).genotypes
    model = model_of(genotypes, 6, textbook=True)
    start = model.start(np.random.default_rng(0), 1)
    counted, other = posterior_copies(genotypes, *unpadded(model, start, genotypes))
    proportions, frequencies = unpadded(model, stepped(model, start), genotypes)
    by_person = (counted + other).sum(axis=0)
    assert proportions == pytest.approx(by_person / by_person.sum(axis=1, keepdims=True), abs=1e-5)
    assert frequencies == pytest.approx(counted.sum(axis=1) / (counted + other).sum(axis=1), abs=2e-5)


@settings(max_examples=60)
@given(st.integers(2, 140), st.integers(1, 140), st.integers(1, 7), st.integers(0, 99), st.booleans())
def test_a_newton_step_never_loses_from_anywhere(people, sites, components, seed, rare):
    genotypes = simulate(people, sites, components, seed, fst=0.4, missing=0.2, rare=rare).genotypes
    model, rng = model_of(genotypes, components), np.random.default_rng(seed)
    frequencies = rng.beta(0.2, 0.2, (model.matrix.sites, components)).clip(FLOOR, 1 - FLOOR)
    vector = model.joined(rng.dirichlet(np.full(components, 0.2), people), frequencies)
    values = []
    for _ in range(6):
        values.append(log_likelihood(genotypes, *unpadded(model, vector, genotypes)))
        vector = stepped(model, vector)
    assert np.diff(values).min() > -1e-7


def test_the_fit_is_a_maximum_within_its_bounds():
    """EM multiplies a parameter by its gradient over the multiplier: 1 inside, and no more at a bound."""
    genotypes = simulate(50, 300, 3, 3, fst=0.2).genotypes
    model = model_of(genotypes, 3)
    proportions, frequencies = unpadded(model, fitted(model, restarts=1).parameters[0], genotypes)
    assert (proportions == 0).any() and (frequencies == FLOOR).any()
    probed = proportions + 1e-12
    counted, other = posterior_copies(genotypes, probed, frequencies)
    growth = (counted + other).sum(axis=0) / (2 * (genotypes != NO_CALL).sum(axis=0))[:, None] / probed
    assert growth.max() < 1 + 1e-4 and growth[proportions > 1e-3].min() > 1 - 1e-4
    updated = counted.sum(axis=1) / (counted + other).sum(axis=1)
    assert updated.clip(FLOOR, 1 - FLOOR) == pytest.approx(frequencies, rel=1e-3)
