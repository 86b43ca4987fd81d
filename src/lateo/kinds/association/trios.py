"""Trios: each child is compared with the three others that its parents could have had.

That is the transmission test of Spielman et al. (1993), which mixed ancestry cannot mislead.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import log_softmax, softmax

from lateo.arrays import Floats, Ints
from lateo.em.runner import Runner
from lateo.em.settings import Settings
from lateo.formats.genotypes.calls import Genotypes, distinct_codes
from lateo.kinds.association.covariates import Term
from lateo.kinds.association.design import Design
from lateo.kinds.association.model import Response, Rows
from lateo.kinds.association.phasing import Phasing, phase
from lateo.kinds.association.read import Study
from lateo.kinds.association.schema import AssociationOptions
from lateo.kinds.association.scores import Scores
from lateo.kinds.haplotypes.families import trio_genotypes

_LEAST_INFORMATION = 1e-3  # a heterozygous parent gives 0.25


class Trios(Design):
    tests = "transmission", "transmission"

    def __init__(self, study: Study, options: AssociationOptions) -> None:
        self._trios, self._options, self.units = study.trios, options, len(study.trios)
        self.trait = study.trait.type
        father, mother, child = study.trios.T
        self._couples = distinct_codes(father * len(study.trait.values) + mother)[1]
        # A measured trait weights each child's transmissions (Rabinowitz 1997).
        values = study.trait.values[child]
        self._weights = (
            values if study.trait.type == "binomial" else (values - values.mean()) / (values.std() or 1)
        )

    def genotypes(self, people: Genotypes) -> Genotypes:
        return trio_genotypes(people, self._trios)

    def score(self, units: Genotypes, settings: Settings, runner: Runner) -> tuple[Phasing, Scores] | None:
        (used,) = np.nonzero((units.calls >= 0).all(axis=0) & units.typed)
        if not len(used):
            return None
        phasing = phase(units.take(used), None, self._options, settings, runner)
        chances, weights = phasing.chances[phasing.classes], self._weights[used]
        children = _children(phasing)[:, :, :-1]
        excess = children - children.mean(axis=1, keepdims=True)
        couples = csr_array(
            (weights, (self._couples[used], np.arange(len(used)))), (self._couples.max() + 1, len(used))
        )
        # Siblings are summed before they are squared, since linkage alone makes them alike.
        by_couple = couples @ (chances @ excess[:, 0])
        plain, shares = by_couple.T @ by_couple, weights**2 @ chances
        # The variance among the four children, less the real one's square
        doubt = _spread(excess, np.outer(shares, [-0.75, 0.25, 0.25, 0.25]))
        testable = self.has_carriers(phasing)[:-1] & (plain.diagonal() > _LEAST_INFORMATION)
        totals = by_couple.sum(axis=0)
        return phasing, Scores.of(
            totals, plain, doubt, lambda signs: by_couple.T @ signs, np.flatnonzero(testable)
        )

    def shuffles(self, rng: np.random.Generator, count: int) -> Floats:
        """What a couple passed on changes places with what they did not."""
        return np.asarray(rng.choice(np.array([-1, 1], np.float32), (self._couples.max() + 1, count)))

    def coded(self, phasing: Phasing) -> Floats:
        """Two average children have as many as their parents."""
        return np.asarray(2 * _children(phasing).mean(axis=1))

    def response(self, phasing: Phasing, rows: Rows, places: Ints, terms: list[Term]) -> "Transmissions":
        return Transmissions(rows, _children(phasing)[:, :, places], terms)


class Transmissions(Response):
    """A conditional logistic regression, whose coefficients are log relative risks (Self et al. 1991)."""

    def __init__(self, rows: Rows, children: Floats, terms: list[Term]) -> None:
        self.rows, self._children, self.terms = rows, children, terms
        self.copies = children.mean(axis=1)
        self.start, self.offsets, self.scales = np.zeros(len(terms)), np.zeros(len(terms)), np.eye(len(terms))

    def log_densities(self, parameters: Floats) -> Floats:
        """Over Mendel's quarter, which the genotypes' own likelihood holds."""
        return np.asarray(log_softmax(self._children @ parameters, axis=1)[self.rows.patterns, 0] + np.log(4))

    def derivatives(self, parameters: Floats, weights: Floats) -> tuple[Floats, Floats]:
        chances, excess = self._excess(parameters)
        by_pattern = np.bincount(self.rows.patterns, weights)
        return by_pattern @ excess[:, 0], _spread(excess, by_pattern[:, None] * chances)

    def scores(self, parameters: Floats) -> csr_array:
        return csr_array(self._excess(parameters)[1][:, 0])[self.rows.patterns]

    def _excess(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Each child's chance of being the affected one, and its copies less those expected."""
        chances = softmax(self._children @ parameters, axis=1)
        return chances, self._children - chances[:, None] @ self._children


def _children(phasing: Phasing) -> Floats:
    """(pattern, child, term): the copies of the real child, and then of the three others."""
    passed, spare, maternal, other = phasing.patterns.T
    # Which X a father gives, if any, follows from the child's sex.
    spare = np.where((passed < 0) | (spare < 0), passed, spare)
    return np.stack([phasing.coded(a, b) for a in (passed, spare) for b in (maternal, other)], axis=1)


def _spread(excess: Floats, weights: Floats) -> Floats:
    """The sum of each (pattern, child)'s outer product, times its weight."""
    flat = excess.reshape(weights.size, -1)
    return np.asarray(flat.T * weights.ravel() @ flat)
