import gzip
from collections import defaultdict
from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lateo
from benchmarks.transcripts_data import simulate
from lateo.errors import Cancelled, InputError, LimitError
from lateo.kinds.transcripts import lines, spill
from lateo.kinds.transcripts.schema import LIMITS
from tests.kinds.transcripts.twins import Dense, counts_of
from tests.notices import codes

NAMES = ["A.1|G1|", "B.2", "C"]
LENGTHS = "transcript_id\tlength\teffective_length\nA.1|G1|\t1199\t1000\nB.2\t699\t500\nC\t999\t800\n"
HEAD = "3\n4\nA.1|G1|\nB.2\nC\n"
SALMON = {"classes": HEAD + "1\t0\t6\n2\t0\t1\t9\n2\t1\t2\t4\n1\t2\t3\n", "lengths": LENGTHS}
WEIGHTED = HEAD + "1\t0\t1\t6\n2\t0\t1\t0.25\t0.5\t9\n2\t1\t2\t0.8\t0.5\t4\n1\t2\t1\t3\n"
KALLISTO = {
    "classes": "0\t0,1\n1\t0\n2\t1\n3\t2\n4\t1,2\n",
    "counts": "0\t9\n1\t6\n3\t3\n4\t4\n",
    "names": "A.1|G1|\nB.2\nC\n",
    "lengths": LENGTHS,
}
BANNER = "%%MatrixMarket matrix coordinate real general\n%\n"
MARKET = BANNER + "1 5 4\n1 1 9\n1 2 6\n1 4 3\n1 5 4\n"
PROBLEM = Dense(
    np.array([[1, 0, 0], [1, 1, 0], [0, 1, 1], [0, 0, 1]]) / [1000, 500, 800], np.array([6.0, 9, 4, 3])
)
ROWS = [
    f"r{read}\t{NAMES[member]}\n"
    for read, row in enumerate(np.repeat(PROBLEM.weights, [6, 9, 4, 3], axis=0))
    for member in np.flatnonzero(row)
]
READS = {"assignments": "read_id\ttranscript_id\n" + "".join(ROWS), "lengths": LENGTHS}
BEST = PROBLEM.em(5000)


def fit_texts(folder, texts, **options):
    for key, text in texts.items():
        (folder / f"{key}.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    return lateo.fit("transcripts", {key: folder / f"{key}.txt" for key in texts}, **options)


@pytest.fixture
def fit(tmp_path):
    return partial(fit_texts, tmp_path)


def changed(texts, key, old, new):
    assert old in texts[key]
    return texts | {key: texts[key].replace(old, new, 1)}


SAME = {
    "salmon": SALMON,
    "weights, not divided by length again": SALMON | {"classes": WEIGHTED},
    "lengths after the classes": {"classes": SALMON["classes"] + "C\t800\nA.1|G1|\t1000\nB.2\t500\n"},
    "gzip": SALMON | {"classes": gzip.compress(SALMON["classes"].encode())},
    "windows": {key: "\ufeff" + text.replace("\n", "\r\n") for key, text in KALLISTO.items()},
    "spaces and empty lines": SALMON
    | {"classes": SALMON["classes"].replace("\t", "  ").replace("\n", " \n\n")},
    "a class on two lines": changed(changed(SALMON, "classes", "4", "5"), "classes", "0\t6", "0\t2\n1\t0\t4"),
    "an id twice in a class": changed(SALMON, "classes", "2\t0\t1\t9", "3\t1\t0\t1\t9"),
    "saved from a spreadsheet": SALMON
    | {"classes": SALMON["classes"].replace(HEAD, HEAD.replace("\n", ",,,\n")).replace("\t", ",")},
    "kallisto": KALLISTO,
    "names quoted by R": KALLISTO | {"names": "".join(f'"{name}"\n' for name in NAMES)},
    "classes out of order": KALLISTO | {"classes": "4\t2,1\n0\t0,1\n3\t2\n1\t0\n2\t1\n"},
    "trailing tabs": KALLISTO | {"counts": KALLISTO["counts"].replace("\n", "\t\n")},
    "matrix market": KALLISTO | {"counts": MARKET},
    "reads": READS,
    "reads backwards": READS
    | {"assignments": "Read ID;Transcript\n" + "".join(ROWS[::-1]).replace("\t", ";")},
    "repeated rows": READS | {"assignments": READS["assignments"] + "".join(ROWS[5:20])},
}


@pytest.mark.parametrize("texts", SAME.values(), ids=SAME)
def test_every_layout_gives_the_same_answer(fit, texts):
    table = fit(texts).tables["abundance"]
    assert table["transcript_id"].to_list() == NAMES
    assert table["count"].to_numpy() == pytest.approx(BEST, abs=1e-3)
    molecules = BEST / [1000, 500, 800]
    assert table["tpm"].to_numpy() == pytest.approx(1e6 * molecules / molecules.sum(), rel=1e-3)


WEIGHED = "read_id,transcript_id,weight\nr1,C,1\n"
GENES = "transcript_id,gene_id\nA.1|G1|,g\nB.2,g\n"
# The input, the file and row at fault, and words of the message.
FAULTS = [
    (changed(SALMON, "classes", "1\t2\t4", "1\t3\t4"), "classes", 8, "out of range"),
    (changed(SALMON, "classes", "1\t2\t4", "-1\t2\t4"), "classes", 8, "out of range"),
    (changed(SALMON, "classes", "1\t2\t3\n", ""), "classes", 8, "truncated"),
    (changed(SALMON, "classes", "1\t2\t3\n", "1\t2"), "classes", 9, "cut short"),
    (SALMON | {"classes": "3\n4\nA.1|G1|\n"}, "classes", 3, "truncated"),
    (SALMON | {"classes": gzip.compress(SALMON["classes"].encode())[:-9]}, "classes", None, "truncated"),
    (changed(SALMON, "classes", "4", "3"), "classes", 9, "says it has 3 classes"),
    (changed(SALMON, "classes", "\t9", "\tnan"), "classes", 7, "'nan' is not a number"),
    (changed(SALMON, "classes", "\t9", "\tnine"), "classes", 7, "'nine' is not a number"),
    (changed(SALMON, "classes", "\t9", "\t-9"), "classes", 7, "count of reads"),
    (changed(SALMON, "classes", "\t9", "\t9e-300"), "classes", 7, "count of reads"),
    (changed(SALMON, "classes", "B.2", "C"), "classes", 5, "also in row 4"),
    (SALMON | {"classes": "1\n1\nC\n1\t0\t0\n"}, "classes", 4, "no reads"),
    (SALMON | {"classes": WEIGHTED.replace("0.25\t0.5", "0\t0")}, "classes", 7, "Every weight is zero"),
    (SALMON | {"classes": WEIGHTED.replace("0.25", "-0.25")}, "classes", 7, "negative"),
    (SALMON | {"classes": KALLISTO["classes"]}, "classes", 1, "give `counts` and `names`"),
    ({"classes": SALMON["classes"]}, "classes", 6, "need `lengths`"),
    ({"classes": SALMON["classes"] + "C\t800\nB.2\t500\n"}, "classes", 3, "has no length"),
    ({"classes": SALMON["classes"] + "C\t800\nB.2\t0\n"}, "classes", 11, "positive"),
    (changed(SALMON, "lengths", "B.2", "D.2"), "classes", 4, "'B.2' has no length in lengths.txt"),
    (changed(SALMON, "lengths", "699", "0"), "lengths", 3, "positive"),
    (changed(SALMON, "lengths", "699", "-699"), "lengths", 3, "positive"),
    (changed(SALMON, "lengths", "1199", "1.199"), "lengths", 2, "thousands"),
    (changed(SALMON, "lengths", "500", ""), "lengths", 3, "missing"),
    (changed(SALMON, "lengths", "B.2", "C"), "lengths", 4, "also in row 3"),
    (SALMON | {"genes": "transcript_id,gene_id\nD,g\nE,g\n"}, "genes", 2, "No name in this gene map"),
    (SALMON | {"genes": GENES.replace("gene_id", "biotype")}, "genes", None, "no column 'gene_id'"),
    (SALMON | {"genes": GENES + "B.2,h\n"}, "genes", 4, "another gene in row 3"),
    (changed(KALLISTO, "classes", "1,2", "1,3"), "classes", 5, "out of range"),
    (changed(KALLISTO, "classes", "2\t1", "1\t1"), "classes", 3, "no gap or repeat"),
    (changed(KALLISTO, "classes", "4\t1,2\n", ""), "counts", 4, "not among the 4 in classes.txt"),
    (changed(KALLISTO, "counts", "3\t3", "1\t3"), "counts", 3, "already has a count"),
    (changed(KALLISTO, "counts", "\t6", "\t1.600"), "counts", 2, "thousands"),
    (SALMON | {"classes": ""}, "classes", None, "empty"),
    (changed(KALLISTO, "names", "B.2", "C"), "names", 3, "also in row 2"),
    (KALLISTO | {"counts": "0\t0\n"}, "counts", 1, "no reads"),
    (KALLISTO | {"counts": MARKET.replace("1 5 4", "1 6 4", 1)}, "counts", 3, "6 classes"),
    (KALLISTO | {"counts": MARKET.removesuffix("1 5 4\n")}, "counts", 6, "truncated"),
    (KALLISTO | {"counts": MARKET.replace("1 1 9", "1 0 9")}, "counts", 4, "not among"),
    (KALLISTO | {"counts": MARKET.replace("1 1 9", "2 1 9")}, "counts", 4, "out of range"),
    (KALLISTO | {"samples": "liver\nlung\n"}, "samples", 2, "counts.txt has 1"),
    ({"assignments": READS["assignments"]}, "assignments", None, "need `lengths`"),
    (changed(READS, "assignments", "r2\tA.1|G1|", "r2\tD"), "assignments", 4, "'D' has no length"),
    (changed(READS, "assignments", "r2\t", "\t"), "assignments", 4, "empty"),
    (READS | {"assignments": "read_id\ttranscript_id\n"}, "assignments", None, "no rows"),
    (READS | {"assignments": WEIGHED + "r2,C,0\nr2,B.2,0\n"}, "assignments", 3, "Every weight"),
    (READS | {"assignments": WEIGHED + "r2,C,-1\n"}, "assignments", 3, "negative"),
]


@pytest.mark.parametrize(
    ("texts", "key", "row", "words"), FAULTS, ids=[f"{each[1]}: {each[3]}" for each in FAULTS]
)
def test_a_fault_is_named_with_its_file_and_line(fit, texts, key, row, words):
    with pytest.raises(InputError) as raised:
        fit(texts)
    assert (raised.value.pointer, raised.value.row) == (f"/input/{key}", row)
    assert raised.value.message.startswith(f"{key}.txt")
    assert words in raised.value.message


@pytest.mark.parametrize(
    ("texts", "options", "words"),
    [
        (SALMON | READS, {}, "either"),
        (READS | {"names": "C\n"}, {}, "all of"),
        (SALMON, {"prior": {"concentration": 1}}, "needs `method: vb`"),
        (SALMON, {"start": {"counts": {"C": 1}}}, "every transcript"),
        (
            SALMON | {"lengths": "name,length\nC,800\nB.2,500\nA.1|G1|,1000\n"},
            {},
            "no column `effective_length`",
        ),
    ],
)
def test_a_request_that_makes_no_sense_is_refused(fit, texts, options, words):
    with pytest.raises(InputError, match=words):
        fit(texts, **options)


@pytest.mark.parametrize("texts", [SALMON, KALLISTO, READS])
@pytest.mark.parametrize(
    "limit", ["transcripts", "class_members", "samples_times_transcripts", "bootstrap_counts"]
)
def test_limits(fit, monkeypatch, texts, limit):
    monkeypatch.setitem(LIMITS, limit, 2)
    with pytest.raises(LimitError):
        fit(texts, bootstraps=2, sparse=False)


def test_counts_may_be_fractions(fit):
    assert counts_of(fit(changed(KALLISTO, "counts", "\t6", "\t6.5"))).sum() == pytest.approx(22.5)


def test_without_lengths(fit):
    uncorrected = Dense(np.sign(PROBLEM.weights), PROBLEM.reads).em(5000)
    for texts in ({"classes": SALMON["classes"]}, {"assignments": READS["assignments"]}, KALLISTO):
        table = fit(texts, length_correction=False).tables["abundance"]
        assert table["count"].to_numpy() == pytest.approx(uncorrected, abs=1e-3)
        assert table["tpm"].to_numpy() == pytest.approx(1e6 * table["count"].to_numpy() / 22)
    weighted = fit({"classes": WEIGHTED, "genes": GENES})
    assert counts_of(weighted) == pytest.approx(BEST, abs=1e-3)
    assert weighted.tables["abundance"]["tpm"].count() == weighted.tables["genes"]["tpm"].count() == 0
    assert "no_lengths" in codes(weighted)


@pytest.mark.parametrize(
    ("texts", "code"),
    [
        (SAME["repeated rows"], "repeated_rows"),
        (SALMON | {"classes": SALMON["classes"].rstrip()}, "unfinished_line"),
        (SALMON | {"lengths": LENGTHS + "D\t5\t5\n"}, "unused_lengths"),
        (SALMON | {"genes": GENES}, "transcripts_without_gene"),
    ],
)
def test_what_the_reader_decided_is_told(fit, texts, code):
    result = fit(texts)
    assert codes(result) == {code}
    assert counts_of(result) == pytest.approx(BEST, abs=1e-3)


@pytest.mark.parametrize("genes", [GENES, "B.2\tg\tHOX\nZ\tz\tHOX\nA.1|G1|\tg\tHOX\nB.2\tg\tHOX\n"])
def test_gene_maps_with_and_without_a_header(fit, genes):
    table = fit(SALMON | {"genes": genes}).tables["genes"]
    assert table.select("gene_id", "transcripts").rows() == [("g", 2), ("C", 1)]
    assert table["count"].to_list() == pytest.approx([BEST[:2].sum(), BEST[2]], abs=1e-3)


@pytest.mark.parametrize(
    "counts",
    [
        BANNER + "2 5 6\n2 3 7\n1 1 9\n1 2 6\n1 4 3\n1 5 4\n2 4 1\n",
        "0\t0\t9\n1\t0\t6\n2\t1\t7\n3\t0\t3\n4\t0\t4\n3\t1\t1\n",
    ],
)
def test_several_samples(fit, counts):
    result = fit(KALLISTO | {"counts": counts, "samples": "liver\nlung\n"})
    assert result.tables["abundance"]["sample"].to_list() == ["liver"] * 3 + ["lung"] * 3
    assert counts_of(result) == pytest.approx([*BEST, 0, 7, 1], abs=1e-3)
    assert result.tables["fits"].select("sample", "reads").rows() == [("liver", 22), ("lung", 8)]
    assert [history.fit for history in result.history] == [1, 2]


rows = st.tuples(
    st.sampled_from("xy"), st.integers(0, 9), st.integers(0, 2), st.sampled_from([0.1, 0.5, 1.0])
)


@given(st.lists(rows, min_size=1, max_size=60), st.randoms())
def test_weighted_reads_in_any_order(rows, random):
    """A repeated row counts once, two alignments to one transcript add up, and samples may reuse read ids."""
    lengths = [{"transcript_id": f"t{each}", "effective_length": 100 * (each + 1)} for each in range(3)]

    def fitted(rows):
        records = [{"sample": s, "read_id": r, "transcript_id": f"t{t}", "weight": w} for s, r, t, w in rows]
        return lateo.fit("transcripts", {"assignments": records, "lengths": lengths})

    result, by_sample = fitted(rows), defaultdict(lambda: defaultdict(lambda: np.zeros(3)))
    for sample, read, transcript, weight in set(rows):
        by_sample[sample][read][transcript] += weight / lengths[transcript]["effective_length"]
    assert result.tables["fits"]["sample"].to_list() == sorted(by_sample)
    for fit, counts in zip(result.tables["fits"].to_dicts(), counts_of(result).reshape(-1, 3), strict=True):
        reads = list(by_sample[fit["sample"]].values())
        assert fit["reads"] == len(reads)
        assert fit["log_likelihood"] == pytest.approx(
            Dense(np.array(reads), np.ones(len(reads))).log_likelihood(counts), abs=1e-6
        )
    assert fitted(random.sample(rows, len(rows))).tables["abundance"].equals(result.tables["abundance"])


def test_large_inputs_are_read_in_pieces_with_progress(tmp_path, monkeypatch):
    monkeypatch.setattr(spill, "_HELD_IN_MEMORY", 1000)
    monkeypatch.setattr(lines, "BLOCK_CHARACTERS", 1000)
    monkeypatch.setattr("lateo.em.runner._REPORT_EVERY_SECONDS", 0)
    simulation, seen = simulate(4, 0.005, 2), []
    table = simulation.as_read_table(tmp_path, np.random.default_rng(0))
    from_reads = lateo.fit("transcripts", table, progress=seen.append)
    assert len({each.done for each in seen if each.activity == "reading"} - {None}) >= 3
    for result in from_reads, lateo.fit("transcripts", simulation.for_kallisto(tmp_path)):
        value = simulation.reads @ np.log(simulation.weights @ counts_of(result) / simulation.reads.sum())
        assert (value, result.fit.log_likelihood) == pytest.approx(
            [from_reads.fit.log_likelihood] * 2, abs=1e-4, rel=0
        )

    unnamed = {"assignments": pl.read_csv(table["assignments"], separator="\t")}
    names = lateo.fit("transcripts", unnamed, length_correction=False).tables["abundance"]["transcript_id"]
    assert names.to_list() == [simulation.names[each] for each in np.unique(simulation.weights.indices)]

    def cancel(progress):
        if progress.activity == "collapsing reads":
            raise Cancelled

    with pytest.raises(Cancelled):
        lateo.fit("transcripts", table, progress=cancel)
