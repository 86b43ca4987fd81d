"""Trios and duos, each as one row of its founders' chromosomes.

The four slots are what the father passed on, what he did not, and the same for the mother. So the child is
the first and third. An unrelated sample has the first two.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from lateo.arrays import Bools, Floats, Ints
from lateo.columns import Table
from lateo.formats.genotypes.calls import ABSENT, ANY, UNTYPED, Codes, Genotypes
from lateo.formats.genotypes.read import Samples
from lateo.formats.genotypes.samples import NOBODY
from lateo.formats.source import Source

SIDES = (0, 1), (2, 3), (0, 2)
"""The slots of the father, the mother and the child."""
_Alleles = tuple[int, ...]


@dataclass(frozen=True)
class Units:
    """The rows that a fit takes as independent."""

    genotypes: Genotypes
    groups: Ints
    members: Ints
    """(row, [father or unrelated sample, mother, child]): whose phases the row gives, or `NOBODY`."""
    mendelian_errors: "Table | None" = None
    """If there are families."""


def join_families(samples: Samples, use_kinship: bool, source: Source) -> Units:
    people, nobody = samples.genotypes, np.full(len(samples.ids), NOBODY)
    singles = np.column_stack([np.arange(len(nobody)), nobody, nobody])
    trios = _trios(samples) if use_kinship else ()
    if not len(trios):
        return Units(people, samples.groups, singles)
    everyone = np.vstack([trios, singles])
    slots = np.append(_slots(people, np.asarray(trios)), people.slots)
    calls, call_starts, call_pairs = _joint_calls(people, everyone, slots)
    loci, rows = np.nonzero(calls < 0)
    errors = _errors_table(samples, everyone[rows], loci, source)

    # A family with a Mendelian error may not be one, so its members stay apart.
    sound = np.setdiff1d(np.arange(len(trios)), rows)
    weights, groups, members = _counted_once(samples, everyone[sound])
    apart = np.setdiff1d(np.arange(len(nobody)), members)
    kept, phases = np.append(sound, len(trios) + apart), None
    if people.phases is not None:
        phases = np.hstack([np.zeros((len(calls), len(sound)), np.int32), people.phases[:, apart]])
    weights = np.append(weights, people.weights[apart])
    joined = Genotypes(
        people.loci, calls.take(kept, axis=1), slots[kept], weights, call_starts, call_pairs, phases
    )
    return Units(
        joined, np.append(groups, samples.groups[apart]), np.vstack([members, singles[apart]]), errors
    )


def trio_genotypes(people: Genotypes, trios: Ints) -> Genotypes:
    """A row for each [father, mother, child]. A call is -1 where it cannot show what was passed on."""
    slots = _slots(people, trios)
    calls, call_starts, call_pairs = _joint_calls(people, trios, slots)
    calls[:, ~shows_transmission(people, trios)] = -1
    return Genotypes(people.loci, calls, slots, np.ones(len(trios)), call_starts, call_pairs)


def shows_transmission(people: Genotypes, trios: Ints) -> Bools:
    """Marks the trios that are all typed, and whose chromosomes are an autosome's or X's."""
    father, mother, child = people.haploid[trios].T
    return np.asarray(~mother & (father | ~child) & people.typed[trios].all(axis=1))


def _trios(samples: Samples) -> Ints:
    """(family, [father, mother, child]), for each typed child of a typed parent."""
    people = samples.genotypes
    is_typed, is_haploid = np.append(people.typed, False), np.append(people.haploid, False)
    father, mother = np.where(is_typed[samples.parents], samples.parents, NOBODY)
    child = np.arange(len(father))
    trios = np.column_stack([father, mother, child])
    # A son's X is his mother's. Y and MT do not recombine, and a given phase needs no help.
    is_son = people.haploid & (mother != NOBODY) & ((father == NOBODY) | is_haploid[father])
    usable = (
        people.typed
        & ~is_haploid[mother]
        & (is_son | (~people.haploid & (trios[:, :2] != NOBODY).any(axis=1)))
    )
    if people.phases is not None:
        usable &= ~np.append(people.phases.any(axis=0), False)[trios].any(axis=1)
    return np.asarray(trios[usable & (father != mother) & (father != child) & (mother != child)])


def _slots(people: Genotypes, trios: Ints) -> np.ndarray:
    father, mother, child = trios.T
    is_son = people.haploid[child]
    has_spare = (father != NOBODY) & (is_son | ~people.haploid[father])
    filled = np.column_stack([~is_son, has_spare, np.ones(len(trios), np.bool_), mother != NOBODY])
    return np.packbits(filled, axis=1, bitorder="little")[:, 0]


def _joint_calls(people: Genotypes, members: Ints, slots: np.ndarray) -> tuple[Codes, Ints, Codes]:
    """As in `Genotypes`, with -1 for calls that cannot be inherited."""

    @cache
    def ordered(call: int) -> list[_Alleles]:
        return list(map(tuple, people.call_pairs[slice(*people.call_starts[call : call + 2])].tolist()))

    own = np.column_stack([people.calls, np.full(len(people.loci), UNTYPED)])[:, members]
    cases = np.dstack([own, np.broadcast_to(slots, own.shape[:2])]).astype(np.int32, order="C").reshape(-1, 4)
    _, firsts, places = np.unique(cases.view("V16").ravel(), return_index=True, return_inverse=True)
    options: list[list[_Alleles]] = [[]]
    numbers = np.full(len(firsts), UNTYPED, np.int32)
    for case, (father, mother, child, filled) in enumerate(cases[firsts].tolist()):
        if father or mother or child:
            options.append(_inheritable(ordered(father), ordered(mother), ordered(child), filled))
            numbers[case] = len(options) - 1 if options[-1] else -1
    alleles = np.array([each for listed in options for each in listed], np.int32)
    return numbers[places].reshape(own.shape[:2]), np.cumsum([0, *map(len, options)]), alleles


def _inheritable(
    father: list[_Alleles], mother: list[_Alleles], child: list[_Alleles], slots: int
) -> list[_Alleles]:
    """The slots' alleles that give these ordered pairs. Someone without any is untyped, or not there."""
    blank = [ANY if slots >> slot & 1 else ABSENT for slot in range(4)]
    if blank[0] == ABSENT:
        father, child = [pair[::-1] for pair in father], [pair[::-1] for pair in child]
    fathers, mothers = father or [tuple(blank[:2])], mother or [tuple(blank[2:])]
    if not child:
        return [one + other for one, other in product(fathers, mothers)]
    return [
        (paternal, one[1], maternal, other[1])
        for paternal, maternal in child
        for one in fathers
        if one[0] in (paternal, ANY)
        for other in mothers
        if other[0] in (maternal, ANY)
    ]


def _counted_once(samples: Samples, trios: Ints) -> tuple[Floats, Ints, Ints]:
    """Each family's weight, group and members. Founders count in one family; their others phase a child."""
    weights, groups, members = np.zeros(len(trios)), samples.groups[trios[:, 2]], trios.copy()
    own_weights, taken = samples.genotypes.weights, set[int]()
    for family, (*parents, _) in enumerate(trios.tolist()):
        present = [each for each in parents if each != NOBODY]
        alike = {(own_weights[each], samples.groups[each]) for each in present}
        if len(alike) == 1 and own_weights[present[0]] and taken.isdisjoint(present):
            weights[family], groups[family] = alike.pop()
            taken.update(present)
        else:
            members[family, :2] = NOBODY
    return weights, groups, members


def _errors_table(samples: Samples, trios: Ints, loci: Ints, source: Source) -> Table:
    order = np.lexsort([loci, trios[:, 2]])
    father, mother, child = np.array([*samples.ids, None], object)[trios[order].T]
    names = np.array([locus.name for locus in samples.genotypes.loci], object)
    if len(order):
        message = (
            f"The calls of {len(set(child)):,} of the children cannot be inherited from their parents, so "
            "they were phased apart from them. The table `mendelian_errors` lists the loci."
        )
        source.warn("mendelian_errors", message)
    return {"id": child, "father": father, "mother": mother, "locus": names[loci[order]]}
