"""Noise that neighbouring bins share. It is measured at every scale, from adjacent windows of bins."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.kinds.cnv.piece_kernels import smooth
from lateo.kinds.cnv.schema import LEAST_NOISE

_OCTAVES = 28  # past the longest sample
_LONGEST_WINDOW = 0.01  # of the genome. On larger scales, waves cannot be told from changes
_MOST_PAIRS, _FEWEST_PAIRS = 8000, 20  # these give a variance to 3%, and to a half
_MEDIAN_SQUARE = 0.4549  # of a standard normal value
_RELATIVE_ERROR = 2.33  # of a variance from a median of squares, times the root of their number
_CLEAR_ERRORS, _LEAST_EXCESS = 3, 0.2  # what an excess of variance must pass, in errors and as a share
_STEP_SQUARE = 50  # times the median square: seven SDs, which is a change and not noise


@dataclass(frozen=True)
class Waves:
    white: float
    """The variance of a bin of precision 1, without the waves."""
    excess: Floats
    """For windows of 1, 2, 4… bins: the variance of neighbours' difference, over white noise's, less 1."""

    @classmethod
    def measure(cls, sums: Floats, edges: Ints) -> Self:
        """From one series' running sums, by pairs of windows that cross none of the edges."""
        squares, _ = _squared_contrasts(sums, edges, 1)
        white = (
            np.minimum(squares, _STEP_SQUARE / _MEDIAN_SQUARE * np.median(squares)).mean()
            if squares.any()
            else 0
        )
        white = max(float(white), LEAST_NOISE**2)
        excess, is_clear = [0.0], [False]
        while (width := 2 ** len(excess)) <= _LONGEST_WINDOW * edges[-1]:
            squares, pairs = _squared_contrasts(sums, edges, width)
            if pairs < _FEWEST_PAIRS:
                break
            excess.append(max(np.median(squares) / _MEDIAN_SQUARE / white - 1, 0))
            is_clear.append(excess[-1] > max(_CLEAR_ERRORS * _RELATIVE_ERROR / pairs**0.5, _LEAST_EXCESS))
        # A wave that is clear at one scale is believed from half that scale on.
        believed = np.logical_or.accumulate([*is_clear[1:], False])
        return cls(white, np.array(excess) * believed)

    @cached_property
    def by_octave(self) -> Floats:
        """What the waves add to the variance of the mean of 1, 2, 4… bins."""
        # Waves that still grow at the longest scale measured are taken to go on for one more.
        before, last = np.r_[0, self.excess][-2:]
        beyond = last * np.clip(last / before, 1, 2) if before else 2 * last
        excess = np.pad(self.excess, (0, _OCTAVES - len(self.excess)), constant_values=beyond)
        # A window's mean is that of the window twice its size, plus half its difference from its twin.
        return np.asarray((excess * self.white / 2.0 ** np.arange(1, _OCTAVES + 1))[::-1].cumsum()[::-1])

    @property
    def height(self) -> float:
        """Their standard deviation."""
        return float(self.by_octave[0] ** 0.5)

    @property
    def as_noise(self) -> float:
        """The SD of independent noise that would leave the longest window's mean as unsure as it is."""
        octave = len(self.excess) - 1
        return float((self.white + 2**octave * self.by_octave[octave]) ** 0.5)

    def variance(self, bins: Ints) -> Floats:
        return np.asarray(np.interp(np.log2(bins), np.arange(_OCTAVES), self.by_octave))

    def within(self, residuals: Floats, precisions: Floats, borders: Ints) -> Floats:
        """The waves in these residuals: of each scale, the share that is not white (Wiener's filter)."""
        shares = np.diff(self.excess / (1 + self.excess), prepend=0)
        return smooth(running_sums(residuals, precisions), borders, shares)


def running_sums(values: Floats, weights: Floats) -> Floats:
    """([weight, weighted value], 1 + bin)"""
    sums = np.zeros((2, len(values) + 1))
    np.cumsum(weights, out=sums[0, 1:])
    np.cumsum(weights * values, out=sums[1, 1:])
    return sums


def _squared_contrasts(sums: Floats, edges: Ints, width: int) -> tuple[Floats, float]:
    """Without waves their mean is the white variance. Also gives how many independent pairs they make."""
    stride = max(1, width // 4, edges[-1] // _MOST_PAIRS)
    middle = np.arange(width, edges[-1] - width + 1, stride)
    middle = middle[edges[edges.searchsorted(middle - width, "right")] >= middle + width]
    (left, below), (right, above) = (sums[:, at] - sums[:, at - width] for at in (middle, middle + width))
    with np.errstate(all="ignore"):
        squares = (above / right - below / left) ** 2 / (1 / left + 1 / right)
    return squares[np.isfinite(squares)], len(middle) * min(stride / width, 1)
