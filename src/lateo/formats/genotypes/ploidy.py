"""How many copies of a locus each sex has, and the calls that follow, as PLINK counts them."""

from collections.abc import Sequence

import numpy as np

from lateo.arrays import Ints
from lateo.errors import InputError
from lateo.formats.genotypes.calls import Allowed
from lateo.formats.genotypes.options import GenotypeOptions
from lateo.formats.genotypes.samples import FEMALE, MALE, UNKNOWN_SEX
from lateo.formats.genotypes.selection import bare_chromosome, is_code
from lateo.formats.genotypes.zygosity import (
    FIRST_CODE,
    HAPLOID_BELOW,
    Zygosity,
    as_haploid,
    decoded,
    seem_x_linked,
)
from lateo.formats.source import Source
from lateo.formats.tables.cells import listed

# Of unknown sex, males and females
_COPIES = {"X": (2, 1, 2), "Y": (0, 1, 0), "Z": (2, 2, 1), "W": (0, 0, 1), "MT": (1, 1, 1)}
_PSEUDOAUTOSOMAL_HETEROZYGOTES = 10  # more than errors give, at half of the expected rate
_HUMAN_X = 23


def with_copies(call: Allowed, copies: int) -> Allowed:
    return call if copies == 2 else as_haploid(call) if copies else ()


def may_be_haploid(chromosome: str | None, options: GenotypeOptions, sexes: Ints) -> bool:
    """Whether `copies_by_sex` must see a chromosome's loci."""
    has_sexes = bool((sexes != UNKNOWN_SEX).any())
    if options.inheritance == "x_linked" and not has_sexes:
        message = "X linkage needs the samples' sexes. Add a `sex` column, or name it with `sex_column`."
        raise InputError(f"inheritance: {message}", "/options/inheritance")
    if options.inheritance is not None:
        return options.inheritance == "x_linked"
    if not (name := bare_chromosome(chromosome)):
        return bool((sexes == MALE).any())
    # Without sexes only Y and MT count otherwise, which is not worth a look at every human's last autosomes.
    return name in _COPIES or is_code(name, FIRST_CODE if has_sexes else _HUMAN_X)


def copies_by_sex(
    names: Sequence[str],
    chromosomes: Sequence[str | None],
    zygosity: Zygosity,
    autosomal: Sequence[Zygosity],
    sexes: Ints,
    options: GenotypeOptions,
    source: Source,
) -> Ints:
    """(locus, sex): 0, 1, or 2 for calls that stay as they are written. `autosomal` is of the other loci."""
    as_bare = {name: "X" if options.inheritance else bare_chromosome(name) for name in set(chromosomes)}
    written = [as_bare[name] for name in chromosomes]
    meanings = decoded(written, zygosity, autosomal, source)
    bare = np.array([meanings.get(name, name) for name in written])
    if (bare == "").any() and (linked := (bare == "") & seem_x_linked(zygosity)).any():
        raise x_linkage_in_doubt(f"Males are hardly ever heterozygous at {listed(np.array(names)[linked])}")

    diploid, heterozygous, expected = zygosity
    copies = np.full((len(names), 3), 2)
    for name, own in _COPIES.items():
        # If nobody is known to have a Y or a W, whoever has calls on it does.
        is_unclaimed = not own[UNKNOWN_SEX] and not (sexes == own.index(1)).any()
        copies[bare == name] = own[UNKNOWN_SEX] + is_unclaimed, *own[1:]
    for name, sex, who in ("X", MALE, "Males"), ("Z", FEMALE, "Females"):
        least = np.maximum(HAPLOID_BELOW * expected[:, sex], _PSEUDOAUTOSOMAL_HETEROZYGOTES)
        if (shared := (bare == name) & (heterozygous[:, sex] >= least)).any():
            copies[shared], where = 2, listed(np.array(names, object)[shared])
            message = f"{who} are often heterozygous at {where}, so they count twice there, though it is on"
            source.warn("pseudoautosomal", f"{message} {name}.")
        if diploid[bare == name, UNKNOWN_SEX].any():
            message = (
                f"On {name}, a sample of unknown sex counts twice unless its calls are haploid. Give the "
                "sexes in a `sex` column, of the table or of `samples`."
            )
            source.warn("unknown_sex", message)
    if impossible := heterozygous[copies == 1].sum():
        message = f"Heterozygous calls on a haploid chromosome count as missing. There are {impossible:,.0f}."
        source.warn("heterozygous_haploid", message)
    if ignored := diploid[copies == 0].sum():
        where = "W count only for females" if "W" in bare else "Y count only for males"
        source.warn("y_not_male", f"Calls on {where}. {ignored:,.0f} others were left out.")
    return copies


def x_linkage_in_doubt(evidence: str) -> InputError:
    return InputError(
        f"inheritance: {evidence}, as on the X chromosome. Set `inheritance` to `x_linked` or `autosomal`, "
        "and fit loci of the two sorts apart.",
        "/options/inheritance",
    )
