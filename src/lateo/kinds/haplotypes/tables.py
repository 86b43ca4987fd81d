"""The populations' results, joined into a job's tables."""

import numpy as np

from lateo.arrays import Floats
from lateo.columns import Table, take, text_column
from lateo.em.intervals import Z_95
from lateo.kinds.haplotypes.genotypes import UNTYPED, Genotypes
from lateo.kinds.haplotypes.population import Arrays, Population, joined
from lateo.kinds.haplotypes.read import Cohort


def by_population(labels: Table, tables: list[Arrays]) -> Table:
    lengths = [len(next(iter(table.values()))) for table in tables]
    return {**take(labels, np.arange(len(tables)).repeat(lengths)), **joined(tables)}


def phases_table(cohort: Cohort, labels: Table, populations: list[Population]) -> Table:
    """In the samples' own order. A sample that no pair explains has one row, of nulls."""
    names: list[str | None] = [None]
    pieces = []
    for population in populations:
        numbers = {
            side: np.where(population.phases[side] > 0, population.phases[side] + len(names) - 1, 0)
            for side in ("first", "second")
        }
        pieces.append(population.phases | numbers)
        names += population.names
    phased = np.bincount(np.concatenate([piece["sample"] for piece in pieces]), minlength=len(cohort.ids))
    rest = np.flatnonzero(phased == 0)
    pieces.append({"sample": rest, "first": 0 * rest, "second": 0 * rest, "posterior": rest * np.nan})
    rows = joined(pieces)
    order = rows["sample"].argsort(kind="stable")
    samples, haplotypes = rows["sample"][order], np.array(names, object)
    return {
        **take(labels, cohort.groups[samples]),
        **take({"id": text_column(cohort.ids)}, samples),
        **take({"haplotype_1": haplotypes}, rows["first"][order]),
        **take({"haplotype_2": haplotypes}, rows["second"][order]),
        "posterior": rows["posterior"][order],
    }


def loci_table(genotypes: Genotypes) -> Table:
    loci = genotypes.loci
    return {
        "locus": [locus.name for locus in loci],
        "chromosome": [locus.chromosome for locus in loci],
        "position": [locus.position for locus in loci],
        "reference": [locus.reference for locus in loci],
        "alleles": [len(locus.alleles) for locus in loci],
        "untyped": (genotypes.calls == UNTYPED).sum(axis=1),
    }


def differences_table(names: list[str], populations: list[Population]) -> Table:
    """Each later population against the first."""
    pieces = [_differences(population, populations[0]) for population in populations[1:]]
    labels: Table = {
        "population_1": text_column(names[1:]),
        "population_2": text_column(names[:1] * len(pieces)),
    }
    return by_population(labels, pieces)


def _differences(one: Population, other: Population) -> Arrays:
    """The interval joins the two frequencies' own, and so stays in range (Newcombe 1998, Stat Med 17:873)."""
    listed = [each.tables["frequencies"]["haplotype"].tolist() for each in (other, one)]
    haplotypes = list(dict.fromkeys(listed[0] + listed[1]))
    first, second = _lined_up(one, haplotypes), _lined_up(other, haplotypes)

    def reach(side: Arrays, limit: str) -> Floats:
        return np.asarray(side[limit] - side["frequency"])

    difference = first["frequency"] - second["frequency"]
    flags = [
        "not_identified" if "not_identified" in both else both[0] or both[1]
        for both in zip(first["flag"], second["flag"], strict=True)
    ]
    table = {
        "haplotype": np.array(haplotypes, object),
        "frequency_1": first["frequency"],
        "frequency_2": second["frequency"],
        "difference": difference,
        "se": np.hypot(first["se"], second["se"]),
        "ci_low": difference - np.hypot(reach(first, "ci_low"), reach(second, "ci_high")),
        "ci_high": difference + np.hypot(reach(first, "ci_high"), reach(second, "ci_low")),
        "flag": np.array(flags, object),
    }
    order = np.argsort(-first["frequency"] - second["frequency"], kind="stable")
    return {name: column[order] for name, column in table.items()}


def _lined_up(population: Population, haplotypes: list[str]) -> Arrays:
    """At a frequency of 0 or 1 there is no standard error, and the interval is Wilson's."""
    table = population.tables["frequencies"]
    places = {name: place for place, name in enumerate(table["haplotype"].tolist())}
    rows = np.array([places.get(name, -1) for name in haplotypes])
    unseen = Z_95**2 / (population.chromosomes + Z_95**2) if population.information else np.nan
    absent = {"frequency": 0.0, "se": np.nan, "ci_low": 0 * unseen, "ci_high": unseen, "flag": "rare"}
    if len(places) == 1 and table["flag"][0] != "not_identified":
        table = table | {"ci_low": np.array([1 - unseen]), "ci_high": np.array([1 + 0 * unseen])}
    return {name: np.append(table[name], value)[rows] for name, value in absent.items()}  # type: ignore[call-overload]
