"""A mixture in words."""

import polars as pl

from lateo.result import Result

_WEIGHTS_NAMED = 8
_SURE = 0.9
_FAMILIES = {
    "full": "a full covariance matrix for each component",
    "tied": "one full covariance matrix for all components",
    "diag": "a diagonal covariance matrix for each component",
    "tied_diag": "one diagonal covariance matrix for all components",
    "spherical": "one variance for each component",
    "tied_spherical": "one variance for all components and columns",
}


def headline(result: Result) -> str:
    weights = result.tables["parameters"].filter(pl.col("parameter") == "weight")["estimate"]
    probabilities = result.tables["assignments"]["probability"]
    rows, count = f"{len(probabilities):,} rows", len(weights)
    share = (probabilities >= _SURE).sum() / len(probabilities)
    sure = f"Of the rows, {share:.0%} are assigned with a probability of {_SURE} or more."
    if result.fit.stop_reason == "not_refitted":
        return f"{rows} were scored under an earlier job's {count}-component mixture. {sure}"
    if result.fit.stop_reason == "degenerate":
        return (
            f"No sound mixture was found for these {rows}: in every start, a component collapsed onto a few."
        )
    models = result.tables["models"].height
    choice = f", the best of {models} models by {_criterion(result)}" if models > 1 else ""
    if count == 1:
        return f"The {rows} are described by a single Gaussian{choice}."
    *others, last = (f"{weight:.1%}" for weight in weights)
    shares = f"{', '.join(others[:_WEIGHTS_NAMED])} and {last if count <= _WEIGHTS_NAMED + 1 else 'so on'}"
    return f"The {rows} are described by {count} components{choice}, with weights {shares}. {sure}"


def methods(result: Result) -> str:
    options, fits = result.provenance.options, result.tables["fits"]
    software = f"lateo {result.provenance.version}"
    chosen = (fits.filter("chosen") if "chosen" in fits else fits).row(0, named=True)
    model = f"a {chosen['components']}-component Gaussian mixture with {_FAMILIES[chosen['covariance']]}"
    if result.fit.stop_reason == "not_refitted":
        return f"Rows were assigned with {software}, without refitting, under {model} from an earlier fit."
    bayesian = options["method"] == "vb"
    how = (
        "by variational Bayes (Attias 1999; Bishop 2006), under Dirichlet and Normal–Wishart priors"
        if bayesian
        else "by maximum likelihood, using the EM algorithm (Dempster, Laird and Rubin 1977)"
    )
    sentences = [
        f"With {software}, {model} was fitted to {len(options['columns'])} of the table's columns {how}.",
        f"The number of starts was {options['restarts']} (seed {options['seed']}), and the tolerance "
        f"{options['tolerance']:.2g} log units.",
        "Any missing values were marginalised, which assumes that they are missing at random.",
    ]
    if options["weight_column"]:
        sentences.append("Rows were weighted as frequencies.")
    if options["accelerate"]:
        sentences.append("Iterations were accelerated by SQUAREM (Varadhan and Roland 2008).")
    if fits.height > 1:
        source = {"BIC": " (Schwarz 1978)", "ICL": " (Biernacki, Celeux and Govaert 2000)"}.get(
            _criterion(result), ""
        )
        sentences.append(
            f"The model was chosen among {fits.height} candidates by {_criterion(result)}{source}."
        )
    if result.tables["parameters"]["se"].count():
        sentences.append(_uncertainty(bayesian, options["bootstraps"]))
    return " ".join(sentences)


def _criterion(result: Result) -> str:
    return "the ELBO" if result.fit.method == "vb" else str(result.provenance.options["criterion"]).upper()


def _uncertainty(bayesian: bool, bootstraps: int | None) -> str:
    if bayesian:
        return "Standard deviations and 95% credible intervals are those of the variational posterior."
    if bootstraps:
        return (
            f"Standard errors and 95% percentile intervals come from {bootstraps:,} bootstrap resamples "
            "of the rows (Efron 1979)."
        )
    return (
        "Standard errors come from the observed information (Louis 1982; Oakes 1999), with 95% Wald "
        "intervals on the logit scale for weights and the log scale for variances."
    )
