"""Warnings about a job's estimates."""

import numpy as np
import polars as pl

from lateo.formats.tables.cells import listed
from lateo.kinds.transcripts.experiment import Experiment
from lateo.present.prose.words import counted
from lateo.records import Notice


def cautions(data: Experiment, abundance: pl.DataFrame) -> list[Notice]:
    flag, expressed = pl.col("flag"), pl.col("count") > 0
    marks = {"tied": flag == "tied", "flat": flag == "not_identified", "too_short": pl.col("tpm") == 0}
    tied, flat, too_short = abundance.select(
        **{name: (mark & expressed).sum() for name, mark in marks.items()}
    ).row(0)
    empty = [data.sample_names[each] for each in np.flatnonzero(data.reads == 0).tolist()]
    totals = "their genes' totals" if data.sparse else "their totals, from the `groups` table"
    findings = [
        (
            "empty_samples",
            len(empty),
            f"There are no reads in {counted(len(empty), 'sample')}: {listed(empty)}. Their counts are 0.",
        ),
        (
            "zero_effective_length",
            too_short,
            f"Some reads fit only {counted(too_short, 'transcript')} with an effective length of 0. They are "
            "counted, but the TPM is given as 0.",
        ),
        (
            "transcripts_tied",
            tied,
            f"{tied:,} counts are even shares among transcripts that the reads cannot tell apart. Quote "
            f"{totals}.",
        ),
        (
            "not_identified",
            flat,
            f"The reads do not determine {flat:,} counts: other mixtures of isoforms fit as well. They are "
            "flagged `not_identified` and have no standard error.",
        ),
        (
            "no_lengths",
            np.isnan(data.runs[0].effective_length[0]),
            "TPM is unknown without effective lengths. Give salmon's quant.sf as `lengths`.",
        ),
    ]
    return [Notice(code=code, message=message) for code, found, message in findings if found]
