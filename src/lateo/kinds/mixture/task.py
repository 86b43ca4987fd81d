"""From the rows that were read to the models that are to be fitted, or the reason why none can be."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lateo.arrays import Floats
from lateo.families.covariance import Covariance
from lateo.families.gaussian import Gaussian
from lateo.families.schema import CovarianceName
from lateo.formats.measurements import distinct_rows
from lateo.formats.roles import Roles
from lateo.formats.tables.sheet import Sheet
from lateo.formats.values import refuse_collinear, refuse_constant
from lateo.formats.variables import CONTINUOUS
from lateo.kinds.fitting import tolerance_for
from lateo.kinds.latent import given
from lateo.kinds.latent.fitting import Task
from lateo.kinds.mixture.build import Builder
from lateo.kinds.mixture.plan import Plan
from lateo.kinds.mixture.rows import Form, Rows
from lateo.kinds.mixture.schema import LIMITS, MixtureOptions
from lateo.models.mixture import Mixture

_TIGHT_UP_TO = 500  # rows
# A component may lie wholly beyond a limit, and its mean then creeps away for thousands of costly steps.
_TIGHTEST_WITH_LIMITS = 1e-3


@dataclass(frozen=True)
class Fitting:
    builder: Builder
    plan: Plan
    counts: list[int]
    task: Task[Mixture]


def fitting(
    roles: Roles, everything: Rows, options: MixtureOptions, classes: int, heavy_tails: bool | None
) -> Fitting:
    sheet, rows = roles.sheet, _informative(roles, everything)
    counts = _counts(rows, options, classes)
    if rows.weights is not None:
        _check_total(sheet, rows.weights, counts[-1], options)
    tolerance = tolerance_for(len(rows), _TIGHT_UP_TO)
    if sum(bool(each.coding.piles or each.coding.limits) for each in rows.variables) > 1:
        tolerance = max(tolerance, _TIGHTEST_WITH_LIMITS)
    builder = Builder(_arranged(rows), options.settled_prior)
    usual = Form(counts[0], "full", tuple(each.types[0] for each in rows.variables))
    if rows.predictors and not usual.continuous:
        raise given.refusal("predictors", "No column is continuous. Make one so with `types`.")
    if options.prior is not None:
        given.check_prior(options.prior, len(usual.types))
    covariances = _covariances(sheet, builder, usual._replace(components=counts[-1]), options)
    plan = Plan(builder, options, counts, covariances, heavy_tails, _start(options, len(usual.types)))
    task = Task.of(
        plan.first(), options, tolerance, criterion=options.criterion, values_per_row=len(usual.types)
    )
    return Fitting(builder, plan, counts, task)


def _informative(roles: Roles, rows: Rows) -> Rows:
    """Only rows that have a weight and a value are fitted. The others are only assigned."""
    sheet, informative = roles.sheet, np.zeros(len(rows), np.bool_)
    for variable in rows.variables:
        informative |= variable.values == variable.values
    if empty := int(np.count_nonzero(~informative)):
        message = (
            f"{empty:,} of the rows have no value in any modelled column (the first is row "
            f"{sheet.row(int(informative.argmin()))}). Their probabilities are just the components' weights."
        )
        sheet.source.warn("empty_rows", message)
    if rows.weights is not None:
        informative &= rows.weights > 0
    if informative.all():
        return rows
    rows = rows.take(np.flatnonzero(informative))
    for position, variable in zip(roles.measurements, rows.variables, strict=True):
        refuse_constant(sheet, position, variable.values)
    return rows


def _arranged(rows: Rows) -> Rows:
    """The same rows, quicker to fit. Equal ones are merged where many are likely, and those that lack the
    same cells go together, where they share a matrix inversion."""
    if all(
        each.types[0] not in CONTINUOUS or each.coding.piles or each.coding.limits for each in rows.variables
    ):
        columns = [each.values for each in (*rows.variables, *rows.covariates, *rows.predictors)]
        others = (
            each for each in (rows.labels, *(each.sides for each in rows.variables)) if each is not None
        )
        frame = pl.DataFrame([*columns, *others])
        weights = pl.Series(np.ones(len(rows)) if rows.weights is None else rows.weights)
        groups = (
            frame.with_columns(weight=weights).with_row_index().group_by(frame.columns, maintain_order=True)
        )
        merged = groups.agg(pl.col("index").first(), pl.col("weight").sum())
        rows = replace(
            rows.take(merged["index"].to_numpy().astype(np.int64)),
            weights=merged["weight"].to_numpy(writable=True),
        )
    gaps = [gap for each in rows.variables if (gap := each.is_inexact).any()]
    return rows.take(np.lexsort(np.packbits(gaps, axis=0)[::-1])) if gaps else rows


def _counts(rows: Rows, options: MixtureOptions, classes: int) -> list[int]:
    if classes and options.components is None:
        return [classes]
    if options.counts[0] < classes:
        raise given.refusal(
            "components", f"The labels name {classes} classes, so there must be at least so many."
        )
    enough, by_default = 3 * options.counts[-1], options.components is None and options.start is None
    columns = [each.values for each in (*rows.variables, *rows.predictors)]
    distinct = distinct_rows(columns, enough)
    if by_default and all(each.types[0] not in CONTINUOUS for each in rows.variables):
        # Discrete components cannot collapse, but the rows' patterns must outnumber them.
        distinct = min(3 * (distinct - 1), int(rows.total))
    return given.supported_counts(options.counts, by_default, distinct, "components", "distinct rows")


def _covariances(
    sheet: Sheet, builder: Builder, largest: Form, options: MixtureOptions
) -> list[CovarianceName]:
    """The families to choose among. By default, full matrices are left out if the rows are too few."""
    if not largest.continuous:
        return ["full"]
    data, structures = builder.block(largest).data, options.structures
    if options.covariance is None and data.rows <= data.dimensions + 1:
        structures = [each for each in structures if each.shape != "full"]
    if any(each.shape == "full" for each in structures):
        refuse_collinear(sheet, data)
    size = max(Covariance(each, largest.components, data.dimensions).size for each in structures)
    advice = "Use fewer columns or a diagonal covariance."
    sheet.source.check_limit(
        size + largest.components - 1, LIMITS["parameters"], "parameters in a model", advice
    )
    return [each.name for each in structures]


def _check_total(sheet: Sheet, weights: Floats, components: int, options: MixtureOptions) -> None:
    meaning = f"A weight is a number of observations, and these add up to {weights.sum():.6g}"
    if weights.sum() < components + 1:
        problem = f"{meaning}, too few to fit. Scale them to add up to the size of the sample."
        raise sheet.error(problem, None, options.weight_column)
    if (weights % 1).any():
        message = f"{meaning}. Errors and BIC take that as the sample size. Survey weights are not that."
        sheet.source.warn("fractional_weights", message)


def _start(options: MixtureOptions, d: int) -> Callable[[Mixture], Floats] | None:
    if (start := options.start) is None:
        return None
    weights, count = np.array(start.weights) / max(start.weights), len(start.weights)
    means = given.shaped(start.means, (count, d), "start.means")
    covariances = given.covariances(start.covariances, (count, d, d), "start.covariances")

    def packed(model: Mixture) -> Floats:
        assert isinstance(model.family, Gaussian)
        return model.pack(weights / weights.sum(), model.family.pack(means, covariances))

    return packed
