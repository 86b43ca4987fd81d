"""From bins to calls: each sample is fitted and decoded on its own."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lateo.arrays import Floats
from lateo.columns import Table, text_column
from lateo.em.fit import Fit
from lateo.em.information import Information, observed_information
from lateo.em.report import report, where
from lateo.em.runner import Runner
from lateo.em.screening import Screen, screened_search
from lateo.em.search import search
from lateo.em.settings import Settings
from lateo.kinds.cnv.chromosomes import MITOCHONDRION
from lateo.kinds.cnv.kernels import HEAVY, LIGHT
from lateo.kinds.cnv.model import CopyNumber
from lateo.kinds.cnv.read import Bins
from lateo.kinds.cnv.schema import CnvOptions
from lateo.kinds.cnv.segments import Segments, segment
from lateo.kinds.cnv.tables import parameters_table, segment_tables, summarise
from lateo.kinds.cnv.track import Track, lay_out
from lateo.kinds.fitting import conclude, settings_for
from lateo.kinds.kind import Outcome
from lateo.records import Notice

_RESTARTS, _SCREEN_STEPS = 4, 3
_TRIAL_BINS, _TRIAL_STEPS, _TRIAL_TOLERANCE = 20_000, 100, 0.01
_EVIDENCE_FOR_LIGHT = 5.0
_MUCH_ALTERED = 0.4


class Sample(NamedTuple):
    fit: Fit
    information: Information | None
    log_likelihood: float
    parameters: Floats
    segments: Segments


def estimate(data: Bins, options: CnvOptions, runner: Runner) -> Outcome:
    settings = settings_for(options, _RESTARTS, min(0.01, max(1e-6, 1e-8 * np.diff(data.edges).max())))
    samples = runner.round(
        "calling",
        lambda index: _call(
            data, index, options, replace(settings, stream=(index,), first_fit=index + 1), runner
        ),
        len(data.samples),
        data.seconds,
    )
    labels: Table = {"sample": text_column(data.samples)}
    summary = report(
        [sample.fit for sample in samples],
        labels,
        information=[sample.information for sample in samples],
        log_likelihood=np.array([sample.log_likelihood for sample in samples]),
    )
    segments = [sample.segments for sample in samples]
    tables = segment_tables(data, segments)
    tables["parameters"] = parameters_table(labels, np.stack([sample.parameters for sample in samples]))
    return conclude(summary, settings, tables, _warnings(data, segments, labels))


def _call(data: Bins, index: int, options: CnvOptions, settings: Settings, runner: Runner) -> Sample:
    track = lay_out(data, index, options)
    fitted = track.callable_part()
    thinned = fitted.thinned(_TRIAL_BINS)
    model = CopyNumber(fitted, _tails(thinned, settings, runner))
    if len(thinned.bins) < len(fitted.bins) and settings.restarts > 1 and settings.accelerate:
        screen = Screen(CopyNumber(thinned, model.freedom), _TRIAL_STEPS, _TRIAL_TOLERANCE, 1)
        fit = screened_search(model, screen, settings, runner)
    elif settings.accelerate:
        screen = Screen(model, _SCREEN_STEPS, settings.tolerance, max(2, settings.restarts // 2))
        fit = screened_search(model, screen, settings, runner)
    else:
        fit = search(model, settings, runner)
    parameters, information = fit.parameters, None
    if options.uncertainty != "none":
        held = CopyNumber(fitted, model.freedom)
        held.fixed = model.at_limit(parameters[0])
        information = observed_information(held, parameters, runner)
    errors = np.full(model.size, np.nan) if information is None else information.errors()[0]
    return Sample(
        fit,
        information,
        (fit.objective - model.log_prior(parameters))[0],
        summarise(model.in_user_units(parameters[0]), errors, track.spacing, model.freedom),
        segment(data, track, CopyNumber(track, model.freedom).posteriors(parameters), parameters[0], options),
    )


def _tails(track: Track, settings: Settings, runner: Runner) -> int:
    """Heavy tails are safe, but understate small changes in clean data. Short fits tell which these are."""
    brief = replace(settings.aside(), restarts=1, max_iterations=_SCREEN_STEPS, accelerate=False)
    heavy, light = (
        search(CopyNumber(track, freedom), brief, runner).objective[0] for freedom in (HEAVY, LIGHT)
    )
    return LIGHT if light > heavy + _EVIDENCE_FOR_LIGHT else HEAVY


def _warnings(data: Bins, samples: list[Segments], labels: Table) -> list[Notice]:
    def uncalled(own: Segments) -> bool:
        regions = data.chromosomes.regions[data.chromosome[own.bins[own.edges[:-1]]]]
        return bool((np.isnan(own.copy_number) & (regions != MITOCHONDRION)).any())

    def much_altered(own: Segments) -> bool:
        return bool(np.average(own.direction != 0, weights=np.diff(own.edges)) > _MUCH_ALTERED)

    findings = {
        "sex_chromosomes_not_called": (
            uncalled,
            "X or Y was segmented but not called{where}. Calls need `sex` and `reference_sex`, and on Y both "
            "must be male.",
        ),
        "much_altered": (
            much_altered,
            "Much of the genome is called altered{where}. The median of the autosomes is taken to be two "
            "copies; if it is not, every copy number is shifted.",
        ),
    }
    marks = {code: np.array([test(own) for own in samples]) for code, (test, _) in findings.items()}
    return [
        Notice(code=code, message=findings[code][1].format(where=where(marked, labels)))
        for code, marked in marks.items()
        if marked.any()
    ]
