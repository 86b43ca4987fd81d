"""The choice among candidate models: a survey of them and of the leader's rivals, then a full search of
those that could win."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Generic, NamedTuple, TypeAlias

import numpy as np
from typing_extensions import TypeVar

from lateo.arrays import Bools, Floats, Ints
from lateo.em.attempts import best_of
from lateo.em.boundary import settle_boundaries
from lateo.em.fit import Fit, Optimum
from lateo.em.kernels import MAX_ITERATIONS, SCREENED_OUT
from lateo.em.model import VectorModel
from lateo.em.runner import Runner
from lateo.em.screening import screen
from lateo.em.search import search, search_seconds
from lateo.em.settings import Draw, Settings
from lateo.em.trace import MAX_TRACED_FITS
from lateo.records import Notice

# Surplus components creep uphill for thousands of iterations, to gain a few log units that change no choice.
# So a survey stops this far short, and the search of a contender that does not lead this far.
_ROUGH_TOLERANCE, _CONTENDER_TOLERANCE = 0.25, 0.01
# Kass and Raftery (1995) call a difference in BIC under 2 hardly worth a mention, and one over 10 very
# strong. A contender has half as much again, since a survey may fall short.
_CLOSE_CALL, _CONTENDING = 2.0, 15.0
# Splits of a converged fit start near their optimum, so a survey ranks them after half of a usual trial.
_SURVEY_STEPS = 15
# A large model needs only this share of a usual trial's rows for that, but no fewer than so many.
_SURVEY_THINNING, _SURVEY_ROWS = 8, 5000
# A survey's random starts: beside the splits, and where the smaller fit collapsed and gave none.
_BESIDE_SPLITS, _WITHOUT_SPLITS = 2, 8

Own = TypeVar("Own", bound=VectorModel[Any], default=VectorModel[Any], covariant=True)


@dataclass(frozen=True, eq=False)
class Candidate(Generic[Own]):
    model: Own
    start: Floats | None = None
    """The user's."""
    components: int = 0
    """0 if the model has none. A model with one has a single optimum."""
    family: int = 0
    """Numbers the candidates that differ only in their components."""


Rivals: TypeAlias = Callable[[Candidate | None], Iterable[Sequence[Candidate]]]
"""Given the leader, if any fit is sound: groups of candidates that might beat it, the likeliest first.

The first group with any that have not been fitted is fitted, and then the new leader is asked about.
"""


@dataclass(frozen=True)
class Comparison:
    """By candidate, in the order of their fitting. A fit that collapsed has no scores."""

    candidates: list[Candidate]
    fits: list[Fit]
    settings: list[Settings]
    surveyed: Bools
    """Marks those that had only the short search."""
    scores: dict[str, Floats]
    """The columns `log_likelihood`, `bic`, `bicc`, `elbo` and `icl`."""
    best: int
    notable: Bools
    """Marks those whose troubles bear on the choice: the contenders, and sizes with no sound fit."""
    warnings: list[Notice]

    @property
    def chosen(self) -> Bools:
        return np.asarray(np.arange(len(self.fits)) == self.best)


class _Entry(NamedTuple):
    fit: Fit
    settings: Settings
    surveyed: bool
    deviance: float


def compare(
    first: Sequence[Candidate], rivals: Rivals | None, settings: Settings, runner: Runner
) -> Comparison:
    field, waiting = _Field(settings, runner, alone=len(first) == 1), first
    while waiting or field.search_contenders():
        if waiting:
            field.survey(waiting)
        waiting = field.challengers(rivals)
    return field.comparison()


class _Field:
    """The candidates that have been fitted so far."""

    def __init__(self, settings: Settings, runner: Runner, alone: bool) -> None:
        self._settings, self._runner, self._alone = settings, runner, alone
        self._wanted: dict[Candidate, Settings] = {}
        self._entries: dict[Candidate, _Entry] = {}

    @property
    def leader(self) -> Candidate | None:
        # Rounding lets the first of equivalent models win, as do all covariance families with one column.
        deviances = {each: round(entry.deviance, 6) for each, entry in self._entries.items()}
        return min(
            filter(lambda each: deviances[each] < np.inf, deviances), key=deviances.__getitem__, default=None
        )

    def challengers(self, rivals: Rivals | None) -> list[Candidate]:
        for group in rivals(self.leader) if rivals else ():
            if new := [each for each in dict.fromkeys(group) if each not in self._entries]:
                return new
        return []

    def survey(self, candidates: Sequence[Candidate]) -> None:
        surveying = self._settings.survey and (bool(self._entries) or not self._alone)
        for each in candidates:
            # A candidate gets the same random starts whichever others are tried beside it.
            self._wanted[each] = replace(
                self._settings,
                restarts=1 if each.components == 1 and not self._alone else self._settings.restarts,
                start=each.start,
                stream=(each.components, each.family),
                first_fit=len(self._wanted) + 1,
            )
        leader = self._entries[best] if (best := self.leader) else None
        by_size = {(each.family, each.components): entry for each, entry in self._entries.items()}

        def look(candidate: Candidate, smaller: _Entry | None) -> tuple[Fit, Settings, bool]:
            model, settings = candidate.model, self._wanted[candidate]
            if not surveying:
                return search(model, settings, self._runner), settings, False
            smaller = smaller or by_size.get((candidate.family, candidate.components - 1))
            guides = [each for each in (smaller, None if leader is smaller else leader) if each]
            to_beat = min((each.deviance for each in guides), default=np.inf)
            settings = _rough(model, settings, to_beat, _ROUGH_TOLERANCE)
            traced = settings if len(self._wanted) <= MAX_TRACED_FITS else replace(settings, first_fit=None)
            if fit := _survey(model, [each.fit for each in guides], traced, self._runner):
                return fit, settings, True
            return search(model, settings, self._runner), settings, False

        self._fit(_series(candidates) if surveying else [[each] for each in candidates], look)

    def search_contenders(self) -> bool:
        """Search in full those that could win. Returns whether there were any left."""
        if (leader := self.leader) is None:
            return False
        best = self._entries[leader].deviance

        def is_ancestor(candidate: Candidate) -> bool:
            """The leader, or one of its family that it must improve on, if that is cheap."""
            is_simpler = candidate.family == leader.family and candidate.components < leader.components
            return candidate is leader or (is_simpler and candidate.model.is_cheap)

        def is_due(candidate: Candidate, entry: _Entry) -> bool:
            if is_ancestor(candidate):
                return entry.surveyed or entry.settings is not self._wanted[candidate]
            is_rough = entry.settings.tolerance > max(self._settings.tolerance, _CONTENDER_TOLERANCE)
            return (entry.surveyed or is_rough) and entry.deviance < best + _CONTENDING

        def look(candidate: Candidate, _: _Entry | None) -> tuple[Fit, Settings, bool]:
            entry, settings = self._entries[candidate], self._wanted[candidate]
            if not is_ancestor(candidate):
                settings = _rough(candidate.model, settings, best, _CONTENDER_TOLERANCE)
            return search(candidate.model, settings, self._runner, entry.fit.parameters[0]), settings, False

        if due := [[each] for each, entry in self._entries.items() if is_due(each, entry)]:
            self._fit(due, look)
        return bool(due)

    def comparison(self) -> Comparison:
        candidates, (fits, settings, surveyed, deviances) = (
            list(self._entries),
            zip(*self._entries.values(), strict=True),
        )
        best, deviance = candidates.index(self.leader or candidates[0]), np.array(deviances)
        sizes = np.array([each.components for each in candidates])
        notable = (deviance < deviance[best] + _CONTENDING) | ~np.isin(sizes, sizes[deviance < np.inf])
        scores = _scores(fits, self._settings, with_icl=True)
        fits = tuple(_told(fit, own) for fit, own in zip(fits, settings, strict=True))
        warnings = _close_calls(sizes, deviance, best)
        return Comparison(
            candidates, list(fits), list(settings), np.array(surveyed), scores, best, notable, warnings
        )

    def _fit(
        self,
        series: list[list[Candidate]],
        look: Callable[[Candidate, _Entry | None], tuple[Fit, Settings, bool]],
    ) -> None:
        """One round of `look(candidate, the entry before it in its series)`."""
        seconds = [sum(search_seconds(each.model, self._wanted[each]) for each in run) for run in series]
        # The costliest go first, so that no core is left with a long one at the end.
        order = sorted(range(len(series)), key=lambda at: -seconds[at])

        def part(index: int) -> list[tuple[Optimum, float | None, float, bool, float]]:
            last, found = None, []
            for candidate in series[order[index]]:
                fit, settings, surveyed = look(candidate, last)
                if not surveyed:
                    fit = settle_boundaries(fit, settings, self._runner)
                last = _Entry(fit, settings, surveyed, _deviance(fit, settings))
                found.append(
                    (fit.without_model(), settings.target, settings.tolerance, surveyed, last.deviance)
                )
            return found

        parts = dict(
            zip(order, self._runner.round("comparing models", part, len(series), sum(seconds)), strict=True)
        )
        for at, run in enumerate(series):
            for candidate, (optimum, target, tolerance, surveyed, deviance) in zip(
                run, parts[at], strict=True
            ):
                settings = self._wanted[candidate]
                if (target, tolerance) != (None, settings.tolerance):
                    settings = replace(settings, target=target, tolerance=tolerance)
                self._entries[candidate] = _Entry(
                    Fit(**vars(optimum), model=candidate.model), settings, surveyed, deviance
                )


def _rough(model: VectorModel[Any], settings: Settings, to_beat: float, tolerance: float) -> Settings:
    """`to_beat` is another candidate's deviance."""
    if model.is_cheap:
        return settings
    target = (_penalty(model, settings) - to_beat - _CONTENDING) / 2 if to_beat < np.inf else None
    return replace(settings, tolerance=max(settings.tolerance, tolerance), target=target)


def _series(candidates: Sequence[Candidate]) -> list[list[Candidate]]:
    """Runs of candidates in which each has one component more than the last, and can start from its fit."""
    if type(candidates[0].model).neighbours is VectorModel.neighbours:
        return [[each] for each in candidates]
    runs = groupby(enumerate(candidates), lambda placed: (placed[1].family, placed[1].components - placed[0]))
    return [[each for _, each in run] for _, run in runs]


def _survey(model: VectorModel[Any], guides: Sequence[Fit], settings: Settings, runner: Runner) -> Fit | None:
    """A short search, from other candidates' fits. None if they are no guide."""
    sound = [each for each in guides if each.sound[0]]
    moves = (each.model.neighbours(each.parameters[0], into=model) for each in sound)
    near = [some for some in moves if some is not None]
    starts = [start for some in near for start in some]
    if model.screening is None or not (starts or len(sound) < len(guides)):
        return None

    def start(trial: VectorModel[Any], restart: int) -> Floats:
        if (drawn := restart - len(starts)) < 0:
            return np.asarray(starts[restart])
        return trial.seeded_start(settings.seed_for(Draw.START, drawn), drawn)

    rows = max(_SURVEY_ROWS, model.screening.rows // _SURVEY_THINNING)
    screening = model.screening._replace(steps=_SURVEY_STEPS, rows=rows, finalists=1)
    if near and len(near[-1]) == 1 and model.rows > 2 * _SURVEY_ROWS:
        # A rival with the leader's own components is nearer its optimum than a subsample could put it.
        return best_of(model, screen(model, [len(starts) - 1], start, None, settings, runner), settings)
    restarts = range(len(starts) + _BESIDE_SPLITS if starts else _WITHOUT_SPLITS)
    return best_of(model, screen(model, restarts, start, screening, settings, runner, True), settings)


def _told(fit: Fit, settings: Settings) -> Fit:
    """With a climb that was cut short of its target named for what it is."""
    if (
        settings.target is None
        or fit.stops[0] != MAX_ITERATIONS
        or fit.iterations[0] >= settings.max_iterations
    ):
        return fit
    renamed = {"stop_reason": "screened_out"}
    history = [
        each.model_copy(update=renamed) if each.stop_reason == "max_iterations" else each
        for each in fit.history
    ]
    return replace(fit, stops=np.array([SCREENED_OUT]), history=history)


def _penalty(model: VectorModel[Any], settings: Settings) -> float:
    """BIC's, or with `bicc` McQuarrie's (1999), which grows as the parameters use up the values.

    A thorough search finds chance clusters in 30 rows that BIC would take for real ones.
    """
    if model.variational:
        return 0
    count, values = model.parameter_count, model.sample_size * settings.values_per_row
    correction = values / max(values - count - 1, 1) if settings.criterion == "bicc" else 1
    return float(count * np.log(model.sample_size) * correction)


def _scores(fits: Sequence[Fit], settings: Settings, with_icl: bool) -> dict[str, Floats]:
    """ICL is that of Biernacki, Celeux and Govaert (2000)."""
    scores = {name: np.full(len(fits), np.nan) for name in ("log_likelihood", "bic", "bicc", "elbo", "icl")}
    plain, corrected = replace(settings, criterion="bic"), replace(settings, criterion="bicc")
    for at, fit in enumerate(fits):
        model, objective = fit.model, fit.objective[0] if fit.sound[0] else np.nan
        if model.variational:
            scores["elbo"][at] = objective
            continue
        scores["log_likelihood"][at] = objective
        scores["bic"][at] = _penalty(model, plain) - 2 * objective
        scores["bicc"][at] = _penalty(model, corrected) - 2 * objective
        if with_icl and fit.sound[0]:
            scores["icl"][at] = scores["bic"][at] + 2 * model.entropy(fit.parameters[0])
    return scores


def _deviance(fit: Fit, settings: Settings) -> float:
    """What chooses: BIC, BICc, ICL or −2 ELBO. Lower is better, and a fit that collapsed has infinity."""
    scores = _scores([fit], settings, settings.criterion == "icl")
    return float(np.fmin.reduce([scores[settings.criterion][0], -2 * scores["elbo"][0], np.inf]))


def _close_calls(sizes: Ints, deviance: Floats, best: int) -> list[Notice]:
    warnings = []
    if min(sizes) < sizes[best] == max(sizes):
        message = (
            f"The largest number that was tried, {sizes[best]}, fits best, so more may fit better still."
        )
        warnings.append(Notice(code="largest_model_chosen", message=message))
    rivals = deviance[sizes != sizes[best]] if len(set(sizes)) > 1 else deviance
    # A gap that is only rounding is between equivalent models.
    if any(deviance[best] + 1e-5 < each < deviance[best] + _CLOSE_CALL for each in rivals):
        message = "Another candidate fits nearly as well as the chosen one. Compare them in `models`."
        warnings.append(Notice(code="close_choice", message=message))
    return warnings
