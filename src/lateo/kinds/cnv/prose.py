"""Copy-number calls in words."""

from lateo.result import Result


def headline(result: Result) -> str:
    calls, samples = result.tables["calls"], result.tables["fits"].height
    among = f"{result.tables['segments']['bins'].sum():,} bins" + (
        f" of {samples:,} samples" if samples > 1 else ""
    )
    if calls.is_empty():
        return f"No gain or loss was called among {among}."
    gains = int((calls["type"] == "gain").sum())
    losses = calls.height - gains
    found = f"{gains:,} gain{'s' * (gains != 1)} and {losses:,} loss{'es' * (losses != 1)}"
    longest = calls.row((calls["end"] - calls["start"]).arg_max() or 0, named=True)
    return (
        f"Among {among}, {found} were called. The longest is a {longest['type']} at {longest['chromosome']}:"
        f"{longest['start'] + 1:,}–{longest['end']:,}, with copy number {longest['copy_number']}."
    )


def methods(result: Result) -> str:
    options = result.provenance.options
    sentences = [
        f"Copy number was called with lateo {result.provenance.version} by a hidden Markov model with six "
        f"states, from homozygous loss to amplification, at a purity of {options['purity']:g}.",
        "Emissions were Student's t, on 4 degrees of freedom or on 32 where that fitted clearly better, "
        "mixed with a uniform share of outliers. Transitions depended on the distance between bins.",
        "Each sample's level, response, noise and transition rates were estimated under weak priors by the "
        f"Baum–Welch algorithm (Baum et al. 1970; Rabiner 1989), from {options['restarts']} starts to a "
        f"tolerance of {options['tolerance']:g} log units.",
        f"Changes were found by posterior decoding, and kept if they spanned at least {options['min_bins']} "
        f"bins, at a posterior false discovery rate of at most {options['false_discovery_rate']:g}.",
    ]
    if any(notice.code == "sex_chromosomes_not_called" for notice in result.warnings):
        sentences.append("Sex chromosomes whose normal ratio was not known were segmented but not called.")
    elif options["reference_sex"]:
        sentences.append(f"Sex chromosomes were called against a {options['reference_sex']} reference.")
    if options["uncertainty"] != "none":
        sentences.append("The parameters' standard errors come from the observed information (Oakes 1999).")
    return " ".join(sentences)
