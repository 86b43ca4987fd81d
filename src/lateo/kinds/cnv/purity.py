"""A sample's purity and ploidy as they are reported, with the doubts that the chain's errors leave out."""

from dataclasses import replace

import numpy as np

from lateo.arrays import Floats
from lateo.em.intervals import Z_95
from lateo.kinds.cnv.levels import LEVEL
from lateo.kinds.cnv.pieces import OFFSET_SD, Pieces
from lateo.kinds.cnv.profile import Profile
from lateo.kinds.cnv.schema import LEAST_PURITY
from lateo.kinds.cnv.segments import Decoding, Segments
from lateo.kinds.cnv.solutions import COMPRESSED, Solution, Survey
from lateo.kinds.cnv.waves import running_sums

_CREDIBLE = 0.95  # as for every interval
# A tumour's changes are about as long as arms. Nine in ten simulated tumours show from this height.
_ARMS, _SEEN_SDS = 50, 5
# A rival is not refitted, so its values are only so near: two steps of the survey's grid, and their effect.
_ROUGH_PURITY, _ROUGH_PLOIDY = 0.02, 0.05
_ABOVE_LIMIT = 1.5  # times the detection limit; no simulated tumour so pure was put under it
_FEWEST_WINDOWS = 40  # in a sample; so many give an error to about a tenth
_USUAL_ARRAY = 0.55  # ASCAT's response for Illumina's


def exactly(value: float) -> Floats:
    """An estimate without an error or limits."""
    return np.array([value, np.nan, np.nan, np.nan])


def credible(solutions: list[Solution]) -> list[Solution]:
    """The fewest that together have 95% of the probability."""
    return solutions[: 1 + int(np.cumsum([each.probability for each in solutions]).searchsorted(_CREDIBLE))]


def detection_limit(survey: Survey, response: float | None = None) -> float:
    """The purity under which a gain of one arm is lost in this sample's noise."""
    pieces = survey.profile.pieces
    bins = np.array([max(pieces.edges[-1] // _ARMS, survey.options.min_bins)])
    variance = pieces.waves.white / bins + pieces.waves.variance(bins) + OFFSET_SD**2
    response = survey.options.response or response or (_USUAL_ARRAY if survey.platform == "array" else 1)
    return float(min(survey.normal * (2 ** min(_SEEN_SDS * variance[0] ** 0.5 / response, 1) - 1), 1))


def shared_noise(profile: Profile, segments: Segments) -> float:
    """The chain takes bins' noise to be independent. This is how many times more a change's level varies.

    It is what the waves add to a mean over a change's length or, if that is more, what the residuals show.
    """
    lengths, waves = np.diff(segments.edges), profile.pieces.waves
    if not (changed := lengths[segments.is_changed]).size:
        return 0.0
    width = int(min(np.average(changed, weights=changed), max(lengths.sum() / _FEWEST_WINDOWS, 1)))
    # Only a level that the purity sets can be strayed from.
    is_set = ~np.isnan(segments.expected_log2 + segments.copy_number) & ~(segments.cell_fraction < 1)
    residuals = profile.tamed - segments.expected_log2.repeat(lengths)
    sums = running_sums(*(each[is_set.repeat(lengths)] for each in (residuals, profile.precisions)))
    weights, totals = sums[:, width:] - sums[:, :-width]
    of_residuals = np.mean(totals**2 / weights) - waves.white if len(weights) else 0
    return float(
        max(of_residuals, np.average(changed * waves.variance(changed), weights=changed)) / waves.white
    )


def mean_ploidy(decoding: Decoding, segments: Segments, pieces: Pieces, with_errors: bool) -> Floats:
    """The autosomes' mean copy number. Each bin stands for the bases up to the next."""
    data, profile, solution = decoding.data, decoding.profile, decoding.levels.solution
    if not (count := profile.autosomal):
        return exactly(np.nan)
    start, end = data.start[profile.bins[:count]], data.end[profile.bins[:count]]
    lengths = np.maximum(np.diff(start, append=0), 1).astype(float)
    lasts = profile.borders[(profile.borders > 0) & (profile.borders <= count)] - 1
    lengths[lasts] = end[lasts] - start[lasts]
    own = np.flatnonzero(segments.edges < count)
    shares = np.add.reduceat(lengths, segments.edges[own]) / lengths.sum()
    mean = shares @ segments.mean_copies[own]
    if not with_errors:
        return exactly(mean)
    # A subclonal segment's copies are read from its level. Waves hide changes, which the mean ratio shows.
    of_fractions = (shares**2 * pieces.variance[own]) @ (segments.cell_fraction[own] < 1)
    variance = decoding.ploidy_variance(lengths) + of_fractions / solution.step(decoding.survey.normal) ** 2
    if decoding.track.waves is not None and segments.is_changed.any():
        variance += (solution.ploidy - mean) ** 2
    error = variance**0.5
    return np.array([mean, error, mean - Z_95 * error, mean + Z_95 * error])


def settle(
    decoding: Decoding, segments: Segments, pieces: Pieces, estimates: dict[str, Floats]
) -> list[Solution]:
    """Give the chosen solution its fitted values, and stretch their intervals over all else that fits."""
    survey, options = decoding.survey, decoding.options
    purity, ploidy = estimates["purity"], estimates["ploidy"]
    solutions = survey.solutions if segments.is_changed.any() else []
    if solutions:
        solutions = [replace(solutions[0], purity=float(purity[0]), ploidy=float(ploidy[0])), *solutions[1:]]
    else:
        purity[:] = np.nan
    if rivals := credible(solutions)[1:] if np.isfinite(estimates["noise"][1]) else []:
        _stretch(purity, [min(each.purity + side * _ROUGH_PURITY, 1) for each in rivals for side in (-1, 1)])
        _stretch(ploidy, [each.ploidy + side * _ROUGH_PLOIDY for each in rivals for side in (-1, 1)])
    best, has_range = survey.solutions[0], False
    # Ratios alone show purity and response only together: less of one passes for less of the other.
    if solutions and not (survey.by_allele or options.response or options.purity):
        if best.is_germline:
            _stretch(purity, [_purity_limits(decoding, segments, pieces, 1)[0]])
        # If one such file in twenty is an array's, a 95% interval must allow for that once it fits as well.
        elif (has_range := survey.platform == "array") or survey.log_odds_of_array > 0:
            highest = _purity_limits(decoding, segments, pieces, COMPRESSED[0])[1]
            _stretch(purity, [highest, *(min(highest * each.purity / purity[0], 1) for each in rivals)])
    if has_range:
        estimates["response"][:] = np.nan
    # Waves hide most changes under the detection limit, and those that show are the ones that they distort.
    limit = detection_limit(survey, 1 if best.is_germline else best.response)
    is_faint = purity[2] < _ABOVE_LIMIT * limit if best.is_germline else purity[0] < limit
    if is_faint := is_faint and pieces.waves.height > 0:
        _stretch(purity, [LEAST_PURITY, min(_ABOVE_LIMIT * limit, 1)])
    if has_range or is_faint:
        purity[:2] = np.nan
    for name, given in ("purity", options.purity), ("ploidy", options.ploidy):
        if given:
            estimates[name] = exactly(given)
    return solutions


def _stretch(estimate: Floats, others: list[float]) -> None:
    estimate[2:] = np.nanmin([*estimate[[0, 2]], *others]), np.nanmax([*estimate[[0, 3]], *others])


def _purity_limits(decoding: Decoding, segments: Segments, pieces: Pieces, response: float) -> Floats:
    """Those that the clonal changes would give under another response. NaN if there is no such change."""
    normal, base = decoding.survey.normal, decoding.levels.solution.base
    is_clonal = segments.is_changed & (segments.cell_fraction == 1) & ~np.isnan(segments.expected_log2)
    if not (telling := is_clonal & (segments.edges[1:] <= decoding.profile.autosomal)).any():
        return np.full(2, np.nan)
    heights = pieces.mean[telling] - decoding.track.centres[0] - decoding.parameters[LEVEL]
    ratios, steps = 2 ** (heights / response), segments.copy_number[telling] - base
    # What one copy adds to the ratio: ρ over the base's copies in the mean cell.
    weights = (steps * response / (np.log(2) * ratios)) ** 2 / pieces.variance[telling]
    per_copy = (
        np.average((ratios - 1) / steps, weights=weights) + np.array([-Z_95, Z_95]) / weights.sum() ** 0.5
    )
    per_copy = per_copy.clip(0, 1 / base)
    return np.asarray(normal * per_copy / (1 - per_copy * (base - normal)))
