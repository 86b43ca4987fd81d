"""What a shortage of heterozygotes shows: which numbered chromosomes, and which loci, are not autosomal."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, gammaincc

from lateo.arrays import Bools, Floats
from lateo.formats.genotypes.calls import ABSENT, Allowed
from lateo.formats.genotypes.samples import FEMALE, MALE, UNKNOWN_SEX
from lateo.formats.genotypes.selection import PLINK_NUMBERS, is_code, is_numbered_as_human
from lateo.formats.source import Source

FIRST_CODE = 19
"""PLINK numbers X, Y and MT after the autosomes: from 19 in pigs, 23 in humans and 39 in dogs."""
HAPLOID_BELOW = 0.5
"""Of the expected heterozygotes. Errors make a few haploid calls heterozygous."""
# Where both sexes are haploid there are only errors. X has this share if a quarter of the samples are male.
_ALL_HAPLOID_BELOW, _SOME_HAPLOID_BELOW = 0.1, 0.75
_FEWEST_LOCI = 20  # for that last test, since a few loci may just differ more between populations
_LINKED_LOCI = 50  # which are taken to say no more than one
_FALSE_ALARMS = 0.002


class Zygosity(NamedTuple):
    """(locus, sex): people with diploid calls, the heterozygous ones, and those expected to be."""

    diploid: Floats
    heterozygous: Floats
    expected: Floats

    @staticmethod
    def of(calls: Sequence[Allowed], counts: Floats) -> "Zygosity":
        """`counts` is (locus, sex, call)."""
        genes = np.zeros((len(calls), 1 + max((call[-1][0] for call in calls if call), default=0)))
        for place, call in enumerate(calls):
            if len(call) == 1:
                genes[place, call[0][0]] += 1
                genes[place, call[0][1]] += 1
        genes = counts.sum(axis=1) @ genes[:, 1:]
        diversity = 1 - ((genes / genes.sum(axis=1, keepdims=True).clip(1e-300)) ** 2).sum(axis=1)
        diploid = counts @ [bool(call) and call[0][1] != ABSENT for call in calls]
        heterozygous = counts @ [bool(call) and not as_haploid(call) for call in calls]
        return Zygosity(diploid, heterozygous, diploid * diversity[:, None])

    @staticmethod
    def joined(parts: Iterable["Zygosity"]) -> "Zygosity":
        return Zygosity(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, loci: Bools) -> "Zygosity":
        return Zygosity(*(each[loci] for each in self))

    def lacks(self, sexes: list[int], share: float) -> bool:
        """Whether these sexes have, beyond chance, under this share of the expected heterozygotes."""
        diploid, heterozygous, expected = (each[:, sexes].sum(axis=1) for each in self)
        if not heterozygous.sum() < share * expected.sum():
            return False
        # Linked loci repeat each other, and each person has only the one pair of chromosomes.
        evidence = np.clip(expected.sum() / _LINKED_LOCI, expected.max(), diploid.max())
        return bool(gammaincc(1 + evidence * heterozygous.sum() / expected.sum(), evidence) < _FALSE_ALARMS)


def as_haploid(call: Allowed) -> Allowed:
    """A haploid call is often written as a homozygote. A heterozygote is then no call."""
    return tuple((one, ABSENT) for one, other in call if other in (one, ABSENT))


def decoded(
    chromosomes: Sequence[str], zygosity: Zygosity, autosomal: Sequence[Zygosity], source: Source
) -> dict[str, str]:
    """The numbers among these loci's chromosomes that stand for X, Y, Z or MT, by their calls.

    Inbreeding and population structure take heterozygotes from every chromosome, so each is measured against
    the `autosomal` loci.
    """
    if {"X", "Z"} & (names := set(chromosomes)):
        return {}
    due, by_locus = sum(each.expected.sum() for each in autosomal), np.array(chromosomes)
    usual = sum(each.heterozygous.sum() for each in autosomal) / due if due else None
    numbers = sorted(name for name in names if is_code(name, FIRST_CODE))
    is_human = is_numbered_as_human(names)
    found = {
        number: name
        for number in numbers
        if (name := _meaning(number, zygosity.take(by_locus == number), usual, is_human))
    }
    if found:
        taken = ", ".join(f"{number} for {name}" for number, name in found.items())
        message = (
            f"Some chromosomes lack heterozygotes, so their numbers were taken to stand for others: {taken}."
        )
        source.warn("numbered_sex_chromosomes", message)
    return found


def _meaning(number: str, zygosity: Zygosity, usual: float | None, is_human: bool) -> str | None:
    def lacks(sexes: list[int], share: float, level: float) -> bool:
        return zygosity._replace(expected=level * zygosity.expected).lacks(sexes, share)

    # With nothing to compare with, only a human's numbers are in doubt, unless the sexes differ.
    usual = float(number in PLINK_NUMBERS) if usual is None else usual
    seen, due = zygosity.heterozygous.sum(axis=0), zygosity.expected.sum(axis=0)
    # A few people prove nothing, but a human's numbers are likely enough if no call speaks against them.
    haploid = [MALE] if number == "23" else [UNKNOWN_SEX, MALE, FEMALE]
    is_likely = is_human and number in PLINK_NUMBERS and usual > HAPLOID_BELOW
    if is_likely and due[haploid].any() and not seen[haploid].any():
        return PLINK_NUMBERS[number]
    if number != "23" and lacks(haploid, _ALL_HAPLOID_BELOW, usual):
        return "Y" if number == "24" else "MT" if number == "26" or due[[UNKNOWN_SEX, FEMALE]].any() else "X"
    for name, single, other in ("X", MALE, FEMALE), ("Z", FEMALE, MALE):
        if lacks([single], HAPLOID_BELOW, seen[other] / due[other] if due[other] else usual):
            return name
    is_mixed = len(zygosity.diploid) >= _FEWEST_LOCI and lacks([UNKNOWN_SEX], _SOME_HAPLOID_BELOW, usual)
    return "X" if is_mixed else None


def seem_x_linked(zygosity: Zygosity) -> Bools:
    """Marks the loci at which males lack heterozygotes and females do not."""
    diploid, heterozygous, expected = zygosity
    males = diploid[:, MALE].round().clip(1, np.iinfo(np.int32).max)
    chance = bdtr(heterozygous[:, MALE].round(), males.astype(int), expected[:, MALE] / males)
    # Errors apart, a male is never heterozygous.
    hemizygous = heterozygous[:, MALE] < HAPLOID_BELOW**2 * expected[:, MALE]
    in_females = (heterozygous[:, FEMALE] >= HAPLOID_BELOW * expected[:, FEMALE]) & (diploid[:, FEMALE] > 0)
    return np.asarray(hemizygous & in_females & (chance < _FALSE_ALARMS / len(diploid)))
