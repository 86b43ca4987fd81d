"""What a fitted model says about each row: the tables `states` and `runs`."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
import polars as pl

from lateo.arrays import Floats
from lateo.columns import Table, take
from lateo.em.runner import side_by_side
from lateo.kinds.hmm.pseudo_residuals import has_residuals, pseudo_residuals
from lateo.kinds.hmm.series import Series
from lateo.models.chain import MarkovChain
from lateo.models.smoothing import runs


@dataclass(frozen=True)
class Decoded:
    tables: dict[str, Table]
    log_likelihood: float
    log_joint: float
    """Of the data and the Viterbi path."""
    last: Floats
    """(sequence, state): the probabilities at each one's last row."""


def decode(model: MarkovChain, parameters: Floats, series: Series, rng: np.random.Generator) -> Decoded:
    """Raises `InputError` if the model gives the data no chance."""
    posteriors, total = model.posteriors(parameters)
    likeliest, predicted = side_by_side(
        lambda: model.viterbi(parameters),
        lambda: model.predictions(parameters) if has_residuals(model) else None,
    )
    path, log_joint = likeliest
    if not np.isfinite(total):
        row = bisect_left(
            range(model.rows), True, key=lambda at: not model.viterbi(parameters, at + 1)[1] > -np.inf
        )
        problem = "The model gives this row no chance: it needs a transition or a symbol of probability 0."
        raise series.roles.sheet.error(problem, int(series.timeline.in_table(np.array(row))))

    rows = np.arange(model.rows)
    probability = posteriors[path, rows]
    state = path.astype(np.int64) + 1
    by_row: Table = {
        "viterbi": state,
        "probability": probability,
        **{f"probability_{number}": column for number, column in enumerate(posteriors, 1)},
        "residual": np.full(model.rows, np.nan)
        if predicted is None
        else pseudo_residuals(model, parameters, predicted, rng),
    }
    edges = runs(path, series.timeline.starts)
    places = series.timeline.in_table(rows)
    first, last, lengths = places[edges[:-1]], places[edges[1:] - 1], np.diff(edges)
    times = series.labels.get("time")
    tables: dict[str, Table] = {
        "states": {"row": rows + 1, **series.labels, **_as_in_table(by_row, series)},
        "runs": {
            **{name: column[first] for name, column in series.labels.items() if name == "sequence"},
            "state": state[edges[:-1]],
            "first_row": first + 1,
            "last_row": last + 1,
            **({"first_time": times[first], "last_time": times[last]} if times is not None else {}),
            "length": lengths,
            "probability": np.add.reduceat(probability, edges[:-1]) / lengths,
        },
    }
    return Decoded(tables, total, log_joint, posteriors[:, series.timeline.ends].T)


def data_artifact(series: Series) -> Table:
    """For figures: the modelled columns, row for row with `states`."""
    columns: Table = {}
    for variable in series.variables:
        name, symbols = variable.coding.name, variable.coding.symbols
        columns[name] = (
            pl.Series([*symbols, None], dtype=pl.Enum(symbols)).gather(variable.codes())
            if symbols
            else variable.values
        )
    return _as_in_table(columns, series)


def _as_in_table(columns: Table, series: Series) -> Table:
    order = series.timeline.order
    return columns if order is None else take(columns, order.argsort())
