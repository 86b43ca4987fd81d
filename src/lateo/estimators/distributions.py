"""For each distribution that an estimator may have: its fitted arrays, and draws from one component."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lateo.arrays import Floats


class Distribution(NamedTuple):
    arrays: Callable[[pl.DataFrame, int, list[str]], dict[str, Any]]
    """From the table `parameters`, the number of components and the columns' names."""
    draw: Callable[[Any, np.random.Generator, int, int], Any]
    """So many rows from one component of a fitted estimator."""


def estimates(parameters: pl.DataFrame, name: str, **axes: list[Any]) -> Floats:
    """One parameter as an array. Each axis is a column of the table, with its values in order."""
    rows, array = parameters.filter(parameter=name), np.zeros([len(values) for values in axes.values()])
    places = ({value: at for at, value in enumerate(values)} for values in axes.values())
    index = tuple([place[each] for each in rows[axis]] for axis, place in zip(axes, places, strict=True))
    array[index] = rows["estimate"].to_numpy()
    return array


def numbered(count: int) -> list[int]:
    return list(range(1, count + 1))


def _gaussian(parameters: pl.DataFrame, count: int, columns: list[str]) -> dict[str, Any]:
    half = estimates(parameters, "covariance", component=numbered(count), column=columns, column_2=columns)
    return {
        "means_": estimates(parameters, "mean", component=numbered(count), column=columns),
        "covariances_": np.where(half != 0, half, half.transpose(0, 2, 1)),
    }


def _poisson(parameters: pl.DataFrame, count: int, columns: list[str]) -> dict[str, Any]:
    return {"means_": estimates(parameters, "rate", component=numbered(count), column=columns)}


def _categorical(parameters: pl.DataFrame, count: int, columns: list[str]) -> dict[str, Any]:
    tables = [parameters.filter(parameter="probability", column=name) for name in columns]
    symbols = [sorted(set(each["column_2"]), key=float) for each in tables]
    return {
        "categories_": [np.array(each, np.float64) for each in symbols],
        "probabilities_": [
            estimates(table, "probability", component=numbered(count), column_2=own)
            for table, own in zip(tables, symbols, strict=True)
        ],
    }


def _draw_gaussian(fitted: Any, rng: np.random.Generator, k: int, rows: int) -> Any:
    return rng.multivariate_normal(fitted.means_[k], fitted.covariances_[k], rows, method="cholesky")


def _draw_poisson(fitted: Any, rng: np.random.Generator, k: int, rows: int) -> Any:
    return rng.poisson(fitted.means_[k], (rows, fitted.n_features_in_))


def _draw_categorical(fitted: Any, rng: np.random.Generator, k: int, rows: int) -> Any:
    columns = zip(fitted.categories_, fitted.probabilities_, strict=True)
    return np.column_stack([rng.choice(symbols, rows, p=chances[k]) for symbols, chances in columns])


DISTRIBUTIONS = {
    "gaussian": Distribution(_gaussian, _draw_gaussian),
    "poisson": Distribution(_poisson, _draw_poisson),
    "categorical": Distribution(_categorical, _draw_categorical),
}
