"""Where each ancestry truly runs out.

The likelihood does not change if the simplex of proportions is stretched and the frequencies are spread to
match. Its maximum stretches it until it holds nearly everyone, noise and all. So people with none of an
ancestry get two or three standard errors of it, and all others move towards the middle. Here each face of the
simplex is put back: through the middle of the people who pile up against it.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_ndtr, logsumexp

from lateo.arrays import Floats, Ints
from lateo.em.runner import tick

# In standard errors. True distances from a face are 0, or half-normal at one of these scales. The first is
# wide enough not to pass for noise, and the others make any falling density.
_SCALES = np.array([0, 3, 9, 27, 81, 243.0])
# In standard errors: about how far noise pushes a face, which is all that is known where nobody is near it.
_PRIOR_TILT = 3
_SOLVED = 0.05  # log units a standard error, which is far within the doubt about a face


class Faces(NamedTuple):
    """A person has none of component k if their fitted share of it is `tilts[k]` @ their fitted shares."""

    tilts: Floats
    """(component, component), with zeros on the diagonal."""
    covariances: Floats
    """Of each row of those."""

    @classmethod
    def of(cls, free: Floats, covariances: Floats, labels: Ints) -> Self:
        """From (person, component) estimates that may be negative, and their covariances."""
        rows = [_face(free, covariances, labels, k) for k in range(free.shape[1])]
        return cls(*map(np.array, zip(*rows, strict=True)))

    def corrected(self, free: Floats, covariances: Floats) -> tuple[Floats, Floats, Floats]:
        """The proportions between the true faces; their variances; and what doubt about the faces adds."""
        distances = np.eye(len(self.tilts)) - self.tilts
        scales = np.linalg.solve(distances.T, np.ones(len(distances)))
        mapping = scales[:, None] * distances
        proportions = free @ mapping.T
        at_own_face = np.einsum("il,klm,im->ik", free, self.covariances, free, optimize=True)
        # A face that moves also rescales the other components, since they sum to 1.
        rescaling = proportions**2 * np.einsum("mkk->k", self.covariances)
        variances = np.einsum("kl,ilm,km->ik", mapping, covariances, mapping, optimize=True)
        return proportions, variances, scales**2 * at_own_face + rescaling


def _face(free: Floats, covariances: Floats, labels: Ints, k: int) -> tuple[Floats, Floats]:
    """By maximum likelihood, with the distribution of true distances estimated too (after Stephens 2017)."""
    count = free.shape[1]
    unit = float(np.sqrt(np.median(covariances[:, k, k])))
    axes, own = unit * np.delete(np.eye(count), k, axis=0), np.eye(count)[k]
    variances, is_on_face = (1 + _SCALES**2)[:, None], (labels >= 0) & (labels != k)
    skews = _SCALES[:, None] / np.sqrt(variances)

    def scores(values: Floats) -> tuple[float, Floats]:
        """The log-likelihood, and each person's gradient."""
        tick()
        tilt, logits = np.split(values, [count - 1])
        pulled = covariances @ (normal := own - tilt @ axes)
        errors = np.sqrt(pulled @ normal)
        z = free @ normal / errors
        log_tails, log_weights = log_ndtr(skews * z), logits - logsumexp(logits)
        joint = log_tails - z**2 / (2 * variances) - np.log(variances) / 2
        joint += np.where(is_on_face, np.where(_SCALES, -np.inf, 0)[:, None], log_weights[:, None])
        shares = np.exp(joint - (peak := joint.max(axis=0)))
        shares /= (totals := shares.sum(axis=0))
        hazards = np.exp(-((skews * z) ** 2) / 2 - log_tails) / np.sqrt(2 * np.pi)
        slopes = (shares * (skews * hazards - z / variances)).sum(axis=0)
        by_tilt = (-slopes / errors)[:, None] * (free - (z / errors)[:, None] * pulled) @ axes.T
        by_logits = (shares.T - np.exp(log_weights)) * ~is_on_face[:, None]
        return float((peak + np.log(totals)).sum()), np.column_stack([by_tilt, by_logits])

    precision = np.full(count - 1 + len(_SCALES), _PRIOR_TILT**-2.0)

    def cost(values: Floats) -> tuple[float, Floats]:
        total, gradients = scores(values)
        return float(precision @ values**2 / 2 - total), precision * values - gradients.sum(axis=0)

    def inverse_information(values: Floats) -> Floats:
        gradients = scores(values)[1]
        inverse = np.linalg.inv(gradients.T @ gradients + np.diag(precision))
        return np.asarray((inverse + inverse.T) / 2)

    start = np.zeros(len(precision))
    how: Any = {"gtol": _SOLVED, "hess_inv0": inverse_information(start)}
    best = minimize(cost, start, jac=True, method="BFGS", options=how).x
    covariance = inverse_information(best)[: count - 1, : count - 1]
    return best[: count - 1] @ axes, axes.T @ covariance @ axes
