"""Sentences about the driver, which any kind's methods paragraph may need."""

from collections.abc import Iterator

from lateo.present.prose.references import EFRON, VARADHAN
from lateo.present.prose.words import counted, scientific
from lateo.records import PlainResult

SQUAREM = f"SQUAREM ({VARADHAN})"
_SHORTFALLS = {
    "max_iterations": "it reached the cap on iterations",
    "objective_fell": "its objective fell",
    "degenerate": "every start collapsed",
}


def software(result: PlainResult) -> str:
    return f"lateo {result.provenance.version}"


def search(result: PlainResult, acceleration: str = f"Iterations were accelerated by {SQUAREM}.") -> str:
    """The starts and the stopping rule, and whether that rule was met."""
    options, fit = result.provenance.options, result.fit
    starts = f"the best of {fit.restarts:,} starts" if fit.restarts > 1 else "a single start"
    sentences = [
        f"The fit came from {starts} (seed {options['seed']}), with a convergence tolerance of "
        f"{scientific(options['tolerance'])} log units."
    ]
    if options.get("start"):
        sentences.append("The first start was given.")
    if any(stage.name == "before rearranging" for history in result.history for stage in history.stages):
        sentences.append("The best start was improved by merging and splitting its components.")
    endings = {history.stop_reason for history in result.history}
    if "screened_out" in endings:
        sentences.append("All starts were tried briefly, and only the most promising were finished.")
    if "degenerate" in endings and fit.stop_reason != "degenerate":
        sentences.append("Starts that collapsed onto a few observations were discarded.")
    if options["accelerate"] and acceleration:
        sentences.append(acceleration)
    if fit.stop_reason != "converged":
        fits = result.tables["fits"]
        several = fits.height > 1 and "chosen" not in fits
        subject = "At least one fit" if several else "The fit"
        sentences.append(f"{subject} did not converge: {_SHORTFALLS[fit.stop_reason]}.")
    return " ".join(sentences)


def resamples(result: PlainResult, of: str) -> str:
    return f"{counted(result.provenance.options['bootstraps'], 'bootstrap resample')} of {of} ({EFRON})"


def uncertainty(result: PlainResult, table: str, resampled: str, by_information: str) -> Iterator[str]:
    """Where the errors and intervals in `table` come from, if it has any."""
    if not (result.tables[table]["se"].count() or result.tables[table]["ci_low"].count()):
        return
    if result.provenance.options["bootstraps"]:
        lost = ", less those whose refit collapsed" if warned(result, "bootstraps_collapsed") else ""
        yield f"Standard errors and 95% percentile intervals come from {resamples(result, resampled)}{lost}."
    else:
        yield f"Standard errors come from the observed information {by_information}."


def warned(result: PlainResult, code: str) -> bool:
    return any(notice.code == code for notice in result.warnings)
