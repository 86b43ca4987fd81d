"""A hidden Markov model in words."""

import polars as pl

from lateo.result import Result

_STATES_NAMED = 8
_EMISSIONS = {
    "gaussian": "Gaussian",
    "student_t": "Student's t",
    "poisson": "Poisson",
    "negative_binomial": "negative binomial",
    "categorical": "categorical",
}


def headline(result: Result) -> str:
    runs, count = result.tables["runs"], _states(result)
    total = int(runs["length"].sum())
    if result.fit.stop_reason == "degenerate":
        return (
            f"No sound model was found for these {total:,} rows: in every start, a state collapsed onto a "
            "few. If there are outliers, try `emission: student_t`."
        )
    if result.fit.stop_reason == "not_refitted":
        lead = f"{total:,} rows were decoded under an earlier job's {count}-state model."
    else:
        models = result.tables["models"].height
        choice = f", the best of {models} models by {_criterion(result)}" if models > 1 else ""
        lead = f"The {total:,} rows are described by {count} hidden state{'s' * (count > 1)}{choice}."
    if count == 1:
        return lead
    rows = dict(runs.group_by("state").agg(pl.col("length").sum()).iter_rows())
    shares = ", ".join(
        f"{rows.get(state, 0) / total:.0%} in state {state}"
        for state in range(1, min(count, _STATES_NAMED) + 1)
    )
    more = " and so on" if count > _STATES_NAMED else ""
    stretches = f"{runs.height:,} run{'s' * (runs.height > 1)}"
    return f"{lead} The most probable path has {stretches}, and spends {shares}{more}."


def methods(result: Result) -> str:
    options, software = result.provenance.options, f"lateo {result.provenance.version}"
    model = f"a {_states(result)}-state hidden Markov model with {_EMISSIONS[options['emission']]} emissions"
    decoding = "States were decoded by the Viterbi and forward–backward algorithms (Rabiner 1989)"
    if result.fit.stop_reason == "not_refitted":
        return f"{decoding} with {software}, without refitting, under {model} from an earlier fit."
    how = (
        "by variational Bayes (MacKay 1997; Beal 2003) under conjugate priors"
        if options["method"] == "vb"
        else "by maximum likelihood, using the Baum–Welch algorithm (Baum et al. 1970)"
    )
    sentences = [
        f"With {software}, {model} was fitted {how}, from {options['restarts']} starts (seed "
        f"{options['seed']}) to a tolerance of {options['tolerance']:g} log units.",
        "All sequences shared one initial distribution, and any missing values were taken as missing at "
        "random.",
    ]
    if held := [*(options["fixed"] or ()), *["degrees of freedom"] * bool(options["degrees_of_freedom"])]:
        sentences.append(f"These parameters were held at given values: {', '.join(held)}.")
    if options["accelerate"]:
        sentences.append("Iterations were accelerated by SQUAREM (Varadhan and Roland 2008).")
    if (candidates := result.tables["models"].height) > 1:
        sentences.append(f"The number of states was chosen among {candidates} by {_criterion(result)}.")
    if result.tables["parameters"]["se"].count():
        sentences.append(_uncertainty(options["method"], options["bootstraps"]))
    return " ".join([*sentences, f"{decoding}."])


def _states(result: Result) -> int:
    return int((result.tables["parameters"]["parameter"] == "initial").sum())


def _criterion(result: Result) -> str:
    return "the ELBO" if result.fit.method == "vb" else "BIC"


def _uncertainty(method: str, bootstraps: int | None) -> str:
    if method == "vb":
        return "Posterior SDs and 95% credible intervals are variational, and so tend to be narrow."
    if bootstraps:
        return f"Errors and 95% percentile intervals come from {bootstraps:,} parametric bootstrap samples."
    return (
        "Standard errors come from the observed information (Oakes 1999), given any estimates of exactly "
        "zero; 95% intervals are Wald's, on the logit scale for probabilities and the log scale for "
        "positive parameters."
    )
