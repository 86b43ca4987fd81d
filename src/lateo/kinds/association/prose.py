"""Haplotype association in words."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from lateo.kinds.association.schema import MOSTLY_RARE, RARE
from lateo.present.prose import references, words
from lateo.present.prose.methods import search, software, uncertainty, warned
from lateo.records import PlainResult

_LONGEST_NAME, _MOST_EFFECTS = 60, 2
_BOLD = 4  # a factor between two p-values that the chance of the permutations seldom makes
_CARRYING = {"additive": "each copy of", "dominant": "carrying", "recessive": "having two copies of"}
_CODING = {
    "additive": "the number of copies of",
    "dominant": "whether a sample carries",
    "recessive": "whether a sample has two copies of",
}
_REGRESSION = {
    "binomial": "logistic",
    "gaussian": "linear",
    "poisson": "Poisson",
    "negative_binomial": "negative binomial",
}

Row = dict[str, Any]


def study_of(result: PlainResult) -> Row:
    return result.tables["study"].row(0, named=True)


def haplotype_effects(result: PlainResult) -> pl.DataFrame:
    return result.tables["effects"].drop_nulls("frequency")


def headline(result: PlainResult) -> str:
    p_value, verdict = _verdict(result)
    effects = _effects(result, is_associated=p_value < words.SIGNIFICANT)
    return " ".join(
        [*_too_many_loci(result), verdict, *_singly(result), *effects, *_beside(result), _who(result)]
    )


def _too_many_loci(result: PlainResult) -> Iterator[str]:
    if (rare := sum(result.tables["frequencies"].filter(term=RARE)["frequency"])) > MOSTLY_RARE:
        yield (
            f"This is only a partial answer, since {words.share(rare)} of the chromosomes have haplotypes "
            "too rare to be tested: choose fewer `loci`, or a short `window`."
        )


def _verdict(result: PlainResult) -> tuple[float, str]:
    """With the p-value that it turns on."""
    overall, column = result.tables["tests"].row(0, named=True), study_of(result)["trait_column"]
    test = "transmission test" if overall["test"] == "transmission" else "global score test"
    evidence, p_value, where = f"{test}, {words.p_value(overall['p_value'])}", overall["p_value"], ""
    if "windows" in result.tables:
        windows = result.tables["windows"]
        best, count = windows.filter("chosen").row(0, named=True), windows["p_value"].count()
        span = " to ".join(dict.fromkeys([best["first_locus"], best["last_locus"]]))
        where, p_value = (
            f" of the best of {words.counted(count, 'window')}, {span},",
            best["adjusted_p_value"],
        )
        if p_value is None:
            p_value = min(count * best["p_value"], 1)
            evidence += f"; {words.p_value(p_value)} by Bonferroni's correction for all windows"
        else:
            evidence += f"; {_permuted(result, p_value)} allowing for all windows"
    elif _is_too_bold(result, p_value, permuted := overall["adjusted_p_value"] or 0):
        p_value, evidence = permuted, f"{evidence}, but {_permuted(result, permuted)} by permutation"
    link = "are associated" if p_value < words.SIGNIFICANT else "show no clear association"
    return p_value, f"The haplotypes{where} {link} with {column} ({evidence})."


def _is_too_bold(result: PlainResult, p_value: float, permuted: float) -> bool:
    """As χ² is with few carriers, or a skewed trait."""
    least = 1 / (result.provenance.options["permutations"] + 1)
    return p_value < words.SIGNIFICANT and permuted > min(words.SIGNIFICANT, _BOLD * max(p_value, least))


def _singly(result: PlainResult) -> Iterator[str]:
    if _stands_out(largest := _largest(result)):
        way = ("lower", "higher")[largest["z"] > 0]
        what = "risk" if study_of(result)["trait"] == "binomial" else "values"
        evidence = f"{_permuted(result, largest['p_value'])} allowing for all that were tested"
        yield f"Singly, {_short(largest['term'])} stands out, with {way} {what} ({evidence})."


def _stands_out(largest: Row) -> bool:
    return largest["p_value"] is not None and largest["p_value"] < words.SIGNIFICANT


def _largest(result: PlainResult) -> Row:
    return result.tables["tests"].filter(test="max_score").row(0, named=True)


def _permuted(result: PlainResult, p_value: float) -> str:
    """Permutations cannot show how far below their least a p-value is."""
    is_least = p_value * (result.provenance.options["permutations"] + 1) < 1.5
    return words.p_value(p_value).replace("=", "≤" if is_least else "=")


def _effects(result: PlainResult, is_associated: bool) -> Iterator[str]:
    """Those that pass Bonferroni's correction, or else the clearest."""
    tests, effects = result.tables["tests"].drop_nulls("df"), haplotype_effects(result)
    scores = {row["term"]: row for row in reversed(tests.to_dicts())}

    def p_value(row: Row) -> float:
        by_score = scores.get(row["term"], {}).get("p_value", 1.0)
        return float(by_score if row["p_value"] is None else row["p_value"])

    first, *others = ranked = sorted(effects.to_dicts(), key=p_value)
    clear = [row for row in ranked[:_MOST_EFFECTS] if p_value(row) * effects.height < words.SIGNIFICANT]
    largest = _largest(result)
    # If it is the baseline that stands out, the others all say the same.
    shown = clear if clear and is_associated and first["against"] != largest["term"] else [first]
    if clear and all(row["estimate"] is None for row in shown):
        shown += [row for row in others if row["estimate"] is not None][:1]
    if clauses := [_effect(result, row) for row in shown if row["estimate"] is not None]:
        yield f"Compared with {_short(first['against'])}, {'; '.join(clauses)}."
    for row in shown:
        if row["estimate"] is None:
            why = "has no finite estimate" if row["flag"] == "separated" else "cannot be estimated"
            score = f" (score test, {words.p_value(p_value(row))})" * (row["term"] in scores)
            yield f"The effect of {_short(row['term'])} {why}{score}."
    is_singled_out = _stands_out(largest) and largest["term"] in (first["term"], first["against"])
    if effects.height > 1 and not (is_singled_out or (clear and is_associated)):
        yield f"That is the clearest of {effects.height} effects, and could be chance."


def _effect(result: PlainResult, row: Row) -> str:
    study, carrying = study_of(result), _CARRYING[result.provenance.options["inheritance"]]
    subject = f"{carrying} {'a rare haplotype' if row['term'] == RARE else _short(row['term'])}"
    rough = ", which rests on very few samples" * (row["flag"] == "sparse")
    if study["trait"] == "gaussian":
        return f"{subject} changes {study['trait_column']} by {row['estimate']:+.3g}{words.interval(row)}"
    what = f"the mean of {study['trait_column']}"
    if study["trait"] == "binomial":
        what = f"the {'odds' if study['samples'] else 'risk'} of being a case"
    limits = words.interval({"ci_low": row["ratio_low"], "ci_high": row["ratio_high"]})
    return f"{subject} multiplies {what} by {row['ratio']:.3g}{limits}{rough}"


def _beside(result: PlainResult) -> Iterator[str]:
    """The trios of a study whose effects are from unrelated samples."""
    study, tests = study_of(result), result.tables["tests"].filter(test="transmission")
    if study["samples"] and tests.height:
        p_value = words.p_value(tests["p_value"][0])
        yield f"In {words.counted(study['trios'], 'trio')}, the transmission test gives {p_value}."


def _who(result: PlainResult) -> str:
    study = study_of(result)
    case = f"{study['trait_column']} = {study['case']}"
    if not study["samples"]:
        return f"This is from {words.counted(study['trios'], 'trio')} whose child is a case ({case})."
    who = words.counted(study["samples"], "sample")
    if study["trait"] == "binomial":
        controls = words.counted(study["samples"] - study["cases"], "control")
        control = f"{study['trait_column']} = {_short(study['control'])}"
        who = f"{words.counted(study['cases'], 'case')} ({case}) and {controls} ({control})"
    adjusted = (
        f"adjusted for {words.listed(names)}" if (names := _adjusted_for(result)) else "with no covariates"
    )
    return f"This is from {who}, {adjusted}."


def _adjusted_for(result: PlainResult) -> list[str]:
    options = result.provenance.options
    return [*options["covariates"], *filter(None, [options["group_column"]])]


def _short(name: str) -> str:
    return (
        name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME // 2]}…{name[-_LONGEST_NAME // 2 :]}"
    )


def methods(result: PlainResult) -> str:
    resampled = "the samples" if study_of(result)["samples"] else "the trios"
    errors = f"({references.LOUIS}), which allows for unknown phase, with 95% Wald intervals"
    return " ".join(
        [*_model(result), search(result), *uncertainty(result, "effects", resampled, errors), *_tests(result)]
    )


def _model(result: PlainResult) -> Iterator[str]:
    study, options = study_of(result), result.provenance.options
    coding = f"{_CODING[options['inheritance']]} each haplotype"
    if study["samples"]:
        adjusted = f", adjusted for {words.listed(names, 50)}" if (names := _adjusted_for(result)) else ""
        regression = _REGRESSION[study["trait"]]
        yield f"A {regression} regression related {study['trait_column']} to {coding}{adjusted}."
    else:
        yield (
            f"Relative risks for {coding} were estimated by conditional logistic regression, comparing each "
            "affected child with the three other genotypes that its parents could have passed on."
        )
    yield (
        f"Haplotype frequencies and coefficients were estimated together with {software(result)}, by the EM "
        f"algorithm ({references.DEMPSTER}; {references.LAKE}) under Hardy–Weinberg proportions"
        f"{' within each population' if options['group_column'] and study['samples'] else ''}, starting from "
        "a fit to the genotypes alone. Unknown phases and missing alleles were summed over. The baseline "
        f"was {haplotype_effects(result)['against'][0]}, and haplotypes rarer than "
        f"{options['min_frequency']:.3g} were pooled."
    )
    if warned(result, "phase_used"):
        yield "The phases that the input gave were taken as known."
    if warned(result, "haploid_samples"):
        yield "A single chromosome was counted as two copies of its haplotype."
    if warned(result, "incomplete_samples"):
        yield "Samples that lacked the trait, a covariate or all genotypes were left out."
    if warned(result, "relatives") and options["relatives"] == "leave_out":
        yield "Samples with a parent or an earlier sibling in the study were left out of the regression."


def _tests(result: PlainResult) -> Iterator[str]:
    study, options = study_of(result), result.provenance.options
    if study["samples"]:
        yield f"The haplotypes were tested together and singly by score tests ({references.SCHAID})."
    if study["trios"]:
        yield (
            f"Transmission from parents to children was tested in {words.counted(study['trios'], 'trio')} "
            f"({references.SPIELMAN}), with siblings' scores summed."
        )
    if options["window"]:
        yield (
            f"Each window of {words.counted(options['window'], 'locus', 'loci')} was tested, "
            "and effects were estimated in the one with the least p-value."
        )
    if count := options["permutations"]:
        yield (
            f"Adjusted p-values allow for all haplotypes{' and windows' * bool(options['window'])}, by the "
            f"most extreme statistic in each of {words.counted(count, 'permutation')} "
            f"({references.WESTFALL}). Other p-values do not allow for multiple testing."
        )
    else:
        yield "No p-value in the tables allows for multiple testing."
