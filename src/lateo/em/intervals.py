"""95% intervals from standard errors, made on a scale that keeps them in range."""

import numpy as np

from lateo.arrays import Floats

Z_95 = 1.959963984540054


def real_interval(estimate: Floats, error: Floats) -> tuple[Floats, Floats]:
    return estimate - Z_95 * error, estimate + Z_95 * error


def positive_interval(estimate: Floats, error: Floats) -> tuple[Floats, Floats]:
    """Symmetric on the log scale. A limit too large for a float is unknown."""
    with np.errstate(all="ignore"):
        factor = np.exp(Z_95 * error / estimate)
        return estimate / factor, np.where(np.isfinite(factor), estimate * factor, np.nan)


def probability_interval(estimate: Floats, error: Floats) -> tuple[Floats, Floats]:
    """Symmetric on the logit scale."""
    with np.errstate(all="ignore"):
        factor = np.exp(Z_95 * error / (estimate * (1 - estimate)))
        return estimate / (estimate + (1 - estimate) * factor), estimate / (
            estimate + (1 - estimate) / factor
        )
