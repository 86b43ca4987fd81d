"""From a study to its effects and tests."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import xlogy

from lateo.columns import Table
from lateo.em.driver import Estimate
from lateo.em.report import Account, Report, report
from lateo.em.runner import Runner
from lateo.em.settings import Settings
from lateo.errors import InputError
from lateo.formats.genotypes.calls import Genotypes
from lateo.formats.tables.cells import listed
from lateo.kinds.association import significance, tables
from lateo.kinds.association.checks import genotype_checks, is_overdispersed, trait_checks
from lateo.kinds.association.design import Design, widened
from lateo.kinds.association.effects import Effects, fit_jointly, too_few_haplotypes
from lateo.kinds.association.phasing import Phasing
from lateo.kinds.association.read import Study
from lateo.kinds.association.schema import AssociationOptions
from lateo.kinds.association.scores import Scores
from lateo.kinds.association.trios import Trios
from lateo.kinds.association.unrelated import Unrelated
from lateo.kinds.association.windows import scan
from lateo.kinds.fitting import conclude, settings_for, tolerance_for
from lateo.kinds.haplotypes.tables import loci_table
from lateo.kinds.kind import Outcome
from lateo.records import Check, Notice

# Starts, by the most calls. Small samples have the most optima, and their starts cost least.
_RESTARTS = (10_000, 30), (1_000_000, 10), (np.inf, 4)
# A coefficient that is on its way to infinity shows it only once the fit is this near its end.
_TIGHT_UP_TO, _LOOSEST = 10**3.5, 1e-3
_MOSTLY_RARE = 0.5
_TRIOS = 2  # their stream of random numbers, beside a regression


def estimate(study: Study, options: AssociationOptions, runner: Runner) -> Outcome:
    people = study.stretches[0]
    calls = len(people.weights) * (options.window or len(people.loci))
    restarts = next(count for most, count in _RESTARTS if calls <= most)
    settings = settings_for(options, restarts, tolerance_for(calls, _TIGHT_UP_TO, loosest=_LOOSEST))
    design = _design(study, options, runner)
    may_spread = options.trait is None and study.trait.type == "poisson"

    windows = None
    if options.window:
        if may_spread and isinstance(design, Unrelated) and is_overdispersed(design.null):
            design = _design(study, options, runner, overdispersed=True)
        shuffles = significance.all_shuffles(design, study.permutations, settings)
        windows = scan(study, design, options.window, shuffles, settings, runner)
    people = windows.best if windows else widened(people)
    phasing, scores, joint = _analyse(design, people, options, settings, runner)
    if may_spread and not windows and is_overdispersed(joint.fit):
        design = _design(study, options, runner, overdispersed=True)
        phasing, scores, joint = _analyse(design, people, options, settings, runner)

    extremes = (
        windows.extremes
        if windows
        else significance.permute(design, scores, study.permutations, settings, runner)
    )
    tests = significance.score_tests(design, phasing, scores, extremes)
    tests += [significance.max_score(tests), significance.likelihood_ratio(joint)]
    trios, in_trios = Trios(study, options) if len(study.trios) else None, None
    if trios and isinstance(design, Trios):
        in_trios = phasing
    elif trios and (found := trios.analyse(trios.genotypes(people), aside := settings.aside(_TRIOS), runner)):
        in_trios, extremes = (
            found[0],
            significance.permute(trios, found[1], study.permutations, aside, runner),
        )
        tests += significance.score_tests(trios, *found, extremes)

    frequencies, by_term = tables.frequencies(design, phasing, joint.uncertainty)
    trait = design.trait if isinstance(design, Unrelated) else study.trait.type
    effects = joint.uncertainty.table(by_term, trait != "gaussian")
    used_trios = len(in_trios.classes) if in_trios else 0
    own: dict[str, Table] = {
        "effects": effects,
        "tests": {name: [getattr(row, name) for row in tests] for name in significance.Test._fields},
        **({"windows": windows.table} if windows else {}),
        "frequencies": frequencies,
        "study": tables.study(study, trait, used_trios),
        "loci": loci_table(people),
    }
    summary = _report(design, phasing, joint, _checks(study, design, phasing, joint, settings.seed))
    warnings = _warnings(effects, by_term[-1], len(study.trios) - used_trios, windows is not None)
    settled: dict[str, Any] = _settled(study) | {"trait": trait}
    if not windows:
        settled["baseline"] = joint.uncertainty.model.response.terms[-1].against
    return conclude(summary, settings, own, warnings, **settled)


def _design(study: Study, options: AssociationOptions, runner: Runner, overdispersed: bool = False) -> Design:
    if study.adjustment is None:
        return Trios(study, options)
    trait = "negative_binomial" if overdispersed else study.trait.type
    return Unrelated(study, study.adjustment, trait, options, runner)


def _analyse(
    design: Design, people: Genotypes, options: AssociationOptions, settings: Settings, runner: Runner
) -> tuple[Phasing, Scores, Estimate[Effects]]:
    if (found := design.analyse(design.genotypes(people), settings, runner)) is None:
        message = "Every trio has a Mendelian error, or no chromosome that its parents could have withheld."
        raise InputError(f"{message} Check the pedigree, and choose fewer `loci`.", "/input/genotypes")
    phasing, scores = found
    if not scores.df:
        raise too_few_haplotypes(phasing)
    return phasing, scores, fit_jointly(design, phasing, options.baseline, settings, runner)


def _checks(
    study: Study, design: Design, phasing: Phasing, joint: Estimate[Effects], seed: int
) -> list[Check]:
    if not isinstance(design, Unrelated):
        return []
    populations = ["all"]
    if study.populations and (levels := study.populations.levels):
        populations = [levels[int(code)] for code in np.unique(study.populations.values[study.unrelated])]
    return trait_checks(joint.fit, study.trait.column.name) + genotype_checks(
        design, phasing.genotypes, populations, seed
    )


def _report(design: Design, phasing: Phasing, joint: Estimate[Effects], checks: list[Check]) -> Report:
    """The starts are those of the fit to the genotypes alone, whose best the joint fit goes on from."""
    first, log_likelihood = (
        Account(phasing.solution.fit),
        np.append(phasing.solution.fit.objective, joint.fit.objective),
    )
    if isinstance(design, Unrelated) and design.groups is not None:
        # The fits hold the chance of each chromosome's population, which is no part of the model.
        sizes = np.bincount(design.groups, np.bitwise_count(phasing.genotypes.slots))
        log_likelihood -= xlogy(sizes, sizes / sizes.sum()).sum()
    labels: Table = {"model": ["genotypes alone", "genotypes and trait"]}
    summary = report([first, joint.account(checks)], labels, "em", np.array([False, True]), log_likelihood)
    search = report([first], {})
    starts = search.fit.model_dump(include={"restarts", "restarts_at_best"})
    warnings = [each for each in summary.warnings if each.code != "not_identified"]
    warnings += [each for each in search.warnings if each.code == "best_seen_once"]
    return replace(summary, fit=summary.fit.model_copy(update=starts), warnings=warnings)


def _warnings(effects: Table, rare: float, lost_trios: int, from_scan: bool) -> list[Notice]:
    flagged = {
        flag: listed(np.asarray(effects["term"])[np.asarray(effects["flag"]) == flag])
        for flag in ("separated", "not_identified")
    }
    messages = {
        "separation": flagged["separated"]
        and f"There is no finite estimate for {flagged['separated']}, as happens when all who have a "
        "haplotype or a category are cases, or none is. The score tests still hold. Raise `min_frequency`, "
        "or merge categories.",
        "not_identified": flagged["not_identified"]
        and f"The data cannot tell the effects of {flagged['not_identified']} from those of other terms, so "
        "they have no estimate. Leave out any covariate that is constant or follows from others.",
        "many_rare_haplotypes": rare > _MOSTLY_RARE
        and f"Rare haplotypes make up {rare:.0%} of the chromosomes. Their phases are doubtful, and pooling "
        "may hide their effects. Choose fewer `loci`, or a shorter `window`.",
        "mendelian_errors": lost_trios
        and f"Of the trios, {lost_trios:,} were left out of the transmission test, because the child's calls "
        "cannot be inherited or nobody is typed. The kind `haplotypes` lists such calls.",
        "best_window": from_scan
        and "The effects are those of the best of many windows, so they tend to be too large and their "
        "p-values too small. Only `adjusted_p_value` allows for the search.",
    }
    return [Notice(code=code, message=message) for code, message in messages.items() if message]


def _settled(study: Study) -> dict[str, Any]:
    return {
        "trait_column": study.trait.column.name,
        "case": study.trait.case,
        "covariates": [each.column.name for each in study.covariates],
        "categorical": [each.column.name for each in study.covariates if each.levels is not None],
        "group_column": study.populations.column.name if study.populations else None,
        "permutations": study.permutations,
    }
