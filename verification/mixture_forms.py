"""Calibration of the mixtures that are not plain Gaussians, and of the checks of a fit."""

import numpy as np
import polars as pl
from scipy.special import expit

import lateo
from tests.notices import codes
from verification import study
from verification.mixture import FLAGS, draw, two_components

ROWS = 600


def groups(rng, rows=ROWS):
    return rng.random(rows) < 0.65


def heavy_tails(rng, rows=ROWS):
    values = rng.normal(size=(rows, 2)) / np.sqrt(rng.chisquare(4, (rows, 1)) / 4)
    return values + 5 * groups(rng, rows)[:, None]


def noise(rng):
    values = rng.normal(size=(ROWS, 2)) + 5 * groups(rng)[:, None]
    return np.where(rng.random((ROWS, 1)) < 0.1, rng.uniform(-10, 15, (ROWS, 2)), values)


def censored(rng, rows=ROWS):
    values = rng.normal(size=(rows, 2)) @ [[1, 0.6], [0, 0.8]] + 4 * groups(rng, rows)[:, None]
    return pl.DataFrame(values, orient="row").select(
        pl.when(pl.all() < -0.5).then(pl.lit("<-0.5")).otherwise(pl.all().cast(str)).name.keep()
    )


def classes(rng, rows=ROWS):
    return (rng.random((rows, 5)) < np.where(groups(rng, rows)[:, None], 0.2, 0.8)).astype(int)


def counts(rng, rows=ROWS):
    second = groups(rng, rows)
    eggs, reads = rng.poisson(3 + 3 * second), rng.negative_binomial(2, np.where(second, 0.1, 0.25))
    return np.column_stack([rng.normal(4 * second), eggs * (rng.random(rows) < 0.7), reads])


def point_mass(rng):
    return rng.normal(10 + 4 * groups(rng)) * (rng.random(ROWS) < 0.7)


def labelled(rng):
    second = groups(rng)
    return np.column_stack([rng.normal(2 * second), np.where(rng.random(ROWS) < 0.2, second, np.nan)])


def covariate(rng):
    dose = rng.normal(10, 2, ROWS)
    return np.column_stack([rng.normal(4 * (rng.random(ROWS) < expit(0.5 * dose - 5))), dose])


def regressions(rng, rows=ROWS):
    dose = rng.uniform(0, 10, rows)
    return np.column_stack([rng.normal(np.where(groups(rng, rows), 8 - 0.5 * dose, dose)), dose])


def logs(rng):
    return np.exp(rng.normal(4 * groups(rng)))


PLAIN, ONE_COLUMN = {"covariance": "full"}, [0.35, 0.65, 0, 4, 1, 1]
TYPES = {"x2": "zero_inflated_poisson", "x3": "negative_binomial"}
# The simulation, the options, and the true value of each row of `parameters`; NaN is not scored.
FORMS = {
    "Student's t": (heavy_tails, {"types": "student_t"}, [0.35, 0.65, 0, 0, 5, 5, *[1, 0, 1] * 2, 4, np.nan]),
    "noise": (noise, {"noise": True}, [0.1, 0.315, 0.585, 0, 0, 5, 5, *[1, 0, 1] * 2]),
    "censored": (censored, PLAIN, [0.35, 0.65, 0, 0, 4, 4, *[1, 0.6, 1] * 2]),
    "latent classes": (classes, {}, [0.35, np.nan, *[0.2, np.nan] * 5, *[0.8, np.nan] * 5]),
    "counts beside a Gaussian": (
        counts,
        {"types": TYPES},
        [0.35, 0.65, 0, 6, 4, 18, 1, 1, 3, 6, 0.3, 0.3, 0.5, 0.5],
    ),
    "point mass": (point_mass, {"components": 3}, [0.3, 0.245, 0.455, np.nan, 10, 14, 1, 1]),
    "a fifth labelled": (labelled, {"label_column": "x2"}, [0.35, 0.65, 0, 2, 1, 1]),
    "covariate": (covariate, {"covariates": ["x2"]}, [np.nan, np.nan, -5, 0.5, 0, 4, 1, 1]),
    "regressions": (regressions, {"predictors": ["x2"]}, [0.35, 0.65, 0, 8, 1, -0.5, 1, 1]),
    "log": (logs, {"transform": "log"}, ONE_COLUMN),
}


def fit(table, **options):
    return lateo.fit("mixture", table, **{"components": 2, "restarts": 4, "threads": 1} | options)


def intervals(rng, wanted):
    for name, (simulate, options, truth) in FORMS.items():
        scored = ~np.isnan(truth)
        results = [fit(simulate(rng), **options) for _ in range(-(-wanted // scored.sum()))]
        tables = [each.tables["parameters"].select("estimate", "se", "ci_low", "ci_high") for each in results]
        flagged = [[bool(FLAGS & codes(each))] for each in results]
        study.coverage(
            f"mixture, {name}",
            np.array(truth)[scored],
            *np.array([each.filter(scored).to_numpy().T for each in tables]).swapaxes(0, 1),
            flagged,
        )
        failures(name, results, lambda rate: rate <= 0.05)


def failures(name, results, is_right):
    rate = np.mean([each.fit.model_check == "failed" for each in results])
    study.show(
        f"mixture, {name}",
        "checks failed",
        f"{rate:.1%} of {len(results)}",
        "ok" if is_right(rate) else "**outside**",
    )


def checks(rng, repeats):
    for rows in 50, 200, 1000, 30_000:
        tables = (
            draw(rng, rows, *two_components(4)).round(1)
            for _ in range(repeats if rows < 2000 else repeats // 10)
        )
        failures(
            f"right, rounded, n = {rows:,}",
            [fit(each, uncertainty="none") for each in tables],
            lambda rate: rate <= 0.05,
        )
    misfits = {
        "gamma of skewness 1.4": lambda shape: rng.gamma(2, size=shape) / 2**0.5,
        "t on 3 degrees of freedom": lambda shape: rng.standard_t(3, shape),
        "a third of one group floored": lambda shape: rng.normal(size=shape),
    }
    for name, errors in misfits.items():
        for rows in 300, 1000:
            floor = -0.43 if "floored" in name else -np.inf
            tables = (
                (errors((rows, 2)) + 6 * groups(rng, rows)[:, None]).clip(floor) for _ in range(repeats // 2)
            )
            results = [fit(each, uncertainty="none", **PLAIN) for each in tables]
            failures(f"{name}, n = {rows:,}", results, lambda rate: rate >= 0.9)


def main():
    scale, rng = study.scale(__doc__), np.random.default_rng(1)
    intervals(rng, int(2100 * scale))
    checks(rng, int(200 * scale))


if __name__ == "__main__":
    main()
