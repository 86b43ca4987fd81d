"""Refits on resampled data."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from lateo.arrays import Floats
from lateo.em.ascent import climb
from lateo.em.fit import Fit
from lateo.em.kernels import DEGENERATE
from lateo.em.model import Model
from lateo.em.runner import Runner
from lateo.em.search import TYPICAL_PASSES, check_room
from lateo.em.settings import Draw, Settings

_MOST_PARTS = 64


def bootstrap(
    fit: Fit,
    replicates: int,
    settings: Settings,
    runner: Runner,
    measure: Callable[[Model[Any], Floats], Floats] = lambda _, parameters: parameters,
) -> Floats:
    """(replicate, block, quantity): `measure` of each refit, or NaN where it was degenerate.

    Refits start from the fit and are not sorted again, so each component keeps its identity.
    """
    model = fit.model
    check_room(replicates, model, "bootstraps")

    def refit(replicate: int) -> Floats:
        resampled = model.resample(settings.rng(Draw.BOOTSTRAP, replicate), fit.parameters)
        ascent = climb(resampled, resampled.reopened(fit.parameters), settings, runner)
        return np.where((ascent.stops == DEGENERATE)[:, None], np.nan, measure(resampled, ascent.parameters))

    seconds = model.seconds_per_step * model.blocks * TYPICAL_PASSES
    return repeat("bootstrapping", refit, replicates, seconds, runner)


def repeat(
    activity: str, draw: Callable[[int], Floats], count: int, seconds: float, runner: Runner
) -> Floats:
    """`draw(0)` to `draw(count - 1)`, stacked. Each takes roughly `seconds`."""
    groups = np.array_split(np.arange(count), min(count, _MOST_PARTS))
    parts = runner.round(
        activity,
        lambda part: np.stack([draw(int(each)) for each in groups[part]]),
        len(groups),
        count * seconds,
    )
    return np.concatenate(parts)


def spread_of(replicates: Floats) -> tuple[Floats, Floats, Floats]:
    """Standard errors and 95% percentile limits; NaN where the replicates do not vary, and so say nothing."""
    # The functions that skip NaN are many times slower.
    std, quantile = (np.nanstd, np.nanquantile) if np.isnan(replicates).any() else (np.std, np.quantile)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        errors = std(replicates, axis=0, ddof=1)
        # Ranks p(n + 1) enclose 95%. NumPy's default encloses 94% of 200 replicates' distribution.
        limits = quantile(replicates, [0.025, 0.975], axis=0, method="weibull")
    varies = limits[1] > limits[0]
    errors, low, high = np.where(varies, [errors, *limits], np.nan)
    return errors, low, high
