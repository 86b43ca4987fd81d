"""Restarts: many climbs from random starts, cut into parts that threads or workers can share."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lateo.arrays import Floats
from lateo.em.ascent import Ascent, climb
from lateo.em.fit import Fit, choose
from lateo.em.model import Model, Staged
from lateo.em.runner import Runner
from lateo.em.settings import Draw, Settings
from lateo.errors import LimitError
from lateo.records import StageHistory

TYPICAL_PASSES = 30
MAX_KEPT_VALUES = 200_000_000

# A pass holds the GIL for some 20 µs, so a part takes enough starts to compute for ten times that.
_SECONDS_PER_PASS = 2e-4


def search(problem: Model[Any] | Staged, settings: Settings, runner: Runner) -> Fit:
    """Climb from `settings.restarts` starts and keep the best for each block."""
    if isinstance(problem, Staged):
        ended = runner.round(
            "fitting",
            lambda restart: _climb_stages(problem, restart, settings, runner),
            settings.restarts,
            settings.restarts * problem.seconds_per_start,
        )
        return choose(ended, settings)
    ascents = climb_all(problem, range(settings.restarts), starter(problem, settings), settings, runner)
    return choose([(problem, ascent) for ascent in ascents], settings)


def starter(model: Model[Any], settings: Settings) -> Callable[[int], Floats]:
    """Gives each restart's first parameters."""

    def start(restart: int) -> Floats:
        if restart == 0 and settings.start is not None:
            return settings.start
        return model.seeded_start(settings.seed_for(Draw.START, restart), restart)

    return start


def climb_all(
    model: Model[Any],
    restarts: Sequence[int],
    start: Callable[[int], Floats],
    settings: Settings,
    runner: Runner,
    activity: str = "fitting",
) -> list[Ascent]:
    """One round that climbs from each of these restarts. Returns an ascent for each part, in order."""
    check_room(len(restarts), model, "restarts")
    pass_seconds = model.seconds_per_step * model.blocks
    together = max(1, int(_SECONDS_PER_PASS / pass_seconds))
    groups = [restarts[first : first + together] for first in range(0, len(restarts), together)]

    def part(index: int) -> Ascent:
        starts = np.empty((len(groups[index]), model.blocks, model.size))
        for position, restart in enumerate(groups[index]):
            starts[position] = start(restart)
        return climb(model, starts.reshape(-1, model.size), settings, runner, restarts=groups[index])

    return runner.round(activity, part, len(groups), len(restarts) * pass_seconds * TYPICAL_PASSES)


def check_room(copies: int, model: Model[Any], option: str) -> None:
    """Refuse to keep more copies of a model's parameters than memory can be trusted to hold."""
    most = max(1, MAX_KEPT_VALUES // (model.blocks * model.size))
    if copies > most:
        message = f"{option}: A model of this size can have at most {most:,}, not {copies:,}."
        raise LimitError(message, f"/options/{option}")


def _climb_stages(
    problem: Staged, restart: int, settings: Settings, runner: Runner
) -> tuple[Model[Any], Ascent]:
    stages = problem.stages(settings.rng(Draw.START, restart), restart)
    stage = next(stages)
    earlier: list[StageHistory] = []
    while True:
        budget = settings if stage.steps is None else replace(settings, max_iterations=stage.steps)
        ascent = climb(stage.model, stage.parameters.reshape(1, -1), budget, runner, restarts=[restart])
        try:
            following = stages.send(ascent.parameters[0])
        except StopIteration:
            for history in ascent.history:
                history.stages = earlier
            return stage.model, ascent
        earlier += [StageHistory(name=stage.name, objective=history.objective) for history in ascent.history]
        stage = following
