"""What a study of unrelated samples and one of trios each supply."""

from abc import ABC, abstractmethod

import numpy as np

from lateo.arrays import Bools, Floats, Ints
from lateo.em.runner import Runner
from lateo.em.settings import Settings
from lateo.formats.genotypes.calls import Genotypes
from lateo.kinds.association.covariates import Term
from lateo.kinds.association.model import Response, Rows
from lateo.kinds.association.phasing import ALMOST, FEWEST_CARRIERS, Phasing
from lateo.kinds.association.schema import TraitType
from lateo.kinds.association.scores import Scores


class Design(ABC):
    """Its *units* are samples or trios."""

    tests: tuple[str, str]
    """In the table `tests`, the names of the one for all haplotypes and of those for each."""
    units: int
    trait: TraitType

    @abstractmethod
    def genotypes(self, people: Genotypes) -> Genotypes:
        """A row for each unit."""

    @abstractmethod
    def score(self, units: Genotypes, settings: Settings, runner: Runner) -> tuple[Phasing, Scores] | None:
        """The haplotypes and their scores, unless no unit is of use at these loci."""

    @abstractmethod
    def shuffles(self, rng: np.random.Generator, count: int) -> Floats:
        """A column for each permutation, for `Scores.shuffled`."""

    @abstractmethod
    def coded(self, phasing: Phasing) -> Floats:
        """(pattern, term): the copies that a unit counts as having."""

    def has_carriers(self, phasing: Phasing) -> Bools:
        """Marks the terms that enough units carry to be estimated or tested."""
        carriers = phasing.solution.genotypes.weights @ phasing.chances @ self.coded(phasing)
        return np.asarray(carriers >= ALMOST * FEWEST_CARRIERS[phasing.inheritance])

    @abstractmethod
    def response(self, phasing: Phasing, rows: Rows, places: Ints, terms: list[Term]) -> Response:
        """With these terms, which have these places among the phasing's."""
