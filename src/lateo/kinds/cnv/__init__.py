"""Copy-number gains and losses from log2 ratios or read depths, by a hidden Markov model."""

from random import Random

from lateo.kinds.cnv.schema import LIMITS, CnvInput, CnvOptions
from lateo.kinds.kind import FIT_TABLES, Computation, Export, Kind, Presentation, Ranking


def _simulated_bins() -> list[dict[str, object]]:
    noise, events = Random(7), {2: (range(30, 62), 0.58), 4: (range(12, 26), -1.0)}
    bins: list[dict[str, object]] = []
    for chromosome, count in enumerate((100, 90, 80, 70, 60), 1):
        altered, shift = events.get(chromosome, (range(0), 0))
        for index in range(count):
            log2 = round(noise.gauss(shift * (index in altered), 0.12), 2)
            bins.append({"chromosome": f"chr{chromosome}", "position": 2_000_000 * (index + 1), "log2": log2})
    return bins


def _computation() -> Computation[CnvOptions]:
    from lateo.kinds.cnv import estimate, read

    return Computation(read.read, estimate.estimate)


def _presentation() -> Presentation:
    from lateo.kinds.cnv import exports, figures, prose

    return Presentation(prose.headline, prose.methods, figures.figures, exports.WRITERS)


KINDS = (
    Kind(
        name="cnv",
        title="Copy-number calls",
        description="Gains, losses and a tumour's purity and ploidy, from log2 ratios or read depths.",
        input=CnvInput,
        options=CnvOptions,
        load_computation=_computation,
        load_presentation=_presentation,
        tables={
            "calls": "Gains, losses and losses of heterozygosity; `start` counts from 0, as in BED",
            "segments": "Every stretch of one copy number, altered or not",
            "states": "Each bin's copy number and its posterior probability, in genome order",
            "parameters": "Each sample's purity, ploidy, level, noise and rates of change",
            "solutions": "The distinct purities and ploidies that fit each sample, with their probabilities",
            "samples": "Each sample's purity, ploidy and sex, and the height of its waves",
            **FIT_TABLES,
        },
        rankings={
            "calls": Ranking("the largest, in bins", ["-bins"]),
            "states": Ranking("the least certain", ["probability"]),
            "solutions": Ranking("the likeliest", ["-chosen", "-probability"]),
        },
        exports={
            "calls.bed": Export("The calls as BED: 0-based, half-open"),
            "calls.seg": Export("Every segment as SEG, for IGV and GISTIC: 1-based, inclusive"),
            "calls.vcf": Export("The calls as VCF 4.2, with a column for each sample"),
            "copies.seg": Export("As calls.seg, with copy numbers, minor copies and cell fractions, for IGV"),
        },
        limits=LIMITS,
        example={"input": {"bins": _simulated_bins()}, "label": "A simulated gain and loss"},
    ),
)
