"""From equivalence classes to abundances and their uncertainty, a sample at a time."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lateo.arrays import Floats
from lateo.columns import Table, text_column
from lateo.em.bootstrap import bootstrap
from lateo.em.fit import Fit
from lateo.em.report import report
from lateo.em.runner import Runner
from lateo.em.search import search
from lateo.em.settings import Settings
from lateo.kinds.fitting import conclude, settings_for
from lateo.kinds.kind import Outcome
from lateo.kinds.transcripts.likelihood import Columns, Likelihood, likelihood_of
from lateo.kinds.transcripts.model import Abundance, MaximumLikelihood, SparseVariational, Variational
from lateo.kinds.transcripts.read import Experiment
from lateo.kinds.transcripts.schema import BOOTSTRAPS, SPARSE_PRIOR, TranscriptsOptions, TranscriptsPrior
from lateo.kinds.transcripts.tables import sample_tables
from lateo.kinds.transcripts.totals import Totals
from lateo.records import Notice

# As in salmon, less than this much of a read is none.
_NO_READS = 1e-8


@dataclass(frozen=True)
class _Sample:
    fit: Fit
    log_likelihood: float
    tables: dict[str, pl.DataFrame]
    replicates: Floats | None
    """(replicate, transcript)"""


def estimate(data: Experiment, options: TranscriptsOptions, runner: Runner) -> Outcome:
    reads: Floats = np.asarray(data.classes.reads.sum(axis=1))
    settings = settings_for(options, 1, _tolerance(reads.max(), options))
    samples = runner.round(
        "fitting", lambda sample: _sample(data, sample, options, settings, runner), len(reads), data.seconds
    )
    log_likelihood = np.array([each.log_likelihood for each in samples])
    labels: Table = {"sample": text_column(data.classes.samples)}
    summary = report([each.fit for each in samples], labels, options.method, log_likelihood=log_likelihood)
    summary.tables["fits"]["reads"] = reads
    frames = {name: pl.concat(each.tables[name] for each in samples) for name in samples[0].tables}
    replicates = [each.replicates.ravel() for each in samples if each.replicates is not None]
    return conclude(
        summary,
        settings,
        {name: dict(frame.to_dict()) for name, frame in frames.items()},
        _warnings(data, options, frames["abundance"]),
        {"replicates": {"count": np.concatenate(replicates)}} if replicates else {},
        bootstraps=options.replicates(BOOTSTRAPS) or None,
        prior=_prior(options).model_dump() if options.method == "vb" else None,
    )


def _tolerance(reads: float, options: TranscriptsOptions) -> float:
    """The bound for maximum likelihood overstates the distance more and more as the reads grow."""
    return float(np.clip(1e-4 * (reads / 1e6) ** 2, 1e-4, 1 if options.method == "em" else 0.01))


def _prior(options: TranscriptsOptions) -> TranscriptsPrior:
    return options.prior or TranscriptsPrior()


def _model(
    likelihood: Likelihood, columns: Columns, options: TranscriptsOptions, tolerance: float
) -> Abundance:
    if options.method == "em":
        return MaximumLikelihood(likelihood, columns, tolerance)
    concentration = _prior(options).concentration
    sparse = options.accelerate and concentration <= SPARSE_PRIOR
    return (SparseVariational if sparse else Variational)(likelihood, columns, concentration)


def _sample(
    data: Experiment, sample: int, options: TranscriptsOptions, settings: Settings, runner: Runner
) -> _Sample:
    model = _model(*likelihood_of(data.classes, sample, runner.tick), options, settings.tolerance)
    settings = replace(settings, stream=(sample,), first_fit=sample + 1)
    if data.start is not None:
        start = np.bincount(model.columns.of_transcript + 1, data.start)[1:]
        settings = replace(settings, start=start / start.sum())
    fit = search(model, settings, runner)
    counts, replicates = _counts(model, fit.parameters)[0], None
    if count := options.replicates(BOOTSTRAPS):
        replicates = bootstrap(fit, count, settings, runner, lambda _, refit: _counts(model, refit))[:, 0]
    runner.tick()
    totals = Totals(model, counts, data.effective_length, options.uncertainty, replicates)
    return _Sample(
        replace(fit, model=model.without_data(), starts=[]),
        fit.objective[0] if options.method == "em" else model.likelihood.at(counts),
        sample_tables(data, sample, totals),
        None if replicates is None else model.columns.by_transcript(replicates),
    )


def _counts(model: Abundance, fractions: Floats) -> Floats:
    counts = model.normalised(fractions) * model.likelihood.total
    return np.where(counts < _NO_READS * min(model.likelihood.total, 1), 0, counts)


def _warnings(data: Experiment, options: TranscriptsOptions, abundance: pl.DataFrame) -> list[Notice]:
    flags = abundance.filter(pl.col("count") > 0)["flag"]
    tied, flat = ((flags == flag).sum() for flag in ("tied", "not_identified"))
    findings = [
        (
            "transcripts_tied",
            tied,
            f"{tied:,} counts are even shares among transcripts that the reads cannot tell apart. Quote "
            "their totals, from the `groups` table.",
        ),
        (
            "not_identified",
            flat,
            f"The reads do not determine {flat:,} counts: other mixtures of isoforms fit as well. They are "
            "flagged `not_identified` and have no standard error.",
        ),
        (
            "no_lengths",
            np.isnan(data.effective_length[0]),
            "TPM is unknown without effective lengths. Give salmon's quant.sf as `lengths`.",
        ),
        (
            "variational_errors",
            options.method == "vb" and options.uncertainty == "information",
            "Variational errors leave out the doubt over which transcript gave each read, so for isoforms "
            "they are too small. Use `uncertainty: bootstrap`, or `method: em`.",
        ),
    ]
    return [Notice(code=code, message=message) for code, found, message in findings if found]
