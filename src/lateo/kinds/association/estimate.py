"""From a study to its effects and tests."""

from typing import Any

from lateo.columns import Table
from lateo.em.runner import Runner
from lateo.em.settings import Settings
from lateo.formats.genotypes.calls import Genotypes
from lateo.kinds.association import significance, tables
from lateo.kinds.association.analysis import Analysis, analyse
from lateo.kinds.association.cautions import cautions
from lateo.kinds.association.checks import better_type
from lateo.kinds.association.design import Design
from lateo.kinds.association.read import Study
from lateo.kinds.association.schema import AssociationOptions, TraitType
from lateo.kinds.association.significance import Test
from lateo.kinds.association.stretches import widened, windows_in
from lateo.kinds.association.trios import Trios
from lateo.kinds.association.unrelated import Unrelated
from lateo.kinds.association.windows import Scan, scan
from lateo.kinds.fitting import conclude, settings_for, tolerance_for
from lateo.kinds.haplotypes.estimate import TIGHT_UP_TO, usual_restarts
from lateo.kinds.haplotypes.tables import loci_table
from lateo.kinds.kind import Outcome
from lateo.records import Notice

_LOOSEST = 1e-3  # a coefficient that is on its way to infinity shows it only this near the end
_TRIOS = 2  # their stream of random numbers, beside a regression


def estimate(study: Study, options: AssociationOptions, runner: Runner) -> Outcome:
    first = study.stretches[0]
    calls = len(first.weights) * (options.window or len(first.loci))
    restarts = usual_restarts(first.at(windows_in(first, options.window or len(first.loci))[0]), calls)
    settings = settings_for(options, restarts, tolerance_for(calls, TIGHT_UP_TO, loosest=_LOOSEST))
    people, analysis, windows = _analysed(study, options, settings, runner)
    design, effects = analysis.design, analysis.joint.uncertainty

    if windows:
        extremes = windows.extremes
    else:
        extremes = significance.permute(design, analysis.scores, study.permutations, settings, runner)
    tests = significance.score_tests(design, analysis.phasing, analysis.scores, extremes)
    tests += [
        significance.max_score(tests),
        Test("likelihood_ratio", None, *effects.likelihood_ratio(analysis.gain)),
    ]
    trios = len(analysis.phasing.classes)
    if isinstance(design, Unrelated):
        trios, transmissions = _transmissions(study, people, options, settings.aside(_TRIOS), runner)
        tests += transmissions

    frequencies, by_term = tables.frequencies(design, analysis.origin, effects)
    own: dict[str, Table] = {
        "effects": effects.table(by_term, design.trait != "gaussian"),
        "tests": {name: [getattr(row, name) for row in tests] for name in Test._fields},
        **({"windows": windows.table} if windows else {}),
        "frequencies": frequencies,
        "study": tables.study(study, design.trait, trios),
        "loci": loci_table(people),
    }
    messages = dict(cautions(analysis, own["effects"], by_term[-1]))
    if lost := len(study.trios) - trios:
        messages["mendelian_errors"] = (
            f"Of the trios, {lost:,} were left out of the transmission test, because the child's calls "
            "cannot be inherited or nobody is typed. The kind `haplotypes` lists such calls."
        )
    settled = _settled(study) | {"trait": design.trait}
    if windows:
        messages["best_window"] = (
            "The effects are those of the best of many windows, so they tend to be too large and their "
            "p-values too small. Only `adjusted_p_value` allows for the search."
        )
    else:
        settled["baseline"] = effects.model.response.terms[-1].against
    warnings = [Notice(code=code, message=message) for code, message in messages.items()]
    return conclude(
        analysis.report(study.trait.column.name, settings.seed), settings, own, warnings, None, **settled
    )


def _analysed(
    study: Study, options: AssociationOptions, settings: Settings, runner: Runner
) -> tuple[Genotypes, Analysis, Scan | None]:
    """All the loci, or the best window's. Counts of no given type take the one that describes them."""

    def design_for(trait: TraitType) -> Design:
        if study.adjustment is None:
            return Trios(study, options)
        return Unrelated(study, study.adjustment, trait, options, runner)

    design, may_change = design_for(study.trait.type), options.trait is None and study.trait.type == "poisson"
    if options.window is None:
        people = widened(study.stretches[0])
        analysis = analyse(design, people, options.baseline, settings, runner)
        while may_change and (trait := better_type(analysis.joint.fit)):
            analysis = analyse(design_for(trait), people, options.baseline, settings, runner)
        return people, analysis, None
    while may_change and isinstance(design, Unrelated) and (trait := better_type(design.null)):
        design = design_for(trait)
    shuffles = significance.all_shuffles(design, study.permutations, settings)
    windows = scan(study, design, options.window, shuffles, settings, runner)
    return windows.best, analyse(design, windows.best, None, settings, runner), windows


def _transmissions(
    study: Study, people: Genotypes, options: AssociationOptions, settings: Settings, runner: Runner
) -> tuple[int, list[Test]]:
    """How many trios there are beside a regression, and their tests."""
    if not len(study.trios):
        return 0, []
    trios = Trios(study, options)
    if (found := trios.score(trios.genotypes(people), settings, runner)) is None:
        return 0, []
    phasing, scores = found
    extremes = significance.permute(trios, scores, study.permutations, settings, runner)
    return len(phasing.classes), significance.score_tests(trios, phasing, scores, extremes)


def _settled(study: Study) -> dict[str, Any]:
    return {
        "trait_column": study.trait.column.name,
        "case": study.trait.case,
        "covariates": [each.column.name for each in study.covariates],
        "categorical": [each.column.name for each in study.covariates if each.levels is not None],
        "group_column": study.populations.column.name if study.populations else None,
        "permutations": study.permutations,
    }
