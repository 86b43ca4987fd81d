"""The rows of the table `tests`, and the permutations behind those p-values that allow for the others."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from lateo.arrays import Floats
from lateo.em.runner import Runner
from lateo.em.settings import Draw, Settings
from lateo.kinds.association.design import Design
from lateo.kinds.association.phasing import Phasing
from lateo.kinds.association.scores import Extremes, Scores, adjusted

_CELLS_A_BATCH = 500_000  # units × permutations, which stay in cache
_SECONDS_A_CELL = 1.5e-8


class Test(NamedTuple):
    test: str
    term: str | None
    statistic: float
    df: int | None
    p_value: float
    adjusted_p_value: float = np.nan
    z: float = np.nan


def _batches(design: Design, count: int) -> list[int]:
    size = max(_CELLS_A_BATCH // design.units, 1)
    return [min(size, count - first) for first in range(0, max(count, 1), size)]


def all_shuffles(design: Design, count: int, settings: Settings) -> Floats:
    batches = enumerate(_batches(design, count))
    return np.hstack([design.shuffles(settings.rng(Draw.PERMUTATION, at), size) for at, size in batches])


def permute(design: Design, scores: Scores, count: int, settings: Settings, runner: Runner) -> Extremes:
    batches = _batches(design, count)

    def part(batch: int) -> Floats:
        return np.array(
            scores.extremes(design.shuffles(settings.rng(Draw.PERMUTATION, batch), batches[batch]))
        )

    seconds = _SECONDS_A_CELL * design.units * count
    return Extremes(*np.hstack(runner.round("permuting", part, len(batches), seconds, count)))


def score_tests(design: Design, phasing: Phasing, scores: Scores, extremes: Extremes) -> list[Test]:
    """Of all haplotypes together, and then of each against the rest."""
    if not scores.df:
        return []
    together, each = scores.surprises(scores.totals[:, None])
    overall, names = adjusted(together, extremes.together)[0], phasing.names(phasing.common)
    return [
        Test(design.tests[0], None, scores.statistic, scores.df, scores.p_value, overall),
        *(
            Test(design.tests[1], names[place], z**2, 1, chdtrc(1, z**2), p_value, z)
            for place, z, p_value in zip(
                scores.haplotypes, scores.z, adjusted(each[:, 0], extremes.single), strict=True
            )
        ),
    ]


def max_score(tests: list[Test]) -> Test:
    largest = max(tests[1:], key=lambda each: round(each.statistic, 6))
    return largest._replace(test="max_score", df=None, p_value=largest.adjusted_p_value)
