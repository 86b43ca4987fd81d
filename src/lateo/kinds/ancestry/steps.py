"""One step for the frequencies, or for the proportions, with the others held. None lowers the likelihood."""

import numpy as np

from lateo.arrays import Floats
from lateo.kinds.ancestry import kernels
from lateo.kinds.ancestry.kernels import Singles
from lateo.kinds.ancestry.matrix import FLOOR, Matrix, Terms, from_lanes, in_lanes

# Smaller proportions are what single precision leaves of a step to zero.
_LEAST_PROPORTION = 1e-8


def on_simplex(proportions: Floats) -> Floats:
    kept = np.where(proportions < _LEAST_PROPORTION, 0, proportions)
    return np.asarray(kept / kept.sum(axis=1, keepdims=True))


def within_bounds(frequencies: Floats) -> Floats:
    return frequencies.clip(FLOOR, 1 - FLOOR)


def newton_frequencies(matrix: Matrix, proportions: Floats, frequencies: Floats, out: Floats) -> None:
    terms = Terms.newton(proportions.shape[1])

    def stepped(sums: Singles, own: Floats) -> Floats:
        return within_bounds(own + _newton_step(terms, sums, own, False))

    matrix.by_site(terms, proportions, frequencies, proportions, stepped, out)


def newton_proportions(matrix: Matrix, proportions: Floats, frequencies: Floats) -> Floats:
    terms = Terms.newton(proportions.shape[1])
    # Proportions sum to 1, so only differences matter. Single precision would lose them beside the rest.
    sums = matrix.by_person(
        terms, proportions, frequencies, lambda sites: frequencies[sites] - frequencies[sites, :1]
    )
    return on_simplex(proportions + _newton_step(terms, sums, proportions, True))


def _newton_step(terms: Terms, sums: Singles, own: Floats, are_proportions: bool) -> Floats:
    lanes = in_lanes(own)
    steps, room = kernels.aligned(len(lanes)), kernels.aligned(terms.columns)
    floor = 0.0 if are_proportions else FLOOR
    kernels.newton_steps(sums, terms.places, lanes, floor, are_proportions, room, steps)
    return from_lanes(steps, len(own))


def em_frequencies(matrix: Matrix, proportions: Floats, frequencies: Floats, out: Floats) -> None:
    terms = Terms.em(proportions.shape[1])

    def stepped(sums: Singles, own: Floats) -> Floats:
        counted, other = _em_sums(terms, sums, len(own))
        copies = own * counted + (1 - own) * other
        return within_bounds(np.divide(own * counted, copies, out=own.copy(), where=copies > 0))

    matrix.by_site(terms, proportions, frequencies, proportions, stepped, out)


def em_proportions(matrix: Matrix, proportions: Floats, frequencies: Floats) -> Floats:
    count = proportions.shape[1]
    terms = Terms.em(count + 1)
    sums = matrix.by_person(
        terms, proportions, frequencies, lambda sites: np.insert(frequencies[sites], count, 1, axis=1)
    )
    counted, other = _em_sums(terms, sums, matrix.people)
    copies = proportions * (counted[:, :count] + other[:, count:] - other[:, :count])
    totals = copies.sum(axis=1, keepdims=True)
    return on_simplex(np.divide(copies, totals, out=proportions.copy(), where=totals > 0))


def _em_sums(terms: Terms, sums: Singles, count: int) -> tuple[Floats, Floats]:
    """Weighted by copies over chance: of the counted allele, and of the other."""
    values = from_lanes(sums, count)
    counted = values[:, terms.first_order :][:, : terms.columns]
    return counted, counted - values[:, : terms.columns]
