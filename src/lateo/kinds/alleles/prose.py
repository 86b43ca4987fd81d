"""Allele frequencies in words."""

from lateo.result import Result

_ALLELES_NAMED = 6


def headline(result: Result) -> str:
    tests = result.tables["goodness_of_fit"]
    people = f"{tests['n'].sum():,} individuals"
    if tests.height > 1:
        p_value = result.tables["homogeneity"]["p_value"][0]
        lead = f"Allele frequencies were estimated for {tests.height:,} populations, from {people}."
        if p_value is None:
            return lead
        verdict = "differ" if p_value < 0.05 else "show no clear difference"
        return f"{lead} They {verdict} between populations ({_p(p_value)})."
    rows = result.tables["frequencies"].sort("frequency", descending=True).to_dicts()
    estimates = [
        f"{row['allele']} {row['frequency']:.3g}"
        + ("" if row["ci_low"] is None else f" (95% interval {row['ci_low']:.3g} to {row['ci_high']:.3g})")
        for row in rows[:_ALLELES_NAMED]
    ]
    more = f", and {len(rows) - _ALLELES_NAMED} rarer alleles" if len(rows) > _ALLELES_NAMED else ""
    lead = f"Among {people}, the allele frequencies are {', '.join(estimates)}{more}."
    if (p_value := tests["p_value"][0]) is None:
        return lead
    verdict = "depart from" if p_value < 0.05 else "are consistent with"
    return f"{lead} The counts {verdict} Hardy–Weinberg proportions ({_p(p_value)})."


def methods(result: Result) -> str:
    options = result.provenance.options
    sentences = [
        f"Allele frequencies were estimated by maximum likelihood under Hardy–Weinberg proportions with "
        f"lateo {result.provenance.version}, by gene counting (Ceppellini, Siniscalco and Smith 1955), a "
        f"case of the EM algorithm (Dempster, Laird and Rubin 1977), from {options['restarts']} starts "
        f"(seed {options['seed']}) to a tolerance of {options['tolerance']:g} log-likelihood units."
    ]
    if options.get("bootstraps"):
        sentences.append(
            f"Standard errors and 95% percentile intervals come from {options['bootstraps']:,} bootstrap "
            "resamples of the individuals (Efron 1979)."
        )
    elif options["uncertainty"] != "none":
        sentences.append(
            "Standard errors come from the observed information (Louis 1982; Oakes 1999), and 95% intervals "
            "from the profile likelihood."
        )
    if result.tables["goodness_of_fit"]["p_value"].count():
        sentences.append("Hardy–Weinberg proportions were tested with Pearson's χ² and the G statistic.")
    if "homogeneity" in result.tables:
        sentences.append("Equality of the populations' frequencies was tested by their likelihood ratio.")
    return " ".join(sentences)


def _p(value: float) -> str:
    return "p < 0.0001" if value < 1e-4 else f"p = {value:.2g}"
