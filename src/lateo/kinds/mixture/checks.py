"""Whether a fitted mixture describes its rows, and whether new rows lie within it."""

from dataclasses import replace

import numpy as np
from scipy.special import bdtrc

from lateo.arrays import Floats, Ints
from lateo.columns import Table, take
from lateo.kinds.latent.residuals import MOST_ROWS, Residuals, unrounded
from lateo.kinds.mixture.build import Builder
from lateo.kinds.mixture.rows import MixtureState, Rows
from lateo.records import Check

ADVICE = {
    "shape": "For {column}, try leaving `components` and `covariance` open, a `transform`, other `types`, or "
    "writing values beyond a limit of detection as <0.1.",
    "spread": "For {column}, try a freer `covariance`, or `negative_binomial` if it holds counts.",
    "outliers": "Look at the extreme values of {column}, and try `noise: true` or `types: student_t`.",
    "independence": "{column} and {partner} are related within a component. Leave one out, or try more "
    "`components` or a `covariance` with correlations.",
}
# A row lies outside a model that gives one so extreme less chance than this: 5 SDs, in one column.
_OUTSIDE = 6e-7


def residuals(rows: Rows, state: MixtureState, parameters: Floats, rng: np.random.Generator) -> Residuals:
    """Of the rows, or a sample of them, that are not noise or a point mass."""
    step = max(rows.total / MOST_ROWS, 1)
    # A row of weight 3 is drawn three times, and evenly spaced draws cover a sorted table.
    places = np.arange(rng.random() * step, rows.total, step)
    drawn = (
        places.astype(np.int64) if rows.weights is None else np.searchsorted(rows.weights.cumsum(), places)
    )
    sample = replace(rows.take(np.minimum(drawn, len(rows) - 1)), weights=None)
    variables = [unrounded(*each, rng) for each in zip(sample.variables, state.form.types, strict=True)]
    builder = Builder(replace(sample, variables=variables), state.prior, state)
    model = builder.model(state.form)
    posteriors = model.assign(parameters).posteriors
    labels = (posteriors.cumsum(axis=0) < rng.random(len(sample))).sum(axis=0)
    kept = labels < model.family.components
    own, labels = model.split(parameters)[1], np.where(kept, labels, 0)
    bounds, tails = model.family.cumulative(own, labels), model.family.tail_probability(own, labels)
    return Residuals(builder.subjects(state.form), bounds[:, :, kept], tails[kept], rng)


def outside(
    builder: Builder, state: MixtureState, parameters: Floats, assignments: Table
) -> tuple[Table, Check]:
    """The new rows that lie far outside every component, each with its most extreme column."""
    model = builder.model(state.form)
    family, own = model.family, model.split(parameters)[1]
    tails = np.array(
        [family.tail_probability(own, np.full(family.rows, k)) for k in range(family.components)]
    )
    is_far = tails.max(axis=0) < _OUTSIDE
    if state.form.piles == "point_mass":
        is_far &= ~builder.at_point_mass(state.form)
    far: Ints = np.flatnonzero(is_far)
    bounds = family.cumulative(own, tails.argmax(axis=0))[:, :, far]
    columns = Residuals(builder.subjects(state.form), bounds, tails[0], np.random.default_rng(0)).farthest()
    about: Table = {name: assignments[name] for name in ("row", "id", "component") if name in assignments}
    # A model with noise expects its share of such rows.
    expected = _OUTSIDE + state.form.noise * model.visits(parameters[None])[0, -1] / model.observations
    p_value = float(bdtrc(len(far) - 1, family.rows, expected))
    advice = (
        f"{len(far):,} of the new rows lie far outside every component, so their assignments mean little. "
        "The table `outside` lists them."
    )
    check = Check("new_rows", p_value > 0.01, len(far) / family.rows, p_value, None, advice)
    return take(about, far) | {"column": columns}, check
