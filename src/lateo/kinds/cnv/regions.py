"""How many copies are normal in each part of a sample, which for X and Y depends on its sex."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.formats.tracks.chromosomes import UNPLACED
from lateo.kinds.cnv.bins import EVEN, Bins
from lateo.kinds.cnv.profile import Profile, noise_of
from lateo.kinds.cnv.schema import CnvOptions, Sex

# Human X in GRCh38, GRCh37 and T2T-CHM13: its length, where the first pseudoautosomal region ends, and where
# the second begins, counting from 0.
_HUMAN_X = {
    156_040_895: (2_781_479, 155_701_382),
    155_270_560: (2_699_520, 154_931_043),
    154_259_566: (2_394_410, 153_925_834),
}
_SHORTEST_X, _LAST_BIN = 10_000_000, 1_000_000  # an X that ends sooner, or a wide bin later, is not human
# Log2 ratios to the autosomes. One X in two gives −1, which arrays and references of both sexes about halve.
_ONE_X, _SURELY_ONE_X, _TWO_X_TO_ONE = -0.4, -0.8, 0.3
# A Y that is there lies no further below X; or below two copies, given its poor mappability.
_Y_BELOW_X, _Y_BELOW_TWO = 0.75, 2.0
_NOISE_OF_NO_Y = 2.5  # times the autosomes': the ratio of two absent chromosomes is all noise
_FEWEST_BINS, _FEWEST_SNPS = 5, 30  # on Y and on X, to say anything of sex
_FEW_HETEROZYGOUS = 0.25  # a male's X has under so many times the usual share of even SNPs


class Region(NamedTuple):
    """A run of the observed bins."""

    first: int
    last: int
    normal: int
    """The copies in a normal cell, or 0 if the region is not to be called."""
    reference: int
    """The copies behind a ratio of 1, or 0 if they are not known and the region's own level stands in."""

    @property
    def bins(self) -> int:
        return self.last - self.first

    def uncalled(self) -> "Region":
        return self._replace(normal=0, reference=0)


class Karyotype(NamedTuple):
    regions: list[Region]
    sex: Sex | None
    is_inferred: bool
    has_uncalled_sex_chromosome: bool


def karyotype(data: Bins, sample: int, profile: Profile, options: CnvOptions) -> Karyotype:
    chromosomes, ploidy = data.chromosomes, options.normal_ploidy
    edges = data.chromosome[profile.bins].searchsorted(chromosomes.roles.searchsorted(range(UNPLACED + 1)))
    autosomes, shared, x, y, organelles = (Region(*pair, ploidy, ploidy) for pair in pairwise(edges.tolist()))
    sex, is_inferred, on_x, on_y = data.sexes[sample], False, [x], [y]
    if ploidy == 2 and x.bins + y.bins:
        # In birds it is the female that has one Z and one W, but the code below speaks of mammals.
        male, female = ("female", "male") if chromosomes.female_is_heterogametic else ("male", "female")
        reference = 2 if data.has_diploid_reference else {male: 1, female: 2, None: 0}[options.reference_sex]
        level = profile.pieces.commonest_level(x.first, x.last) - profile.centre if x.bins else None
        has_y = _has_y(profile, y, level, data.has_diploid_reference)
        if is_inferred := sex is None and profile.autosomal > 0:
            sex = cast(Sex, male if _is_male(profile, x, level, has_y, reference) else female)
        if sex == male:
            # Without the reference's sex, a low X may be normal, so only a high one counts as changed.
            on_x = _x_of_male(
                data, profile, x._replace(normal=1, reference=reference or int((level or 0) > 0))
            )
            on_y = _y_of_male(data, profile, y, has_y, is_inferred, reference)
        else:
            own = reference or 2 * ((level or 0) < _TWO_X_TO_ONE)
            on_x, on_y = [x._replace(reference=own) if sex else x.uncalled()], [y.uncalled()]
        is_wanting = sex is None or (sex == male and y.bins > 0 and not any(each.normal for each in on_y))
    else:
        is_wanting = False
    regions = [autosomes, shared, *on_x, *on_y, organelles.uncalled()]
    return Karyotype([each for each in regions if each.bins], sex, is_inferred, is_wanting)


def pseudoautosomal_edges(start: Ints, end: Ints, values: Floats) -> tuple[int, int]:
    """Where those regions would end and begin among the sorted bins of a human X or Y.

    Of the assemblies that are long enough, the one is taken in which their values stand out most.
    """
    if not len(end) or not _SHORTEST_X < end[-1] < max(_HUMAN_X) + _LAST_BIN:
        return 0, len(end)
    possible = [at for length, at in _HUMAN_X.items() if start[-1] < length or length == max(_HUMAN_X)]
    firsts, lasts = ((start + end) // 2).searchsorted(possible).T
    sums = np.r_[0, np.nancumsum(values - np.nanmedian(values))]
    contrasts = sums[firsts] ** 2 / firsts.clip(1)
    contrasts += (sums[-1] - sums[lasts]) ** 2 / (len(end) - lasts).clip(1)
    first, last = firsts[best := contrasts.argmax()], lasts[best]
    return (int(first), int(last)) if last > first else (0, len(end))


def _has_y(profile: Profile, y: Region, x_level: float | None, is_against_two: bool) -> bool | None:
    if y.bins < _FEWEST_BINS:
        return None
    values, precisions = profile.log2[y.first : y.last], profile.precisions[y.first : y.last]
    level = np.median(values) - profile.centre
    if is_against_two:
        return bool(level > -_Y_BELOW_TWO)
    is_noise = noise_of(np.diff(values)) * np.median(precisions) ** 0.5 > _NOISE_OF_NO_Y * profile.noise
    return bool(level > min(x_level or 0, 0) - _Y_BELOW_X and not is_noise)


def _is_male(profile: Profile, x: Region, level: float | None, has_y: bool | None, reference: int) -> bool:
    """By Y if it is there, or else by the want of heterozygous SNPs on X, or else by X's level."""
    if level is None or has_y:
        return bool(has_y)
    if reference == 1:
        return has_y is None and level < _TWO_X_TO_ONE
    if has_y is not None:
        return level < _SURELY_ONE_X
    if alleles := profile.alleles:
        is_even = alleles.fractions[alleles.cell] > EVEN
        on_x = is_even[slice(*alleles.bin.searchsorted([x.first, x.last]))]
        if len(on_x) >= _FEWEST_SNPS:
            return bool(on_x.mean() < _FEW_HETEROZYGOUS * is_even.mean())
    return level < _ONE_X


def _x_of_male(data: Bins, profile: Profile, x: Region) -> list[Region]:
    """He has two copies of the pseudoautosomal regions, which show if their reads did not go half to Y."""

    def has_two(level: float, rest: float) -> bool:
        return x.reference != 1 and rest < _ONE_X / 2 and level > rest / 2

    return _set_apart(data, profile, x, has_two, 2)


def _y_of_male(
    data: Bins, profile: Profile, y: Region, has_y: bool | None, is_inferred: bool, reference: int
) -> list[Region]:
    """A Y that is there is called against its own level, unless the reference is known to have one too."""
    if has_y is False and is_inferred:
        return [y.uncalled()]
    y = y._replace(normal=1, reference=1 if reference == 1 else 2 * (has_y is False))
    return _set_apart(data, profile, y, lambda level, rest: abs(level - rest) > -_ONE_X, 0)


def _set_apart(
    data: Bins, profile: Profile, whole: Region, stands_out: Callable[[float, float], bool], copies: int
) -> list[Region]:
    """With each pseudoautosomal region whose level stands out from the rest as one of so many copies."""
    bins, values = (
        profile.bins[whole.first : whole.last],
        profile.log2[whole.first : whole.last] - profile.centre,
    )
    low, high = pseudoautosomal_edges(data.start[bins], data.end[bins], values)
    before, after = (
        len(own) if len(own) and stands_out(np.median(own), np.median(values[low:high])) else 0
        for own in (values[:low], values[high:])
    )
    rest = whole._replace(first=whole.first + before, last=whole.last - after)
    return [
        Region(whole.first, rest.first, copies, copies),
        rest,
        Region(rest.last, whole.last, copies, copies),
    ]
