"""Every form of mixture under the driver's contract."""

import numpy as np
import pytest
from scipy.special import expit

from lateo.em.runner import Runner
from lateo.formats.source import Source
from lateo.kinds import get_kind
from tests.contract import Case, ModelContract, fitted
from tests.kinds.mixture import named_twin

ROWS = 140


def simulated():
    rng = np.random.default_rng(0)
    dose = rng.normal(20, 2, ROWS)
    second = rng.random(ROWS) < expit(dose - 20)
    a, b = (rng.normal(size=(ROWS, 2)) @ [[1, 0.5], [0, 2]] + 4 * second[:, None]).T
    stretch = rng.chisquare(3, ROWS) ** -0.5

    def gaps(values):
        return [None if rng.random() < 0.1 else value for value in values.tolist()]

    return {
        "dose": dose.tolist(),
        "a": a.tolist(),
        "b": gaps(b),
        "c": (a + np.where(second, 1, -1) * (dose - 19)).tolist(),
        "heavy": (stretch * (a - 4 * second) + 6 * second).tolist(),
        "heavy_2": gaps(stretch * (b - 4 * second)),
        "low": [f"<{-0.5}" if value < -0.5 else f">{4.8}" if value > 4.8 else value for value in a.tolist()],
        "low_2": [f"<{-1}" if value < -1 else value for value in b.tolist()],
        "count": gaps(rng.poisson(2 + 6 * second)),
        "bursts": gaps(rng.negative_binomial(2, np.where(second, 0.1, 0.3)) * (rng.random(ROWS) < 0.6)),
        "zeros": gaps(rng.poisson(3 + 4 * second) * (rng.random(ROWS) < 0.7)),
        "word": gaps(np.array(["x", "y", "z"])[rng.binomial(2, 0.35 + 0.3 * second)]),
        "known": [int(each) if row % 5 == 0 else None for row, each in enumerate(second)],
    }


TABLE = simulated()
FORMS = {
    "student_t": {"columns": ["heavy", "heavy_2"], "types": "student_t"},
    "student_t, tied": {"columns": ["heavy"], "types": "student_t", "covariance": "tied"},
    "censored": {"columns": ["low", "b"]},
    "censored twice, diagonal": {"columns": ["low", "low_2"], "covariance": "diag"},
    "regression": {"columns": ["c", "b"], "predictors": ["dose"]},
    "regression, censored": {"columns": ["low"], "predictors": ["dose"], "covariance": "tied"},
    "regression, student_t": {"columns": ["heavy"], "predictors": ["dose"], "types": "student_t"},
    "mixed": {"columns": ["a", "count", "word"], "types": {"count": "poisson"}},
    "zero-inflated": {
        "columns": ["a", "zeros", "bursts"],
        "types": {"zeros": "zero_inflated_poisson", "bursts": "zero_inflated_negative_binomial"},
    },
    "covariates": {"columns": ["a"], "covariates": ["dose"]},
    "labels": {"columns": ["a"], "label_column": "known"},
    "noise": {"columns": ["heavy"], "noise": True},
}


def case_of(options):
    kind, records = (
        get_kind("mixture"),
        [dict(zip(TABLE, row, strict=True)) for row in zip(*TABLE.values(), strict=True)],
    )
    options = kind.options(**{"components": 2, "covariance": "full"} | options)
    model = (
        kind.computation.read({"data": Source("data", records)}, options, Runner(1))
        .task.task.candidates[0]
        .model
    )
    noise = np.full(ROWS, -np.log(np.ptp(TABLE["heavy"]))) if options.noise else None

    def objective(vector, dataset=0):
        named, labels = named_twin.by_name(model, vector), options.label_column and TABLE["known"]
        return named_twin.log_likelihood(TABLE, named, 2, options.covariates, labels, noise)

    return Case(model, objective)


class TestForms(ModelContract):
    @pytest.fixture(params=FORMS)
    def case(self, request):
        return case_of(FORMS[request.param])


def test_correlated_cells_that_are_censored_together_get_nearly_their_exact_chance():
    case = case_of({"columns": ["low", "low_2"]})
    assert (
        sum(
            isinstance(a, str) and isinstance(b, str)
            for a, b in zip(TABLE["low"], TABLE["low_2"], strict=True)
        )
        > 5
    )
    fit = fitted(case.model)
    assert {each.stop_reason for each in fit.history} <= {"converged", "screened_out"}
    assert fit.objective[0] == pytest.approx(case.objective(fit.parameters[0]), abs=0.005)
