"""RNA-seq isoform abundances from reads that may fit several transcripts."""

from lateo.kinds.kind import FIT_TABLES, Computation, Export, Kind, Presentation, Ranking
from lateo.kinds.transcripts.example import EXAMPLE
from lateo.kinds.transcripts.schema import FOLDER_FILES, LIMITS, TranscriptsInput, TranscriptsOptions

_TSV = "text/tab-separated-values; charset=utf-8"


def _computation() -> Computation[TranscriptsOptions]:
    from lateo.kinds.transcripts import estimate, misplaced, read

    return Computation(read.read, estimate.estimate, recognise=misplaced.input_for)


def _presentation() -> Presentation:
    from lateo.kinds.transcripts import exports, figures, prose

    return Presentation(prose.headline, prose.methods, figures.figures, exports.WRITERS, exports.can_write)


KINDS = (
    Kind(
        name="transcripts",
        title="Transcript abundances",
        description="RNA-seq isoform counts and TPM with standard errors, from a BAM file, from salmon's or "
        "kallisto's output, or from a table of reads.",
        input=TranscriptsInput,
        options=TranscriptsOptions,
        load_computation=_computation,
        load_presentation=_presentation,
        tables={
            "abundance": "Each transcript's reads and TPM, with standard errors and 95% intervals",
            "genes": "With a gene map, the same for each gene",
            "groups": "The totals of transcripts that the reads cannot tell apart",
            "library": "With alignments, how the reads were made and how many were counted",
            **FIT_TABLES,
        },
        rankings=dict.fromkeys(
            ("abundance", "genes", "groups"), Ranking("the most abundant", ["-tpm", "-count"])
        ),
        exports={
            "quant.sf": Export("One sample, as salmon writes it", _TSV),
            "abundance.tsv": Export("One sample, as kallisto writes it", _TSV),
            "salmon.zip": Export(
                "A folder for each sample that tximport loads, with any replicates, and the matrices",
                "application/zip",
            ),
            "counts.tsv": Export("Counts, transcripts by samples", _TSV),
            "tpm.tsv": Export("TPM, transcripts by samples", _TSV),
            "lengths.tsv": Export("Effective lengths, transcripts by samples", _TSV),
            "gene_counts.tsv": Export("Counts, genes by samples", _TSV),
            "gene_tpm.tsv": Export("TPM, genes by samples", _TSV),
            "gene_lengths.tsv": Export("Mean effective lengths, genes by samples", _TSV),
            "bootstraps.tsv": Export("The bootstrap counts, a column for each replicate", _TSV),
            "counts.mtx": Export("Counts as a sparse matrix, samples by transcripts"),
            "gene_counts.mtx": Export("Counts as a sparse matrix, samples by genes"),
            "samples.txt": Export("The names of the sparse matrices' rows"),
            "transcript_ids.txt": Export("The names of the columns of counts.mtx"),
            "gene_ids.txt": Export("The names of the columns of gene_counts.mtx"),
        },
        folders={"quantifications": {pattern for each in FOLDER_FILES.values() for pattern in each}},
        limits=LIMITS,
        example=EXAMPLE,
    ),
)
