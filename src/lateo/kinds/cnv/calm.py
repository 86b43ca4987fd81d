"""Taking the waves off a sample's ratios, without taking its changes off with them."""

from dataclasses import replace

import numpy as np

from lateo.arrays import Floats
from lateo.em.runner import Runner
from lateo.em.search import search
from lateo.em.settings import Settings
from lateo.kinds.cnv.kernels import LIGHT
from lateo.kinds.cnv.model import CopyNumber
from lateo.kinds.cnv.pieces import Pieces
from lateo.kinds.cnv.signals import SPREAD
from lateo.kinds.cnv.solutions import Survey
from lateo.kinds.cnv.track import Track

_HARMLESS_WAVES = 0.1  # of one copy's step: a state's border is then five of their SDs away
_ROUGH_STEPS = 6  # the purity has by then moved to within its error


def without_waves(track: Track, survey: Survey, settings: Settings, runner: Runner) -> Track:
    """Waves are what is smooth in the ratios, beyond a rough fit and the pieces that are likelier changes."""
    profile, levels = survey.profile, track.levels
    whole, waves = profile.pieces, profile.pieces.waves
    if waves.height <= _HARMLESS_WAVES * levels.solution.step(survey.normal):
        return track
    bases = track.centres + levels.means(levels.start[None])[0, :, levels.states.base]
    rough = bases[track.regions] if levels.solution.is_germline else _rough(track, survey, settings, runner)
    residuals, pieces = profile.tamed - rough, profile.between(np.union1d(whole.edges, track.edges))
    first = pieces.edges[:-1]
    is_change = profile.log_odds_of_change(pieces, bases[track.region_at(first)]) + survey.log_readiness > 0
    is_change |= survey.is_uneven[whole.edges.searchsorted(first, "right") - 1]
    steps = is_change * Pieces.between(pieces.edges, residuals, profile.precisions, waves).mean
    borders = np.union1d(profile.borders, track.edges)
    smooth = waves.within(residuals - steps.repeat(pieces.bins), profile.precisions, borders)
    return track.less(profile.log2, smooth)


def _rough(track: Track, survey: Survey, settings: Settings, runner: Runner) -> Floats:
    """Each bin's expected ratio, under a chain that takes the waves for as much more noise.

    It knows how high a change must be, and so finds long, faint ones that the pieces missed.
    """
    noise = survey.profile.pieces.waves.as_noise
    model = CopyNumber.of(track.callable_part(), LIGHT, survey.options, noise)
    brief = replace(settings.aside(), restarts=1, max_iterations=_ROUGH_STEPS, accelerate=False)
    (parameters,) = search(model, brief, runner).parameters
    means = track.levels.means(model.split(parameters)[-1][None, :SPREAD])[0] + track.centres[:, None]
    by_region = np.split(model.on(track).posteriors(parameters)[0], track.edges[1:-1], axis=1)
    return np.concatenate([own @ posteriors for own, posteriors in zip(means, by_region, strict=True)])
