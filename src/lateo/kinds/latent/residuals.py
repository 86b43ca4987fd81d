"""Checks of a fit by its quantile residuals (Dunn and Smyth 1996).

Each row is given a component drawn from its posterior. If the model is right, every cell's place in that
component is uniform. With enough rows any test rejects, so a check fails only if the misfit is also large.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, chdtrc, log_ndtr, ndtr, ndtri

from lateo.arrays import Floats
from lateo.columns import Table
from lateo.formats.tables.cells import quoted
from lateo.formats.variables import COUNTS, Variable
from lateo.records import Check

MOST_ROWS = 20_000
"""In so many, any misfit that is large enough to fail is significant too."""
_FALSE_ALARMS = 0.03  # shared among all of a fit's checks
_FEWEST_CELLS = 8  # for Anderson and Darling's p-value
# The largest misfits that pass. `shape` is Anderson and Darling's statistic for one row: a skewness of 0.6
# has about this much, and so has Student's t on 6 degrees of freedom. `spread` is a ratio of variances,
# `outliers` their share of the variance, and `independence` a correlation.
_SHAPE, _SPREAD, _OUTLIERS, _INDEPENDENCE = 0.004, 1.5, 0.05, 0.1
# What chance may add to that statistic in all the rows, so that a small table must be clearly off.
_SHAPE_BY_CHANCE = 2
# A pile is this share of the cells, lying so many times closer together than they should.
_PILE, _CROWDING = 0.05, 4
_RAREST, _ROUNDING = 1e-300, 1e-16
# A figure's points for each column, and its columns.
_QUANTILES_KEPT, _COLUMNS_KEPT = 300, 10


class Subject(NamedTuple):
    name: str
    is_ordered: bool
    """Categories have no shape or spread."""
    is_correlated: bool = False
    """The model lets it correlate with the others that are so marked."""


class _Test(NamedTuple):
    check: str
    subject: str
    statistic: float
    p_value: float
    is_large: bool
    partner: str = ""


@dataclass(frozen=True)
class Residuals:
    subjects: Sequence[Subject]
    bounds: Floats
    """As `Family.cumulative` gives them."""
    tails: Floats
    """As `Family.tail_probability` gives them."""
    rng: np.random.Generator

    def checks(self, advice: Mapping[str, str]) -> list[Check]:
        """`advice` is by check. In it, `{column}` and `{partner}` name the columns."""
        tests = [*self._by_column(), *self._outliers(), *self._independence()]
        return [
            Check(
                test.check,
                not (test.is_large and test.p_value < _FALSE_ALARMS / len(tests)),
                test.statistic,
                test.p_value,
                test.subject,
                advice[test.check].format(column=quoted(test.subject), partner=quoted(test.partner)),
            )
            for test in tests
        ]

    def farthest(self) -> list[str]:
        """Each row's most extreme column."""
        nearness = np.nan_to_num(np.minimum(self.bounds[1], 1 - self.bounds[0]), nan=1)
        return [self.subjects[at].name for at in nearness.argmin(axis=0)]

    def quantiles(self) -> Table:
        """For a figure: the worst columns' residuals beside a Gaussian's, with all that lie in the tails."""
        worst = sorted(self._scores.items(), key=lambda each: -self._shapes[each[0]])[:_COLUMNS_KEPT]
        names, expected, observed = list[str](), [np.empty(0)], [np.empty(0)]
        for name, scores in worst:
            reach = -ndtri(0.5 / len(scores))
            ranks = np.unique((ndtr(np.linspace(-reach, reach, _QUANTILES_KEPT)) * len(scores)).astype(int))
            names += [name] * len(ranks)
            expected.append(ndtri((ranks + 0.5) / len(scores)))
            observed.append(scores[ranks])
        return {"column": names, "expected": np.concatenate(expected), "observed": np.concatenate(observed)}

    @cached_property
    def _scores(self) -> dict[str, Floats]:
        """Each ordered column's residuals as sorted normal scores."""
        below, up_to = self.bounds
        places = np.sort(
            (below + self.rng.random(below.shape) * (up_to - below)).clip(_ROUNDING, 1 - _ROUNDING)
        )
        return {
            subject.name: ndtri(seen)
            for subject, own in zip(self.subjects, places, strict=True)
            if subject.is_ordered and len(seen := own[own == own]) >= _FEWEST_CELLS
        }

    @cached_property
    def _shapes(self) -> dict[str, float]:
        return {name: _anderson_darling(scores) for name, scores in self._scores.items()}

    def _by_column(self) -> Iterator[_Test]:
        for name, scores in self._scores.items():
            rows, shape, spread = len(scores), self._shapes[name], float(scores @ scores) / len(scores)
            p_value, is_large = _anderson_darling_p(shape, rows), shape > _SHAPE * rows + _SHAPE_BY_CHANCE
            if (pile_p := _pile_p(scores)) < _FALSE_ALARMS / rows:
                p_value, is_large = min(p_value, pile_p), True
            yield _Test("shape", name, shape / rows, p_value, is_large)
            above = float(chdtrc(rows, rows * spread))
            yield _Test("spread", name, spread, 2 * min(above, 1 - above), not 1 / _SPREAD < spread < _SPREAD)

    def _outliers(self) -> Iterator[_Test]:
        if self._scores:
            rows, worst = len(self.tails), int(self.tails.argmin())
            far = ndtri(np.maximum(self.tails[self.tails < _FALSE_ALARMS / rows], _RAREST) / 2)
            share = float(far @ far) / (rows * len(self._scores))
            column = Residuals(self.subjects, self.bounds[:, :, [worst]], self.tails, self.rng).farthest()[0]
            yield _Test("outliers", column, share, min(float(rows * self.tails[worst]), 1), share > _OUTLIERS)

    def _independence(self) -> Iterator[_Test]:
        """Each column beside the worst of those that the model takes it to be independent of."""
        names, _, correlated = map(np.array, zip(*self.subjects, strict=True))
        tested = (names != names[:, None]) & ~np.outer(correlated, correlated)
        if not tested.any():
            return
        # The middle of a cell's range has the mean ½ in every component.
        centred = np.nan_to_num(self.bounds.mean(axis=0) - 0.5)
        products, squares = centred @ centred.T, centred**2
        with np.errstate(invalid="ignore", divide="ignore"):
            scores = np.nan_to_num(np.abs(products) / np.sqrt(squares @ squares.T)) * tested
            correlations = np.nan_to_num(
                products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
            )
        for a in np.flatnonzero(tested.any(axis=1)):
            b = np.where(tested[a], scores[a], -1).argmax()
            p_value, size = (
                min(float(2 * ndtr(-scores[a, b]) * tested[a].sum()), 1),
                float(correlations[a, b]),
            )
            yield _Test(
                "independence", str(names[a]), size, p_value, abs(size) > _INDEPENDENCE, str(names[b])
            )


def unrounded(variable: Variable, kind: str, rng: np.random.Generator) -> Variable:
    """Ties would fail any continuous model, so each exact value is put anywhere within its rounding."""
    values, coding = variable.values, variable.coding
    if kind in (*COUNTS, "categorical"):
        return variable
    exact = ~np.isin(values, coding.piles) & (True if variable.sides is None else variable.sides == 0)
    step = np.minimum(coding.step, np.abs(values)) if kind in ("lognormal", "gamma") else coding.step
    return replace(variable, values=values + exact * step * (rng.random(len(values)) - 0.5))


def _pile_p(ascending: Floats) -> float:
    """The chance of the most crowded run of cells, as at a floor; 1 if it is no pile."""
    places, rows = ndtr(ascending), len(ascending)
    run = max(round(_PILE * rows), _FEWEST_CELLS - 1)
    width = (places[run:] - places[:-run]).min()
    return min(float(rows * betainc(run, rows - run + 1, width)), 1) if width * _CROWDING < run / rows else 1


def _anderson_darling(ascending: Floats) -> float:
    """Against a Gaussian of any mean and SD."""
    scores, rows = (ascending - ascending.mean()) / max(ascending.std(), _ROUNDING), len(ascending)
    return float(-rows - (2 * np.arange(rows) + 1) @ (log_ndtr(scores) + log_ndtr(-scores[::-1])) / rows)


def _anderson_darling_p(statistic: float, rows: int) -> float:
    """By the curves of D'Agostino and Stephens (1986). The last of them turns upward past 150."""
    a = min(statistic * (1 + 0.75 / rows + 2.25 / rows**2), 150)
    if a < 0.2:
        return float(1 - np.exp(-13.436 + 101.14 * a - 223.73 * a**2))
    if a < 0.34:
        return float(1 - np.exp(-8.318 + 42.796 * a - 59.938 * a**2))
    return float(np.exp(0.9177 - 4.279 * a - 1.38 * a**2 if a < 0.6 else 1.2937 - 5.709 * a + 0.0186 * a**2))
