"""The means and spreads of continuous columns in the steps to come."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from lateo.arrays import Floats
from lateo.families.autoregression import companion, lag_name
from lateo.kinds.hmm.build import Builder
from lateo.kinds.hmm.forecast.estimates import Estimates
from lateo.kinds.hmm.state import HmmState
from lateo.kinds.latent.building import design

_LEAST = 1e-300  # for a state that cannot be reached


def moments_ahead(
    builder: Builder, state: HmmState, estimates: Estimates, path: list[Floats], matrices: Floats
) -> dict[str, Floats]:
    """By continuous column: ([mean, SD], row of the forecast, state), on the scale of its model."""
    names, series = [state.columns[at] for at in state.form.continuous], builder.series
    means = np.column_stack(
        [
            estimates("mean" if not (state.predictors or state.form.lags) else "intercept", name)
            for name in names
        ]
    )[None]
    if state.predictors:
        terms, values, *_ = design([each.take(series.timeline.ends) for each in series.predictors])
        slopes = np.array([[estimates("slope", name, term) for term in terms] for name in names])
        means = means + np.einsum("apk,pn->nka", slopes, values)
    if not state.form.lags:
        variances = np.column_stack(
            [
                estimates("covariance", name, name)
                + estimates("scale_matrix", name, name)
                + estimates("scale", name) ** 2
                for name in names
            ]
        )
        shape = len(path[0]), len(path) - 1, *means.shape[1:]
        both = np.array([np.broadcast_to(each, shape) for each in (means[:, None], np.sqrt(variances))])
    else:
        both = np.stack(list(_carried_forward(builder, state, estimates, means, path, matrices)), axis=2)
    return {name: both[..., at].reshape(2, -1, state.form.states) for at, name in enumerate(names)}


def _carried_forward(
    builder: Builder,
    state: HmmState,
    estimates: Estimates,
    intercepts: Floats,
    path: list[Floats],
    matrices: Floats,
) -> Iterator[Floats]:
    """Step by step: ([mean, SD], sequence, state, column). The two moments are exact (Kim 1994).

    A value that was not observed has the whole series' centre and spread.
    """
    data, line, lags = builder.block(state.form).data, builder.series.timeline, range(state.form.lags)
    names, d = data.names, data.dimensions
    slopes = [
        [estimates("slope", name, lag_name(other, lag + 1)) for lag in lags for other in names]
        for name in names
    ]
    onward = companion(np.array(slopes).transpose(2, 0, 1))
    noise = np.zeros_like(onward)
    pairs = np.array([[estimates("covariance", name, other) for other in names] for name in names]).T
    noise[:, :d, :d] = pairs + pairs.mT - pairs * np.eye(d)

    ends, is_linked, past = line.ends, np.ones(len(path[0]), np.bool_), []
    for lag in lags:
        past.append(np.where(is_linked, data.values.take(ends - lag, axis=1, mode="clip"), np.nan))
        is_linked &= line.follows.take(ends - lag, mode="clip")
    history, centre, scale = (
        np.vstack(past).T,
        np.tile(data.centre, len(lags)),
        np.tile(data.scale, len(lags)),
    )
    means = (centre + scale * np.nan_to_num(history))[:, None].repeat(state.form.states, axis=1)
    spreads = ((np.isnan(history) * scale**2)[:, :, None] * np.eye(len(scale)))[:, None].repeat(
        state.form.states, axis=1
    )
    for before, after in pairwise(path):
        # (sequence, to, from): where the chain came from, given where it is.
        origins = (before[:, :, None] * matrices).mT / np.maximum(after, _LEAST)[:, :, None]
        pooled = origins @ means
        gaps = means[:, None] - pooled[:, :, None]
        spreads = np.einsum("nji,niab->njab", origins, spreads) + (origins[..., None] * gaps).mT @ gaps
        means, spreads = (onward @ pooled[..., None])[..., 0], onward @ spreads @ onward.mT + noise
        means[..., :d] += intercepts
        yield np.array([means[..., :d], np.sqrt(spreads.diagonal(axis1=2, axis2=3)[..., :d])])
