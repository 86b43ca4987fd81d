"""Calibration of the kind `mixture`, on rows drawn from known mixtures."""

import numpy as np

import lateo
from tests.kinds.mixture.twin import estimates
from tests.notices import codes
from verification import study

FLAGS = {"small_component", "overlapping_components", "not_identified", "saddle", "degenerate"}
WEIGHTS = np.array([0.35, 0.65])
TILTED, FLAT = [[1, 0.5], [0.5, 1.5]], [[1.4, -0.3], [-0.3, 0.7]]


def turned(angle, *variances):
    axes = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    return axes * variances @ axes.T


COVARIANCES = {
    "full": [TILTED, FLAT],
    "tied": [TILTED, TILTED],
    "diag": [np.diag([1, 1.5]), np.diag([1.4, 0.7])],
    "tied_diag": [np.diag([1, 1.5])] * 2,
    "spherical": [np.eye(2), 1.6 * np.eye(2)],
    "tied_spherical": [np.eye(2)] * 2,
    "VEI": [np.diag([1, 1.5]), np.diag([0.6, 0.9])],
    "EVI": [np.diag([0.8, 1.5]), np.diag([1.2, 1])],
    "VEE": [TILTED, 0.6 * np.array(TILTED)],
    "EVE": [turned(0.5, 0.6, 2), turned(0.5, 1.5, 0.8)],
    "VVE": [turned(0.5, 0.6, 2), turned(0.5, 1.2, 0.5)],
    "EEV": [turned(0.5, 0.6, 2), turned(1.2, 0.6, 2)],
    "VEV": [turned(0.5, 0.6, 2), turned(1.2, 0.45, 1.5)],
    "EVV": [turned(0.5, 0.6, 2), turned(1.2, 0.8, 1.5)],
}


def draw(rng, rows, weights, means, covariances, missing=0.0):
    labels = rng.choice(len(weights), rows, p=weights)
    noise = rng.standard_normal((rows, means.shape[1], 1))
    values = means[labels] + (np.linalg.cholesky(covariances)[labels] @ noise)[:, :, 0]
    return np.where(rng.random(values.shape) < missing, np.nan, values)


def flat(weights, means, covariances):
    """The second weight is the first's complement, so it is left out."""
    return np.concatenate(
        [weights[:1], means.ravel(), covariances[:, *np.tril_indices(len(means.T))].ravel()]
    )


def two_components(apart, covariance="full", columns=2):
    """Columns past the second are noise."""
    means, covariances = np.zeros((2, columns)), np.array([np.eye(columns)] * 2)
    means[1, :2], covariances[:, :2, :2] = (apart, -0.3 * apart), COVARIANCES[covariance]
    return WEIGHTS, means, covariances


def intervals(rng, repeats, name, rows, truth, missing=0.0, held=True, **options):
    found, flagged = [], []
    for _ in range(repeats):
        values = draw(rng, rows, *truth, missing)
        result = lateo.fit("mixture", values, components=2, restarts=4, threads=1, **options)
        if result.fit.stop_reason != "degenerate":
            found.append([flat(*estimates(result, each)) for each in ("estimate", "se", "ci_low", "ci_high")])
            flagged.append([bool(FLAGS & codes(result))])
    # A tied parameter counts once, and a structural zero not at all.
    values, places = np.unique(found[0][0], return_index=True)
    free = places[values != 0]
    case = f"mixture, {name}, n = {rows:,}"
    study.coverage(case, flat(*truth)[free], *np.swapaxes(found, 0, 1)[:, :, free], flagged, held)


def random_mixture(rng):
    """Two to five components in one to four columns, touching but mostly distinct."""
    k, d = rng.integers(2, 6), rng.integers(1, 5)
    roots = np.eye(d) + rng.normal(0, 0.25, (k, d, d))
    means = rng.normal(0, 2.5, (k, d)) + 4 * np.arange(k)[:, None] * np.eye(d)[0]
    return rng.dirichlet(np.full(k, 8)), means, roots @ roots.mT + 0.05 * np.eye(d)


def restarts(rng, repeats):
    """Whether the default search ends below a start at the truth, which no user has."""
    for rows, count in (400, repeats), (20_000, repeats):
        missed = []
        for _ in range(count):
            truth = random_mixture(rng)
            values, start = (
                draw(rng, rows, *truth),
                dict(zip(("weights", "means", "covariances"), truth, strict=True)),
            )
            known = lateo.fit("mixture", values, start=start, restarts=1, uncertainty="none").fit
            found = lateo.fit("mixture", values, components=len(truth[0]), uncertainty="none").fit
            missed.append(
                known.stop_reason == "converged" and found.log_likelihood < known.log_likelihood - 0.01
            )
        study.misses(f"mixture, random models, n = {rows:,}", missed)


def surveys(rng, repeats):
    """Whether surveying the candidates that cannot win ever costs the best of 126."""
    missed = []
    for _ in range(repeats):
        values = draw(rng, 200, *random_mixture(rng))
        found, known = (
            lateo.fit("mixture", values, covariance="auto", uncertainty="none", **how).tables["models"]["bic"]
            for how in ({}, {"restarts": 30, "survey": False})
        )
        missed.append(found.min() > known.min() + 0.01)
    study.misses("mixture, the best of 126 candidates, against 30 starts for each", missed)


def choice(rng, repeats):
    truth = two_components(4)
    for method in "em", "vb":
        options = {"components": [1, 2, 3], "covariance": "full", "method": method, "uncertainty": "none"}
        right = [
            len(estimates(lateo.fit("mixture", draw(rng, 300, *truth), **options))[0]) == 2
            for _ in range(repeats)
        ]
        study.show(
            f"mixture, {method}, n = 300",
            "true number of components chosen",
            f"{sum(right)} of {repeats}",
            "reported",
        )


def main():
    scale, rng = study.scale(__doc__), np.random.default_rng(1)
    repeats = int(400 * scale)
    for covariance in COVARIANCES:
        intervals(rng, repeats, covariance, 500, two_components(4, covariance), covariance=covariance)
    for rows in 50, 100:
        intervals(rng, repeats, "full, far apart", rows, two_components(7))
    intervals(rng, repeats, "full, far apart, 5 columns", 150, two_components(7, columns=5))
    intervals(rng, repeats, "tied", 80, two_components(4, "tied"), covariance="tied")
    intervals(rng, repeats, "full", 150, two_components(4))
    # Nearly all of these should be flagged. The few that are not only look well separated.
    intervals(rng, repeats, "full", 80, two_components(4), held=False)
    for rows, apart in (400, 2.4), (1000, 2.4), (5000, 2):
        intervals(rng, repeats, "full, overlapping", rows, two_components(apart))
    intervals(rng, repeats, "full, a fifth of the cells missing", 600, two_components(4), missing=0.2)
    intervals(rng, repeats // 2, "full, bootstrap", 500, two_components(4), bootstraps=200)
    for rows, apart in (500, 4), (1000, 2.4):
        intervals(rng, repeats, f"variational, {apart} apart", rows, two_components(apart), method="vb")
    restarts(rng, int(250 * scale))
    surveys(rng, int(20 * scale))
    choice(rng, int(40 * scale))


if __name__ == "__main__":
    main()
