"""One sample, from its bins to its segments and parameters."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lateo.arrays import Floats
from lateo.em.driver import Estimate, fit_model
from lateo.em.report import Account
from lateo.em.runner import Runner
from lateo.em.search import search
from lateo.em.settings import Settings
from lateo.em.uncertainty import Uncertainty
from lateo.kinds.cnv.bins import Bins, Platform
from lateo.kinds.cnv.calm import without_waves
from lateo.kinds.cnv.checks import checks
from lateo.kinds.cnv.kernels import HEAVY, LIGHT
from lateo.kinds.cnv.model import CopyNumber
from lateo.kinds.cnv.profile import Profile
from lateo.kinds.cnv.purity import detection_limit, exactly, mean_ploidy, settle, shared_noise
from lateo.kinds.cnv.regions import Karyotype, karyotype
from lateo.kinds.cnv.schema import CnvOptions
from lateo.kinds.cnv.segments import Decoding, Segments
from lateo.kinds.cnv.solutions import Solution, Survey
from lateo.kinds.cnv.track import Track, lay_out

_TRIAL_BINS = 20_000  # enough for the level and noise to within a hundredth of the noise
_BRIEF_STEPS = 3  # the ratios' parameters all but settle in so many
_EVIDENCE_FOR_LIGHT = 5.0  # log units, which Kass and Raftery (1995) call very strong
# With fewer changes, the priors hold every refit of these in one place, which would pass for certainty.
_CHANGES_TO_RESAMPLE, _SET_BY_CHANGES = 10, ("response", "entry_rate", "exit_rate")
_ORDER = "level", "response", "noise", "outlier_fraction", "entry_rate", "exit_rate", "degrees_of_freedom"


class Sample(NamedTuple):
    account: Account
    log_likelihood: float
    estimates: dict[str, Floats]
    """Each parameter's estimate, error and limits."""
    segments: Segments
    solutions: list[Solution]
    """The chosen one comes first. There are none if nothing is changed."""
    karyotype: Karyotype
    wave_height: float
    detection_limit: float
    platform: Platform | None


def call(data: Bins, index: int, options: CnvOptions, settings: Settings, runner: Runner) -> Sample:
    profile = Profile.of(data, index)
    survey, normal = Survey(data, profile, options), karyotype(data, index, profile, options)
    track = without_waves(lay_out(data, survey, normal.regions), survey, settings, runner)
    fitted = track.callable_part()
    model = CopyNumber.of(fitted, _tails(fitted.thinned(_TRIAL_BINS), options, settings, runner), options)
    if options.start:
        settings = replace(settings, start=model.given_start(options.start))
    found = fit_model(model, settings, runner, Uncertainty)
    (parameters,) = found.fit.parameters
    posteriors = model.on(track).posteriors(parameters)[0]
    decoding = Decoding(data, survey, track, posteriors, model.split(parameters)[-1], options)
    segments = decoding.segments()
    pieces = profile.between(segments.edges)

    estimates = _estimates(found, model, segments, profile)
    estimates["ploidy"] = mean_ploidy(decoding, segments, pieces, estimates["noise"][1] > 0)
    solutions = settle(decoding, segments, pieces, estimates)
    account = replace(found.account(), checks=checks(decoding, segments, data.samples[index]))
    log_likelihood = (found.fit.objective - model.log_prior(found.fit.parameters))[0]
    waves, limit = profile.pieces.waves.height, detection_limit(survey)
    return Sample(
        account, log_likelihood, estimates, segments, solutions, normal, waves, limit, survey.platform
    )


def _tails(track: Track, options: CnvOptions, settings: Settings, runner: Runner) -> int:
    """Heavy tails are safe, but understate small changes in clean data. Short fits tell which these are."""
    brief = replace(settings.aside(), restarts=1, max_iterations=_BRIEF_STEPS, accelerate=False)
    heavy, light = (
        search(CopyNumber.of(track, each, options), brief, runner).objective[0] for each in (HEAVY, LIGHT)
    )
    return LIGHT if light > heavy + _EVIDENCE_FOR_LIGHT else HEAVY


def _estimates(
    found: Estimate[Uncertainty], model: CopyNumber, segments: Segments, profile: Profile
) -> dict[str, Floats]:
    summary, (parameters,) = np.concatenate(found.uncertainty.summary), found.fit.parameters
    if excess := shared_noise(profile, segments):
        statistics = model.expect(parameters[None], np.zeros(1, np.int64))[0][-1][0]
        own, given = (
            model.split(each)[-1] for each in (parameters, model.fixed | model.at_limit(parameters))
        )
        own_summary = model.split(summary)[-1]
        estimate, error, limits = own_summary[0], own_summary[1], own_summary[2:]
        factor = np.sqrt(1 + excess * model.family.variances_by_ratios(statistics, own, given) / error**2)
        error[:], limits[:] = factor * error, estimate + factor * (limits - estimate)
    estimates = {each.parameter: summary[:, each.place] for each in model.quantities()}
    estimates["degrees_of_freedom"] = exactly(model.family.freedom)
    if not np.isnan((purity := estimates["purity"])[2]):
        purity[2:] = max(purity[2], 0), np.fmin(purity[3], 1)
    if not model.family.track.alleles:
        estimates["baf_noise"] = exactly(np.nan)
    if (
        found.uncertainty.method == "bootstrap"
        and np.count_nonzero(segments.is_changed) < _CHANGES_TO_RESAMPLE
    ):
        for name in _SET_BY_CHANGES:
            estimates[name][1:] = np.nan
    return {name: estimates[name] for name in (*_ORDER, "purity", "baf_noise")}
