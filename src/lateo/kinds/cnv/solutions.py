"""The purities and ploidies that could explain a sample, and the probability of each.

Adding a copy everywhere at a higher purity fits as well, and so does doubling every change at half the
purity. So the choice rests on priors, which favour few copies, few steps from the base and little total loss.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, product

import numpy as np
from scipy.special import logsumexp

from lateo.arrays import Bools, Floats, Ints
from lateo.em.runner import spread
from lateo.kinds.cnv import survey_kernels
from lateo.kinds.cnv.bins import Bins, Platform
from lateo.kinds.cnv.copies import Changes, clonal, subclonal
from lateo.kinds.cnv.pieces import CHANCE_OF_A_CHANGE
from lateo.kinds.cnv.profile import Profile
from lateo.kinds.cnv.schema import LEAST_PURITY, RESPONSE_SD, RESPONSES, CnvOptions
from lateo.kinds.cnv.survey_kernels import Evidence

SUBCLONAL_SHARE = 0.2
"""Of a tumour's changes, if it has a subclone."""
_CLEAR, _MANY_CHANGES = 3.0, 3  # log odds that Kass and Raftery (1995) call strong; so many are no accident
_POSITIVE = 1.0  # lower log odds they call hardly worth a mention
_PURITIES = np.linspace(LEAST_PURITY, 1, 96).round(2)  # in steps of about a standard error
_PURE = 0.97  # any higher purity is a germline sample's
_CELL_FRACTIONS = np.linspace(0.2, 0.8, 7)  # beyond these, a change is like none, or a clonal one
_GERMLINE_RESPONSES = np.linspace(*RESPONSES, 22)  # in steps of about a standard error
# Allele fractions tell the compression of an array from impurity. ASCAT takes Illumina's to be 0.55.
COMPRESSED, _CHANCE_OF_COMPRESSION = np.linspace(0.4, 0.9, 6), 0.3
_RESPONSE_SD_OF_READS = 0.04  # over megabases, where few reads are mapped to the wrong copy
_SLACK = 0.08  # in half of all samples, a change's level is this far from theory, as a share
# Changes at any level at all: their share in a tumour, and the log2 range that they span.
_STRAYS, _STRAY_RANGE = 0.05, 4
# A germline sample's are artefacts of some ten bins; a long one is a mosaic, which is this much rarer.
_ARTEFACT_BINS, _MOSAICS = 10, 2e-5
# A sample is as likely germline as not if this share of it is altered.
# The odds go as the fourth power, up to a limit.
_GERMLINE_ALTERED, _MOST_GERMLINE_ODDS = 0.15, 10_000
# Nor has it many changes large enough to see in a karyotype: each after the first divides that limit.
_LARGE_CHANGE, _PER_LARGE_CHANGE, _MOST_FURTHER = 5e6, 20.0, 5
_GERMLINE_CHANGE = 0.25  # the least log2 ratio that counts as altered there
# The share of a panel or a chromosome says little, so it is taken of at least so many bases.
_SMALL_GENOME = 3e8
# The odds of a base, by its ratio to the normal ploidy, are these times the cube of the altered share.
_BASE_ODDS = {0.5: 0.05, 1.5: 0.6, 2: 3.0, 2.5: 0.05, 3: 0.05}
# Factors on each change's chance. They send a tie to the normal base, and then to the doubled one, which is
# mimicked by a subclone in half the cells. These two put the border at some 35% and 50% of changes subclonal.
_PARSIMONY, _DOUBLED_BY_ALLELES, _DOUBLED_BY_RATIOS = 0.65, 1.15, 0.88
# A sample's changes are alike, so more than these say little more of its base, and are scaled down.
_TELLING_CHANGES = 30
# The odds of a copy more or fewer everywhere would be even with this share altered. They go as its fifth
# power, and so pass 5% at just over a third.
_EVEN_SHIFT, _MOST_SHIFT_ODDS = 0.65, 0.5
_NO_COPY = 0.3  # fewer copies are as good as none
# A total loss is e times rarer for each stretch of this length, up to so many.
_VIABLE_BASES, _MOST_STRETCHES = 5e6, 20
_MOST_CHANGED, _MOST_UNCHANGED = 300, 100  # pieces that are weighed; the longest say the most
# A piece may be changed if its ratio is so far off, or even alleles are so unlikely.
_SUSPECT_SDS, _UNEVEN = 3, 1e-3
# If this share of the commonest level has uneven alleles, the commonest copies may be skewed. Each copy of
# skew has these odds.
_SKEWED, _SKEW_ODDS = 1 / 3, 0.1
_SAME_PURITY = 0.05  # two peaks of one base are further apart
_NEAR_PLOIDY = 0.5  # to a given one; rivals lie about a copy apart
_MOST_LISTED, _WORTH_LISTING = 6, 20  # log units below the best


@dataclass(frozen=True)
class Solution:
    base: int
    purity: float
    response: float
    slack: float
    ploidy: float
    objective: float
    """The log of its prior times its likelihood, summed over the purities near it."""
    is_germline: bool = False
    probability: float = 1.0
    skew: int = 0
    """How many copies the base's minor allele has fewer than an even share."""

    def mixed(self, copies: Floats | Ints | float, normal: Floats | Ints | int) -> Floats:
        """The mean copies in all cells."""
        return np.asarray(self.purity * copies + (1 - self.purity) * normal)

    def step(self, normal: int) -> float:
        """What one more copy adds to the base's log2 ratio."""
        return float(self.response * np.log2(1 + self.purity / self.mixed(self.base, normal)))


class Survey:
    """One sample's autosomal pieces, weighed."""

    def __init__(self, data: Bins, profile: Profile, options: CnvOptions) -> None:
        self.profile, self.options, self.normal = profile, options, options.normal_ploidy
        self._stated_platform = data.platform
        pieces, self.by_allele = profile.pieces, profile.alleles is not None
        first, last = profile.bins[pieces.edges[:-1]], profile.bins[pieces.edges[1:] - 1]
        self.lengths = np.maximum(data.end[last] - data.start[first], 1)
        by_share = np.ones((len(first), 1))
        if profile.alleles:
            by_share = profile.alleles.likelihoods(pieces.edges, profile.spread)
        viability = np.exp(-np.minimum(self.lengths / _VIABLE_BASES, _MOST_STRETCHES))
        mean = pieces.mean - profile.centre
        self.is_uneven: Bools = by_share[:, -1] < _UNEVEN
        # The kernels take noise to be normal, so its heavy tails go into the odds.
        odds = np.exp(
            np.maximum(
                profile.log_odds_of_change(pieces, profile.centre) - mean**2 / pieces.variance / 2, -50
            )
        )
        odds = np.where(self.is_uneven, pieces.odds_of_change, odds)
        self.all_evidence = Evidence(mean, pieces.variance, by_share, odds, viability)
        is_suspect = self.is_uneven | (mean**2 > _SUSPECT_SDS**2 * pieces.variance)
        self.is_autosomal: Bools = pieces.edges[1:] <= profile.autosomal
        self.altered = float(pieces.bins[is_suspect & self.is_autosomal].sum() / max(profile.autosomal, 1))
        at_base = self.is_autosomal & (mean**2 <= _SUSPECT_SDS**2 * pieces.variance)
        self.may_be_skewed = pieces.bins @ (at_base & self.is_uneven) > _SKEWED * (pieces.bins @ at_base)
        longest = np.argsort(-pieces.bins, kind="stable")
        longest = longest[self.is_autosomal[longest]]
        self.weighed = np.r_[
            longest[is_suspect[longest]][:_MOST_CHANGED], longest[~is_suspect[longest]][:_MOST_UNCHANGED]
        ]
        self.changes = max(int(is_suspect[self.weighed].sum()), 1)
        self.evidence = Evidence(*(each[self.weighed] for each in self.all_evidence))

    @cached_property
    def solutions(self) -> list[Solution]:
        """The best first."""
        options, normal = self.options, self.normal
        usual = round(options.ploidy) if options.ploidy else normal
        if not self.altered:
            purity, response = options.purity or 1.0, options.response or 1.0
            return [Solution(usual, purity, response, 0.0, usual, 0.0, options.purity is None)]
        odds = {round(ratio * normal): each * self.altered**3 for ratio, each in _BASE_ODDS.items()}
        odds = {usual: min(odds.values())} | odds | {normal: 1.0}
        bases = sorted(odds.keys() - {0})
        by_base = spread(lambda index: list(self._tumours(bases[index], odds[bases[index]])), len(bases))
        found = [each for own in by_base for each in own]
        if options.purity is None:
            pure = [each for each in found if each.base == normal and each.purity > _PURE]
            found = [each for each in found if each not in pure]
            best = max(pure := [*pure, self._germline()], key=lambda each: each.objective)
            objective = float(logsumexp([each.objective for each in pure]))
            found.append(replace(best, purity=1.0, objective=objective, is_germline=True))
            if not (self.by_allele or options.ploidy):
                found = self._with_shifts(found)
        if given := options.ploidy:
            reach = max(_NEAR_PLOIDY, min(abs(each.ploidy - given) for each in found))
            found = [each for each in found if abs(each.ploidy - given) <= reach]
        found.sort(key=lambda each: -each.objective)
        # A ploidy far from the base, and further than the best's, means that the changes fit no copy numbers.
        allowed = abs(found[0].ploidy - found[0].base) + _NEAR_PLOIDY / 2
        found = [each for each in found if abs(each.ploidy - each.base) < max(each.base / 2, allowed)]
        found = [
            each for each in found[:_MOST_LISTED] if each.objective > found[0].objective - _WORTH_LISTING
        ]
        total = logsumexp([each.objective for each in found])
        return [replace(each, probability=float(np.exp(each.objective - total))) for each in found]

    @cached_property
    def platform(self) -> Platform | None:
        """If the file does not say, ratios are an array's if their levels are spaced as one's would be."""
        return self._stated_platform or ("array" if self.log_odds_of_array > _POSITIVE else None)

    @cached_property
    def log_odds_of_array(self) -> float:
        """Against sequencing, if that is in question.

        Whatever the response, a loss lies further from the base than a gain, the more so the purer it is.
        """
        options, best = self.options, self.solutions[0]
        if self._stated_platform or self.by_allele or options.response or options.purity or best.is_germline:
            return -np.inf
        shrunken, whole = (
            logsumexp(self._weighed(best.base, _grid(_PURITIES, responses)), b=1 / len(responses))
            for responses in ([*product(each, (0, _SLACK), [0])] for each in (COMPRESSED[:-1], [1]))
        )
        return float(shrunken - whole)

    @cached_property
    def log_readiness(self) -> float:
        """What to add to a piece's log odds of change, given how many changes the sample clearly has."""
        is_clear = self.profile.log_odds_of_change(self.profile.pieces, self.profile.centre) > _CLEAR
        count = np.count_nonzero((is_clear | self.is_uneven) & self.is_autosomal)
        return float(np.log(count / 2 / CHANCE_OF_A_CHANGE)) if count >= _MANY_CHANGES else 0.0

    @property
    def odds_of_change(self) -> Floats:
        """By weighed piece, in this sample."""
        return np.asarray(self.evidence.odds * np.exp(self.log_readiness))

    def densities(self, solution: Solution, copies: Floats | Ints) -> Floats:
        """(weighed piece, row of `copies`)"""
        point = np.array([solution.purity, solution.response, solution.slack])
        return survey_kernels.densities(
            self.evidence, copies.astype(float), solution.base, self.normal, point
        )

    def _with_shifts(self, found: list[Solution]) -> list[Solution]:
        """A copy more or fewer everywhere gives the very same ratios, so no number of changes rules it out.

        Only a purity over 1 does, or long total losses.
        """
        best = max(found, key=lambda each: each.objective)
        odds = min((self.altered / _EVEN_SHIFT) ** 5, _MOST_SHIFT_ODDS)
        for shift in -1, 1:
            base, inverse = best.base + shift, 1 / best.purity - shift / self.normal
            if base < 1 or inverse < _PURE:
                continue
            point = np.array([min(1 / inverse, 1), best.response, best.slack])
            lost = self._wholly_lost(base, point[None])[0] / _VIABLE_BASES
            shifted = self._solution(base, point, best.objective + np.log(odds) - lost)
            same = [
                each for each in found if each.base == base and abs(each.purity - point[0]) < _SAME_PURITY
            ]
            found = [each for each in found if each not in same]
            found.append(max([*same, shifted], key=lambda each: each.objective))
        return found

    def _germline(self) -> Solution:
        lengths, means = self.lengths[self.is_autosomal], self.all_evidence.mean[self.is_autosomal]
        changes = lengths[np.abs(means) > _GERMLINE_CHANGE]
        responses = self._responses(is_purity_known=True)
        if self._stated_platform == "reads" and not self.options.response and (changes > _LARGE_CHANGE).any():
            # Reads do not compress a large change, so one that falls short is in only some of the cells.
            responses = [
                (each, 0.0, np.log(chance)) for each, chance in _about_1(_RESPONSE_SD_OF_READS).items()
            ]
        points = np.array([(1.0, *each) for each in responses])
        strays = _STRAYS * (np.exp(-self.profile.pieces.bins[self.weighed] / _ARTEFACT_BINS) + _MOSAICS)
        logs = self._log_likelihoods(self.normal, points[:, :3], strays)[:, 0] + points[:, 3]
        altered = changes.sum() / max(lengths.sum(), _SMALL_GENOME)
        further = np.clip(np.count_nonzero(changes > _LARGE_CHANGE) - 1, 0, _MOST_FURTHER)
        odds = 1 / max((altered / _GERMLINE_ALTERED) ** 4, _PER_LARGE_CHANGE**further / _MOST_GERMLINE_ODDS)
        return self._solution(self.normal, points[logs.argmax(), :3], logsumexp(logs) + np.log(odds))

    def _tumours(self, base: int, odds: float) -> Iterator[Solution]:
        """One for each peak of the likelihood along the purities."""
        purities = _PURITIES if self.options.purity is None else np.array([self.options.purity])
        points = _grid(purities, self._responses(self.options.purity is not None))
        skews = range(base // 2 + 1) if self.may_be_skewed else [0]
        by_skew = [self._weighed(base, points, skew) + skew * np.log(_SKEW_ODDS) for skew in skews]
        logs = logsumexp(by_skew, axis=0) + np.log(odds / len(purities))
        slopes = np.diff(logsumexp(logs, axis=1))
        valleys = np.flatnonzero((slopes[:-1] < 0) & (slopes[1:] >= 0)) + 1
        for low, high in pairwise([0, *valleys, len(purities)]):
            near = np.array(by_skew)[:, low:high]
            skew, purity, response = np.unravel_index(near.argmax(), near.shape)
            solution = self._solution(base, points[low + purity, response, :3], logsumexp(logs[low:high]))
            yield replace(solution, skew=int(skew))

    def _weighed(self, base: int, grid: Floats, skew: int = 0) -> Floats:
        """(purity, response): the log of the prior times a tumour's likelihood."""
        by_subclone = self._log_likelihoods(base, grid.reshape(-1, 4)[:, :3], _STRAYS, skew)
        # Half of all tumours have a subclone.
        weights = np.r_[0.5, np.full(len(_CELL_FRACTIONS), 0.5 / len(_CELL_FRACTIONS))]
        return np.asarray(logsumexp(by_subclone, axis=1, b=weights).reshape(len(grid), -1) + grid[:, :, 3])

    def _responses(self, is_purity_known: bool) -> list[tuple[float, float, float]]:
        """(response, slack, log prior). Ratios alone cannot give both the response and the purity."""
        chances = {self.options.response or 1.0: 1.0}
        if is_purity_known and not self.options.response:
            chances = _about_1(RESPONSE_SD)
        found = [(each, slack, chance / 2) for each, chance in chances.items() for slack in (0, _SLACK)]
        shows_compression = self.by_allele or (self._stated_platform == "array" and self.options.purity)
        if shows_compression and not self.options.response:
            found = [(each, slack, chance * (1 - _CHANCE_OF_COMPRESSION)) for each, slack, chance in found]
            found += [(each, _SLACK, _CHANCE_OF_COMPRESSION / len(COMPRESSED)) for each in COMPRESSED]
        return [(each, slack, np.log(chance)) for each, slack, chance in found]

    def _log_likelihoods(self, base: int, points: Floats, strays: Floats | float, skew: int = 0) -> Floats:
        whole, partial = (
            clonal(base, self.normal, self.by_allele, skew),
            subclonal(base, self.normal, self.by_allele, 1, skew),
        )
        copies = np.concatenate(
            [whole.copies.astype(np.float64), *(mean_copies(partial, each) for each in _CELL_FRACTIONS)]
        )
        groups = np.r_[whole.shares > 0, 2 + np.arange(len(_CELL_FRACTIONS)).repeat(len(partial.shares))]
        shares = np.r_[whole.shares, np.tile(partial.shares, len(_CELL_FRACTIONS))]
        shares = np.where(groups, shares * self._parsimony(base, skew), 1)
        by_piece = strays / _STRAY_RANGE * self.evidence.by_share.mean(axis=1)
        logs = survey_kernels.log_likelihoods(
            self.evidence, copies, shares, groups, base, self.normal, points.copy(), by_piece, SUBCLONAL_SHARE
        )
        logs *= min(_TELLING_CHANGES / self.changes, 1)
        # A change at any level would explain a total loss too, at no cost for its length.
        return logs - self._wholly_lost(base, points)[:, None] / _VIABLE_BASES

    def _parsimony(self, base: int, skew: int) -> float:
        factor = _DOUBLED_BY_ALLELES if self.by_allele and not skew else _DOUBLED_BY_RATIOS
        return {self.normal: 1, 2 * self.normal: factor}.get(base, _PARSIMONY)

    def _wholly_lost(self, base: int, points: Floats) -> Floats:
        """By point: the bases that lie about as low as no copies would, or lower."""
        purity, response = points[:, :2].T
        ratio = (purity * _NO_COPY + (1 - purity) * self.normal) / (
            purity * base + (1 - purity) * self.normal
        )
        return np.asarray(
            (self.evidence.mean < (response * np.log2(ratio))[:, None]) @ self.lengths[self.weighed]
        )

    def _solution(self, base: int, point: Floats, objective: float) -> Solution:
        purity, response, slack = point.tolist()
        ratios = 2 ** np.minimum(self.all_evidence.mean[self.is_autosomal] / response, _STRAY_RANGE)
        excess = np.average(ratios, weights=self.lengths[self.is_autosomal]) - 1
        ploidy = base + excess * (base + (1 - purity) / purity * self.normal)
        return Solution(base, purity, response, slack, float(ploidy), float(objective))


def _grid(purities: Floats, responses: Sequence[tuple[float, float, float]]) -> Floats:
    """(purity, response, [purity, response, slack, log prior])"""
    return np.array([[(purity, *each) for each in responses] for purity in purities])


def _about_1(sd: float) -> dict[float, float]:
    """The chance of each response."""
    weights = np.exp(-(((_GERMLINE_RESPONSES - 1) / sd) ** 2) / 2)
    return dict(zip(_GERMLINE_RESPONSES, weights / weights.sum(), strict=True))


def mean_copies(changes: Changes, fraction: float | Floats) -> Floats:
    """Over the tumour cells, if this fraction of them has the change."""
    return np.asarray(changes.others + fraction * (changes.copies - changes.others))
