"""A genetic system: its alleles, and the genotypes that give each phenotype."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.errors import InputError, LimitError
from lateo.kinds.alleles.schema import LIMITS

Pair = tuple[int, int]


class Genotypes(NamedTuple):
    """Phenotype `i` comes from the allele pairs at `starts[i]` up to `starts[i + 1]`."""

    starts: Ints
    first: Ints
    second: Ints


def phenotype_probability(frequencies: Floats, row: Any, genotypes: Genotypes, phenotype: int) -> Any:
    """Kernels compile this for one row. Figures give it a slice of rows, since the API compiles nothing."""
    total = 0.0
    for index in range(genotypes.starts[phenotype], genotypes.starts[phenotype + 1]):
        first, second = genotypes.first[index], genotypes.second[index]
        total += frequencies[row, first] * frequencies[row, second] * (1 if first == second else 2)
    return total


@dataclass(frozen=True)
class System:
    alleles: list[str]
    phenotypes: dict[str, list[Pair]]
    merged: Sequence[str] = ()
    """The alleles that stand for several which no phenotype tells apart."""

    @cached_property
    def genotypes(self) -> Genotypes:
        first, second = np.array([pair for pairs in self.phenotypes.values() for pair in pairs]).T.copy()
        return Genotypes(np.cumsum([0, *map(len, self.phenotypes.values())]), first, second)

    @cached_property
    def pairs(self) -> list[Pair]:
        """Every genotype, once."""
        return list(combinations_with_replacement(range(len(self.alleles)), 2))

    @property
    def overlaps(self) -> bool:
        """Whether a genotype can show as several phenotypes, as with partly typed samples."""
        return len(self.genotypes.first) > len(self.pairs)

    def genotype_name(self, pair: Pair) -> str:
        return f"{self.alleles[pair[0]]}/{self.alleles[pair[1]]}"


def define(phenotypes: Mapping[str, Sequence[str]], alleles: Sequence[str] = ()) -> System:
    """The system that maps each phenotype to genotypes such as `A/O`. `alleles` sets their order."""
    numbers = {allele: number for number, allele in enumerate(alleles)}
    sets: dict[str, list[Pair]] = {}
    for phenotype, genotypes in phenotypes.items():
        pairs = []
        for genotype in genotypes:
            names = [name.strip() for name in genotype.split("/")]
            if len(names) != 2 or not all(names):
                raise _error(f"'{genotype}' is not a genotype. Write two alleles with a slash, as in A/O.")
            first, second = sorted(numbers.setdefault(name, len(numbers)) for name in names)
            pairs.append((first, second))
        sets[phenotype] = sorted(set(pairs))
    check_size(len(numbers), "/options/phenotypes")
    system = System(list(numbers), sets)
    covered = {pair for pairs in sets.values() for pair in pairs}
    if missing := [pair for pair in system.pairs if pair not in covered]:
        raise _error(
            f"No phenotype has the genotype {system.genotype_name(missing[0])}. List every genotype, even "
            "those of phenotypes that were not seen."
        )
    if not sets:
        raise _error("Give at least one phenotype.")
    return _merged(system)


def check_size(alleles: int, pointer: str) -> None:
    if alleles > LIMITS["alleles"]:
        raise LimitError(f"There are {alleles:,} alleles; the most is {LIMITS['alleles']}.", pointer)


def _merged(system: System) -> System:
    """With alleles that no phenotype tells apart as one, so that the start does not decide their split."""
    appearances: list[set[Pair]] = [set() for _ in system.alleles]
    for phenotype, pairs in enumerate(system.phenotypes.values()):
        for first, second in pairs:
            appearances[first].add((phenotype, second))
            appearances[second].add((phenotype, first))
    groups: dict[frozenset[Pair], list[int]] = {}
    for allele, appearance in enumerate(appearances):
        groups.setdefault(frozenset(appearance), []).append(allele)
    leaders = {members[0]: number for number, members in enumerate(groups.values())}
    names = ["|".join(system.alleles[member] for member in members) for members in groups.values()]
    phenotypes = {
        name: [
            (leaders[first], leaders[second]) for first, second in pairs if {first, second} <= leaders.keys()
        ]
        for name, pairs in system.phenotypes.items()
    }
    return System(names, phenotypes, [name for name in names if name not in system.alleles])


def _error(message: str) -> InputError:
    return InputError(f"phenotypes: {message}", "/options/phenotypes")
