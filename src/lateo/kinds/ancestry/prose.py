"""Ancestry proportions in words."""

from collections.abc import Iterator

import polars as pl

from lateo.present.prose import references, words
from lateo.present.prose.methods import resamples, search, software
from lateo.records import PlainResult

_MAINLY = 0.8


def headline(result: PlainResult) -> str:
    count, proportions = result.tables["components"].height, result.tables["proportions"]
    people, sites = _sizes(result)
    data, components = f"{people} typed at {sites}", words.counted(count, "component")
    if result.provenance.options["model_from"]:
        lead = f"The ancestry of {data} was divided among an earlier fit's {components}."
    elif result.tables["models"].height > 1:
        lead = f"Held-out genotypes support {components} of ancestry in {data}."
    else:
        lead = f"The ancestry of {data} was divided into {components}."
    if count == 1:
        return f"{lead} They are taken as one population."
    if not (result.fit.model_check or result.provenance.options["model_from"]):
        lead += " The data are too few to check whether relatives or linked sites are behind them."
    shares = words.listed([words.share(each) for each in result.tables["components"]["share"]])
    mixed = proportions.group_by("id").agg(pl.col("proportion").max() < _MAINLY)["proportion"].sum()
    return (
        f"{lead} The components make up {shares} of all ancestry, and "
        f"{words.counted(int(mixed), 'person has', 'people have')} under {_MAINLY:.0%} from any one."
    )


def methods(result: PlainResult) -> str:
    return " ".join([*_estimation(result), *_errors(result)])


def _sizes(result: PlainResult) -> tuple[str, str]:
    count = result.tables["components"].height
    people, sites = (result.head(name, 0)[1] // count for name in ("proportions", "frequencies"))
    return words.counted(people, "person", "people"), words.counted(sites, "site")


def _estimation(result: PlainResult) -> Iterator[str]:
    options, models = result.provenance.options, result.tables["models"]
    people, sites = _sizes(result)
    steps = "alternating Newton steps within bounds" if options["accelerate"] else "the EM algorithm"
    yield (
        f"The ancestry proportions of {people} were estimated from {sites} by maximum likelihood under the "
        f"admixture model with K = {result.tables['components'].height} ({references.TANG}; "
        f"{references.ALEXANDER}), with {software(result)}, by {steps}."
    )
    if left_out := result.head("left_out", 0)[1]:
        yield f"The model could not use another {words.counted(left_out, 'site')}."
    if options["model_from"]:
        yield "The components' allele frequencies were held at those of an earlier fit."
    if options["label_column"]:
        yield "People of known ancestry were held in their components."
    if models.height > 1:
        yield (
            f"K was chosen from {words.listed(list(map(str, models['components'])), 30)} by the prediction "
            "of genotypes that were held out, a tenth at a time."
        )
    yield search(result)


def _errors(result: PlainResult) -> Iterator[str]:
    if result.tables["proportions"]["se"].count():
        origin = "a sandwich estimator that allows for linkage and for error in the allele frequencies"
        if result.provenance.options["bootstraps"]:
            origin += f", or where they are larger, from {resamples(result, 'blocks of sites')}"
        yield (
            f"Standard errors come from {origin}. The 95% intervals allow for the bias of the estimates "
            "towards equal shares, assuming that some people have none of each ancestry."
        )
    if result.fit.model_check:
        yield f"The fit was checked by the correlation of residuals ({references.GARCIA_ERILL})."
