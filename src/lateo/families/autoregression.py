"""Gaussian columns whose means are linear in the rows before, and in any other predictors (Hamilton 1989)."""

from dataclasses import replace
from typing import Self

import numpy as np

from lateo.arrays import Bools, Floats, Ints
from lateo.compiled.jit import kernel
from lateo.families.covariance import Covariance
from lateo.families.regression import Regression
from lateo.formats.measurements import Measurements


class Autoregression(Regression):
    """The last predictors are every column one row back, then two rows back, and so on."""

    def __init__(
        self, data: Measurements, covariance: Covariance, predictors: Measurements, lags: int
    ) -> None:
        super().__init__(data, covariance, predictors)
        self.lags = lags

    @classmethod
    def of(
        cls,
        series: Measurements,
        follows: Bools,
        lags: int,
        covariance: Covariance,
        others: Measurements | None,
    ) -> Self:
        """`follows` marks the rows that come one step after the row above.

        A row whose lags are not all known says nothing of the states. It is given one wide Gaussian, the
        whole series' own, so that the likelihood is of the same rows as any other model's.
        """
        series = series.on_one_scale if covariance.structure.compares_columns else series
        known = has_history(series.values, follows, lags)
        earlier = [np.where(known, np.roll(series.values, lag, axis=1), 0) for lag in range(1, lags + 1)]
        parts = [
            *([others] if others else []),
            *(
                replace(series, names=[lag_name(name, lag) for name in series.names], values=values)
                for lag, values in enumerate(earlier, 1)
            ),
        ]
        centre, scale = np.hstack([[each.centre, each.scale] for each in parts])
        names = [name for each in parts for name in each.names]
        values = np.vstack([each.values for each in parts])
        predictors = Measurements(names, values, centre, scale, 0 * scale, np.eye(len(names)))

        logs = -(series.values**2 + np.log(2 * np.pi * series.scale[:, None] ** 2)) / 2
        unexplained = np.nansum(logs, axis=0) * ~known + (
            0 if series.log_slopes is None else series.log_slopes
        )
        data = replace(series, values=np.where(known, series.values, np.nan), log_slopes=unexplained)
        return cls(data, covariance, predictors, lags)

    def on(self, data: Measurements) -> Self:
        return type(self)(data, self.covariance, self.predictors, self.lags)

    def take(self, rows: Ints) -> Self:
        return type(self)(self.data.take(rows), self.covariance, self.predictors.take(rows), self.lags)

    def simulate(self, rng: np.random.Generator, parameters: Floats, labels: Ints) -> Self:
        values, count = (
            super().simulate(rng, parameters, labels).data.values,
            self.lags * self.data.dimensions,
        )
        predictors = self.predictors.values.copy()
        _feed_back(values, predictors[-count:], parameters[self.slopes[:, :, -count:]], labels)
        new = replace(self.data, values=values), self.covariance, replace(self.predictors, values=predictors)
        return type(self)(*new, self.lags)

    def settled_means(self, parameters: Floats) -> Floats:
        """(vector, component, column): where the values would settle in a long stay, or NaN if nowhere.

        Other predictors are taken at the middle of their range.
        """
        d, slopes = self.data.dimensions, parameters[:, self.slopes]
        at_centre = parameters[:, self.places[:, :d]] - slopes @ self.zero
        own = slopes[..., -self.lags * d :]
        settles = np.abs(np.linalg.eigvals(np.nan_to_num(companion(own)))).max(axis=2) < 1
        remainder = np.eye(d) - settles[..., None, None] * own.reshape(*own.shape[:3], self.lags, d).sum(
            axis=3
        )
        return np.where(settles[..., None], np.linalg.solve(remainder, at_centre[..., None])[..., 0], np.nan)

    def order(self, parameters: Floats) -> Ints:
        return self.settled_means(parameters)[:, :, 0].argsort(axis=1, kind="stable")


def companion(slopes: Floats) -> Floats:
    """From (…, column, lagged column) slopes, the matrices that move all the lags on by one row."""
    columns, width = slopes.shape[-2:]
    matrices = np.tile(np.eye(width, k=-columns), (*slopes.shape[:-2], 1, 1))
    matrices[..., :columns, :] = slopes
    return matrices


def lag_name(column: str, lag: int) -> str:
    return f"{column}, lag {lag}"


def has_history(values: Floats, follows: Bools, lags: int) -> Bools:
    """Marks the rows whose (column, row) `values` are known at each of so many steps before."""
    is_linked = follows & np.roll(~np.isnan(values).any(axis=0), 1)
    return np.asarray(np.all([np.roll(is_linked, lag) for lag in range(lags)], axis=0))


@kernel
def _feed_back(values: Floats, lagged: Floats, slopes: Floats, labels: Ints) -> None:
    """Make each row of `values`, which was drawn given the old `lagged` ones, follow the new rows instead."""
    columns, rows = values.shape
    for t in range(rows):
        for at in range(len(lagged)):
            before = t - 1 - at // columns
            new = values[at % columns, before] if before >= 0 else np.nan
            if not np.isnan(new):
                for a in range(columns):
                    values[a, t] += slopes[labels[t], a, at] * (new - lagged[at, t])
                lagged[at, t] = new
