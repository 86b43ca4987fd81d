"""Forecast pseudo-residuals (Zucchini, MacDonald and Langrock 2016).

Each is a value's place in what the rows before it foretold, as a normal score. Under the right model they are
independent and standard normal. A count, or a cell beyond a limit, is put at random within its share.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from lateo.arrays import Floats, Ints
from lateo.em.runner import spread
from lateo.families.categorical import Categorical
from lateo.families.censored import Censored
from lateo.families.compound import Product
from lateo.families.counts import Counts
from lateo.families.family import Family
from lateo.families.gaussian import Gaussian
from lateo.families.regression import Regression
from lateo.families.von_mises import VonMises
from lateo.families.zero_inflated import ZeroInflated
from lateo.kinds.hmm.point_mass import PointMass
from lateo.models.chain import MarkovChain
from lateo.models.smoothing import CHUNK_ROWS

_ROUNDING = 1e-16  # of a probability near 1, so that no residual is infinite
_DECIMALS = 6  # more would only lengthen a download


def has_residuals(model: MarkovChain) -> bool:
    members = model.family.members if isinstance(model.family, Product) else [model.family]
    return not all(isinstance(each, Categorical) for each in members)


def pseudo_residuals(
    model: MarkovChain, parameters: Floats, predicted: Floats, rng: np.random.Generator
) -> Floats:
    """Of the first column that is not categorical. An exactly repeated value has none.

    `predicted` are the model's predictions, and are overwritten.
    """
    family, own = model.family, model.split(parameters)[-1]
    members = list(family.each(own)) if isinstance(family, Product | PointMass) else [(family, own)]
    family, own = next(each for each in members if not isinstance(each[0], Categorical))
    chances = predicted[-family.components :]
    for member, probabilities in members:
        if isinstance(member, Categorical) and member.column == family.quantities()[0].column:
            chances *= probabilities[member.places[:, -1:]]
    draws = rng.random(model.rows) if isinstance(family, Counts | ZeroInflated | Censored) else None

    def chunk(index: int) -> Floats:
        rows = np.arange(index * CHUNK_ROWS, min((index + 1) * CHUNK_ROWS, model.rows))
        weights, bounds = chances[:, rows[0] : rows[-1] + 1], _bounds(family, own, rows)
        below, *up_to = np.einsum("kbn,kn->bn", bounds, weights) / weights.sum(axis=0)
        places = below if draws is None else below + draws[rows] * (up_to[0] - below)
        return np.asarray(ndtri(places.clip(_ROUNDING, 1 - _ROUNDING)).round(_DECIMALS))

    with np.errstate(all="ignore"):
        return np.concatenate(spread(chunk, -(-model.rows // CHUNK_ROWS)))


def _bounds(family: Family, own: Floats, rows: Ints) -> Floats:
    """(state, [below, up to], row), of the first column. A density needs only the first of the two."""
    if isinstance(family, Gaussian) and not isinstance(family, Regression):
        means, variances = own[family.places[:, :1]], own[family.covariance.variances[:, :1]]
        return np.asarray(ndtr((family.data.values[0, rows] - means) / np.sqrt(variances))[:, None])
    spread_out: Ints | slice = slice(None)
    if isinstance(counts := family.counts if isinstance(family, ZeroInflated) else family, Counts):
        _, firsts, spread_out = np.unique(counts.codes[rows], return_index=True, return_inverse=True)
        rows = rows[firsts]
    some = family.take(rows)
    bounds = np.array([some.cumulative(own, np.full(len(rows), k))[:, 0] for k in range(family.components)])
    if isinstance(family, VonMises):
        # All states must count from one direction.
        states = np.arange(family.components)
        bounds = (
            bounds - family.on(np.full(len(states), np.pi)).cumulative(own, states)[0, 0, :, None, None]
        ) % 1
    return bounds[:, :, spread_out]
