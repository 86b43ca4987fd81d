"""Profile-likelihood limits: where the best fit with one frequency held has lost 1.92 log units.

Each limit is a root search that needs several constrained fits. Through the driver those would cost a
small job more than everything else together, so they are compiled here, with its stopping rule.
"""

import numpy as np

from lateo.arrays import Floats
from lateo.em.intervals import Z_95
from lateo.em.kernels import ROUNDING, gain_to_come
from lateo.jit import kernel
from lateo.kinds.alleles.kernels import evaluate
from lateo.kinds.alleles.system import Genotypes

_TOLERANCE, _MOST_STEPS, _MOST_TRIALS, _REVIVED = 1e-9, 20_000, 80, 1e-3


@kernel
def profile_limits(
    best: Floats, maxima: Floats, errors: Floats, counts: Floats, genotypes: Genotypes
) -> Floats:
    """(population, allele, [low, high])"""
    populations, alleles = best.shape
    limits = np.empty((populations, alleles, 2))
    point, gradient = np.empty((1, alleles)), np.empty((1, alleles))
    for block in range(populations):
        genes = 2 * counts[block].sum()
        for allele in range(alleles):
            for end in range(2):
                for other in range(alleles):
                    point[0, other] = best[block, other]
                # The limit lies between `inside` and `outside`, unless the end of the range is itself inside.
                inside, outside, end_tried = best[block, allele], float(end), False
                reach = Z_95 * (errors[block, allele] if errors[block, allele] > 0 else 1 / genes)
                trial = inside + (reach if end else -reach)
                for _ in range(_MOST_TRIALS):
                    if inside == outside or alleles == 1:
                        trial = inside
                        break
                    if not min(inside, outside) < trial < max(inside, outside):
                        trial = (inside + outside) / 2 if end_tried or outside != end else outside
                        end_tried = True
                    value, slope = _hold(point, gradient, allele, trial, counts, block, genes, genotypes)
                    # Newton's method on the root of the deviance, which is nearly straight.
                    root = np.sqrt(max(2 * (maxima[block] - value), 0.0)) if value > -np.inf else np.inf
                    if root < Z_95:
                        inside = trial
                    else:
                        outside = trial
                    trial += (root - Z_95) * root / slope
                    if abs(root - Z_95) < 1e-4 and 0 <= trial <= 1:
                        break
                else:
                    trial = inside
                limits[block, allele, end] = trial
    return limits


@kernel
def _hold(
    point: Floats,
    gradient: Floats,
    held: int,
    value: float,
    counts: Floats,
    block: int,
    genes: float,
    genotypes: Genotypes,
) -> tuple[float, float]:
    """Maximise over the other frequencies in `point`. Returns the log-likelihood and its slope in `value`."""
    alleles = point.shape[1]
    log_likelihood, last_gain, multiplier = -np.inf, np.nan, 0.0
    for _ in range(_MOST_STEPS):
        point[0, held] = rest = 0.0
        for allele in range(alleles):
            rest += point[0, allele]
        for allele in range(alleles):
            point[0, allele] = (1 - value) * (point[0, allele] / rest if rest > 0 else 1 / (alleles - 1))
        point[0, held] = value

        previous, log_likelihood = log_likelihood, evaluate(point, 0, counts, block, genotypes, gradient)
        if log_likelihood == -np.inf:
            break
        multiplier = (genes - value * gradient[0, held]) / (1 - value)
        gain = log_likelihood - previous
        settled = gain_to_come(gain, last_gain, ROUNDING * genes) < _TOLERANCE
        last_gain = gain if gain < np.inf else np.nan
        for allele in range(alleles):
            if allele == held or not multiplier > 0:
                continue
            if point[0, allele] == 0 and gradient[0, allele] > multiplier * (1 + 1e-6):
                # EM cannot leave zero by itself, and the KKT conditions say that this frequency should.
                point[0, allele], settled, last_gain, log_likelihood = (
                    _REVIVED * (1 - value),
                    False,
                    np.nan,
                    -np.inf,
                )
            else:
                point[0, allele] *= gradient[0, allele] / multiplier
        if settled:
            break
    return log_likelihood, gradient[0, held] - multiplier
