"""Whether people's residuals are uncorrelated, as the model says (Garcia-Erill and Albrechtsen 2020).

Two close relatives share theirs. So, more faintly, does a whole population that has no component of its own.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from lateo.arrays import Bools, Floats, Ints
from lateo.compiled.simd import ROW
from lateo.em.runner import spread, tick
from lateo.kinds.ancestry.kernels import Singles
from lateo.kinds.ancestry.matrix import Matrix
from lateo.records import Check

# Common sites, evenly spread: enough to put a second-degree relative over ten standard errors from nothing,
# and more if the people are few.
_FEWEST_SITES, _USUAL_SITES, _USUAL_CALLS = 100, 4096, 1 << 22
_PEOPLE_AT_ONCE = 2048
# Twice the kinship that divides the second degree from the third (Manichaikul et al. 2010).
_CLOSE = 2**-2.5
# Correlation that a person shares with more people than this is a population's, not a family's.
_LARGEST_FAMILY = 10
# A missing component fails the check if it is this unlikely to be chance, and adds this share to the variance
# along its axis. That is about the sum of a member's correlations with the others.
_UNLIKELY, _MATERIAL = 0.001, 0.25
_RUNS = 20  # of neighbouring sites, whose spread gives that chance
_POWER_STEPS = 20  # whose span holds the leading axis well enough to test it
_MOST_PAIRS_CHECKED = 20  # the table `relatives` has all

_BY_PAIR = "residual_correlation"
_RELATIVES_ADVICE = (
    "The table `relatives` lists close relatives. Keep one of each pair, and project the others."
)
_STRUCTURE_ADVICE = "Some people share ancestry that no component stands for. Try more `components`."


class Pairs(NamedTuple):
    first: Ints
    second: Ints
    correlations: Floats


class _Batch(NamedTuple):
    people: Ints
    residuals: Singles
    """(site, person), each person's of length 1."""
    fitted: Floats
    """(person, axis): the directions in which the fit leaves no residual."""

    @property
    def unfitted(self) -> Floats:
        """The share of each person's variance that is left in their residuals."""
        return np.asarray(1 - (self.fitted**2).sum(axis=1)).clip(1e-6)


def check_residuals(
    matrix: Matrix, proportions: Floats, frequencies: Floats, ids: list[str]
) -> tuple[list[Check], Pairs]:
    """No checks if there are too few common sites or people."""
    common = matrix.common_sites
    if len(common) < _FEWEST_SITES or matrix.people < proportions.shape[1] + _LARGEST_FAMILY:
        return [], Pairs(np.arange(0), np.arange(0), np.zeros(0))
    wanted = min(len(common), max(_USUAL_SITES, _USUAL_CALLS // matrix.people))
    sites = common[np.arange(wanted) * len(common) // wanted]
    batches = -(-matrix.people // _PEOPLE_AT_ONCE)

    def batch(index: int) -> _Batch:
        return _residuals(matrix, proportions, frequencies, sites, slice(index, None, batches))

    first = batch(0)
    halves = spread(lambda half: _products(np.array_split(first.residuals, 2)[half]), 2)
    halves[1] += halves[0]
    found = [_related(first, first, halves.pop(), matrix.people)]
    for index in range(1, batches):
        found += _related_to_earlier(batch, index, matrix.people)
    *columns, largest = map(np.hstack, zip(*((*pairs, most) for pairs, most in found), strict=True))
    pairs = Pairs(*(each[np.argsort(-columns[-1], kind="stable")] for each in columns))
    closest = zip(*(each[:_MOST_PAIRS_CHECKED].tolist() for each in pairs), strict=True)
    named = {f"{ids[one]} and {ids[other]}": value for one, other, value in closest}
    checks = [Check(_BY_PAIR, False, value, None, who, _RELATIVES_ADVICE) for who, value in named.items()]
    structure = _structure(first, halves[0], ~np.isin(first.people, pairs.second))
    return [*(checks or [Check(_BY_PAIR, True, float(largest.max()))]), structure], pairs


def _residuals(matrix: Matrix, proportions: Floats, frequencies: Floats, sites: Ints, words: slice) -> _Batch:
    people = np.arange(matrix.tiles.shape[1] * ROW).reshape(-1, ROW)[words].ravel()
    people = people[people < matrix.people]
    own = proportions[people].astype(np.float32)
    axes, sizes, _ = np.linalg.svd(own, full_matrices=False)
    axes, residuals = axes[:, sizes > 1e-3], np.empty((len(sites), len(people)), np.float32)

    def fill(run: int) -> None:
        tick()
        rows = slice(run * len(sites) // _RUNS, (run + 1) * len(sites) // _RUNS)
        low, high = matrix.bits(sites[rows], words)[:, :, : len(people)]
        chances = frequencies[sites[rows]].astype(np.float32) @ own.T
        values = (2 - low - high - 2 * chances) * (low <= high)
        values -= values @ axes @ axes.T * (low <= high)
        residuals[rows] = values / np.sqrt((chances * (1 - chances)).mean(axis=1, keepdims=True))

    spread(fill, _RUNS)
    residuals /= np.sqrt(np.einsum("ji,ji->i", residuals, residuals)).clip(1e-3)
    return _Batch(people, residuals, axes)


def _products(residuals: Singles) -> Singles:
    return residuals.T @ residuals


def _related_to_earlier(
    batch: Callable[[int], _Batch], index: int, everyone: int
) -> list[tuple[Pairs, float]]:
    later = batch(index)

    def compare(other: int) -> tuple[Pairs, float]:
        earlier = later if other == index else batch(other)
        return _related(earlier, later, earlier.residuals.T @ later.residuals, everyone)

    return spread(compare, index + 1)


def _related(one: _Batch, other: _Batch, correlations: Singles, everyone: int) -> tuple[Pairs, float]:
    """Pairs that are close, and stand out from both people's other correlations; and the largest of all."""
    if one is other:
        # Fitting the frequencies makes the people of one ancestry negatively correlated.
        kept = np.sqrt(one.unfitted)
        correlations *= kept
        correlations *= kept[:, None]
        correlations += one.fitted @ one.fitted.T
        np.fill_diagonal(correlations, 0)
    rows, columns = np.divmod(np.flatnonzero(correlations > _CLOSE), correlations.shape[1])
    values, rarest = correlations[rows, columns], np.sqrt(4 * np.log(everyone))
    stands_out = one.people[rows] < other.people[columns] if one is other else np.ones(len(rows), np.bool_)
    for lines, places in (correlations, rows), (correlations.T, columns):
        distinct, which = np.unique(places, return_inverse=True)
        quantiles = [0.16, 0.84, max(0.5, 1 - _LARGEST_FAMILY / lines.shape[1])]
        low, high, shared = np.quantile(lines[distinct], quantiles, axis=1)
        noise = np.maximum((high - low) / 2, len(one.residuals) ** -0.5)
        stands_out &= values > (shared + rarest * noise)[which]
    ends = np.sort([one.people[rows], other.people[columns]], axis=0)[:, stands_out]
    return Pairs(ends[0], ends[1], values[stands_out].astype(float).clip(max=1)), float(correlations.max())


def _structure(batch: _Batch, products: Singles, is_unrelated: Bools) -> Check:
    """The axis along which one half of the genome is most correlated, tested on the other half.

    Linkage and chance make such axes too, but not the same one twice.
    """
    np.fill_diagonal(products, 0)
    axis = np.random.default_rng(0).standard_normal(len(products), np.float32) * is_unrelated
    steps = [axis]
    for _ in range(_POWER_STEPS):
        steps.append((moved := products @ steps[-1] * is_unrelated) / max(np.linalg.norm(moved), 1e-20))
    span = np.linalg.qr(np.transpose(steps).astype(float))[0].astype(np.float32) * is_unrelated[:, None]
    axis = span @ np.linalg.eigh(span.T @ products @ span)[1][:, -1]
    weights = axis**2 / batch.unfitted
    runs = np.array_split(np.array_split(batch.residuals, 2)[1], _RUNS)
    seen, due = np.array([(((run @ axis) ** 2).sum(), (run**2 @ weights).sum()) for run in runs], float).T
    with np.errstate(invalid="ignore", divide="ignore"):
        excess = seen.sum() / due.sum() - 1
        p_value = stdtr(_RUNS - 1, -excess * due.mean() * np.sqrt(_RUNS) / (seen - due).std(ddof=1))
    passed = not (excess > _MATERIAL and p_value < _UNLIKELY)
    return Check("residual_structure", passed, float(excess), float(p_value), None, _STRUCTURE_ADVICE)
