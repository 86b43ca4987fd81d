"""One sample's tables."""

import numpy as np
import polars as pl

from lateo.arrays import Floats, Ints
from lateo.columns import Table, to_frame
from lateo.kinds.transcripts.annotation import Genes
from lateo.kinds.transcripts.read import Experiment
from lateo.kinds.transcripts.totals import FLAGS, Totals

_FLAG_NAMES = pl.Series([*FLAGS, None], dtype=pl.String)


def sample_tables(data: Experiment, sample: int, totals: Totals) -> dict[str, pl.DataFrame]:
    names, genes = data.classes.transcripts.text, data.genes
    group = _groups(totals)
    estimates = totals.of(np.arange(len(names)), len(names))
    tables: dict[str, Table] = {
        "abundance": {
            "transcript_id": names,
            **({"gene_id": genes.names[genes.of_transcript]} if genes else {}),
            "length": data.length,
            "effective_length": data.effective_length,
            **estimates,
            "group": pl.Series(np.where(group < 0, np.nan, group + 1), nan_to_null=True).cast(pl.Int64),
        }
    }
    if genes:
        tables["genes"] = _genes(data, genes, np.asarray(estimates["tpm"], float), totals)
    tables["groups"] = _group_members(names, group) | totals.of(group, group.max() + 1)
    label = pl.lit(data.classes.samples[sample]).alias("sample")
    return {
        name: to_frame(table | {"flag": _FLAG_NAMES[table["flag"]]}).select(label, pl.exclude("flag"), "flag")
        for name, table in tables.items()
    }


def _groups(totals: Totals) -> Ints:
    """Each transcript's group, from 0, or -1."""
    columns = totals.model.columns
    shared = np.append(columns.copies > 1, False)
    return np.where(shared, shared.cumsum() - 1, -1)[columns.of_transcript]


def _group_members(names: pl.Series, group: Ints) -> Table:
    members = pl.DataFrame({"group": group + 1, "transcript_ids": names}).filter(pl.col("group") > 0)
    listed = members.group_by("group").agg(pl.col("transcript_ids").str.join(",")).sort("group")
    return dict(listed.to_dict())


def _genes(data: Experiment, genes: Genes, tpm: Floats, totals: Totals) -> Table:
    """Lengths are means weighted by TPM, as in tximport, or plain means for a gene with no reads."""
    gene = genes.of_transcript
    weights = np.where(np.bincount(gene, tpm)[gene] > 0, tpm, 1)
    weights /= np.bincount(gene, weights)[gene]
    return {
        "gene_id": genes.names,
        "transcripts": np.bincount(gene),
        "length": np.bincount(gene, weights * data.length),
        "effective_length": np.bincount(gene, weights * data.effective_length),
        **totals.of(gene, len(genes.names)),
    }
