"""Words that mixtures and hidden Markov models share."""

from collections.abc import Iterator

from lateo.families.schema import STRUCTURE_NAMED
from lateo.present.prose.methods import software, uncertainty
from lateo.present.prose.references import BIERNACKI, CELEUX, GIORDANO, MCQUARRIE, SCHWARZ, Reference
from lateo.present.prose.words import listed
from lateo.records import PlainResult

SPREADS = "covariance", "scale_matrix"
"""The parameters that a covariance family governs."""
MOST_NAMED = 4  # columns, in a headline
DISTRIBUTIONS = {
    "gaussian": "Gaussian",
    "student_t": "Student's t",
    "lognormal": "log-normal",
    "arcsinh": "Gaussian (after an arcsinh)",
    "zero_inflated_poisson": "zero-inflated Poisson",
    "zero_inflated_negative_binomial": "zero-inflated negative binomial",
    "gamma": "gamma",
    "von_mises": "von Mises",
    "poisson": "Poisson",
    "negative_binomial": "negative binomial",
    "categorical": "categorical",
}
STRONG_EVIDENCE = 6  # in BIC (Kass and Raftery 1995)
_CRITERIA = {"bic": "BIC", "bicc": "BICc", "icl": "ICL", "elbo": "the ELBO"}
_CITATIONS = {
    "bic": f" ({SCHWARZ})",
    "bicc": f", which is BIC corrected for small samples ({SCHWARZ}; {MCQUARRIE})",
    "icl": f" ({BIERNACKI})",
}


def columns(result: PlainResult) -> str:
    names = result.provenance.options["columns"]
    return f"the column{'s' if len(names) > 1 else ''} {listed(names)}"


def scales(result: PlainResult) -> Iterator[str]:
    if "transform" in result.tables.get("columns", ()):
        transformed = result.tables["columns"].drop_nulls("transform")
        for (scale,), own in transformed.group_by("transform", maintain_order=True):
            yield f"The estimates for {listed(own['column'].to_list(), MOST_NAMED)} are on the {scale} scale."


def covariances(result: PlainResult, family: str, owner: str) -> str:
    """`owner` is what has a mean of its own: a component or a state."""
    structure, parameters = STRUCTURE_NAMED[family], result.tables["parameters"]
    one_column = parameters.filter(parameters["parameter"].is_in(SPREADS))["column"].n_unique() == 1
    if not structure.linear:
        aspects = zip(structure.mclust, ("volume", "shape", "orientation"), strict=True)
        shared = listed([aspect for letter, aspect in aspects if letter == "E"])
        return f"{structure.shape} covariance matrices of equal {shared} ({structure.mclust}; {CELEUX})"
    spread = "variance" if one_column else f"{structure.shape} covariance matrix"
    return f"one {spread} for all {owner}s" if structure.tied else f"a {spread} for each {owner}"


def criterion(result: PlainResult) -> str:
    """The column of `models` that chose among the candidates."""
    return "elbo" if result.fit.method == "vb" else str(result.provenance.options.get("criterion", "bic"))


def best_of(result: PlainResult) -> str:
    """What a headline adds if there were several candidates."""
    sound, collapsed = _candidates(result)
    if sound + collapsed == 1:
        return ""
    if sound == 1:
        return f", the only one of {sound + collapsed} models that had a sound fit"
    lost = f" ({collapsed} more had no sound fit)" if collapsed else ""
    return f", the best of {sound} models by {_CRITERIA[criterion(result)]}{lost}"


def rival_sizes(result: PlainResult, size: str) -> Iterator[str]:
    """`size` is the column of `models` that counts the components or states."""
    models, name = result.tables["models"], criterion(result)
    deviance = -2 * models[name] if name == "elbo" else models[name]
    close = models.filter(deviance - deviance.min() < STRONG_EVIDENCE)
    if others := sorted(set(close[size]) - set(models.filter("chosen")[size])):
        yield f"The number of {size} is not settled: {listed([*map(str, others)])} would fit nearly as well."


def _candidates(result: PlainResult) -> tuple[int, int]:
    scores = result.tables["models"][criterion(result)]
    return scores.count(), scores.null_count()


def how_fitted(result: PlainResult, model: str, variational: Reference, algorithm: str) -> Iterator[str]:
    """`variational` is what to cite for `vb`, and `algorithm` what maximises the likelihood otherwise."""
    how = (
        f"variational Bayes ({variational}), under conjugate priors"
        if result.provenance.options["method"] == "vb"
        else f"maximum likelihood, using {algorithm}"
    )
    yield f"With {software(result)}, {model} was fitted to {columns(result)} by {how}."
    if (count := _candidates(result)[0]) > 1:
        score = criterion(result)
        yield f"It was chosen among {count} candidates by {_CRITERIA[score]}{_CITATIONS.get(score, '')}."
    models = result.tables["models"]
    if "survey" in models["search"] or models["tolerance"].n_unique() > 1:
        yield "Candidates that scored far worse than the best were searched less thoroughly."


def errors(result: PlainResult, resampled: str, by_information: str) -> Iterator[str]:
    """Where the errors come from, if there are any."""
    if result.fit.method != "vb":
        yield from uncertainty(result, "parameters", resampled, by_information)
    elif result.tables["parameters"]["se"].count():
        yield (
            "Standard deviations and 95% credible intervals are those of the variational posterior, widened "
            f"by linear response ({GIORDANO})."
        )
