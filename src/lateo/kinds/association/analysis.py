"""One set of loci, fitted in full."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import xlogy

from lateo.columns import Table
from lateo.em.driver import Estimate, fit_model
from lateo.em.report import Account, Report, report
from lateo.em.runner import Runner
from lateo.em.settings import Settings
from lateo.errors import InputError
from lateo.formats.genotypes.calls import Genotypes
from lateo.kinds.association.checks import genotype_checks, trait_checks
from lateo.kinds.association.design import Design
from lateo.kinds.association.effects import Effects
from lateo.kinds.association.model import Joint, Rows
from lateo.kinds.association.phasing import Phasing
from lateo.kinds.association.scores import Scores
from lateo.kinds.association.terms import haplotype_terms, too_few_haplotypes
from lateo.kinds.association.unrelated import Unrelated


@dataclass(frozen=True)
class Analysis:
    design: Design
    phasing: Phasing
    """The best without the trait, which `scores` are for."""
    scores: Scores
    joint: Estimate[Effects]
    origin: Phasing
    """The one that the joint fit went on from."""

    @property
    def gain(self) -> float:
        """In log-likelihood, over the best fit in which no haplotype has an effect."""
        model, alone = self.joint.uncertainty.model, self.phasing.solution.fit.objective[0]
        null = model.expected(model.null)[1] + alone - self.origin.solution.fit.objective[0]
        return max(float(self.joint.fit.objective[0] - null), 0.0)

    def report(self, trait_column: str, seed: int) -> Report:
        """The starts are those of the fit to the genotypes alone, which the joint fit goes on from."""
        design, genotypes, alone = self.design, self.phasing.genotypes, self.phasing.solution.fit
        log_likelihood, checks = np.append(alone.objective, self.joint.fit.objective), []
        if isinstance(design, Unrelated):
            checks = trait_checks(self.joint.fit, trait_column) + genotype_checks(design, genotypes, seed)
            if design.groups is not None:
                # The fits hold the chance of each chromosome's population, which is no part of the model.
                sizes = np.bincount(design.groups, np.bitwise_count(genotypes.slots))
                log_likelihood -= xlogy(sizes, sizes / sizes.sum()).sum()
        accounts = [Account(alone), self.joint.account(checks)]
        labels: Table = {"model": ["genotypes alone", "genotypes and trait"]}
        both, search = (
            report(accounts, labels, "em", np.arange(2) == 1, log_likelihood),
            report(accounts[:1], {}),
        )
        starts = search.fit.model_dump(include={"restarts", "restarts_at_best"})
        # The kind's own warning names the terms that are not identified.
        warnings = [each for each in both.warnings if each.code != "not_identified"]
        warnings += [each for each in search.warnings if each.code == "best_seen_once"]
        return replace(both, fit=both.fit.model_copy(update=starts), warnings=warnings)


def analyse(
    design: Design, people: Genotypes, baseline: str | None, settings: Settings, runner: Runner
) -> Analysis:
    if (found := design.score(design.genotypes(people), settings, runner)) is None:
        message = "Every trio has a Mendelian error, or no chromosome that its parents could have withheld."
        raise InputError(f"{message} Check the pedigree, and choose fewer `loci`.", "/input/genotypes")
    phasing, scores = found
    if not scores.df:
        raise too_few_haplotypes(phasing)
    joint, origin = _joint(design, phasing, baseline, settings, runner), phasing
    # The trait may favour what was the best of fewer starts, and more starts are never to end lower.
    for earlier in reversed(phasing.earlier):
        with suppress(InputError):
            to_beat = replace(settings, target=joint.fit.objective[0])
            rival = _joint(design, other := earlier(), baseline, to_beat, runner)
            if rival.fit.objective[0] > joint.fit.objective[0]:
                joint, origin = rival, other
    return Analysis(design, phasing, scores, joint, origin)


def _joint(
    design: Design, phasing: Phasing, baseline: str | None, settings: Settings, runner: Runner
) -> Estimate[Effects]:
    rows = Rows.of(phasing.solution.pairs, phasing.pattern_of_pair, phasing.classes)
    response = design.response(phasing, rows, *haplotype_terms(design, phasing, baseline))
    if (units := len(phasing.classes)) <= len(response.start):
        message = f"There are only {units:,} samples or trios for {len(response.terms):,} terms."
        raise InputError(f"{message} Use fewer `covariates`, or raise `min_frequency`.", "/input/genotypes")
    model, once = Joint(response, phasing.solution.frequencies), replace(settings, restarts=1, first_fit=2)
    return fit_model(model, once, runner, Effects)
