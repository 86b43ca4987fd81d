"""The tables of a copy-number job."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lateo.arrays import Floats
from lateo.columns import Table, crossed, take
from lateo.em.intervals import Summary
from lateo.kinds.cnv.bins import Bins
from lateo.kinds.cnv.sample import Sample
from lateo.kinds.cnv.segments import TYPES, Segments


def sample_tables(data: Bins, labels: Table, samples: list[Sample]) -> dict[str, Table]:
    """`parameters`, `solutions` and `samples`."""
    columns = np.array([list(own.estimates.values()) for own in samples]).reshape(-1, len(Summary._fields)).T
    parameters = crossed(labels, {"parameter": list(samples[0].estimates)})
    solutions = [each for own in samples for each in own.solutions]
    counts = [len(own.solutions) for own in samples]
    listed = {
        name: np.array([getattr(each, name) for each in solutions], np.float64)
        for name in ("purity", "ploidy", "objective", "probability")
    }
    chosen = np.array([rank == 0 for count in counts for rank in range(count)], np.bool_)
    about: Table = {
        "purity": np.array([own.estimates["purity"][0] for own in samples]),
        "ploidy": np.array([own.estimates["ploidy"][0] for own in samples]),
        "sex": pl.Series([own.karyotype.sex for own in samples], dtype=pl.String),
        "sex_inferred": np.array([own.karyotype.is_inferred for own in samples]),
        "corrected_for": pl.Series(
            [" and ".join(data.covariates).replace("gc", "GC content") or None] * len(samples),
            dtype=pl.String,
        ),
        "waves": np.array([own.wave_height for own in samples]),
        "platform": pl.Series([own.platform for own in samples], dtype=pl.String),
        "detection_limit": np.array([own.detection_limit for own in samples]),
    }
    return {
        "parameters": parameters | dict(zip(Summary._fields, columns, strict=True)),
        "solutions": take(labels, np.repeat(np.arange(len(samples)), counts)) | listed | {"chosen": chosen},
        "samples": labels | about,
    }


def segment_tables(data: Bins, samples: list[Segments]) -> dict[str, Table]:
    """`calls`, `segments` and `states`."""

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(own, name) for own in samples])

    def by_bin(values: Floats) -> Floats:
        spread = np.full(len(data.row), np.nan)
        spread[observed] = values
        return spread

    observed, types, copies, minors = map(joined, ("bins", "type", "copy_number", "minor_copy_number"))
    lengths = np.concatenate([np.diff(own.edges) for own in samples])
    offsets = lengths.cumsum() - lengths
    first = observed[offsets]
    sample = np.repeat(np.arange(len(samples), dtype=np.uint32), np.diff(data.edges))
    segments: Table = {
        "sample": _names(data.samples, sample[first]),
        "chromosome": _names(data.chromosomes.names, data.chromosome[first]),
        "start": data.start[first],
        "end": np.maximum.reduceat(data.end[observed], offsets),
        "type": pl.Series(TYPES, dtype=pl.String).gather(types),
        "copy_number": _whole(copies),
        "bins": lengths,
        "log2": joined("log2"),
        "quality": joined("quality"),
        "minor_copy_number": _whole(minors),
        "cell_fraction": joined("cell_fraction"),
    }

    # A bin without a value is in no segment.
    segment, probability = np.zeros(len(data.row), np.int64), by_bin(joined("probability"))
    segment[observed] = np.repeat(np.arange(1, len(lengths) + 1), lengths)
    probability[np.r_[True, np.isnan(copies)][segment]] = np.nan
    states: Table = {
        "sample": _names(data.samples, sample),
        "row": data.row,
        "chromosome": _names(data.chromosomes.names, data.chromosome),
        "start": data.start,
        "end": data.end,
        "log2": by_bin(joined("bin_log2")) if data.covariates else data.log2,
        "segment": _whole(np.r_[np.nan, 1 : len(lengths) + 1]).gather(segment),
        "copy_number": _whole(np.r_[np.nan, copies]).gather(segment),
        "probability": probability,
        "minor_copy_number": _whole(np.r_[np.nan, minors]).gather(segment),
    }
    if any(own.bin_baf is not None for own in samples):
        fractions = [
            np.full(len(own.bins), np.nan) if own.bin_baf is None else own.bin_baf for own in samples
        ]
        states["minor_allele_fraction"] = by_bin(np.concatenate(fractions))
    return {"calls": take(segments, np.flatnonzero(types)), "segments": segments, "states": states}


def _names(names: list[str], codes: NDArray[np.integer]) -> pl.Series:
    return pl.Series(names, dtype=pl.String).gather(codes)


def _whole(values: Floats) -> pl.Series:
    return pl.Series(np.minimum(values, 2**53), nan_to_null=True).cast(pl.Int64)
