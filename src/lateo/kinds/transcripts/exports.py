"""Results in salmon's and kallisto's formats, and as matrices with a column for each sample."""

import gzip
import json
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from lateo.arrays import Floats
from lateo.errors import InputError
from lateo.formats.tables.write import without_formulas
from lateo.kinds.transcripts.matrix_market import IDS, is_sparse, write_counts, write_ids, write_lines
from lateo.records import PlainResult

_LENGTH = pl.coalesce("length", "effective_length").round().cast(pl.Int64)
_QUANT = {
    "Name": pl.col("transcript_id"),
    "Length": _LENGTH,
    "EffectiveLength": pl.col("effective_length"),
    "TPM": pl.col("tpm"),
    "NumReads": pl.col("count"),
}
_ABUNDANCE = {
    "target_id": pl.col("transcript_id"),
    "length": _LENGTH,
    "eff_length": pl.col("effective_length"),
    "est_counts": pl.col("count"),
    "tpm": pl.col("tpm"),
}
# Of a folder in a zip file, since file systems limit the length of names.
_LONGEST_NAME = 60
_MATRICES = {
    f"{prefix}{name}.tsv": (table, column)
    for prefix, table in (("", "abundance"), ("gene_", "genes"))
    for name, column in (("counts", "count"), ("tpm", "tpm"), ("lengths", "effective_length"))
}


@dataclass(frozen=True)
class _Sample:
    name: str
    result: PlainResult
    index: int

    def part(self, table: pl.DataFrame) -> pl.DataFrame:
        """Every sample has as many rows as the others, one sample after another."""
        if is_sparse(self.result):
            raise InputError("This job's tables are sparse. Use counts.mtx, or fit with `sparse: false`.")
        rows = table.height // self.result.tables["fits"].height
        return table.slice(self.index * rows, rows)

    def table(self, name: str, needs_lengths: bool = True) -> pl.DataFrame:
        if name not in self.result.tables:
            raise InputError(f"Sample {self.name} has no genes. Give its job a `genes` map.")
        table = self.part(self.result.tables[name])
        if needs_lengths and table["effective_length"].has_nulls():
            raise InputError(f"Sample {self.name} has no lengths for this export. Give its job `lengths`.")
        return table

    def replicates(self) -> Floats:
        """(replicate, transcript)"""
        transcripts = self.part(self.result.tables["abundance"]).height
        if "replicates" not in self.result.artifacts:
            return np.empty((0, transcripts))
        counts = self.part(self.result.artifacts["replicates"])["count"]
        return counts.cast(pl.Float64).to_numpy().reshape(-1, transcripts)


def _samples(results: Sequence[PlainResult]) -> list[_Sample]:
    """A job's only sample takes its label, or else its id. Several in one job keep their own names."""
    samples, taken = [], {"transcript_id", "gene_id", *_MATRICES}
    for result in results:
        job, own = result.label or result.job_id, result.tables["fits"]["sample"].to_list()
        for index, name in enumerate(own):
            if len(own) == 1:
                name = result.label or (result.job_id if name == "1" else None) or name
            elif job and len(results) > 1:
                name = f"{job}_{name}"
            samples.append(_Sample(_unique(name, taken), result, index))
    return samples


def _unique(name: str, taken: set[str]) -> str:
    """Letter case does not count, since many file systems ignore it."""
    chosen, number = name, 1
    while chosen.casefold() in taken:
        chosen = f"{name}_{(number := number + 1)}"
    taken.add(chosen.casefold())
    return chosen


def _write(table: pl.DataFrame, file: Path | IO[bytes]) -> None:
    without_formulas(table).write_csv(file, separator="\t")


def _one_sample(columns: dict[str, pl.Expr], results: Sequence[PlainResult], path: Path) -> None:
    if len(samples := _samples(results)) > 1:
        raise InputError(f"This file holds one sample, not {len(samples):,}. Use salmon.zip or counts.tsv.")
    _write(samples[0].table("abundance").select(**columns), path)


def _matrix(name: str, samples: list[_Sample]) -> pl.DataFrame:
    table, column = _MATRICES[name]
    ids = samples[0].table(table, needs_lengths=False)[IDS[table]]
    columns = [ids]
    for sample in samples:
        own = sample.table(table, column != "count").select(ids.name, column)
        if not own[ids.name].equals(ids):
            height, own = own.height, ids.to_frame().join(own, on=ids.name, maintain_order="left")
            if not own.height == height == len(ids):
                raise InputError(
                    f"Samples {samples[0].name} and {sample.name} do not list the same {ids.name}s, so "
                    "they make no matrix. Give their jobs the same transcripts and gene map."
                )
        columns.append(own[column].alias(sample.name))
    return pl.DataFrame(columns)


def _bootstraps(results: Sequence[PlainResult], path: Path) -> None:
    tables = []
    for sample in _samples(results):
        if not len(replicates := sample.replicates()):
            raise InputError(f"Sample {sample.name} has no replicates. Set the option `bootstraps`.")
        ids = sample.table("abundance", needs_lengths=False)["transcript_id"]
        counts = {f"bootstrap_{number}": each for number, each in enumerate(replicates, 1)}
        tables.append(pl.DataFrame({"sample": sample.name, "transcript_id": ids, **counts}))
    _write(pl.concat(tables, how="diagonal"), path)


def _salmon_folder(sample: _Sample) -> Iterator[tuple[str, bytes]]:
    """What tximport reads. Without cmd_info.json it would drop the replicates, and say nothing."""
    quant, replicates = without_formulas(sample.table("abundance").select(**_QUANT)), sample.replicates()
    provenance = sample.result.provenance
    about = {
        "lateo_version": provenance.version,
        "samp_type": "bootstrap" if len(replicates) else "none",
        "num_bootstraps": len(replicates),
        "num_valid_targets": quant.height,
        "num_mapped": round(quant["NumReads"].sum()),
    }
    yield "quant.sf", quant.write_csv(separator="\t").encode()
    yield "cmd_info.json", json.dumps({"auxDir": "aux_info", "lateo": provenance.model_dump()}).encode()
    yield "aux_info/meta_info.json", json.dumps(about).encode()
    if len(replicates):
        names, counts = "\t".join(quant["Name"]) + "\n", replicates.astype("<f8")
        for name, content in ("names.tsv", names.encode()), ("bootstraps", counts.tobytes()):
            yield f"aux_info/bootstrap/{name}.gz", gzip.compress(content, 1, mtime=0)


def _salmon_zip(results: Sequence[PlainResult], path: Path) -> None:
    samples, folders = _samples(results), set(_MATRICES)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for sample in samples:
            plain = re.sub(r"[^\w.+ -]", "_", sample.name)[:_LONGEST_NAME].strip(". ")
            folder = _unique(plain or "sample", folders)
            for name, content in _salmon_folder(sample):
                compression = zipfile.ZIP_STORED if name.endswith(".gz") else None
                archive.writestr(f"{folder}/{name}", content, compression)
        for name, (table, _) in _MATRICES.items():
            if len(samples) > 1 and all(table in result.tables for result in results):
                with archive.open(name, "w", force_zip64=True) as file:
                    _write(_matrix(name, samples), file)


def _one_matrix(name: str, results: Sequence[PlainResult], path: Path) -> None:
    _write(_matrix(name, _samples(results)), path)


def _sample_names(results: Sequence[PlainResult], path: Path) -> None:
    write_lines([sample.name for sample in _samples(results)], path)


def can_write(name: str, results: Sequence[PlainResult]) -> bool:
    if name.startswith("gene_") and not all("genes" in result.tables for result in results):
        return False
    if name.endswith((".mtx", ".txt")):
        return True
    if any(map(is_sparse, results)):
        return False
    if name == "bootstraps.tsv":
        return all("replicates" in result.artifacts for result in results)
    if name in ("quant.sf", "abundance.tsv") and len(_samples(results)) > 1:
        return False
    lengths = (result.scan("abundance").select(pl.col("effective_length").first()) for result in results)
    return name.endswith("counts.tsv") or all(each.collect().item() is not None for each in lengths)


WRITERS: dict[str, Callable[[Sequence[PlainResult], Path], None]] = {
    "quant.sf": partial(_one_sample, _QUANT),
    "abundance.tsv": partial(_one_sample, _ABUNDANCE),
    "salmon.zip": _salmon_zip,
    "bootstraps.tsv": _bootstraps,
    "counts.mtx": partial(write_counts, "abundance"),
    "gene_counts.mtx": partial(write_counts, "genes"),
    "samples.txt": _sample_names,
    "transcript_ids.txt": partial(write_ids, "abundance"),
    "gene_ids.txt": partial(write_ids, "genes"),
    **{name: partial(_one_matrix, name) for name in _MATRICES},
}
