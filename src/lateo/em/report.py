"""A job's fits, told truthfully: the summary, the `fits` and `optima` tables, histories and warnings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lateo.arrays import Bools, Floats
from lateo.columns import Table, take
from lateo.em.checks import checks_table, misfit, verdict
from lateo.em.fit import Optimum
from lateo.em.information import Diagnosis
from lateo.em.kernels import CONVERGED, DEGENERATE, MAX_ITERATIONS, OBJECTIVE_FELL
from lateo.em.ranking_kernels import distinct_optima
from lateo.em.trace import MAX_TRACED_FITS, STOP_REASONS
from lateo.records import Check, FitSummary, History, Notice

_STOP_NAMES = np.array(STOP_REASONS, object)
_MOST_NAMED = 3  # in one warning, which is to stay a sentence

_ADVICE = {
    "max_iterations": "The iterations ran out before the fit converged{where}. Raise `max_iterations`.",
    "objective_fell": "A step made the fit worse{where}, which is a numerical fault, so it stopped "
    "short. Look for extreme values in the data, or try a simpler model.",
    "degenerate": "Every start collapsed{where}, so no fit is sound. Try a simpler model or more `restarts`.",
    "candidate_degenerate": "Every start collapsed{where}. Such a model is left out of the choice.",
    "best_seen_once": "Only one start reached the best fit{where}, so a better one may exist. "
    "Raise `restarts`.",
    "tied_optima": "Different estimates fit equally well{where}. The data cannot choose between them; "
    "one is shown.",
    "not_identified": "The data do not determine some estimates{where}. Those have no standard error, and "
    "other values of them would fit as well.",
    "saddle": "The fit is not at a maximum{where}. Raise `restarts` or lower `tolerance`.",
}


@dataclass(frozen=True)
class Account:
    """One fit, as its job reports it."""

    optimum: Optimum
    diagnosis: Diagnosis | None = None
    errors_skipped: str | None = None
    """Why, if they were."""
    collapsed_refits: float = 0.0
    """The share of the bootstrap's."""
    checks: Sequence[Check] = ()


@dataclass(frozen=True)
class Report:
    fit: FitSummary
    tables: dict[str, Table]
    history: list[History]
    warnings: list[Notice]


def report(
    accounts: Sequence[Account],
    labels: Table,
    method: str = "em",
    chosen: Bools | None = None,
    log_likelihood: Floats | None = None,
    notable: Bools | bool = True,
) -> Report:
    """Sum up these fits' data sets, taken in order.

    `labels` are the columns that name each data set, such as `population`; there may be none. `chosen` marks
    those that are the answer, among candidate models, and `notable` those worth a warning.
    `log_likelihood` is needed where the objective is something else. With `vb`, the objective is the ELBO.
    """
    fits = [account.optimum for account in accounts]

    def gather(field: Callable[[Optimum], NDArray[Any]]) -> NDArray[Any]:
        return np.concatenate([field(fit) for fit in fits]) if len(fits) > 1 else field(fits[0])

    objective, stops = gather(lambda fit: fit.objective), gather(lambda fit: fit.stops)
    objective = np.where(np.isfinite(objective), objective, np.nan)
    unknown = np.full(len(stops), np.nan)
    if log_likelihood is None:
        log_likelihood = unknown if method == "vb" else objective
    missing, flat, saddle = map(np.concatenate, zip(*map(_diagnosis, accounts), strict=True))
    restarts = gather(lambda fit: np.full(len(fit.stops), len(fit.reached)))
    at_best = gather(lambda fit: fit.at_best.sum(axis=0))
    iterations, gap = gather(lambda fit: fit.iterations), gather(lambda fit: fit.gap)
    elbo = objective if method == "vb" else unknown
    table: Table = {
        "fit": np.arange(1, len(stops) + 1),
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
    checks = [check for account in accounts for check in account.checks]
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
            "model_check": verdict(checks),
        }
    )
    findings = {
        "max_iterations": notable & (stops == MAX_ITERATIONS),
        "objective_fell": notable & (stops == OBJECTIVE_FELL),
        "degenerate": chosen & (stops == DEGENERATE),
        "candidate_degenerate": notable & ~chosen & (stops == DEGENERATE),
        "best_seen_once": chosen & (stops == CONVERGED) & (at_best == 1) & (restarts > 1),
        "tied_optima": chosen & gather(lambda fit: fit.tied),
        "not_identified": chosen & flat,
        "saddle": chosen & saddle,
    }
    warnings = misfit(checks) + notices(findings, _ADVICE, labels) + _about_errors(accounts, labels)
    history = [history for fit in fits for history in fit.history]
    if len(stops) > MAX_TRACED_FITS and chosen.all():
        history = _summed(history)
    tables = {"checks": checks_table(checks), "fits": table, "optima": _optima(fits, labels)}
    return Report(summary, tables, history, warnings)


def notices(findings: Mapping[str, Bools], advice: Mapping[str, str], labels: Table) -> list[Notice]:
    """A warning for each code that marks some fits. In its advice, `{where}` names them."""
    return [
        Notice(code=code, message=advice[code].format(where=where(marked, labels)))
        for code, marked in findings.items()
        if marked.any()
    ]


def where(marked: Bools, labels: Table) -> str:
    """Words such as " for population north", to say which of several fits a warning is about."""
    if len(marked) == 1:
        return ""
    rows = np.flatnonzero(marked)
    named = take(labels, rows[:_MOST_NAMED]) or {"fit": rows[:_MOST_NAMED] + 1}
    names = [
        ", ".join(f"{column} {value}" for column, value in zip(named, row, strict=True))
        for row in zip(*named.values(), strict=True)
    ]
    more = f" and {len(rows) - _MOST_NAMED:,} more" if len(rows) > _MOST_NAMED else ""
    return f" for {'; '.join(names)}{more}"


def _known(value: float) -> float | None:
    return float(value) if value == value else None


def _diagnosis(account: Account) -> Diagnosis:
    nothing = np.zeros(len(account.optimum.stops), np.bool_)
    return account.diagnosis or Diagnosis(np.full(len(nothing), np.nan), nothing, nothing)


def _about_errors(accounts: Sequence[Account], labels: Table) -> list[Notice]:
    excuses = dict.fromkeys(each.errors_skipped for each in accounts)
    warnings = [Notice(code="errors_skipped", message=excuse) for excuse in excuses if excuse]
    if worst := max(each.collapsed_refits for each in accounts):
        marked = np.array([each.collapsed_refits > 0 for each in accounts])
        message = (
            f"Up to {worst:.1%} of the bootstrap refits collapsed{where(marked, labels)} and were left out, "
            "so the errors may be too small."
        )
        warnings.append(Notice(code="bootstraps_collapsed", message=message))
    return warnings


def _optima(fits: Sequence[Optimum], labels: Table) -> Table:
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
