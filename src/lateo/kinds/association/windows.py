"""The score test in each window along the loci."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lateo.arrays import Floats
from lateo.columns import Table
from lateo.em.runner import Runner
from lateo.em.settings import Settings
from lateo.errors import InputError
from lateo.formats.genotypes.calls import Genotypes, Locus
from lateo.kinds.association.design import Design
from lateo.kinds.association.read import Study
from lateo.kinds.association.scores import Extremes, adjusted
from lateo.kinds.association.stretches import widened, windows_in

# A test is valid whatever the frequencies, so a window's search may be short.
_RESTARTS, _TOLERANCE = 2, 1e-4
_STREAM = 1


class _Window(NamedTuple):
    first: Locus
    last: Locus
    statistic: float = np.nan
    df: int = 0
    p_value: float = np.nan
    surprise: float = 0.0
    haplotype: str | None = None


@dataclass(frozen=True)
class Scan:
    table: Table
    extremes: Extremes
    best: Genotypes
    """All samples, at the loci of the window with the least p-value."""


def scan(
    study: Study, design: Design, width: int, shuffles: Floats, settings: Settings, runner: Runner
) -> Scan:
    places = [windows_in(each, width) for each in study.stretches]
    briefly = replace(settings, restarts=_RESTARTS, tolerance=_TOLERANCE, exact_zeros=False)

    def part(stretch: int) -> tuple[list[_Window], Floats]:
        units = design.genotypes(widened(study.stretches[stretch]))
        windows, extremes = [], np.zeros((2, shuffles.shape[1]))
        for number, loci in enumerate(places[stretch]):
            found = design.score(units.at(loci), briefly.aside(_STREAM, stretch, number), runner)
            ends = units.loci[loci[0]], units.loci[loci[-1]]
            if not found or not found[1].df:
                windows.append(_Window(*ends))
                continue
            phasing, scores = found
            extremes = np.maximum(extremes, scores.extremes(shuffles))
            surprise = scores.surprises(scores.totals[:, None])[0][0]
            (name,) = phasing.genotypes.names(
                phasing.haplotypes[scores.haplotypes[[np.abs(scores.z).argmax()]]]
            )
            windows.append(_Window(*ends, scores.statistic, scores.df, scores.p_value, surprise, name))
        return windows, extremes

    parts = runner.round("testing windows", part, len(places), study.seconds, sum(map(len, places)))
    windows = [window for own, _ in parts for window in own]
    extremes = Extremes(*np.max([own for _, own in parts], axis=0))
    statistics, df, p_values, surprises = np.array([window[2:6] for window in windows]).T
    if not df.any():
        raise InputError(
            "window: No window has two haplotypes that are common enough to compare.", "/options/window"
        )
    best = int(np.lexsort([-statistics, p_values])[0])
    stretch, loci = [(stretch, loci) for stretch, own in enumerate(places) for loci in own][best]
    table: Table = {
        "window": np.arange(1, len(windows) + 1),
        "chromosome": [each.first.chromosome for each in windows],
        "start": [each.first.position for each in windows],
        "end": [each.last.position for each in windows],
        "first_locus": [each.first.name for each in windows],
        "last_locus": [each.last.name for each in windows],
        "statistic": statistics,
        "df": df.astype(np.int64),
        "p_value": p_values,
        "adjusted_p_value": np.where(df > 0, adjusted(surprises, extremes.together), np.nan),
        "haplotype": [each.haplotype for each in windows],
        "chosen": np.arange(len(windows)) == best,
    }
    return Scan(table, extremes, widened(study.stretches[stretch].at(loci)))
