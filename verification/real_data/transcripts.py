"""They agree if under a tenth of the reads go to other transcripts."""

import gzip
import tarfile
from collections import Counter

import polars as pl
import pysam

import lateo
from verification.real_data import DOCS, R_LIBRARY, Row, shell

_SALMON = "salmon --no-version-check"
_DROP_SEQ = DOCS / "drop-seq/examples/org/broadinstitute/dropseq/utils"
_HUMAN = R_LIBRARY / "IsoformSwitchAnalyzeR/extdata/example_isoform_nt.fasta.gz"
_GENES = 200  # the best expressed, so that the index is quickly built


def compared(data, input, quantification):
    peer = pl.read_csv(quantification / "quant.sf", separator="\t")
    both = (
        lateo.fit("transcripts", input)
        .tables["abundance"]
        .join(peer, left_on="transcript_id", right_on="Name")
    )
    moved = (both["count"] - both["NumReads"]).abs().sum() / both["NumReads"].sum() / 2
    sure = both.filter(pl.col("flag").is_null())
    inside = sure["NumReads"].is_between(sure["ci_low"], sure["ci_high"]).sum()
    return Row(
        data,
        f"{both['count'].sum():,.0f} reads; {sure.height} transcripts without a flag",
        f"salmon: {both['NumReads'].sum():,.0f} reads, {moved:.1%} placed otherwise; "
        f"within {inside} of those intervals",
        moved < 0.1,
    )


def from_classes(folder, data, reads, transcripts):
    shell(
        folder,
        f"zcat {reads} | samtools fastq - > reads.fq",
        f"{_SALMON} index -p 1 -t {transcripts} -i index",
        f"{_SALMON} quant -p 1 -i index -l A -r reads.fq --noLengthCorrection --dumpEqWeights -o mapped",
    )
    return compared(data, {"quantifications": folder / "mapped"}, folder / "mapped")


def from_alignments(folder, data, alignments, transcripts):
    shell(folder, f"{_SALMON} quant -p 2 -t {transcripts} -l A -a {alignments} -o aligned")
    return compared(data, {"alignments": folder / alignments}, folder / "aligned")


def mouse_transcripts(folder, reads):
    """RSEM's example names each transcript as in ENSMUST00000000001_Gnai3-001."""
    (folder / "reads.bam").write_bytes(gzip.decompress(reads.read_bytes()))
    with pysam.AlignmentFile(folder / "reads.bam") as bam:
        of_mouse = (each for each in bam if each.has_tag("XG") and each.reference_name.startswith("MOUSE"))
        genes = dict(Counter(each.get_tag("XG") for each in of_mouse).most_common(_GENES))
    archive = DOCS / "rsem/examples/mouse_ref_building_from_transcripts.tar.gz"
    with tarfile.open(archive) as files, (folder / "mouse.fa").open("wb") as kept:
        for line in files.extractfile("mouse_ref.fa"):
            if line.startswith(b">"):
                is_wanted = line.decode().partition("_")[2].rpartition("-")[0] in genes
            kept.write(line * is_wanted)
    return "mouse.fa"


def rows(folder):
    reads = _DROP_SEQ / "human_mouse_smaller.bam.gz"
    data = "Drop-seq of mouse cells (`drop-seq-testdata`), on the transcripts of 200 genes (`rsem`)"
    yield from_classes(folder, data, reads, mouse_transcripts(folder, reads))
    data = "Drop-seq of human cells, on 1,092 isoforms (`r-bioc-isoformswitchanalyzer`)"
    yield from_classes(folder, data, _DROP_SEQ / "N701_small.bam.gz", _HUMAN)
    first, second = sorted(R_LIBRARY.glob("ShortRead/extdata/E-MTAB-1147/ERR127302_*.fastq.gz"))
    shell(
        folder,
        f"zcat {_HUMAN} > human.fa && bowtie2-build human.fa human",
        f"bowtie2 -k 200 --no-mixed --no-discordant -x human -1 {first} -2 {second} "
        "| samtools view -b -o pairs.bam",
    )
    data = "Human read pairs (ERR127302; `r-bioc-shortread`), aligned to those isoforms by bowtie2"
    yield from_alignments(folder, data, "pairs.bam", "human.fa")
    examples = DOCS / "salmon/examples"
    data = "salmon's own example of alignments, which is simulated (`salmon`)"
    yield from_alignments(folder, data, examples / "sample_alignments.bam", examples / "transcripts.fasta")
