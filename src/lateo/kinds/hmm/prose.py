"""A hidden Markov model in words."""

import json
from collections.abc import Iterator
from statistics import NormalDist
from typing import Any

import polars as pl

from lateo.kinds.hmm.state import Form
from lateo.kinds.stored import current_state
from lateo.present.prose.latent import (
    DISTRIBUTIONS,
    best_of,
    covariances,
    errors,
    how_fitted,
    rival_sizes,
    scales,
)
from lateo.present.prose.methods import search, software
from lateo.present.prose.references import BAUM, BEAL, DUNN, OAKES, RABINER, VITERBI
from lateo.present.prose.words import counted, listed, share
from lateo.records import PlainResult

_ERRORS = (
    f"({OAKES}), given any estimates at an end of their range, with 95% intervals that are symmetric on the "
    "logit scale for probabilities and the log scale for positive parameters"
)
_DECODING = f"States were decoded by the Viterbi ({VITERBI}) and forward–backward ({RABINER}) algorithms"


def headline(result: PlainResult) -> str:
    runs, count = result.tables["runs"], _states(result)
    total = int(runs["length"].sum())
    if result.fit.stop_reason == "degenerate":
        return (
            f"No sound model was found for these {total:,} rows: in every start, a state collapsed onto a "
            "few. If there are outliers, set the emission to student_t."
        )
    sequences = counted(runs["sequence"].n_unique() if "sequence" in runs else 1, "sequence")
    if result.fit.stop_reason == "not_refitted":
        lead = f"{total:,} rows in {sequences} were decoded under an earlier job's {count}-state model."
    else:
        lead = f"The {total:,} rows in {sequences} are described by {counted(count, 'hidden state')}"
        lead = " ".join([f"{lead}{best_of(result)}.", *rival_sizes(result, "states")])
    lead = " ".join([lead, *scales(result), _step(result)])
    if count == 1:
        return lead + " Each value follows those before it, which explains more than states do." * bool(
            _form(result).lags
        )
    rows = dict(runs.group_by("state").agg(pl.col("length").sum()).iter_rows())
    shares = [f"{share(rows.get(state, 0) / total)} in state {state}" for state in range(1, count + 1)]
    lead += f" The most probable path has {counted(runs.height, 'run')}, and spends {listed(shares)}."
    return " ".join([lead, *_stays(result), *_effects(result)])


def _stays(result: PlainResult) -> Iterator[str]:
    stays = result.tables["parameters"].filter(parameter="mean_stay").drop_nulls("estimate")
    if _state(result).get("usual_gap") and stays.height:
        each = [
            f"{_digits(steps)} in state {state}" for state, steps in stays["state", "estimate"].iter_rows()
        ]
        yield f"The state may change at any moment. The mean stay, in steps, is {listed(each)}."


def _effects(result: PlainResult) -> Iterator[str]:
    """The clearest slope, if any is clear after allowing for their number."""
    slopes = result.tables["parameters"].filter(pl.col("column") != "intercept", parameter="coefficient")
    if not (slopes := slopes.drop_nulls("se")).height:
        return
    best = slopes.sort((pl.col("estimate") / pl.col("se")).abs()).row(-1, named=True)
    if 2 * NormalDist().cdf(-abs(best["estimate"]) / best["se"]) * slopes.height > 0.05:
        yield "No covariate has a clear effect on the transitions."
        return
    trend = "more" if best["estimate"] > 0 else "less"
    move = f"a move from state {best['state']} to {best['to_state']}"
    is_number = best["column"] in {each["name"] for each in _state(result)["covariates"]}
    cause = "a higher " * is_number + best["column"]
    yield f"The clearest effect is that {cause} makes {move} {trend} likely."


def _digits(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def methods(result: PlainResult) -> str:
    emission = listed([DISTRIBUTIONS[each] for each in dict.fromkeys(_form(result).types)])
    model = f"a {_states(result)}-state hidden Markov model with {emission} emissions"
    if result.fit.stop_reason == "not_refitted":
        return f"{_DECODING} with {software(result)}, without refitting, under {model} from an earlier fit."
    spread = errors(result, "the series, simulated from the fitted model", _ERRORS)
    sentences = [*_estimation(result, model), *spread, f"{_DECODING}."]
    if "forecast" in result.tables:
        sentences.append("Forecasts took the estimates as known, and any covariates as in the last row.")
    if result.fit.model_check:
        sentences.append(
            f"The model {result.fit.model_check} checks of its randomised quantile residuals ({DUNN}) and of "
            "their order in time."
        )
    return " ".join(sentences)


def _estimation(result: PlainResult, model: str) -> Iterator[str]:
    options = result.provenance.options
    if {"gaussian", "lognormal", "arcsinh"} & {*_form(result).types}:
        model += f" and {covariances(result, options['covariance'], 'state')}"
    yield from how_fitted(result, model, BEAL, f"the Baum–Welch algorithm ({BAUM})")
    if _form(result).point_mass:
        yield "The first state emitted one exact value."
    elif "other" in result.tables["parameters"].filter(pl.col("column").is_in(_piled(result)))["column_2"]:
        yield "Each state had its own probability of the values that were repeated exactly."
    if "first_time" in result.tables["runs"]:
        yield _step(result)
        yield (
            "The chain ran in continuous time, so a gap took the exponential of the matrix of rates."
            if _state(result).get("usual_gap")
            else "Gaps were rounded to whole steps, and each took the transition matrix to that power."
        )
    yield from _regressions(result)
    if "sequence" in result.tables["runs"]:
        yield "All sequences shared the parameters, including one initial distribution."
    yield "Any missing values were taken as missing at random."
    if options["degrees_of_freedom"]:
        yield f"The degrees of freedom were held at {options['degrees_of_freedom']:g}."
    if options["fixed"]:
        yield f"These parameters were held at given values: {listed(options['fixed'])}."
    start = options["start"] or {}
    rows = [start.get("initial") or [], *(start.get("transition") or []), *(start.get("probabilities") or [])]
    if any(0 in row for row in rows):
        yield "Probabilities that were given as 0 were held there."
    yield search(result)


def _regressions(result: PlainResult) -> Iterator[str]:
    state, lags = _state(result), _form(result).lags
    covariates, predictors = (
        [each["name"] for each in state.get(name, ())] for name in ("covariates", "predictors")
    )
    if covariates and _states(result) > 1:
        scale = "log rate" if state["usual_gap"] else "log odds against staying"
        yield f"Each move's {scale} was linear in the earlier row's {listed(covariates)}."
    if terms := [*predictors, *[f"the {counted(lags, 'row')} before"] * bool(lags)]:
        yield f"Each state's means were linear in {listed(terms)}."


def _state(result: PlainResult) -> dict[str, Any]:
    return current_state(json.loads(result.artifacts["state"].item()))


def _form(result: PlainResult) -> Form:
    return Form(*_state(result)["form"])


def _piled(result: PlainResult) -> list[str]:
    return [each["name"] for each in _state(result)["codings"] if each.get("piles")]


def _step(result: PlainResult) -> str:
    if "first_time" not in result.tables["runs"]:
        return "A step is one row."
    if isinstance(step := _state(result)["time_step"], str):
        return f"A step is {step}."
    return f"A step is {step:g} in the column {result.tables['columns'].filter(role='time')['column'][0]}."


def _states(result: PlainResult) -> int:
    return int((result.tables["parameters"]["parameter"] == "initial").sum())
