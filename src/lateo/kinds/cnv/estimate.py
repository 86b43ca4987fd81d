"""From bins to calls: each sample is fitted and decoded on its own."""

import numpy as np

from lateo.columns import Table, text_column
from lateo.em.report import notices, report
from lateo.em.runner import Runner
from lateo.kinds.cnv.bins import Bins
from lateo.kinds.cnv.purity import credible
from lateo.kinds.cnv.sample import Sample, call
from lateo.kinds.cnv.schema import CnvOptions
from lateo.kinds.cnv.tables import sample_tables, segment_tables
from lateo.kinds.fitting import conclude, settings_for
from lateo.kinds.kind import Outcome
from lateo.records import Notice

_RESTARTS = 1  # the survey has searched every purity, and the chain starts from its best
# In log units for each bin, and then the limits: calls are settled long before the parameters' last digits.
_TOLERANCE_PER_BIN, _TIGHTEST, _LOOSEST = 1e-8, 1e-6, 0.01
_HIGH_WAVES = 0.05  # their SD; half the step of a tumour of purity 0.15

_ADVICE = {
    "sex_chromosomes_not_called": "X or Y was segmented but not called{where}. Give `sex` to have it called.",
    "sex_inferred": "Sex was inferred from X and Y{where}, and is in the table `samples`. If it is wrong, "
    "so are the copy numbers there; give `sex` and `reference_sex`.",
    "waves": "The ratios rise and fall in waves{where}, which were allowed for. Changes that are not much "
    "higher than the waves will be missed. Correct for GC content, or use a better matched reference.",
    "rival_solutions": "The data cannot choose between several purities and ploidies{where}. The table "
    "`solutions` lists them. Allele fractions, or a known `purity` or `ploidy`, may settle it.",
    "unknown_response": "Purity has only a range{where}. The ratios may be an array's, and an array "
    "shrinks them by an unknown factor, as normal cells do. Give allele fractions, or that factor as "
    "`response`: about 0.55 for Illumina's arrays, and 1 for sequencing.",
    "faint_changes": "Purity has only a range{where}, since the changes barely stand out from the waves. "
    "Many are missed, and copy numbers may be wrong. Correct for GC content, or use a better reference.",
}


def estimate(data: Bins, options: CnvOptions, runner: Runner) -> Outcome:
    tolerance = float(np.clip(_TOLERANCE_PER_BIN * np.diff(data.edges).max(), _TIGHTEST, _LOOSEST))
    settings = settings_for(options, _RESTARTS, tolerance)

    def part(index: int) -> Sample:
        return call(data, index, options, settings.for_sample(index), runner)

    samples = runner.round("calling", part, len(data.samples), data.seconds)
    labels: Table = {"sample": text_column(data.samples)}
    log_likelihood = np.array([each.log_likelihood for each in samples])
    summary = report([each.account for each in samples], labels, log_likelihood=log_likelihood)
    tables = segment_tables(data, [each.segments for each in samples]) | sample_tables(data, labels, samples)
    return conclude(summary, settings, tables, _warnings(samples, labels))


def _warnings(samples: list[Sample], labels: Table) -> list[Notice]:
    is_shrunken = np.isnan([each.estimates["response"][0] for each in samples])
    has_range = np.array([bool(each.solutions) and np.isnan(each.estimates["purity"][0]) for each in samples])
    findings = {
        "sex_chromosomes_not_called": [each.karyotype.has_uncalled_sex_chromosome for each in samples],
        "sex_inferred": [each.karyotype.is_inferred for each in samples],
        "waves": [each.wave_height > _HIGH_WAVES for each in samples],
        "rival_solutions": [len(credible(each.solutions)) > 1 for each in samples],
        "unknown_response": is_shrunken,
        "faint_changes": has_range & ~is_shrunken,
    }
    return notices({code: np.array(marked) for code, marked in findings.items()}, _ADVICE, labels)
