"""The number of components that best predicts genotypes which were hidden from the fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.em.cost import TYPICAL_PASSES
from lateo.em.fit import Optimum
from lateo.em.runner import Runner
from lateo.em.search import search
from lateo.em.settings import Draw, Settings
from lateo.kinds.ancestry.matrix import Matrix
from lateo.kinds.ancestry.model import Admixture, Point, step_seconds
from lateo.kinds.ancestry.prediction import smoothed
from lateo.present.prose.words import listed
from lateo.records import Notice

Builder: TypeAlias = Callable[[Matrix, int], Admixture]

_FOLDS = 10
# A fold scores one stretch of each person's genome, so many pieces long. It also hides a margin of pieces on
# each side, whose linked sites would give the stretch away.
_PIECES, _MARGIN = 4, 1
# Folds are hidden in turn until so many genotypes have been. More would seldom change a choice.
_ENOUGH_HIDDEN = 300_000
# A surplus component creeps uphill for hundreds of iterations, and the genotypes that it predicts get no
# better. So a trial stops so many log units a row short, or after about as long as a sound fit takes in full.
_ROUGH, _MOST_ITERATIONS = 1e-3, 20
# An open search ends when so many numbers in a row have predicted no better.
_PATIENCE = 2
_CLOSE_CALL = 2  # standard errors


@dataclass(frozen=True)
class Trial:
    """One number of components. It holds no genotypes, so a part may return it."""

    components: int
    errors: Floats
    """By person: −2 × the log-likelihood of the hidden genotypes, over the mean number that a person has."""
    optimum: Optimum
    """A rough fit to all the genotypes, whose `parameters` are only the (person, component) proportions."""
    tolerance: float

    @property
    def error(self) -> float:
        return float(self.errors.mean())

    def difference_se(self, other: "Trial") -> float:
        return float((self.errors - other.errors).std() / np.sqrt(len(self.errors)))

    def is_close_to(self, other: "Trial") -> bool:
        return abs(self.error - other.error) <= _CLOSE_CALL * self.difference_se(other)


def try_counts(
    build: Builder, matrix: Matrix, counts: Sequence[int], is_open: bool, settings: Settings, runner: Runner
) -> list[Trial]:
    """Unless the search `is_open`, every count is tried."""
    trials: list[Trial] = []
    tolerance = max(settings.tolerance, _ROUGH * (matrix.people + matrix.sites))
    if settings.accelerate:
        settings = replace(settings, max_iterations=min(settings.max_iterations, _MOST_ITERATIONS))
    for number, count in enumerate(counts, 1):
        rough = replace(settings, restarts=1, tolerance=tolerance, first_fit=number)
        trials.append(_trial(build, matrix, count, rough, runner))
        if is_open and count - best_of(trials).components >= _PATIENCE:
            break
    return trials


def best_of(trials: Sequence[Trial]) -> Trial:
    """The fewest components that are not clearly beaten. A gain for two or three relatives is never clear."""
    return next(
        each
        for each in trials
        if all(each.error < rival.error or each.is_close_to(rival) for rival in trials)
    )


def doubts(trials: Sequence[Trial]) -> list[Notice]:
    best, warnings = best_of(trials), []
    if len(trials) > 1 and best is trials[-1]:
        message = (
            f"The largest number that was tried, {best.components}, fits best, so more may fit better still."
        )
        warnings.append(Notice(code="largest_model_chosen", message=message))
    if close := [str(each.components) for each in trials if each is not best and each.is_close_to(best)]:
        message = f"The held-out genotypes are predicted about as well by K = {listed(close)}. See `models`."
        warnings.append(Notice(code="close_choice", message=message))
    return warnings


def folds_for(matrix: Matrix) -> int:
    return min(_FOLDS, -(-_ENOUGH_HIDDEN * _FOLDS // (matrix.people * matrix.sites)))


def _trial(build: Builder, matrix: Matrix, count: int, settings: Settings, runner: Runner) -> Trial:
    folds = folds_for(matrix)

    def part(fold: int) -> Any:
        if fold == folds:
            fit = search(model := build(matrix, count), settings, runner)
            return replace(fit.without_model(), parameters=model.split(fit.parameters[0])[0].copy())
        distances = _distances(matrix.people, fold, settings.rng(Draw.PERMUTATION))
        point = _predictor(build(matrix.without(distances <= _MARGIN), count), settings, runner)
        scored = matrix.without(distances > 0)
        return scored.log_likelihoods(*point), scored.calls_by_person

    seconds = (folds + 1) * TYPICAL_PASSES * step_seconds(matrix, count)
    *scores, optimum = runner.round(f"trying K = {count}", part, folds + 1, seconds)
    log_likelihoods, hidden = np.sum(scores, axis=0)
    return Trial(count, -2 * log_likelihoods / hidden.mean(), optimum, settings.tolerance)


def _predictor(model: Admixture, settings: Settings, runner: Runner) -> Point:
    proportions, frequencies = model.split(search(model, settings.aside(), runner).parameters[0])
    return proportions, smoothed(model.matrix, proportions, frequencies)


def _distances(people: int, fold: int, rng: np.random.Generator) -> Ints:
    """(piece of the genome, person): how far it is from the stretch that the fold scores, or 0 within it."""
    pieces = np.arange(_FOLDS * _PIECES)[:, None] - _PIECES * ((rng.permutation(people) + fold) % _FOLDS)
    return np.asarray(np.maximum(-pieces, pieces - _PIECES + 1).clip(0))
