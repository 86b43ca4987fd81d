"""Transcript abundances in words."""

import polars as pl

from lateo.result import Result


def headline(result: Result) -> str:
    fits, abundance = result.tables["fits"], result.tables["abundance"]
    reads, transcripts = f"{fits['reads'].sum():,.0f} reads", abundance.height // fits.height
    if fits.height > 1:
        return f"{reads} in {fits.height:,} samples were shared among {transcripts:,} transcripts."
    expressed = abundance.filter(pl.col("count") > 0)
    top = expressed.sort("tpm", "count", descending=True, maintain_order=True).row(0, named=True)
    lead = f"{reads} were shared among {expressed.height:,} of {transcripts:,} transcripts"
    if result.fit.method == "em" and expressed["se"].count():
        lead += f", {expressed['flag'].null_count():,} of them well measured"
    interval = "" if top["se"] is None else f" (95% interval {top['ci_low']:,.0f} to {top['ci_high']:,.0f})"
    tpm = "" if top["tpm"] is None else f" and {top['tpm']:,.0f} TPM"
    return (
        f"{lead}. The most abundant is {top['transcript_id']}, with {top['count']:,.0f} reads{interval}{tpm}."
    )


def methods(result: Result) -> str:
    options, fit = result.provenance.options, result.fit
    program = f"lateo {result.provenance.version}"
    if fit.method == "vb":
        sentences = [
            f"Transcript abundances were estimated from equivalence classes of reads with {program}, by "
            "variational Bayesian EM as in salmon (Patro et al. 2017), under a Dirichlet prior of "
            f"{options['prior']['concentration']:g} reads per transcript, to a tolerance of "
            f"{options['tolerance']:g} in the evidence lower bound."
        ]
    else:
        sentences = [
            "Transcript abundances were estimated by maximum likelihood from equivalence classes of reads "
            f"(Li and Dewey 2011; Bray et al. 2016) with {program}, by the EM algorithm (Dempster, Laird and "
            f"Rubin 1977){' accelerated by blockwise Newton steps' * options['accelerate']}."
        ]
    if fit.optimality_gap is not None:
        sentences.append(
            f"A duality bound placed the log-likelihood within {fit.optimality_gap:.2g} of its maximum."
        )
    if fit.stop_reason != "converged":
        sentences.append(f"The fit stopped before it converged ({fit.stop_reason.replace('_', ' ')}).")
    if not options["length_correction"]:
        sentences.append("No correction for transcript length was applied.")
    resamples = f"{options['bootstraps'] or 0:,} bootstrap resamples of the reads (seed {options['seed']})"
    if options["uncertainty"] == "bootstrap":
        sentences.append(f"Standard errors and 95% Student's t intervals come from {resamples}.")
    else:
        if options["uncertainty"] == "information":
            sentences.append(
                "Standard deviations and 95% credible intervals are those of the variational posterior."
                if fit.method == "vb"
                else "Standard errors and 95% intervals come from the observed information, inverted within "
                "blocks of coupled transcripts."
            )
        if options["bootstraps"]:
            sentences.append(f"Inferential replicates are {resamples}.")
    if "genes" in result.tables:
        sentences.append("Gene abundances are sums over transcripts.")
    return " ".join(sentences)
