"""Each locus's calls counted by population, for files that may have too many to hold."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import polars as pl

from lateo.arrays import Bools, Floats, Ints
from lateo.formats.genotypes.calls import ABSENT, Allowed, Locus
from lateo.formats.genotypes.numbering import allowed_pairs, number_calls
from lateo.formats.genotypes.options import COUNTING_LIMITS, GenotypeOptions
from lateo.formats.genotypes.panel import Alike, Panel, doubtful_loci, typed_only, with_ploidy
from lateo.formats.genotypes.plink import Variants, bed_rows, open_bed
from lateo.formats.genotypes.ploidy import may_be_haploid
from lateo.formats.genotypes.read import checked_format, read_typings
from lateo.formats.genotypes.samples import Attributes, sample_ids
from lateo.formats.genotypes.selection import Selection
from lateo.formats.genotypes.vcf import Site, open_sites
from lateo.formats.source import Source, Sources
from lateo.formats.tables.sheet import Sheet

_BLOCK_BYTES = 1 << 20  # of a BED file, which stay in cache from reading to counting
_SNP_CALLS: Sequence[Allowed] = ((1, 1),), ((2, 1),), ((2, 2),)


class _Strata:
    def __init__(self, attributes: Attributes, options: GenotypeOptions, source: Source) -> None:
        self.populations, self._groups = attributes.groups()
        self.weights, self.sexes = attributes.counted(source), attributes.sexes(use=False)
        self.depends_on_sex = cache(lambda name: may_be_haploid(name, options, self.sexes))
        self._by_sex = self.sexes * len(self.populations) + self._groups

    def of(self, by_sex: bool) -> tuple[Ints, tuple[int, int]]:
        """Each sample's stratum, and the strata's shape."""
        return self._by_sex if by_sex else self._groups, (3 if by_sex else 1, len(self.populations))

    def count(self, locus: Locus, by_sample: Ints, columns: Ints, width: int) -> Floats:
        """(sex, population, column). `columns` has one for each of the codes in `by_sample`."""
        from lateo.formats.genotypes.kernels import add_calls

        strata, shape = self.of(self.depends_on_sex(locus.chromosome))
        counts = np.zeros((shape[0] * shape[1], width))
        add_calls(np.asarray(by_sample, np.int64), columns, strata, self.weights, counts)
        return counts.reshape(*shape, width)


def count_genotypes(
    source: Source, sources: Sources, options: GenotypeOptions, tick: Callable[[], None], sheet: Sheet | None
) -> Panel:
    """`sheet` is the source, if it is a table."""
    selection = Selection(options, source, COUNTING_LIMITS["loci"])

    def strata_of(ids: list[str], sheet: Sheet | None) -> _Strata:
        return _Strata(Attributes(ids, sheet, sources.get("samples"), options), options, source)

    match checked_format(source, sources, options):
        case "BED":
            path, fam, variants = open_bed(source, sources["bim"], sources["fam"], selection)
            strata = strata_of(sample_ids(fam, 1), fam)
            _check_size(len(variants.names) * len(strata.populations) * len(_SNP_CALLS), source)
            doubtful = doubtful_loci(variants.chromosomes, options, strata.sexes)
            groups = list(_count_bed(path, variants, strata, doubtful, tick))
            panel = Panel(
                variants.names,
                variants.chromosomes,
                pl.Series(variants.positions),
                strata.populations,
                groups,
            )
        case "VCF":
            with open_sites(source, selection, tick, with_likelihoods=True) as (ids, sites):
                counter = _Counter(strata := strata_of(ids, None), source)
                for site in sites:
                    counter.add_site(site)
            panel = counter.panel(selection)
        case _:
            typed = read_typings(source, sources, options, selection, tick, sheet)
            counter = _Counter(strata := strata_of(typed.ids, typed.sheet), source)
            for each in number_calls(typed, options, source, sources.get("codes")):
                counter.add(each.locus, tuple(each.distinct), each.by_sample)
                tick()
            panel = counter.panel(None)
    return typed_only(with_ploidy(panel, strata.sexes, options, source), source)


def _check_size(counts: int, source: Source) -> None:
    advice = "Choose fewer loci with `loci` or `region`."
    source.check_limit(
        counts, COUNTING_LIMITS["counts"], "counts of a call at a locus in a population", advice
    )


def _count_bed(
    path: Path, variants: Variants, strata: _Strata, doubtful: Bools, tick: Callable[[], None]
) -> Iterator[Alike]:
    from lateo.formats.genotypes.kernels import count_packed

    width = -(-len(strata.weights) // 4)
    for by_sex in np.unique(doubtful).tolist():
        # A mask for each stratum's samples of each weight
        members, shape = strata.of(by_sex)
        kinds, places = np.unique(np.column_stack([members, strata.weights]), axis=0, return_inverse=True)
        bits = np.zeros((len(kinds), -(-width // 8) * 64), np.bool_)
        bits[places.ravel(), 2 * np.arange(len(members))] = True
        masks = np.packbits(bits, axis=1, bitorder="little").view("<u8")
        loci = np.flatnonzero(doubtful == by_sex)
        counts = np.zeros((len(loci), shape[0] * shape[1], len(_SNP_CALLS)))
        first, own = 0, kinds[:, 0].astype(np.int64)
        for rows in bed_rows(path, variants.places[loci], len(members), max(1, _BLOCK_BYTES // width)):
            count_packed(rows, masks, own, kinds[:, 1], counts[first : (first := first + len(rows))])
            tick()
        alleles = [names.gather(loci) for names in variants.alleles]
        yield Alike(loci, alleles, _SNP_CALLS, counts.reshape(len(loci), *shape, -1))


class _Counter:
    """Gathers loci, one at a time, with their likes."""

    def __init__(self, strata: _Strata, source: Source) -> None:
        self._strata, self._source, self._size = strata, source, 0
        self._names: list[str] = []
        self._chromosomes: list[str | None] = []
        self._positions: list[int | None] = []
        self._groups: dict[Hashable, list[tuple[int, Sequence[str], Floats, Floats | None]]] = defaultdict(
            list
        )
        self._calls: dict[Hashable, Sequence[Allowed]] = {}
        self._of_cells: dict[Hashable, tuple[Allowed, ...]] = {}

    def add_site(self, site: Site) -> None:
        if site.scale is None:
            if (key := (len(site.locus.alleles), *site.cells)) not in self._of_cells:
                self._of_cells[key] = _calls_of(site)
            return self.add(site.locus, self._of_cells[key], site.by_sample)
        likelihoods, alleles = site.likelihoods(), len(site.locus.alleles)
        counts = self._strata.count(site.locus, site.by_sample, np.arange(len(likelihoods)), len(likelihoods))
        # A sample without reads has no likelihoods, or equal ones.
        has_reads = (likelihoods[:, :-alleles] < 1).any(axis=1) & (likelihoods[:, -alleles:] < 1).any(axis=1)
        has_reads &= likelihoods.any(axis=1)
        # Widths are rounded up to a power of 2, so that there are few groups.
        spare = (1 << int(has_reads.sum() - 1).bit_length()) - has_reads.sum()
        counts = np.pad(counts[:, :, has_reads], [(0, 0), (0, 0), (0, spare)])
        return self._keep(site.locus, (), counts, np.pad(likelihoods[has_reads], [(0, spare), (0, 0)]))

    def add(self, locus: Locus, distinct: tuple[Allowed, ...], by_sample: Ints) -> None:
        calls, columns = _in_order(distinct)
        self._keep(
            locus, calls, self._strata.count(locus, by_sample, columns, len(calls) + 1)[:, :, 1:], None
        )

    def _keep(
        self, locus: Locus, calls: Sequence[Allowed], counts: Floats, likelihoods: Floats | None
    ) -> None:
        self._size += counts.size
        _check_size(self._size, self._source)
        self._calls[key := (len(locus.alleles), calls, counts.shape)] = calls
        self._groups[key].append((len(self._names), locus.alleles, counts, likelihoods))
        self._names.append(locus.name)
        self._chromosomes.append(locus.chromosome)
        self._positions.append(locus.position)

    def panel(self, selection: Selection | None) -> Panel:
        """`selection` is for loci that are yet to be chosen."""
        chosen: Sequence[int] = range(len(names := self._names))
        if selection:
            chosen, names = selection.choose(names, self._chromosomes, self._positions)
        ranks = np.full(len(self._names), -1)
        ranks[chosen] = np.arange(len(chosen))
        groups = []
        for key, members in self._groups.items():
            places, alleles, counts, likelihoods = zip(*members, strict=True)
            series = [pl.Series(each, dtype=pl.String) for each in zip(*alleles, strict=True)]
            stacked = None if likelihoods[0] is None else np.array(likelihoods)
            group = Alike(ranks[list(places)], series, self._calls[key], np.array(counts), stacked)
            groups.append(group.take(group.places >= 0))
        chromosomes = pl.Series(self._chromosomes, dtype=pl.String).gather(list(chosen))
        positions = pl.Series(self._positions, dtype=pl.Int64).gather(list(chosen))
        return Panel(pl.Series(names), chromosomes, positions, self._strata.populations, groups)


def _calls_of(site: Site) -> tuple[Allowed, ...]:
    numbers: dict[str | None, list[int]] = {None: [ABSENT], "": []}
    numbers.update((allele, [number]) for number, allele in enumerate(site.locus.alleles, 1))
    return tuple(allowed_pairs(site.typings(), numbers, len(site.locus.alleles)))


@lru_cache(1000)
def _in_order(distinct: tuple[Allowed, ...]) -> tuple[Sequence[Allowed], Ints]:
    """The calls, sorted and with every genotype of a SNP, and where each went, counting from 1."""
    is_snp = all(call[-1][0] <= 2 for call in distinct if call) and any(
        call[0][1] for call in distinct if call
    )
    has_second = any(call[-1][0] == 2 for call in distinct if call)
    calls = sorted({(), *distinct, *(_SNP_CALLS if is_snp and has_second else ())})
    numbers = {call: number for number, call in enumerate(calls)}
    return tuple(calls[1:]), np.array([numbers[call] for call in distinct])
