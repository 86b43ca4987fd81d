"""Transcript abundances in words."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from lateo.kinds.transcripts.matrix_market import ids_of, is_sparse
from lateo.kinds.transcripts.schema import SPARSE_PRIOR
from lateo.present.prose.methods import resamples, search, software, warned
from lateo.present.prose.references import BRAY, DEMPSTER, LI_DEWEY, PATRO
from lateo.present.prose.words import counted, interval, scientific
from lateo.records import PlainResult


def headline(result: PlainResult) -> str:
    fits = result.tables["fits"]
    reads = f"{fits['reads'].sum():,.0f} reads"
    transcripts = counted(len(ids_of(result, "abundance")), "transcript")
    if fits.height > 1:
        return f"{reads} in {fits.height:,} samples were shared among {transcripts}."
    expressed = result.tables["abundance"].filter(pl.col("count") > 0)
    top = expressed.sort("tpm", "count", descending=True, maintain_order=True).row(0, named=True)
    lead = f"{reads} were shared among {expressed.height:,} of {transcripts}"
    if expressed["se"].count() and not warned(result, "variational_errors"):
        lead += f", {expressed['flag'].null_count():,} of them well measured"
    tpm = "" if top["tpm"] is None else f"{top['tpm']:,.0f} TPM from "
    return (
        f"{lead}. The most abundant is {top['transcript_id']}, with {tpm}{top['count']:,.0f} reads"
        f"{'' if is_sparse(result) else interval(top, ',.0f')}."
    )


def methods(result: PlainResult) -> str:
    return " ".join([*_estimation(result), *_uncertainty(result)])


def _estimation(result: PlainResult) -> Iterator[str]:
    options, fit = result.provenance.options, result.fit
    how = f"maximum likelihood ({LI_DEWEY}; {BRAY}), using the EM algorithm ({DEMPSTER})"
    steps = "blockwise Newton steps"
    if fit.method == "vb":
        prior = options["prior"]["concentration"]
        how = f"variational Bayesian EM ({PATRO}), under a Dirichlet prior of {prior:g} reads per transcript"
        steps = "longer steps, each kept only if it raised the ELBO"
    yield (
        f"Transcript abundances were estimated from equivalence classes of reads with {software(result)}, "
        f"by {how}."
    )
    if "library" in result.tables:
        yield from _alignments(result.tables["library"].row(0, named=True))
    if warned(result, "bias_restored"):
        yield "The weights were rescaled to salmon's bias-corrected effective lengths."
    if not options["length_correction"]:
        yield "Every effective length was taken to be 1."
    elif mean := options.get("fragment_mean"):
        sd = options["fragment_sd"]
        yield f"Effective lengths are for normal fragment lengths of mean {mean:g} and SD {sd:g}."
    elif "library" in result.tables:
        mean, sd = result.tables["library"].select("fragment_mean", "fragment_sd").row(0)
        yield f"Effective lengths come from uniquely placed pairs, of {mean:.0f} bases (SD {sd:.0f})."
    if _starts_by_search(result):
        yield "A stepwise search for the expressed transcripts that raise the ELBO gave the start."
    yield search(result, f"Iterations were accelerated by {steps}.")
    if fit.optimality_gap is not None:
        gap = scientific(fit.optimality_gap)
        yield f"A duality bound placed the log-likelihood within {gap} of its maximum."
    if warned(result, "transcripts_tied"):
        yield "Transcripts that the reads cannot tell apart share their total evenly."
    if "genes" in result.tables:
        yield "Gene abundances are sums over transcripts."


def _alignments(library: dict[str, Any]) -> Iterator[str]:
    evidence = "its score"
    if library["reads"] == "long":
        evidence += " and the bases that the read lacks at each end of the transcript"
    elif library["fragment_mean"]:
        evidence += " and the chance of its fragment's length"
    yield f"The classes were made from alignments of {library['reads']} reads, each weighted by {evidence}."
    if library["strand"] != "unstranded":
        yield f"Only alignments with the first read on the {library['strand']} strand were used."


def _uncertainty(result: PlainResult) -> Iterator[str]:
    options = result.provenance.options
    if options["uncertainty"] == "bootstrap":
        yield f"Standard errors and 95% Student's t intervals come from {resamples(result, 'the reads')}."
    elif options["uncertainty"] == "information":
        yield (
            "Standard errors and 95% Wald intervals come from the observed information, inverted within "
            "blocks of coupled transcripts and given the counts of 0."
        )
    asked = result.fit.method, options["uncertainty"]
    if options["uncertainty"] == "information" or asked == ("em", "bootstrap"):
        yield "The upper limits of TPM also allow for reads wrongly given to absent transcripts."
    if asked == ("vb", "information"):
        yield "They are those of the maximum-likelihood estimates, widened to take in the variational ones."
    if options["bootstraps"] and options["uncertainty"] != "bootstrap":
        yield f"Inferential replicates are {resamples(result, 'the reads')}."


def _starts_by_search(result: PlainResult) -> bool:
    options = result.provenance.options
    sparse = result.fit.method == "vb" and options["prior"]["concentration"] <= SPARSE_PRIOR
    return sparse and options["accelerate"] and not options["start"]
