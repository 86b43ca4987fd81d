"""Genotypes in a table with a row for each sample: which columns are loci, and in what layout."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path

from lateo.errors import InputError
from lateo.formats.genotypes import columns, gl_strings
from lateo.formats.genotypes.by_variant import has_variant_rows, read_by_variant
from lateo.formats.genotypes.calls import Locus
from lateo.formats.genotypes.gl_strings import GL_GENOTYPE
from lateo.formats.genotypes.names import is_missing
from lateo.formats.genotypes.options import GenotypeOptions
from lateo.formats.genotypes.pairing import shared_locus
from lateo.formats.genotypes.samples import ID_NAMES, find_ids, sample_ids
from lateo.formats.genotypes.selection import Selection
from lateo.formats.genotypes.typings import Typed, Typings
from lateo.formats.source import Source
from lateo.formats.tables.cells import as_number, listed, name_key, quoted
from lateo.formats.tables.open import container, open_text
from lateo.formats.tables.read import Sheet, read_table

# Columns that often hold 0, 1 or 2, or a pair of letters, and are not loci unless `loci` says so.
_ABOUT_SAMPLES = re.compile(
    r"sex|gender|male|female|pheno(type)?|status|(is_)?case|case_?control|control|cc|affect(ed|ion)(_status)?"
    r"|disease|outcome|trait|resp(onse)?|group|pop(ulation)?|race|ethnicity|country|state|site|cent(re|er)"
    r"|cohort|batch|plate|age|weight|count|smok(er|ing)|treatment|notes?|comments?|fid|pat|mat|father|mother"
    r"|[\W_]+"
)
_MARKED_ALLELE = re.compile(
    r"(.+?)(?<!\bhla)(?:[._ -]*allele[._ -]*|[._ -]+(?:al?|hap)?)([12]|(?-i:[ab]))", re.I
)
_BARE_ALLELE = re.compile(r"(.+?)([12])")
_SNP_GENOTYPE = re.compile(r"[ACGTN0][/| ]?[ACGTN0]|\./\.", re.I)
_GL_OPERATOR = re.compile(rf"{GL_GENOTYPE.pattern}|\*.*\^")
_PLINK_DOSAGE = re.compile(r"(.+)_([^_(]+)(?:\(/(.+)\))?")
_ALLELE = re.compile(r"[ACGT]|(.+\*)?\d\d+:\d\d.*")
_MEASUREMENT = re.compile(r"-?\d+[.,]\d{3}")
# A column is judged by its first rows. VCF's POS, REF and ALT are among the first columns.
_ROWS_SEEN, _ROWS_FOR_A_GLANCE, _VCF_COLUMNS = 200, 20, 6
# Where this many homozygotes are expected, the chance of none is e⁻¹⁰.
_HOMOZYGOTES_SURELY_SEEN = 10
_MINUTES_A_DAY = 24 * 60
_HEAD_LINES, _HEAD_CHARACTERS = 20, 1 << 16  # enough to tell the program that a file is for

Reader = Callable[[Locus], Typings]


def open_genotype_table(source: Source, expect: Collection[str] = ID_NAMES) -> Sheet:
    """As `read_table`, knowing the heads of HapMap's, PyPop's and Hapl-o-Mat's files."""
    if not isinstance(source.content, Path) or container(source.content) not in ("plain", "gzip"):
        return read_table(source, expect)
    with open_text(source) as text:
        lines = text.read(_HEAD_CHARACTERS).splitlines()[:_HEAD_LINES] or [""]
    if row := next((row for row, line in enumerate(lines, 1) if re.match(r"rs#\s", line)), None):
        return read_table(source, expect, whitespace=True, preamble=row - 1)
    if re.search(r"\w\*\d", lines[0]) and GL_GENOTYPE.search(lines[0]):
        has_id = "*" not in re.split(r"[\s,;]", lines[0])[0]
        return read_table(source, header=["id" if has_id else "GL string"])
    # PyPop has two rows about the population above its header.
    pairs = [_pairs_named(line.split("\t")) for line in lines[:3]]
    return read_table(source, expect, preamble=2 if pairs == [False, False, True] else 0)


def read_genotype_table(sheet: Sheet, options: GenotypeOptions, selection: Selection) -> Typed:
    if has_variant_rows(sheet):
        return read_by_variant(sheet, options, selection)
    if options.region:
        raise InputError("region: A table has no positions. Choose its loci with `loci`.", "/options/region")
    if {"pos", "ref", "alt"} <= set(map(name_key, sheet.columns[:_VCF_COLUMNS])):
        raise sheet.error(
            "This table has a row for each variant. Give it a row for each sample, or save it as a VCF file "
            "that begins with ##fileformat."
        )
    named = list(map(sheet.find, options.sample_columns()))
    ids = find_ids(sheet, options.id_column)
    layout = _Layout(sheet, options, {ids, *named})
    found, literal = layout.loci()
    places, names = selection.choose([name for name, _ in found])
    # Measurements may lie between 0 and 2 too, so dosages show the layout only once they are read.
    if not literal:
        layout.assign([found[place][0] for place in places])
    selection.check_size(len(places), sheet.height)
    loci = [found[place][1](Locus(name, ())) for place, name in zip(places, names, strict=True)]
    layout.assign([found[place][0] for place in places])
    if ids is None and 0 not in {*layout.claimed, *named} and _names_rows(sheet):
        ids = 0
    sheet.assign("id", "Its name or its values show that it names the samples.", ids)
    return Typed(sample_ids(sheet, ids), loci, sheet, literal)


def shows_genotypes(sheet: Sheet) -> bool:
    """Whether the header alone says so: a locus has two columns such as A_1 and A_2, or PLINK wrote it."""
    return _pairs_named(sheet.columns) or sheet.find("IID", "rs#") is not None


def _pairs_named(names: Iterable[str]) -> bool:
    return (
        2
        in Counter(
            match[1].casefold() for name in names if (match := _MARKED_ALLELE.fullmatch(name))
        ).values()
    )


def _is_measurement(cell: str) -> bool:
    """A fraction, unless it is whole minutes of a day, as a spreadsheet makes of the allele 02:01."""
    number = as_number(cell) if _MEASUREMENT.match(cell) else None
    return number is not None and (number <= 0 or round(number * _MINUTES_A_DAY, 6) % 1 != 0)


def _names_rows(sheet: Sheet) -> bool:
    """Whether the first column is mostly distinct values. A repeat among them is then an error."""
    rows = min(sheet.height, _ROWS_SEEN)
    return len(sheet.sample(0, rows)) > rows / 2 and not _ABOUT_SAMPLES.fullmatch(name_key(sheet.columns[0]))


class _Layout:
    def __init__(self, sheet: Sheet, options: GenotypeOptions, taken: set[int | None]) -> None:
        self.sheet, self.layout, self.missing = sheet, options.layout, options.missing or []
        self.wanted = {name.casefold() for name in options.loci or ()}
        self.names = {
            position: name
            for position, name in enumerate(sheet.columns)
            if name and position not in taken and self._could_be_locus(name)
        }
        self.claimed: dict[int, str] = {}
        """Each column's locus."""

    def loci(self) -> tuple[list[tuple[str, Reader]], bool]:
        """Each locus's name and reader, and whether its alleles' names are ours rather than the cells'."""
        finders: list[tuple[str, Callable[[], list[tuple[str, Reader]]]]] = [
            ("two_columns", lambda: self._paired(_MARKED_ALLELE)),
            ("one_column", self._genotypes),
            ("dosage", self._dosages),
            ("two_columns", lambda: self._paired(_BARE_ALLELE)),
            ("two_columns", lambda: self._readers(self._neighbours(self.names))),
        ]
        for layout, find in finders:
            if self.layout in ("auto", layout) and (found := find()):
                return found, layout == "dosage"
        raise self.sheet.error(
            f"No column looks like a locus; there are {listed(self.sheet.columns)}. Give each locus two "
            "columns, such as A.a1 and A.a2, or one that holds genotypes such as A/G or dosages of 0, 1 and "
            "2. `layout` and `loci` say which, where the cells leave it open."
        )

    def assign(self, loci: list[str]) -> None:
        """Tell a preview which columns hold these loci."""
        if glance := self.sheet.source.glance:
            glance.loci, chosen = self.claimed, set(loci)
            for position, locus in self.claimed.items():
                if locus in chosen:
                    self.sheet.assign("locus", f"It holds the alleles of {quoted(locus)}.", position)

    def _could_be_locus(self, name: str) -> bool:
        return name.casefold() in self.wanted or not _ABOUT_SAMPLES.fullmatch(name_key(name))

    @cached_property
    def _values(self) -> dict[int, list[str]]:
        """Each column's first distinct values, but for missing ones."""
        sheet, values = self.sheet, {}
        for position in self.names:
            cells = sheet.sample(position, _ROWS_SEEN) or sheet.sample(position, sheet.height)
            values[position] = [cell for cell in cells if not is_missing(cell) and cell not in self.missing]
        return values

    def _holding(self, looks_right: Callable[[str], object]) -> list[int]:
        """The columns whose values mostly look right, so that a slip is an error and not a lost locus."""
        return [
            position
            for position, cells in self._values.items()
            if cells and 2 * sum(bool(looks_right(cell)) for cell in cells) >= len(cells)
        ]

    def _with_wanted(self, positions: list[int]) -> list[int]:
        """And those that `loci` names, once it is clear what the layout is."""
        if positions or self.layout != "auto":
            named = (each for each, name in self.names.items() if name.casefold() in self.wanted)
            positions = sorted({*positions, *named})
        self.claimed |= {position: self.names[position] for position in positions}
        return positions

    def _paired(self, pattern: re.Pattern[str]) -> list[tuple[str, Reader]]:
        stems = self._stems(pattern)
        if pattern is _MARKED_ALLELE:
            stems |= self._repeats()
        pairs = {key: each for key, each in stems.items() if len(each[1]) == 2}
        positions = [position for _, both in pairs.values() for position in both]
        if not pairs or (self.layout == "auto" and self._are_whole_genotypes(positions)):
            return []
        # A file may name some loci's columns in another way.
        rest = [each for each in self.names.keys() - positions if self._holds_alleles(each)]
        others = self._neighbours(rest)
        for key, (stem, members) in stems.items():
            is_odd = key not in pairs and not any(members[0] in both for _, both in others)
            if is_odd and (not self.wanted or stem.casefold() in self.wanted):
                raise self._odd_column(stem, members)
        return self._readers([*pairs.values(), *others])

    def _readers(self, pairs: list[tuple[str, list[int]]]) -> list[tuple[str, Reader]]:
        self.claimed |= {position: stem for stem, both in pairs for position in both}
        return [
            (stem, partial(columns.from_alleles, self.sheet, both))
            for stem, both in sorted(pairs, key=lambda each: each[1])
        ]

    def _holds_alleles(self, position: int) -> bool:
        values = self.sheet.sample(position, _ROWS_FOR_A_GLANCE)
        return 2 * sum(bool(_ALLELE.fullmatch(value)) for value in values) > len(values)

    def _neighbours(self, positions: Iterable[int]) -> list[tuple[str, list[int]]]:
        """Those of these columns that pair up with the next, which is among them or has no name."""
        free, names, pairs = set(positions), self.sheet.columns, []
        for first, second in pairwise(range(len(names))):
            if first in free and (second in free or not names[second]):
                stem = shared_locus(names[first], names[second])
                is_series = stem and names[second + 1 :][:1] == [names[second].replace("2", "3")] != [
                    names[second]
                ]
                if stem and not is_series and not any(map(_is_measurement, self.sheet.sample(first, 3))):
                    pairs.append((stem, [first, second]))
                    free.discard(second)
        return pairs

    def _stems(self, pattern: re.Pattern[str]) -> dict[str, tuple[str, list[int]]]:
        """Columns such as A_1 and A_2, by their stem. A third, A_3, shows them to be a numbered series."""
        keys = set(map(name_key, self.names.values()))
        stems: dict[str, tuple[str, list[int]]] = {}
        for position, name in self.names.items():
            match = pattern.fullmatch(name)
            if match and self._could_be_locus(match[1]) and name_key(name[:-1] + "3") not in keys:
                stems.setdefault(match[1].casefold(), (match[1], []))[1].append(position)
        return {
            key: (stem, members)
            for key, (stem, members) in stems.items()
            if not any(map(_is_measurement, self.sheet.sample(members[0], 3)))
        }

    def _repeats(self) -> dict[str, tuple[str, list[int]]]:
        """A header that comes twice, perhaps with the mark that R, pandas or polars gave the second."""
        by_name = defaultdict(list)
        plain = {name.casefold() for name in self.names.values()}
        for position, name in self.names.items():
            unmarked = re.sub(r"(\.1|_[12]|_duplicated_0)$", "", name.casefold())
            by_name[unmarked if unmarked in plain else name.casefold()].append(position)
        repeats = {key: (self.names[both[0]], both) for key, both in by_name.items() if len(both) > 1}
        paired = [position for _, both in repeats.values() for position in both]

        def lost_its_twin(position: int) -> bool:
            return min(paired) < position < max(paired) or (
                position > max(paired) and any(map(_ALLELE.fullmatch, self._values[position][:1]))
            )

        return repeats and repeats | {
            key: (self.names[one[0]], one) for key, one in by_name.items() if lost_its_twin(one[0])
        }

    def _are_whole_genotypes(self, positions: list[int]) -> bool:
        """snp_1 and snp_2 are two loci if they hold genotypes or dosages, and nothing else pairs up."""
        if len(positions) > 2 or not all(re.fullmatch(r".*[^a][12]", self.names[each]) for each in positions):
            return False
        values = [value for position in positions for value in self._values[position]]
        dosages = {value[0] for value in values} == set("012") and all(map(columns.DOSAGE.fullmatch, values))
        return dosages or all(map(_SNP_GENOTYPE.fullmatch, values))

    def _odd_column(self, stem: str, members: list[int]) -> InputError:
        header = self.sheet.row(0) - 1 or None
        count = "1 allele column" if len(members) == 1 else f"{len(members)} allele columns"
        message = f"The locus {quoted(stem)} has {count}, not 2."
        return self.sheet.source.error(message, header, self.names[members[-1]])

    def _genotypes(self) -> list[tuple[str, Reader]]:
        positions = self._holding(lambda cell: columns.GENOTYPE.fullmatch(cell) or _GL_OPERATOR.search(cell))
        if self.layout == "auto" and not self._any_diploid(positions) and self._are_bare_pairs(positions):
            return []
        positions = self._with_wanted(positions)
        # GL strings say which loci they are about, unless each column keeps to one.
        about = {at: set().union(*map(gl_strings.loci_named_in, self._values[at])) for at in positions}
        is_gl = {at: bool(about[at]) and any(map(_GL_OPERATOR.search, self._values[at])) for at in positions}
        named = [locus for at in positions if is_gl[at] for locus in about[at]]
        is_mixed = len(named) > len(set(named)) or len(named) > sum(is_gl.values())
        joint = [at for at in positions if is_gl[at] and (is_mixed or self.names[at].startswith("column "))]
        found: list[tuple[str, Reader]] = gl_strings.readers(self.sheet, joint, self.missing) if joint else []
        return found + [
            (self.names[at], partial(columns.from_genotypes, self.sheet, at, self.missing))
            for at in positions
            if at not in joint
        ]

    def _any_diploid(self, positions: Iterable[int]) -> bool:
        return any(len(value) > 1 for position in positions for value in self._values[position])

    def _are_bare_pairs(self, positions: list[int]) -> bool:
        """Single letters under A1, A2, B1 and B2 are alleles, not haploid calls."""
        stems = self._stems(_BARE_ALLELE).values()
        pairs = [*stems, *self._neighbours(positions)]
        return {position for _, both in pairs if len(both) == 2 for position in both} >= set(positions)

    def _dosages(self) -> list[tuple[str, Reader]]:
        positions = self._holding(lambda cell: (number := as_number(cell)) is not None and 0 <= number <= 2)
        from_plink = self.sheet.find("FID") is not None and self.sheet.find("IID") is not None
        zeros = any(value[0] == "0" for position in positions for value in self._values[position])
        if self.layout == "auto" and not (zeros or from_plink):
            return []
        found: list[tuple[str, Reader]] = []
        for position in self._with_wanted(positions):
            name, alleles = self.names[position], ("0", "1")
            if from_plink and (match := _PLINK_DOSAGE.fullmatch(name)):
                name, alleles = match[1], (match[3] or f"not_{match[2]}", match[2])
            elif not self.wanted and self.layout == "auto":
                self._check_not_binary(position)
            self.claimed[position] = name
            if alleles[1] != "HET":
                found.append(
                    (name, partial(columns.from_dosages, self.sheet, position, alleles, self.missing))
                )
        return found

    def _check_not_binary(self, position: int) -> None:
        """Many heterozygotes, and none of one homozygote, are a yes-or-no column rather than a SNP."""
        if (values := {*self._values[position]}) in ({"0", "1"}, {"1", "2"}):
            codes, labels = self.sheet.glance(position)
            ones = (codes == labels.index("1")).sum()
            if {*labels} & {*"012"} == values and ones**2 / (4 * len(codes)) > _HOMOZYGOTES_SURELY_SEEN:
                message = "Its two values do not look like dosages. Name the loci in `loci`, or set `layout`."
                raise self.sheet.error(message, None, position)
