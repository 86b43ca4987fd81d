"""Copy-number calls in words."""

from collections.abc import Iterator

import polars as pl

from lateo.present.prose.methods import search, software, uncertainty, warned
from lateo.present.prose.references import BAUM, OAKES, RABINER, VAN_LOO
from lateo.present.prose.words import counted
from lateo.records import PlainResult

_NOUNS = {
    "gain": ("gain", "gains"),
    "loss": ("loss", "losses"),
    "loh": ("loss of heterozygosity", "losses of heterozygosity"),
}
_CAUSES_OF_RANGE = {
    "unknown_response": "ratios that may be an array's",
    "faint_changes": "faint changes among waves",
}
_AS_GOOD_AS_PURE = 0.85  # noise alone leaves a germline sample's lower limit above this


def headline(result: PlainResult) -> str:
    sentences = [*_purity(result), _calls(result)]
    if _takes_ratios_for_reads(result):
        sentences.append("The purity holds for sequencing; if the ratios are an array's, it is too low.")
    if warned(result, "waves"):
        sentences.append("Waves in the ratios may hide changes, and a tumour of low purity with them.")
    if warned(result, "uncorrected_depths"):
        sentences.append("The depths were not corrected for GC content.")
    return " ".join(sentences)


def methods(result: PlainResult) -> str:
    return " ".join(_sentences(result))


def _purity(result: PlainResult) -> Iterator[str]:
    solutions = result.tables["solutions"]
    if solutions.is_empty():
        return
    purities = result.tables["parameters"].filter(parameter="purity")
    if result.tables["fits"].height > 1:
        yield from _purities(result, purities.filter(pl.col("sample").is_in(solutions["sample"].implode())))
        return
    estimate, low, high = purities.select("estimate", "ci_low", "ci_high").row(0)
    ploidy = "" if (mean := solutions["ploidy"][0]) is None else f" and ploidy {mean:.2f}"
    if estimate is None:
        cause = _why_range(result).capitalize()
        yield f"{cause} give no single purity: it lies between {low:.2f} and {high:.2f}."
    if warned(result, "rival_solutions"):
        first, second = (
            ("" if estimate is None else f"purity {each['purity']:.2f} with ")
            + f"ploidy {each['ploidy']:.2f} ({each['probability']:.0%})"
            for each in solutions.head(2).iter_rows(named=True)
        )
        yield f"There is no single answer: the data cannot choose between {first} and {second}."
        yield "The calls are those of the first."
    elif estimate is None:
        yield from [f"Ploidy is {mean:.2f}."] if ploidy else []
    elif result.provenance.options["purity"]:
        yield f"Purity is {estimate:.2f}, as given,{ploidy}."
    elif estimate == 1 and low is not None and low < _AS_GOOD_AS_PURE:
        yield f"The sample may be pure, as a germline one is, but its changes also fit a purity of {low:.2f}."
    else:
        interval = "" if low is None else f" (95% interval {low:.2f} to {high:.2f})"
        yield f"Purity is {estimate:.2f}{interval}{ploidy}."


def _purities(result: PlainResult, purities: pl.DataFrame) -> Iterator[str]:
    """Of several samples with changes."""
    if len(known := purities["estimate"].drop_nulls()):
        low, high = known.sort()[[0, -1]]
        changed = f"in {counted(len(known), 'sample')} with changes"
        yield f"Purity is {low:.2f}{f' to {high:.2f}' if high - low > 0.005 else ''} {changed}."
    if unknown := purities.height - len(known):
        yield f"For {counted(unknown, 'sample')}, {_why_range(result)} give no single purity."
    if doubtful := purities.filter(pl.col("estimate") == 1, pl.col("ci_low") < _AS_GOOD_AS_PURE).height:
        yield f"For {counted(doubtful, 'sample')} taken to be pure, a lower purity also fits."
    if warned(result, "rival_solutions"):
        yield "For some, the data cannot choose between several purities and ploidies."


def _why_range(result: PlainResult) -> str:
    return " and ".join(cause for code, cause in _CAUSES_OF_RANGE.items() if warned(result, code))


def _takes_ratios_for_reads(result: PlainResult) -> bool:
    """Ratios in adjoining windows do not say what made them."""
    options, solutions = result.provenance.options, result.tables["solutions"]
    return not (
        solutions.is_empty()
        or options["response"]
        or options["purity"]
        or not result.tables["samples"]["platform"].has_nulls()
        or result.tables["segments"]["minor_copy_number"].count()
        or solutions.filter("chosen")["purity"].min() == 1
    )


def _calls(result: PlainResult) -> str:
    calls, samples = result.tables["calls"], result.tables["fits"].height
    among = counted(int(result.tables["segments"]["bins"].sum()), "bin")
    among += f" of {samples:,} samples" if samples > 1 else ""
    if calls.is_empty():
        limit = result.tables["samples"]["detection_limit"].to_numpy().max(initial=0)
        unseen = f" A tumour with a purity under about {limit:.2f} could have been missed." if limit else ""
        return f"No gain or loss was called among {among}.{unseen}"
    counts = {kind: int((calls["type"] == kind).sum()) for kind in _NOUNS}
    *first, last = [counted(count, *_NOUNS[kind]) for kind, count in counts.items() if count or kind != "loh"]
    longest = calls.row((calls["end"] - calls["start"]).arg_max() or 0, named=True)
    place = f"{longest['chromosome']}:{longest['start'] + 1:,}–{longest['end']:,}"
    place += f" in {longest['sample']}" if samples > 1 else ""
    fraction = longest["cell_fraction"]
    return (
        f"Among {among}, {', '.join(first)} and {last} were called. The longest is a "
        f"{_NOUNS[longest['type']][0]} at {place}, with copy number {longest['copy_number']}"
        f"{f' in {fraction:.0%} of the tumour cells' if (fraction or 1) < 1 else ''}."
    )


def _sentences(result: PlainResult) -> Iterator[str]:
    options, parameters, inputs = (
        result.provenance.options,
        result.tables["parameters"],
        result.provenance.inputs,
    )
    freedoms = parameters.filter(parameter="degrees_of_freedom")["estimate"].unique().sort()
    has_alleles = parameters.filter(pl.col("parameter") == "baf_noise")["estimate"].count()
    yield (
        f"Copy number was called with {software(result)} by a hidden Markov model"
        f"{' of ratios and B-allele fractions' if has_alleles else ''}, with states from total loss to "
        "amplification."
    )
    if "reference" in inputs:
        yield "Depths were divided by the median of the normal samples."
    for covariates in result.tables["samples"]["corrected_for"].drop_nulls().unique():
        yield f"Ratios were corrected for {covariates} by splines, fitted jointly with the segments' levels."
    if not result.tables["solutions"].is_empty():
        yield (
            f"Purity and ploidy determine the states' levels ({VAN_LOO}). They were chosen on a grid, under "
            "priors that favour few copies and little total loss. States were added for subclonal changes."
        )
    for name in "purity", "ploidy", "response":
        if options.get(name):
            yield f"The {name} was taken to be {options[name]:g}."
    yield (
        f"Emissions were Student's t, on {' or '.join(f'{each:g}' for each in freedoms)} degrees of freedom "
        "(chosen for each sample by a preliminary fit), mixed with a uniform share of outliers. Transitions "
        "depended on the distance between bins."
    )
    yield (
        "Each sample's levels, noise, share of outliers and transition rates were estimated under "
        f"weak priors by the Baum–Welch algorithm ({BAUM}; {RABINER})."
    )
    yield search(result)
    yield (
        "Changes were found by posterior decoding, and kept if they spanned at least "
        f"{counted(options['min_bins'], 'bin')}, at a posterior false discovery rate of at most "
        f"{options['false_discovery_rate']:g} in each sample."
    )
    if options["reference_sex"]:
        yield f"The reference was taken to be {options['reference_sex']}."
    if warned(result, "sex_inferred"):
        yield "Sex was inferred from the sex chromosomes."
    if warned(result, "sex_chromosomes_not_called"):
        yield "Sex chromosomes whose normal ratio was not known were segmented but not called."
    resampled = "the ratios, simulated from the fitted model at the same bins"
    yield from uncertainty(result, "parameters", resampled, f"({OAKES}) of the penalised likelihood")
