"""A mixture in words."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from lateo.present.prose.latent import (
    DISTRIBUTIONS,
    MOST_NAMED,
    SPREADS,
    STRONG_EVIDENCE,
    best_of,
    covariances,
    errors,
    how_fitted,
    rival_sizes,
    scales,
)
from lateo.present.prose.methods import search, software
from lateo.present.prose.references import BISHOP, DEMPSTER, DUNN, LOUIS, OAKES
from lateo.present.prose.words import counted, listed, share
from lateo.records import PlainResult

_SURE = 0.9
_ERRORS = (
    f"({LOUIS}; {OAKES}), with 95% Wald intervals on the logit scale for weights and the log scale for "
    "variances, using Student's t for the effective number of rows behind each estimate"
)


def headline(result: PlainResult) -> str:
    parameters, assignments = result.tables["parameters"], result.tables["assignments"]
    weights = parameters.filter(pl.col("component") > 0, parameter="weight")["estimate"]
    rows, count = counted(assignments.height, "row"), len(weights)
    assigned = share(int((assignments["probability"] >= _SURE).sum()) / assignments.height)
    sure = f"Of the rows, {assigned} are assigned with a probability of {_SURE} or more."
    if result.fit.stop_reason == "not_refitted":
        far = result.tables["outside"].height if "outside" in result.tables else 0
        outside = f" Of them, {far:,} {'lies' if far == 1 else 'lie'} far outside it." if far else ""
        verb = "was" if assignments.height == 1 else "were"
        return f"{rows} {verb} scored under an earlier job's {count}-component mixture.{outside} {sure}"
    if result.fit.stop_reason == "degenerate":
        return (
            f"No sound mixture was found for these {rows}: in every start, a component collapsed onto a few."
        )
    subject, names = (
        f"The {rows} of {listed(result.provenance.options['columns'], MOST_NAMED)}",
        _names(result),
    )
    if count == 1:
        single = "Gaussian" if names == ["Gaussian"] else f"{listed(names)} component"
        return " ".join(
            [
                f"{subject} are described by a single {single}{best_of(result)}.",
                *rival_sizes(result, "components"),
                *_features(result),
            ]
        )
    noun = "latent classes" if names == ["categorical"] else f"{listed(names)} components"
    shares = listed([share(weight, 1) for weight in weights])
    answer = f"{subject} are described by {count} {noun}{best_of(result)}, with weights {shares}."
    return " ".join(
        [answer, *rival_sizes(result, "components"), *_distinct(result), *_features(result), sure]
    )


def _distinct(result: PlainResult) -> Iterator[str]:
    """Any one lopsided or flat shape is fitted better by several components. ICL is not fooled by that."""
    models = result.tables["models"]
    best = models.drop_nulls("icl").sort("icl").head(1)
    chosen = models.filter("chosen")
    if (
        best.height
        # Categories have no shape to trace.
        and _names(result) != ["categorical"]
        and (groups := best["components"][0]) < chosen["components"][0]
        and chosen["icl"][0] - best["icl"][0] > STRONG_EVIDENCE
    ):
        yield (
            "The components overlap, and may only trace the shape of "
            f"{counted(groups, 'distinct group')}, which is what ICL finds."
        )


def methods(result: PlainResult) -> str:
    chosen = _chosen(result)
    model = f"a {chosen['components']}-component {listed(_names(result))} mixture"
    if chosen["covariance"]:
        model += f" with {covariances(result, chosen['covariance'], 'component')}"
    if result.fit.stop_reason == "not_refitted":
        return f"{software(result)} assigned the rows, without refitting, under {model} from an earlier fit."
    return " ".join([*_estimation(result, model), *errors(result, "the rows", _ERRORS), *_verdict(result)])


def _chosen(result: PlainResult) -> dict[str, Any]:
    fits = result.tables["fits"]
    return (fits.filter("chosen") if "chosen" in fits else fits).row(0, named=True)


def _names(result: PlainResult) -> list[str]:
    words = _chosen(result)["distribution"].split(" + ")
    return [DISTRIBUTIONS[word] for word in words if word in DISTRIBUTIONS]


def _features(result: PlainResult) -> Iterator[str]:
    """What sets the model apart from plain clusters."""
    parameters, options = result.tables["parameters"], result.provenance.options
    words = _chosen(result)["distribution"].split(" + ")
    yield from scales(result)
    if "student_t" in words:
        freedom = parameters.filter(parameter="degrees_of_freedom")["estimate"][0]
        yield f"The tails have {freedom:.3g} degrees of freedom."
    if "censored" in words:
        yield "Values at or beyond a limit were taken as censored."
    if "point_mass" in words:
        values = parameters.filter(parameter="mean", component=1)["estimate"]
        exact = listed([f"{each:g}" for each in values], MOST_NAMED)
        yield f"Component 1 is a point mass at exactly {exact}."
    if "repeated" in words:
        yield "Each component has its own chance of the values that repeat exactly."
    if "noise" in words:
        noisy = int((result.tables["assignments"]["component"] == 0).sum())
        yield f"A uniform component for outliers takes {counted(noisy, 'row')} as noise."
    if options.get("predictors"):
        yield f"Each component's means are linear in {listed(options['predictors'], MOST_NAMED)}."
    if options.get("covariates"):
        yield f"The weights are a logistic function of {listed(options['covariates'], MOST_NAMED)}."
    if options["weight_column"]:
        yield f"Each row stands for the number of observations in {options['weight_column']}."
    if options.get("label_column"):
        yield f"The classes in {options['label_column']} were taken as known."


def _estimation(result: PlainResult, model: str) -> Iterator[str]:
    parameters = result.tables["parameters"]
    yield from how_fitted(result, model, BISHOP, f"the EM algorithm ({DEMPSTER})")
    yield from _features(result)
    others = parameters.filter(
        ~pl.col("parameter").is_in([*SPREADS, "mean", "intercept", "slope", "coefficient"])
    )
    if others["column"].count() and len(result.provenance.options["columns"]) > 1:
        yield "Columns that are not Gaussian were taken to be independent of the others within a component."
    yield "Any missing values were marginalised, which assumes that they are missing at random."
    yield search(result)


def _verdict(result: PlainResult) -> Iterator[str]:
    if result.fit.model_check:
        yield f"The model {result.fit.model_check} checks of its randomised quantile residuals ({DUNN})."
