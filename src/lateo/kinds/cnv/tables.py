"""The tables of a copy-number job."""

import numpy as np
import polars as pl

from lateo.arrays import Floats, Ints
from lateo.columns import Table, crossed, take
from lateo.em.intervals import positive_interval, probability_interval, real_interval
from lateo.kinds.cnv.model import ENTRY, EXIT, LEVEL, NOISE, OUTLIERS, RATES, RESPONSE
from lateo.kinds.cnv.read import Bins
from lateo.kinds.cnv.segments import Segments

_PARAMETERS = {
    "level": (LEVEL, real_interval),
    "response": (RESPONSE, positive_interval),
    "noise": (NOISE, positive_interval),
    "outlier_fraction": (OUTLIERS, probability_interval),
    "entry_rate": (ENTRY, positive_interval),
    "exit_rate": (EXIT, positive_interval),
}
_TYPES = pl.Series(["loss", None, "gain"])


def summarise(estimates: Floats, errors: Floats, spacing: float, freedom: int) -> Floats:
    """(parameter, [estimate, se, ci_low, ci_high]), with rates per megabase."""
    both = np.stack([estimates, errors])
    both[:, RATES] *= 1e6 / spacing
    rows = [[*both[:, place], *limits(*both[:, place])] for place, limits in _PARAMETERS.values()]
    return np.array([*rows, [freedom, np.nan, np.nan, np.nan]])


def parameters_table(labels: Table, summaries: Floats) -> Table:
    values = zip(("estimate", "se", "ci_low", "ci_high"), summaries.reshape(-1, 4).T, strict=True)
    return crossed(labels, {"parameter": [*_PARAMETERS, "degrees_of_freedom"]}) | dict(values)


def segment_tables(data: Bins, samples: list[Segments]) -> dict[str, Table]:
    """`calls`, `segments` and `states`."""

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(own, name) for own in samples])

    observed, direction, copies = joined("bins"), joined("direction"), joined("copy_number")
    lengths = np.concatenate([np.diff(own.edges) for own in samples])
    offsets = lengths.cumsum() - lengths
    first = observed[offsets]
    sample = np.repeat(np.arange(len(samples)), np.diff(data.edges))
    segments: Table = {
        "sample": _names(data.samples, sample[first]),
        "chromosome": _names(data.chromosomes.names, data.chromosome[first]),
        "start": data.start[first],
        "end": np.maximum.reduceat(data.end[observed], offsets),
        "type": _TYPES.gather(direction + 1),
        "copy_number": _whole(copies),
        "bins": lengths,
        "log2": joined("log2"),
        "quality": joined("quality"),
    }

    def by_bin(values: Floats) -> Floats:
        spread = np.full(len(data.row), np.nan)
        spread[observed] = values
        return spread

    copy_number = by_bin(np.repeat(copies, lengths))
    states: Table = {
        "sample": _names(data.samples, sample),
        "row": data.row,
        "chromosome": _names(data.chromosomes.names, data.chromosome),
        "start": data.start,
        "end": data.end,
        "log2": data.log2,
        "segment": _whole(by_bin(np.repeat(np.arange(1, len(lengths) + 1), lengths))),
        "copy_number": _whole(copy_number),
        "probability": np.where(np.isnan(copy_number), np.nan, by_bin(joined("probability"))),
    }
    return {"calls": take(segments, np.flatnonzero(direction)), "segments": segments, "states": states}


def _names(names: list[str], codes: Ints) -> pl.Series:
    return pl.Series(names, dtype=pl.String).gather(codes)


def _whole(values: Floats) -> pl.Series:
    return pl.Series(np.minimum(values, 2**53), nan_to_null=True).cast(pl.Int64)
