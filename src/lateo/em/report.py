"""A job's fits, told truthfully: the summary, the `fits` and `optima` tables, histories and warnings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from lateo.arrays import Bools, Floats, Ints
from lateo.columns import Table, take
from lateo.em.fit import Fit
from lateo.em.information import Information
from lateo.em.kernels import CONVERGED, DEGENERATE, MAX_ITERATIONS, OBJECTIVE_FELL
from lateo.em.ranking_kernels import distinct_optima
from lateo.em.trace import MAX_TRACED_FITS, STOP_REASONS
from lateo.records import FitSummary, History, Notice

_STOP_NAMES = np.array(STOP_REASONS, object)
_FITS_NAMED = 3

_ADVICE = {
    "max_iterations": "The iteration cap came before convergence{where}. Raise `max_iterations`.",
    "objective_fell": "The objective fell{where}, which EM cannot do in exact arithmetic, so the fit stopped "
    "short. Look for extreme values in the data, or try a simpler model.",
    "degenerate": "Every start collapsed{where}, so no fit is sound. Try a simpler model or more `restarts`.",
    "candidate_degenerate": "Every start collapsed{where}. Such a model is left out of the choice.",
    "best_seen_once": "Only one start reached the best optimum{where}, so a better one may exist. "
    "Raise `restarts`.",
    "tied_optima": "Different estimates fit equally well{where}. The data cannot choose between them; "
    "one is shown.",
    "not_identified": "The data do not determine some estimates{where}. Those have no standard error, and "
    "other values of them would fit as well.",
    "saddle": "The fit is not at a maximum{where}. Raise `restarts` or lower `tolerance`.",
}


@dataclass(frozen=True)
class Report:
    fit: FitSummary
    tables: dict[str, Table]
    history: list[History]
    warnings: list[Notice]


def report(
    fits: Sequence[Fit],
    labels: Table,
    method: str = "em",
    information: Sequence[Information | None] = (),
    chosen: Bools | None = None,
    log_likelihood: Floats | None = None,
) -> Report:
    """Sum up these fits' blocks, taken in order.

    `labels` are the columns that name each block, such as `population`; there may be none. `information` has
    an entry for each fit, if given. `chosen` marks the blocks that are the answer, among candidate models.
    `log_likelihood` is needed where the objective is something else. With `vb`, the objective is the ELBO.
    """

    def gather(field: Callable[[Fit], Floats | Ints | Bools]) -> np.ndarray:
        return np.concatenate([field(fit) for fit in fits]) if len(fits) > 1 else field(fits[0])

    objective, stops = gather(lambda fit: fit.objective), gather(lambda fit: fit.stops)
    objective = np.where(np.isfinite(objective), objective, np.nan)
    unknown = np.full(len(stops), np.nan)
    if log_likelihood is None:
        log_likelihood = unknown if method == "vb" else objective
    missing, flat, saddle = _diagnose(fits, information)
    numbers = np.arange(1, len(stops) + 1)
    restarts = gather(lambda fit: np.full(len(fit.stops), len(fit.reached)))
    at_best = gather(lambda fit: fit.at_best.sum(axis=0))
    iterations = gather(lambda fit: fit.iterations)
    elbo = objective if method == "vb" else unknown
    # A sampled E-step's gap is a confidence bound on one step's gain, which proves nothing.
    gap = gather(lambda fit: fit.gap * np.nan if fit.model.stochastic else fit.gap)
    table: Table = {
        "fit": numbers,
        **labels,
        "log_likelihood": log_likelihood,
        "elbo": elbo,
        "stop_reason": _STOP_NAMES[stops],
        "iterations": iterations,
        "restarts": restarts,
        "restarts_at_best": at_best,
        "best_restart": gather(lambda fit: fit.best_restart) + 1,
        "missing_information": missing,
        "optimality_gap": gap,
    }
    if chosen is None:
        chosen = np.ones(len(stops), np.bool_)
    else:
        table["chosen"] = chosen
    summary = FitSummary.model_validate(
        {
            "method": method,
            "log_likelihood": _known(log_likelihood[chosen].sum()),
            "elbo": _known(elbo[chosen].sum()),
            "stop_reason": STOP_REASONS[stops[chosen].max()],
            "iterations": iterations[chosen].max(),
            "restarts": restarts[chosen].max(),
            "restarts_at_best": at_best[chosen].min(),
            "missing_information": _known(np.fmax.reduce(missing[chosen])),
            "optimality_gap": _known(gap[chosen].sum()),
        }
    )
    findings = {
        "max_iterations": stops == MAX_ITERATIONS,
        "objective_fell": stops == OBJECTIVE_FELL,
        "degenerate": chosen & (stops == DEGENERATE),
        "candidate_degenerate": ~chosen & (stops == DEGENERATE),
        "best_seen_once": chosen & (stops == CONVERGED) & (at_best == 1) & (restarts > 1),
        "tied_optima": chosen & gather(lambda fit: fit.tied),
        "not_identified": chosen & flat,
        "saddle": chosen & saddle,
    }
    warnings = [
        Notice(code=code, message=_ADVICE[code].format(where=where(marked, labels)))
        for code, marked in findings.items()
        if marked.any()
    ]
    history = [history for fit in fits for history in fit.history]
    if len(stops) > MAX_TRACED_FITS:
        history = _summed(history)
    return Report(summary, {"fits": table, "optima": _optima(fits, labels)}, history, warnings)


def where(marked: Bools, labels: Table) -> str:
    """Words such as " for population north", to say which of several fits a warning is about."""
    if len(marked) == 1:
        return ""
    rows = np.flatnonzero(marked)
    named = take(labels, rows[:_FITS_NAMED]) or {"fit": rows[:_FITS_NAMED] + 1}
    names = [
        ", ".join(f"{column} {value}" for column, value in zip(named, row, strict=True))
        for row in zip(*named.values(), strict=True)
    ]
    more = f" and {len(rows) - _FITS_NAMED:,} more" if len(rows) > _FITS_NAMED else ""
    return f" for {'; '.join(names)}{more}"


def _known(value: float) -> float | None:
    return float(value) if value == value else None


def _diagnose(fits: Sequence[Fit], information: Sequence[Information | None]) -> tuple[Floats, Bools, Bools]:
    """Each block's missing information, whether anything is not identified, and whether it is on a saddle."""
    by_fit = [
        (np.full(len(fit.stops), np.nan), *np.zeros((2, len(fit.stops)), np.bool_))
        if each is None
        else (each.missing_information, each.not_identified().any(axis=1), each.on_saddle)
        for fit, each in zip(fits, information or [None] * len(fits), strict=True)
    ]
    missing, flat, saddle = map(np.concatenate, zip(*by_fit, strict=True))
    return missing, flat, saddle


def _optima(fits: Sequence[Fit], labels: Table) -> Table:
    """The distinct objectives that each fit's sound starts ended at, best first."""
    pieces, first_fit = [], 1
    for fit in fits:
        pieces.append(distinct_optima(np.sort(fit.reached.T.copy()), fit.same_optimum, first_fit))
        first_fit += len(fit.stops)
    (numbers, ranks, starts), optima = (np.concatenate(each, axis=-1) for each in zip(*pieces, strict=True))
    return {
        "fit": numbers,
        **take(labels, numbers - 1),
        "optimum": ranks,
        "objective": optima,
        "restarts": starts,
    }


def _summed(histories: list[History]) -> list[History]:
    """One history for each restart. A fit that has ended still counts, at its last value."""
    summed = []
    for restart, group in groupby(
        sorted(histories, key=lambda each: each.restart), lambda each: each.restart
    ):
        members = list(group)
        length = max(len(each.objective) for each in members)
        objective, step = np.zeros(length + 1), np.zeros(length)
        for each in members:
            values = np.array([each.start_objective, *each.objective], float)
            objective += np.pad(values, (0, length + 1 - len(values)), "edge")
            step = np.fmax(step, np.pad(np.array(each.step, float), (0, length - len(each.step))))
        summed.append(
            History(
                fit=None,
                restart=restart,
                stop_reason=max((each.stop_reason for each in members), key=STOP_REASONS.index),
                objective=objective[1:].tolist(),
                step=step.tolist(),
                start_objective=objective[0],
            )
        )
    return summed
