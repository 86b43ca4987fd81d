"""Chromosome names: which spellings are the same, what each stands for, and their order."""

import re
from dataclasses import dataclass

import numpy as np

from lateo.arrays import Ints
from lateo.formats.tables.cells import natural_order

AUTOSOME, PSEUDOAUTOSOMAL, X, Y, ORGANELLE, UNPLACED = range(6)

_ROLES = {"XY": PSEUDOAUTOSOMAL, "X": X, "Z": X, "Y": Y, "W": Y, "M": ORGANELLE, "PT": ORGANELLE}
_SYNONYMS = {"MT": "M", "MITO": "M", "MTDNA": "M", "PLTD": "PT", "PAR1": "XY", "PAR2": "XY"}
_PLINK_CODES = {"23": "X", "24": "Y", "25": "XY", "26": "M"}
# RefSeq's accessions for human (T2T-CHM13, and GRCh37 or GRCh38) and mouse.
_ACCESSIONS = {
    **{f"NC_{number:06}": str(name) for number, name in enumerate([*range(1, 23), "X", "Y"], 60925)},
    **{f"NC_{number:06}": str(name) for number, name in enumerate([*range(1, 23), "X", "Y"], 1)},
    **{f"NC_{number:06}": str(name) for number, name in enumerate([*range(1, 20), "X", "Y"], 67)},
    "NC_012920": "M",
    "NC_005089": "M",
}
_UNPLACED = re.compile(
    r"0|UN([_.].*|K.*)?|.*_(RANDOM|ALT|FIX|DECOY|PATCH|HAP\d+)|(GL|KI|JH|KN|KQ|KV|KZ|ML|N[TW]_)\d+([.V]\d+)?"
    r"|EBV|NC_007605(\.\d+)?|HS37D5|HLA-.*|HSCHR.*|(SCAFFOLD|CONTIG).*"
)


@dataclass(frozen=True)
class Chromosomes:
    """In genome order: the autosomes, the sex chromosomes, the organelles and the unplaced contigs."""

    names: list[str]
    """Each as the input first spelt it."""
    keys: list[str]
    roles: Ints

    @property
    def female_is_heterogametic(self) -> bool:
        """As in birds, whose Z and W have the roles of X and Y."""
        return "Z" in self.keys and "X" not in self.keys

    def places_of(self, labels: list[str]) -> Ints:
        """Where another file's chromosomes are among these, or -1."""
        place = {key: index for index, key in enumerate(self.keys)}
        place |= {key_of(name): index for index, name in enumerate(self.names)}
        place = {code: place[key] for code, key in _PLINK_CODES.items() if key in place} | place
        return np.array([place.get(key_of(label), -1) for label in labels], np.int64)


def arrange(labels: list[str], coded: bool = False) -> tuple[Chromosomes, Ints]:
    """The distinct chromosomes, and each label's place among them. With `coded`, 23 to 26 are PLINK's."""
    labels = [*map(_whole, labels)]
    keys = [key_of(label) for label in labels]
    if coded:
        keys = [_PLINK_CODES.get(key, key) for key in keys]
    spelling = dict(zip(keys[::-1], labels[::-1], strict=True))
    roles = {key: _ROLES.get(key, AUTOSOME) for key in spelling}
    # Yeast's X is a Roman ten.
    if "X" in roles and roles.keys() & {"IX", "XI"}:
        roles["X"] = AUTOSOME
    # A draft assembly has nothing but contigs.
    unplaced = {key for key in roles if _UNPLACED.fullmatch(key)}
    if any(role == AUTOSOME and key not in unplaced for key, role in roles.items()):
        roles |= dict.fromkeys(unplaced, UNPLACED)
    ordered = sorted(spelling, key=lambda key: (roles[key], not key.isdigit(), natural_order(key)))
    place = {key: index for index, key in enumerate(ordered)}
    names, by_place = [spelling[key] for key in ordered], np.array([roles[key] for key in ordered], np.int64)
    return Chromosomes(names, ordered, by_place), np.array([place[key] for key in keys], np.int64)


def highest_number(labels: list[str]) -> int:
    """Among the chromosomes; 0 if a sex chromosome is named, so that no number can be its code."""
    keys = {*map(key_of, labels)}
    numbers = [int(key) for key in keys if re.fullmatch(r"[0-9]{1,9}", key)]
    return 0 if keys & {"X", "Z"} else max(numbers, default=0)


def key_of(label: str) -> str:
    key = re.sub(r"^(CHR(OM(OSOME)?)?[ _]?)?0*(?=.)", "", _whole(label).upper())
    return _ACCESSIONS.get(key.partition(".")[0]) or _SYNONYMS.get(key, key)


def _whole(label: str) -> str:
    """pandas writes 1 as 1.0 in a column that has gaps."""
    return re.sub(r"^([0-9]+)\.0$", r"\1", label)
