"""HLA typings as laboratories and registries write them."""

import numpy as np
import polars as pl
import pytest

from benchmarks.haplotypes_data import overlap, registry
from lateo.errors import InputError
from tests.kinds.haplotypes import twin
from tests.kinds.haplotypes.twin import fit, frequencies
from tests.notices import codes

POOL = [("01:01", None), ("03:01", "DRB3*01:01"), ("04:01", "DRB4*01:03"), ("15:01", "DRB5*01:01")]
PAIRS = [(one, other) for one in POOL for other in POOL] * 3
TRUTH = {f"DRB1*{drb1}~{second or 'DRBX*NNNN'}": 0.25 for drb1, second in POOL}


@pytest.fixture
def write(tmp_path):
    def write(*lines, name="typings.csv"):
        (tmp_path / name).write_text("\n".join(lines) + "\n")
        return tmp_path / name

    return write


@pytest.mark.parametrize("absent", ["", "DRBX*NNNN", "NNNN", "00:00"])
def test_a_chromosome_may_lack_a_second_drb_gene(write, absent):
    rows = [f"DRB1*{a[0]},DRB1*{b[0]},{a[1] or absent},{b[1] or absent}" for a, b in PAIRS]
    assert frequencies(fit(write("DRB1_1,DRB1_2,DRB345_1,DRB345_2", *rows))) == pytest.approx(TRUTH)


def test_gl_strings_leave_absent_genes_out_and_a_gap_is_still_a_gap(write):
    def string(a, b):
        genes = "^".join(dict.fromkeys(filter(None, (a[1], b[1]))))
        return f"hla#3.50.0#DRB1*{a[0]}+DRB1*{b[0]}^{genes}".rstrip("^")

    untyped = [f"DRB1*{drb1}+DRB1*{drb1}" for drb1, _ in POOL]
    path = write("GL string", *(string(*pair) for pair in PAIRS), *untyped)
    assert frequencies(fit(path)) == pytest.approx(TRUTH, abs=1e-4)


def test_without_drb1_a_blank_second_gene_is_refused(write):
    with pytest.raises(InputError, match="gap or a chromosome without the gene"):
        fit(write("id,DRB345_1,DRB345_2", "1,DRB3*01:01,"))


def test_gl_strings_may_have_no_header_any_order_alternatives_and_a_phase(write):
    lines = "1\tB*07+B*07\tA*01+A*01", "2\tA*02+A*02?A*01+A*03\tB*08+B*08", "3\tA*02+A*02\tB*08+B*08"
    assert frequencies(fit(write(*lines))) == pytest.approx({"A*01~B*07": 1 / 3, "A*02~B*08": 2 / 3})
    phased = fit(write("id,gl", "1,A*01~B*08+A*02~B*07", "2,A*01+A*01^B*07+B*07", "3,A*02+A*02^B*08+B*08"))
    assert {*phased.tables["phases"].row(0)[2:]} == {"A*01~B*08", "A*02~B*07", 1}


def test_pypops_rows_about_the_population_are_skipped(write):
    lines = "lab\tmethod\tethnic", "L1\tSBT\tnorth", "id\ta_1\ta_2", "1\t0101\t0201", "2\t****\t****"
    assert frequencies(fit(write(*lines))) == {"0101": 0.5, "0201": 0.5}


@pytest.mark.parametrize("share", [1, 0.5])
def test_homozygotes_that_are_written_once_must_be_declared(share):
    rng = np.random.default_rng(0)
    samples = [[tuple(each)] for each in rng.choice(["01:01", "02:01", "03:01"], (600, 2)).tolist()]
    once = [[(a, "" if a == b and rng.random() < share else b)] for ((a, b),) in samples]
    with pytest.raises(InputError, match="Set `blank_allele`"):
        fit(twin.as_table(once))
    assert frequencies(fit(twin.as_table(once), blank_allele="homozygous")) == frequencies(
        fit(twin.as_table(samples))
    )
    gaps = [[(a, "" if rng.random() < 0.2 else b)] for ((a, b),) in samples]
    assert fit(twin.as_table(gaps)).fit == fit(twin.as_table(gaps), blank_allele="missing").fit


@pytest.mark.parametrize("short", ["02", "2", "02:XX", "A*02:XX", "02:AB", "02:CD", "02:01:01G"])
def test_a_short_name_or_a_code_is_its_list_of_alleles(write, short):
    dictionary = write(
        "LAST UPDATED: 01/01/25",
        "*\tCODE\tSUBTYPE",
        "\tAB\t01/02",
        "*\tCD\t02:01/02:02",
        "# as in IMGT's list",
        "A*;02:01:01:01/02:02:07;02:01:01G",
        "B*;02:01:01:01/02:99;02:01:01G",
        name="codes.txt",
    )
    rows = "id,A_1,A_2", "1,A*02:01,A*02:01", "2,A*02:02,A*01:01", "3,A*02:01,A*01:01"
    coded = fit({"genotypes": write(*rows, f"4,{short},A*01:01"), "codes": dictionary}, fields=2)
    assert frequencies(coded) == pytest.approx(
        {"A*02:01": 15 / 32, "A*01:01": 3 / 8, "A*02:02": 5 / 32}, abs=1e-4
    )


def test_a_stray_subtype_does_not_name_a_whole_family(write):
    rows = [f"{row},02,01:01" for row in range(19)]
    result = fit(write("id,A_1,A_2", *rows, "x,02:05,01"))
    assert frequencies(result) == {"01:01": 0.5, "02": 0.5}
    assert {"fields_cut", "mixed_resolution"} <= codes(result)


def test_a_dictionary_must_be_one(write):
    with pytest.raises(InputError, match="No line is an NMDP code"):
        fit({"genotypes": write("id,A_1,A_2", "1,01:01,02:AB"), "codes": write("hello", name="codes.txt")})


def test_sums_over_sets_give_the_likelihood_and_posteriors_of_the_definition(monkeypatch):
    monkeypatch.setattr("lateo.kinds.haplotypes.patterns._FEW_FROM_LISTS", 0)
    monkeypatch.setattr("lateo.kinds.haplotypes.patterns._PAIRS_A_ROW", 0)
    rng = np.random.default_rng(1)
    pool, texts = (
        rng.choice(list("12345"), (12, 3)),
        {"1": "1/2", "2": "1/2/3", "3": "3/4", "4": "", "5": "1/5"},
    )
    samples = [
        [
            [texts[each] if rng.random() < 0.25 else each for each in call]
            for call in pool[rng.choice(12, 2)].T.tolist()
        ]
        for _ in range(120)
    ]
    result = fit(twin.as_table(samples), smooth_phases=False, blank_allele="missing", bootstraps=3)
    estimates = frequencies(result)
    assert result.history[0].stages[0].name == "1 loci"
    assert result.fit.log_likelihood == pytest.approx(twin.log_likelihood(samples, estimates), abs=1e-4)
    assert twin.em_step(samples, estimates) == pytest.approx(estimates, abs=1e-5)
    places = {name: place for place, name in enumerate(estimates)}
    for _, sample, one, other, posterior in result.tables["phases"].rows():
        chances = twin.joint(samples[int(sample) - 1], estimates)
        expected = chances[places[one], places[other]] * (1 + (one != other)) / chances.sum()
        assert posterior == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("method", ["em", "mcem"])
def test_a_registrys_mixed_typings_give_its_haplotypes_and_no_padding(method):
    table, truth = registry(2500, pool=400)
    table = table.with_columns(weight=(pl.int_range(table.height) > 20).cast(int))
    result = fit(table, method=method, restarts=1, weight_column="weight")
    assert overlap(result.tables["frequencies"], truth) > 0.94
    assert result.tables["frequencies"].height < 1.25 * len(truth)
    assert result.tables["linkage"]["lod"].min() > 10
    assert result.tables["phases"].filter(id="0")["posterior"].sum() == pytest.approx(1, abs=1e-3)
    assert "mixed_resolution" in codes(result)
