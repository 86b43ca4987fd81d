"""What a table means by a blank beside an allele: a gap, a homozygote written once, or an absent gene."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.special import pdtr

from lateo.errors import InputError
from lateo.formats.genotypes import hla
from lateo.formats.genotypes.options import GenotypeOptions
from lateo.formats.genotypes.typings import Typing, Typings

Candidates: TypeAlias = dict[str, frozenset[str]]
"""The alleles that each of a locus's texts allows."""

_FALSE_ALARMS = 0.001  # the share of files with true gaps that lack so many homozygotes by chance
# In equilibrium at most half are heterozygous at a SNP, so ten in a row is at most 1 chance in 1,000.
_PAIRS_SURE_TO_HOLD_A_HOMOZYGOTE = 10


def settle_blanks(
    loci: Sequence[Typings], candidates: Sequence[Candidates], options: GenotypeOptions
) -> list[Typings]:
    """The loci with their blanks filled in, where they do not mean a gap."""
    drb1 = next((at for at, each in enumerate(loci) if hla.gene_of(each.locus.name) == "DRB1"), None)
    settled, tallies = [], []
    for typings, alleles in zip(loci, candidates, strict=True):
        if genes := hla.second_drb_genes(typings.locus.name):
            beside = None if drb1 is None else (loci[drb1], candidates[drb1])
            typings = _with_absent_genes(typings, alleles, genes, beside, options)
        elif options.blank_allele is None and options.inheritance != "x_linked":
            _refuse_halved_homozygotes(typings)
            tallies.append(_Homozygotes.of(typings, alleles))
        if options.blank_allele == "homozygous":
            typings = _doubled(typings, alleles)
        settled.append(typings)
    _refuse_doubtful_blanks(tallies)
    return settled


def _doubled(typings: Typings, alleles: Candidates) -> Typings:
    def double(typing: Typing, _: int) -> Typing:
        return [
            (one, one) if not other or not alleles[other] else (one if alleles[one] else other, other)
            for one, other in typing
        ]

    return typings.rewritten(np.zeros(len(typings.by_sample), np.int64), double)


def _refuse_halved_homozygotes(typings: Typings) -> None:
    """Some instruments write AA as A, which would count as a haploid call."""
    calls = [typing[0] for typing in typings.distinct]
    single = [other is None for _, other in calls]
    if any(single) and not any(one and one == other for one, other in calls):
        pairs = np.array([bool(one and other) for one, other in calls])[typings.by_sample]
        if pairs.sum() >= _PAIRS_SURE_TO_HOLD_A_HOMOZYGOTE:
            message = (
                "One allele means one chromosome, but no sample here is homozygous. Write A as A/A, or set "
                "`blank_allele` to `homozygous`."
            )
            raise typings.error(message, int(np.array(single)[typings.by_sample].argmax()), 0)


class _Homozygotes(NamedTuple):
    """Samples with one allele and a blank, and with one allele twice; and the latter's expected number if
    blanks are gaps, and the two's if they are not."""

    counts: tuple[float, float, float, float]
    first_blank: InputError | None

    @staticmethod
    def of(typings: Typings, alleles: Candidates) -> "_Homozygotes | None":
        if all(alleles.values()):
            return None
        genes: Counter[frozenset[str]] = Counter()
        blanks, twice, pairs = [], 0, 0
        people = np.bincount(typings.by_sample, minlength=len(typings.distinct)).tolist()
        for code, ((one, other), *_) in enumerate(typings.distinct):
            if other is None or not (known := [each for each in (alleles[one], alleles[other]) if each]):
                continue
            genes[known[0]] += people[code]
            genes[known[-1]] += people[code]
            if len(known) == 1:
                blanks.append(code)
            else:
                pairs += people[code]
                twice += people[code] * (known[0] == known[1])
        once, total = sum(people[code] for code in blanks), genes.total()
        share = sum(count * (count - 1) for count in genes.values()) / max(total * (total - 1), 1)
        message = (
            "This sample has one allele and a blank, and the file has too few homozygotes. Set "
            "`blank_allele` to `homozygous` if they are written once, or to `missing` if blanks are gaps."
        )
        error = typings.error(message, int(np.isin(typings.by_sample, blanks).argmax()), 1) if once else None
        return _Homozygotes((once, twice, pairs * share, (pairs + once) * share), error)


def _refuse_doubtful_blanks(loci: Sequence[_Homozygotes | None]) -> None:
    """If no homozygote is written twice, or too few and the blanks would make up for them."""
    if not (with_blanks := [each for each in loci if each and each.first_blank]):
        return
    counts = np.array([each.counts for each in with_blanks])
    once, twice, if_gaps, if_not = np.vstack([counts, counts.sum(axis=0)]).T
    lacking = pdtr(twice, if_gaps) < _FALSE_ALARMS / len(once)
    doubtful = lacking & (np.abs(once + twice - if_not) < if_gaps - twice)
    doubtful[-1] |= not any(each.counts[1] for each in loci if each) and once[-1] > 1
    if doubtful.any() and (error := with_blanks[doubtful.argmax() % len(with_blanks)].first_blank):
        raise error


def _with_absent_genes(
    typings: Typings,
    alleles: Candidates,
    genes: set[str],
    drb1: tuple[Typings, Candidates] | None,
    options: GenotypeOptions,
) -> Typings:
    """A blank at DRB3, DRB4 or DRB5 means no gene, for each DRB1 allele that has none of them beside it."""
    if all(alleles.values()) or (drb1 is None and options.blank_allele):
        return typings
    if drb1 is None:
        message = (
            f"A blank could be a gap or a chromosome without the gene. Write the latter as {hla.NO_GENE} and "
            "set `blank_allele`, or include DRB1, which tells them apart."
        )
        raise typings.refuse(next(text for text, names in alleles.items() if not names), message)
    beside = {text: hla.gene_beside(names) for text, names in drb1[1].items()}

    def lacking(typing: Typing) -> int:
        """How many of the sample's chromosomes should have no gene."""
        if options.blank_allele == "homozygous":
            typing = [(one, other if other and drb1[1][other] else one) for one, other in typing]
        return min(sum(beside.get(text or "") not in (None, *genes) for text in pair) for pair in typing)

    def fill(typing: Typing, absent: int) -> Typing:
        filled = []
        for pair in typing:
            known = [text for text in pair if text and alleles[text]]
            spare = absent - sum(hla.NO_GENE in alleles[text] for text in known)
            one, other, *_ = [*known, *[hla.NO_GENE] * spare, "", ""]
            filled.append((one, other))
        return filled

    alleles |= {hla.NO_GENE: frozenset({hla.NO_GENE}), "": frozenset()}
    return typings.rewritten(np.array(list(map(lacking, drb1[0].distinct)))[drb1[0].by_sample], fill)
