"""One run's classes, from a table of reads or salmon's or kallisto's files, weighted by their lengths."""

import numpy as np

from lateo.arrays import Floats
from lateo.em.runner import Runner
from lateo.formats.source import Sources
from lateo.kinds.transcripts.assignments import read_assignments
from lateo.kinds.transcripts.bias import restore_bias
from lateo.kinds.transcripts.classes import Classes
from lateo.kinds.transcripts.experiment import Run
from lateo.kinds.transcripts.fragments import FragmentLengths
from lateo.kinds.transcripts.kallisto import read_kallisto
from lateo.kinds.transcripts.lengths import Lengths
from lateo.kinds.transcripts.salmon import read_fragments, read_salmon, without_decoys
from lateo.kinds.transcripts.schema import TranscriptsOptions

_NO_LENGTHS = (
    "Reads without salmon's weights need `lengths`, since a long transcript gives more reads than a short "
    "one. For long reads or 3′ tags, as in most single cells, set `length_correction` to false."
)
# An effective length of 0 says that no fragment fits. This weight wins only reads that fit nothing else.
_LAST_RESORT = 1e-40


def read_run(sources: Sources, lengths: Lengths | None, options: TranscriptsOptions, runner: Runner) -> Run:
    source = sources.get("assignments") or sources["classes"]
    corrected = options.length_correction is not False
    lacking = corrected and lengths is None
    if lacking and ("assignments" in sources or "counts" in sources):
        raise source.error(_NO_LENGTHS)
    if "assignments" in sources:
        classes = read_assignments(source, lengths, runner)
    elif "counts" in sources:
        classes = read_kallisto(sources, runner)
    else:
        classes = without_decoys(read_salmon(source, runner), lengths)
    if lacking and not classes.weights_hold_lengths and classes.lengths is None:
        raise source.error(_NO_LENGTHS, int(classes.transcripts.rows[-1]) + 1)

    length, effective = _by_transcript(classes, lengths, options)
    if not classes.weights_hold_lengths:
        classes.weights.data /= np.where(effective > 0, effective, 1 / _LAST_RESORT)[classes.weights.indices]
    elif (
        corrected
        and lengths
        and lengths.length is not None
        and lengths.effective is not None
        and effective.all()
    ):
        fragments = read_fragments(sources["fragments"], runner) if "fragments" in sources else None
        restore_bias(classes, length, effective, fragments)
    return Run(classes, length, effective)


def _by_transcript(
    classes: Classes, lengths: Lengths | None, options: TranscriptsOptions
) -> tuple[Floats, Floats]:
    """Lengths and effective lengths. A table of them goes before any in salmon's file."""
    transcripts = classes.transcripts
    length = effective = np.full(len(transcripts), np.nan)
    for given in filter(None, [classes.lengths, lengths]):
        positions = given.positions(transcripts)
        length = length if given.length is None else given.length[positions]
        effective = effective if given.effective is None else given.effective[positions]
    if lengths and (extra := len(lengths.transcripts) - len(transcripts)):
        message = f"{extra:,} transcripts have a length but are not in {transcripts.source.name}."
        lengths.transcripts.source.warn("unused_lengths", message)
    if options.length_correction is False:
        return length, np.ones(len(transcripts))
    if options.fragment_mean and options.fragment_sd:
        if np.isnan(length[0]):
            raise transcripts.source.error("`fragment_mean` needs `lengths` with a column `length`.")
        return length, FragmentLengths.normal(options.fragment_mean, options.fragment_sd).effective(length)
    if lengths and np.isnan(effective[0]):
        raise lengths.transcripts.source.error(
            "There is no column `effective_length`, and full lengths would understate short transcripts. "
            "For short reads, give `fragment_mean` and `fragment_sd`. For long reads or 3′ tags, set "
            "`length_correction` to false."
        )
    return length, effective
