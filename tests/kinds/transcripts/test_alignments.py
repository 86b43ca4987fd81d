import gzip
import shutil
import subprocess
from collections import Counter, defaultdict
from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lateo
from benchmarks import alignments_data
from benchmarks.alignments import accuracy, bowtie2, long_reads, minimap2, rsem, star
from lateo.errors import InputError
from lateo.kinds.transcripts import alignments, sam
from lateo.kinds.transcripts.placement_kernels import ALIGNMENT, REVERSE, SECOND, TRANSCRIPT_SHIFT
from tests.kinds.transcripts.twins import Dense, counts_of
from tests.notices import codes

HEADER = "@HD\tVN:1.6\n@SQ\tSN:a\tLN:1199\n@SQ\tSN:b\tLN:699\n@SQ\tSN:c\tLN:999\n"


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {', '.join(programs)}")


def line(read, flag, transcript, start=301, cigar="50M", tags=""):
    return f"{read}\t{flag}\t{transcript}\t{start}\t1\t{cigar}\t*\t0\t0\t*\t*{tags and chr(9) + tags}\n"


def pair(read, transcript, size=200, reverse=False, tags=""):
    left, right = (163, 83) if reverse else (99, 147)
    return line(read, left, transcript, tags=tags) + line(read, right, transcript, 251 + size, tags=tags)


def pairs(counts, alternate=True):
    """`counts` is by the set of transcripts, such as "ab"."""
    return "".join(
        pair(f"{members}{read}", transcript, reverse=alternate and read % 2)
        for members, count in counts.items()
        for read in range(count)
        for transcript in members
    )


COUNTS = {"a": 60, "ab": 90, "bc": 40, "c": 30}
PAIRS = HEADER + pairs(COUNTS)
PATTERN = np.array([[each in members for each in "abc"] for members in COUNTS])
BEST = Dense(PATTERN / [1000, 500, 800], np.array(list(COUNTS.values()), float)).em(5000)


@pytest.fixture
def fit(tmp_path):
    def fitted(content, **options):
        (tmp_path / "reads").write_bytes(content if isinstance(content, bytes) else content.encode())
        return lateo.fit("transcripts", {"alignments": tmp_path / "reads"}, **options)

    return fitted


def samtools(*arguments, content):
    return subprocess.run(["samtools", *arguments], input=content, capture_output=True, check=True).stdout


IGNORED = (
    line("lost", 77, "*", 0, "*")
    + line("lost", 141, "*", 0, "*")
    + line("a0", 2147, "c")
    + line("x", 577, "c")
)
SAME = {
    "plain": PAIRS,
    "backwards": HEADER + "".join(pairs(COUNTS).splitlines(True)[::-1]),
    "windows": PAIRS.replace("\n", "\r\n"),
    "gzip": gzip.compress(PAIRS.encode()),
    "unaligned, supplementary and failed reads": PAIRS + IGNORED,
    "a lone mate beside a pair": PAIRS + line("a0", 321, "c"),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_pair_is_one_fragment(fit, content):
    result = fit(content)
    assert counts_of(result) == pytest.approx(BEST, abs=0.01)
    assert result.tables["abundance"]["effective_length"].to_list() == pytest.approx([1000, 500, 800])
    library = result.tables["library"].row(0, named=True)
    assert (library["counted"], library["unaligned"]) == (220, content == PAIRS + IGNORED)
    assert (library["reads"], library["strand"], result.warnings) == ("paired", "unstranded", [])


def test_effective_lengths_count_only_the_fragments_that_fit(fit):
    unique = pair("p", "a", 150) + pair("q", "a", 250) + pair("r", "a", 800)
    table = fit(HEADER + unique + pair("s", "a", 90) + pair("s", "c", 90)).tables["abundance"]
    assert table["effective_length"].to_list() == pytest.approx(
        [1199 - 400 + 1, 699 - 200 + 1, 999 - 400 + 1]
    )


@pytest.mark.parametrize(
    ("good", "bad"), [("AS:i:100", "AS:i:94"), ("NM:i:1", "NM:i:2"), ("nM:i:0", "nM:i:1")]
)
def test_scores_and_fragment_lengths_decide_between_transcripts(fit, good, bad):
    scored = "".join(pair(read, "a", tags=good) + pair(read, "b", tags=bad) for read in range(30))
    sized = "".join(pair(read, "c", tags=good) + pair(read, "b", 350, tags=good) for read in range(30, 50))
    unique = "".join(pair(read, "b", tags=good) for read in range(50, 60))
    assert counts_of(fit(HEADER + scored + sized + unique)) == pytest.approx([30, 10, 20], abs=0.01)


@pytest.mark.parametrize("reverse", [False, True])
def test_a_stranded_library_leaves_out_antisense_alignments(fit, reverse):
    sense = "".join(pair(read, "a", reverse=reverse) for read in range(150))
    both = "".join(
        pair(read, "b", reverse=reverse) + pair(read, "a", reverse=not reverse) for read in range(150, 190)
    )
    text = HEADER + sense + both + pair("x", "c", reverse=not reverse)
    result = fit(text)
    assert counts_of(result) == pytest.approx([150, 40, 0])
    assert result.tables["library"].select("strand", "antisense").row(0) == (
        ["forward", "reverse"][reverse],
        1,
    )
    assert codes(result) == {"antisense_reads"}
    assert counts_of(fit(text, strand="unstranded"))[2] == pytest.approx(1)


def test_single_reads_need_their_fragments_stated(fit):
    singles = HEADER + "".join(pairs(COUNTS).splitlines(True)[::2]).replace("\t99\t", "\t0\t").replace(
        "\t163\t", "\t16\t"
    )
    with pytest.raises(InputError, match="Give `fragment_mean` and `fragment_sd`"):
        fit(singles)
    assert counts_of(fit(singles, fragment_mean=200, fragment_sd=20)) == pytest.approx(BEST, abs=0.01)
    tags = Dense(PATTERN * 1.0, np.array(list(COUNTS.values()), float)).em(5000)
    assert counts_of(fit(singles, length_correction=False)) == pytest.approx(tags, abs=0.01)


def test_whole_long_reads_of_a_short_isoform_are_not_given_to_a_longer_one(fit):
    longer = "".join(line(read, 0, "a", 1 + read % 9, "1190M") for read in range(300))
    shorter = "".join(
        line(read, 0, "b", 3, "690M") + line(read, 256, "a", 503, "690M") for read in range(300, 400)
    )
    result = fit(HEADER + longer + shorter)
    assert counts_of(result) == pytest.approx([300, 100, 0], abs=1)
    assert result.provenance.options["length_correction"] is False
    assert (
        fit(HEADER + longer + shorter, **result.provenance.options)
        .tables["abundance"]
        .equals(result.tables["abundance"])
    )


FAULTS = [
    (PAIRS.replace("SN:c", "SN:chr7").replace("\tc\t", "\tchr7\t"), "genome: 'chr7' is a chromosome"),
    (PAIRS.replace("LN:999", "LN:4600000"), "genome: 'c' is a chromosome"),
    (PAIRS.replace("50M", "20M100N30M"), "genome: they skip introns"),
    (PAIRS[:-5], "truncated"),
    (gzip.compress(PAIRS.encode())[:-20], "truncated"),
    (PAIRS + "r\tnine\ta\n", "damaged"),
    (PAIRS + line("r", "x", "a"), "flag of read 'r'"),
    (PAIRS + line("r", 0, "a", cigar="5Q"), "no CIGAR"),
    (PAIRS + line("r", 0, "d"), "outside the header"),
    (PAIRS + line("r", 0, "b", 700), "outside the header"),
    (PAIRS + line("*", 0, "b"), "no name"),
    (HEADER + pair("r", "a", tags="AS:i:0") + pair("r", "b", tags="AS:,:7"), "no readable AS"),
    (pairs(COUNTS), "with a header"),
    ("@HD\tVN:1.6\n", "lists no transcripts"),
    (HEADER, "No read is aligned"),
    (HEADER + IGNORED, "No read is aligned"),
    ("", "neither BAM nor SAM"),
    (b"CRAM\3\0", "Convert it"),
    (HEADER + pair("r", "a", tags="NH:i:3"), "only one alignment of each"),
    (HEADER + pair("r", "a", tags="AS:i:-6\tXS:i:-6"), "only one alignment of each"),
    (HEADER + pair("r", "a", tags="s1:i:9\ts2:i:9") + line("s", 65, "a") + line("s", 129, "b"), "only one"),
    (HEADER + pairs({"ab": 3}) + pair("r", "a", tags="AS:i:9\tXS:i:9"), "BWA keeps only one"),
    (HEADER + line("r/1", 99, "a") + line("r/2", 147, "a", 451), "no two mates have the same name"),
]


@pytest.mark.parametrize(("content", "words"), FAULTS, ids=[words for _, words in FAULTS])
def test_a_file_that_has_no_right_answer_is_refused_by_name(fit, content, words):
    with pytest.raises(InputError, match=words) as raised:
        fit(content)
    assert raised.value.pointer == "/input/alignments"


def test_a_small_file_is_checked_before_it_is_queued(service):
    def submitted(text):
        return service.submit(
            {"kind": "transcripts", "input": {"alignments": service.upload(text)}}, wait=100
        )

    assert submitted(PAIRS).json()["result"]["tables"]["library"]["rows"][0]["counted"] == 220
    refused = submitted(FAULTS[0][0])
    assert (refused.status_code, "aligned to a genome" in refused.text) == (422, True)


@needs("samtools")
def test_a_bam_file_cut_or_damaged_anywhere_is_refused(fit):
    whole = samtools("view", "-b", content=PAIRS.encode())
    assert counts_of(fit(whole)) == pytest.approx(BEST, abs=0.01)
    for at in (*range(20, len(whole) - 28, 97), len(whole) - 28):
        for content in whole[:at], whole[: at - 3] + whole[-28:]:
            with pytest.raises(InputError, match="truncated"):
                fit(content)


reads = st.tuples(
    st.integers(0, 3), st.integers(0, 2), st.integers(0, 3), st.integers(0, 30), st.integers(1, 9)
)


@given(st.lists(reads, min_size=1, max_size=40, unique_by=lambda each: each[:4]))
def test_mates_are_paired_as_by_trying_every_pair(rows):
    by_read, expected = defaultdict(list), Counter()
    for read, transcript, sides, start, _ in rows:
        by_read[read].append((transcript, sides, start))
    for own in by_read.values():
        mates = defaultdict(list)
        for left, right in product(own, own):
            facing = not left[1] & REVERSE and right[1] == left[1] ^ (REVERSE | SECOND)
            if left[0] == right[0] and facing and right[2] + 5 > left[2]:
                mates[left].append(right[2] + 5)
        paired = [(left[0], left[2], min(ends), True) for left, ends in mates.items()]
        expected.update(paired or [(transcript, start, start + 5, False) for transcript, _, start in own])
    records = [
        (read, each << TRANSCRIPT_SHIFT | sides, start, start + 5, score)
        for read, each, sides, start, score in rows
    ]
    placed = alignments._placed(np.array(records, ALIGNMENT))
    assert Counter(placed[["transcript", "start", "end", "paired"]].tolist()) == expected
    assert len(set(placed["fragment"])) == len(by_read)


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    if not shutil.which("samtools"):
        pytest.skip("needs samtools")
    folder = tmp_path_factory.mktemp("alignments")
    return folder, *alignments_data.simulate(7, 0.002, folder)


def test_order_and_format_change_no_number(simulated, fit, service, monkeypatch):
    folder, _, truth = simulated
    bam = (folder / "reads.bam").read_bytes()
    job = service.run("transcripts", {"alignments": folder / "reads.bam"})
    assert service.table(job, "abundance")["count"].to_numpy() == pytest.approx(counts_of(fit(bam)))
    monkeypatch.setattr(sam, "BATCH_ROWS", 30_000)
    monkeypatch.setattr(alignments, "BATCH_ROWS", 30_000)
    first = fit(bam).tables["abundance"]
    assert first["count"].sum() == pytest.approx(truth.sum())
    for command in ("sort",), ("view", "-h"):
        assert fit(samtools(*command, content=bam), threads=1).tables["abundance"].equals(first)


@needs("rsem-calculate-expression")
def test_counts_agree_with_rsems_and_are_as_near_the_truth(simulated):
    folder, _, truth = simulated
    table = lateo.fit("transcripts", {"alignments": folder / "reads.bam"}).tables["abundance"]
    ours, theirs = table["count"].to_numpy(), rsem(folder)
    assert accuracy(ours, theirs)["misplaced"] < 0.01
    assert accuracy(ours, truth)["misplaced"] < 1.05 * accuracy(theirs, truth)["misplaced"]
    trusted = table.with_columns(truth=truth).filter(pl.col("flag").is_null())
    assert trusted.select(pl.col("truth").is_between("ci_low", "ci_high").mean()).item() > 0.9


@pytest.mark.parametrize(
    "aligner", [pytest.param(bowtie2, marks=needs("bowtie2")), pytest.param(star, marks=needs("STAR"))]
)
def test_real_aligners_give_the_counts_of_the_true_alignments(simulated, aligner):
    folder, _, truth = simulated
    exact, real = (
        lateo.fit("transcripts", {"alignments": path}) for path in (folder / "reads.bam", aligner(folder))
    )
    assert real.tables["library"]["fragment_mean"].item() == pytest.approx(
        alignments_data.FRAGMENT_MEAN, abs=8
    )
    assert (
        accuracy(counts_of(real), truth)["misplaced"] < 1.2 * accuracy(counts_of(exact), truth)["misplaced"]
    )


@needs("STAR")
def test_stars_other_file_is_against_the_genome(simulated):
    if not (genomic := simulated[0] / "Aligned.out.bam").exists():
        star(simulated[0])
    with pytest.raises(InputError, match="TranscriptomeSAM"):
        lateo.fit("transcripts", {"alignments": genomic})


@needs("minimap2")
def test_long_reads_from_minimap2(simulated):
    folder, reference, _ = simulated
    truth = long_reads(np.random.default_rng(0), reference, 1000, folder)
    result = lateo.fit("transcripts", {"alignments": minimap2(folder)})
    assert result.tables["library"]["reads"].item() == "long"
    assert accuracy(counts_of(result), truth)["misplaced"] < 0.08
