"""What the text of an allele means: a name, a list of candidates, a missing value, or a mistake."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from lateo.errors import InputError
from lateo.kinds.haplotypes.genotypes import JOINER
from lateo.kinds.haplotypes.schema import HaplotypesOptions
from lateo.tables.cells import MISSING, quoted

_BASES, _NO_BASE = frozenset("ACGTacgt"), frozenset("0Nn")
_ORDINARY = re.compile(r"[ACGT]|[1-9]\d*|(?!00)\d\d:(?!00)\d\d")
_USUALLY_MISSING = re.compile(r"\*+|\?+|-{2,}")
# Each of these is an allele in some files and a missing value in others.
_DOUBTFUL = re.compile(r"0+(:0+)*|-|-[19]|-99+|unknown|missing|blank|undetermined|no ?call|n\.?[dt]\.?", re.I)
_DICTIONARY_CODE = re.compile(r"([\w-]+\*)?(\d+:[A-Z]{2,}|\d\d[A-Z]{2,5}|XXXX|UUUU|NNNN|NEW)", re.I)
_ALLELE_GROUP = re.compile(r".*\d:\d+[GPg]")
_TIME_OF_DAY = re.compile(r"\d:\d\d(:\d\d)?( [AP]M)?|\d+:\d\d:00( [AP]M)?")
_WHOLE_NUMBER = re.compile(r"\d+\.0")
_NUMBERS = re.compile(r"(\d+)")

Refuse = Callable[[str, str], InputError]
"""Makes the error for a cell's text and what is wrong with it."""


def is_missing(text: str) -> bool:
    return text.lower() in MISSING or bool(_USUALLY_MISSING.fullmatch(text))


def natural_order(name: str) -> list[str]:
    """A sort key that puts 9 before 10."""
    return [*(part.zfill(20) if part.isdigit() else part for part in _NUMBERS.split(name)), name]


@dataclass(frozen=True)
class Naming:
    """The conventions of one file."""

    missing: frozenset[str]
    doubts: bool
    """Whether to refuse codes that could be alleles or missing values."""
    fields: int | None

    @staticmethod
    def of(texts: Collection[str], own_codes: Collection[str], options: HaplotypesOptions) -> "Naming":
        """`texts` are all of a file's alleles, which show what 0 or N can be. `own_codes` mean missing."""
        missing = {*own_codes, *(options.missing or ())}
        present = {_without_decimals(text) for text in texts if not is_missing(text)} - missing
        if present & _BASES and present <= _BASES | _NO_BASE and options.missing != []:
            missing |= _NO_BASE
        doubts = options.missing is None and not present <= {"0", "1"}
        return Naming(frozenset(missing), doubts, options.fields)

    def candidates(self, texts: Iterable[str], refuse: Refuse) -> dict[str, frozenset[str]]:
        """The alleles that each of a locus's texts allows. A missing value has none."""
        lists = {text: self._split(text, refuse) for text in texts}
        spellings = _spellings({name for names in lists.values() for name in names})
        for text, names in lists.items():
            for name in filter(_ALLELE_GROUP.fullmatch, names):
                self._check_group(spellings[name], spellings.values(), text, refuse)
        return {
            text: frozenset(self._cut(spellings[name]) for name in names) for text, names in lists.items()
        }

    def _split(self, text: str, refuse: Refuse) -> list[str]:
        if _ORDINARY.fullmatch(text) and text not in self.missing:
            return [text]
        if self._is_missing(text):
            return []
        names = [_without_decimals(name.strip()) for name in text.split("/")]
        if all(map(self._is_missing, names)):
            return []
        for name in names:
            if problem := self._problem(name, names[0]):
                raise refuse(text, f"{quoted(name or text)} {problem}")
        return names

    def _is_missing(self, text: str) -> bool:
        return text in self.missing or is_missing(text)

    def _problem(self, name: str, first: str) -> str | None:
        if self._is_missing(name):
            return "leaves a gap in a list of alleles."
        if self.doubts and _DOUBTFUL.fullmatch(name):
            return (
                f'could be an allele or a missing value. Set `missing` to ["{name}"] if it is missing, or to '
                "[] if it is an allele."
            )
        if _DICTIONARY_CODE.fullmatch(name):
            return (
                "is a typing code that needs an outside dictionary, such as the NMDP's. Expand it to a list "
                "of alleles, as in 02:01/02:02, or add it to `missing`."
            )
        if _TIME_OF_DAY.fullmatch(name):
            return "looks like an allele that a spreadsheet has turned into a time. Restore it as text."
        if ":" in first and name.isdigit():
            return "is a shortened name in a list of alleles. Write each in full, as in 15:01/15:02."
        if len(name) > 1 and (mark := next((mark for mark in f"{JOINER}^|+,;" if mark in name), None)):
            return f"holds '{mark}', which one allele's name cannot. Separate its candidates with '/'."
        return "joins the alleles of a haplotype, so it cannot be one." if name == JOINER else None

    def _check_group(self, group: str, names: Iterable[str], text: str, refuse: Refuse) -> None:
        """A G or P group is a fair allele, until it has to be matched with its members."""
        stem = group[:-1]
        if self._cut(group) != group or any(name == stem or name.startswith(f"{stem}:") for name in names):
            raise refuse(
                text,
                f"{quoted(group)} is a group of alleles. Cutting it, or matching it with its members, needs "
                "an outside dictionary. Expand it to a list of alleles.",
            )

    def _cut(self, name: str) -> str:
        return ":".join(name.split(":")[: self.fields]) if self.fields else name


def _without_decimals(name: str) -> str:
    """Data frames write 2 as 2.0 in a column that has gaps."""
    return name[:-2] if _WHOLE_NUMBER.fullmatch(name) else name


def _spellings(names: set[str]) -> dict[str, str]:
    """One spelling for each allele of a locus, where it has several: a and A, or HLA-A*01:01 and 01:01."""
    if names <= _BASES:
        # A with a alone is the classical notation for two alleles.
        classical = len(names) == 2 and len({name.upper() for name in names}) == 1
        return {name: name if classical else name.upper() for name in names}
    parts = {name: name.rpartition("*") for name in names}
    genes = {gene: gene.upper().removeprefix("HLA-") for gene, _, _ in parts.values() if gene}
    prefixes = {
        genes[gene]: f"{gene}*" for gene in sorted(genes, key=lambda gene: (len(gene), gene.swapcase()))
    }
    only = next(iter(prefixes.values())) if len(prefixes) == 1 else ""
    return {
        name: (prefixes[genes[gene]] if gene else only) + rest if ":" in rest or gene else name
        for name, (gene, _, rest) in parts.items()
    }
