"""What the simulation studies share: their command line, and how findings are scored and printed."""

import argparse
import operator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np


def scale(description):
    """The factor on the number of simulations, from the command line."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of simulations")
    return parser.parse_args().scale


def run_all(studies, factor):
    """Each (function, number of simulations), with its own seed. Processes, as small fits hold the GIL."""
    tasks = [partial(run, max(1, int(count * factor)), seed) for seed, (run, count) in enumerate(studies, 1)]
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as processes:
        list(processes.map(operator.call, tasks))


def show(study, measure, value, verdict=""):
    """One row of a Markdown table."""
    print(f"| {study} | {measure} | {value} | {verdict} |", flush=True)


def coverage(study, truth, estimate, se, low, high, flagged=None, held=True):
    """Bias and coverage of 95% intervals. The arrays broadcast; an interval with a NaN limit is flagged.

    `held` is false for intervals that are reported but not expected to cover 93–97%.
    """
    arrays = np.broadcast_arrays(truth, estimate, se, low, high, False if flagged is None else flagged)
    truth, estimate, se, low, high, flagged = (np.ravel(array) for array in arrays)
    trusted = ~(flagged.astype(bool) | np.isnan(low + high))
    covered = ((low <= truth) & (truth <= high))[trusted].mean()
    bias = np.nanmean((estimate - truth)[trusted]) / np.nanmean(se[trusted])
    value = f"{covered:.1%} of {trusted.sum():,}; {1 - trusted.mean():.1%} flagged; bias {bias:+.2f} SE"
    show(study, "coverage", value, _verdict(0.93 <= covered <= 0.97) if held else "reported")


def size(study, p_values):
    """How often a test rejects a true null hypothesis at 5%. NaN marks a test that was not made."""
    made = np.asarray(p_values, float)
    made = made[~np.isnan(made)]
    rate = (made <= 0.05).mean()
    allowed = 0.01 + 2 * np.sqrt(0.05 * 0.95 / len(made))
    show(study, "size at 5%", f"{rate:.1%} of {len(made):,}", _verdict(abs(rate - 0.05) <= allowed))


def misses(study, missed):
    """How often default restarts end below the best known optimum."""
    show(
        study, "best optimum missed", f"{np.sum(missed)} of {len(missed):,}", _verdict(np.mean(missed) < 0.01)
    )


def _verdict(passed):
    return "ok" if passed else "**outside**"
