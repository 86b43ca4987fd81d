"""Genotype tables, as people write them."""

import pytest

from lateo.errors import InputError, LimitError
from tests.kinds.haplotypes.twin import fit, frequencies
from tests.notices import codes

CALLS = [("AA", "CC"), ("AG", "CT"), ("GG", "TT"), ("AG", "CC"), ("AA", "CT"), ("GG", "")]
CLEAN = [{"id": f"s{row}", "x": "/".join(x), "y": "/".join(y)} for row, (x, y) in enumerate(CALLS)]


@pytest.fixture
def fit_text(tmp_path):
    def run(*lines, **options):
        (path := tmp_path / "genotypes.csv").write_text("\n".join(lines) + "\n")
        return fit(path, **options)

    return run


def rows(spell, gap, separator=","):
    return [
        separator.join([f"s{row}", *(spell(call) if call else gap for call in calls)])
        for row, calls in enumerate(CALLS)
    ]


def assert_clean(result, loci=("x", "y")):
    assert frequencies(result) == pytest.approx(frequencies(fit(CLEAN)))
    assert result.tables["loci"]["locus"].to_list() == list(loci)
    assert result.tables["phases"]["id"][0] == "s0"


@pytest.mark.parametrize(
    "header",
    [
        "id,x.a1,x.a2,y.a1,y.a2",
        "Sample ID,x_1,x_2,y_1,y_2",
        "patient,x,x,y,y",
        "id,x,x.1,y,y.1",
        "id,x allele 1,x Allele 2,y allele 1,y allele 2",
        "id,x_a,x_b,y_a,y_b",
        "id,x1,x2,y1,y2",
        "...1,x_1,x_2,y_1,y_2",
        "id,x (1),x (2),y (1),y (2)",
        "id,Allele1_x,Allele2_x,Allele1_y,Allele2_y",
        "id,A1_x,A2_x,A1_y,A2_y",
        "id,x,,y,",
        "id,x,Unnamed: 2,y,Unnamed: 4",
        "id,x...2,x...3,y...4,y...5",
        "id,x,x',y,y'",
        "id,x_hap1,x_hap2,y_hap1,y_hap2",
        "id,x_pat,x_mat,y_pat,y_mat",
        "id,x first,x second,y first,y second",
        "id,x.0,x.1,y.0,y.1",
        "id,xa,xb,ya,yb",
        "id,x I,x II,y I,y II",
        "id,x_1,x_2,y[1],y[2]",
    ],
)
def test_two_columns_a_locus(fit_text, header):
    assert_clean(fit_text(header, *rows(",".join, ",")))


@pytest.mark.parametrize("suffixes", [("", ""), ("_1", "_2"), (".1", ".2"), ("1", "2")])
def test_hla_gene_names_are_not_taken_for_allele_marks(fit_text, suffixes):
    names = [gene + suffix for gene in ("HLA-A", "HLA-B") for suffix in suffixes]
    assert_clean(fit_text(",".join(["id", *names]), *rows(",".join, ",")), ["HLA-A", "HLA-B"])


@pytest.mark.parametrize(
    ("spell", "gap"),
    [
        ("/".join, "./."),
        ("|".join, "?"),
        (" ".join, "0 0"),
        (str, "--"),
        (str, "NN"),
        (str, "00"),
        (str.lower, "NA"),
    ],
)
def test_one_column_a_locus(fit_text, spell, gap):
    assert_clean(fit_text("id,x,y", *rows(spell, gap)))
    assert_clean(fit_text("id,snp_1,snp_2", *rows(spell, gap)), ["snp_1", "snp_2"])


@pytest.mark.parametrize("gap", ["NA", "?", "****", ".", "n/a", "0"])
def test_the_usual_missing_codes(fit_text, gap):
    assert_clean(fit_text("id,x_1,x_2,y_1,y_2", *rows(",".join, f"{gap},{gap}")))


def test_columns_may_be_separated_by_spaces(fit_text):
    assert_clean(fit_text("id x_1 x_2 y_1 y_2", *rows(" ".join, "NA NA", " ")))


def test_other_columns_are_listed_and_not_taken_for_loci(fit_text):
    extra = [
        f"{row},{number % 2 + 1},{number % 2},0.12{number},-0.45{number}"
        for number, row in enumerate(rows(",".join, ","))
    ]
    result = fit_text("id,x_1,x_2,y_1,y_2,sex,smoker,PC_1,PC_2", *extra)
    assert_clean(result)
    assert "sex, smoker, PC_1, PC_2" in result.warnings[-1].message


def test_dosages(fit_text):
    lines = [f"{row},1" for row in rows(lambda call: str(call.count("G") + call.count("T")), "NA")]
    result = fit_text("id,x,y,status", *lines)
    assert frequencies(result) == pytest.approx(
        {
            name.translate(str.maketrans("ACGT", "0011")): value
            for name, value in frequencies(fit(CLEAN)).items()
        }
    )


def test_loci_are_chosen_and_ordered():
    assert set(frequencies(fit(CLEAN, loci=["Y", "x"]))) == {name[::-1] for name in frequencies(fit(CLEAN))}
    assert frequencies(fit(CLEAN, loci="x")) == pytest.approx({"A": 0.5, "G": 0.5})


def test_the_layout_decides_what_a_slash_means(fit_text):
    assert frequencies(fit_text("id,A", "1,01:01/02:01")) == {"01:01": 0.5, "02:01": 0.5}
    assert frequencies(fit_text("id,A_1,A_2", "1,02:01/01:01,03:01")) == {"01:01/02:01": 0.5, "03:01": 0.5}


def test_gl_strings_sum_over_their_genotypes(fit_text):
    result = fit_text(
        "id,GL string",
        "1,HLA-A*01:01+HLA-A*02:01|HLA-A*03:01+HLA-A*24:02^HLA-B*07:02+HLA-B*07:02",
        "2,HLA-A*01:01/HLA-A*01:02+HLA-A*02:01^HLA-B*07:02+HLA-B*07:02",
    )
    assert frequencies(result) == pytest.approx(
        {"HLA-A*01:01~HLA-B*07:02": 0.5, "HLA-A*02:01~HLA-B*07:02": 0.5}
    )
    assert result.tables["loci"]["locus"].to_list() == ["A", "B"]


def test_fields_bring_names_to_one_resolution(fit_text):
    lines = "id,A_1,A_2", "1,A*02:01:01:02/A*02:01:08,HLA-A*02:01", "2,02:01:01,A*03:01"
    assert frequencies(fit_text(*lines, fields=2)) == {"HLA-A*02:01": 0.75, "HLA-A*03:01": 0.25}
    assert "mixed_resolution" in codes(fit_text(*lines))


def test_zero_is_an_allele_or_missing_as_the_user_says(fit_text):
    lines = "id,A_1,A_2", "1,1,2", "2,0,0", "3,3,4.0"
    assert frequencies(fit_text(*lines, missing=0)) == dict.fromkeys("1234", 0.25)
    assert frequencies(fit_text(*lines, missing=[]))["0"] == pytest.approx(1 / 3)
    assert frequencies(fit_text("id,A_1,A_2", "1,0,1", "2,1,1")) == {"1": 0.75, "0": 0.25}


def test_one_doubtful_code_may_be_missing_and_another_an_allele(fit_text):
    lines = "id,x_1,x_2", "1,A,-", "2,-9,-9", "3,A,A", "4,0,N"
    assert frequencies(fit_text(*lines, missing="-9", allele_codes="-")) == {"A": 0.75, "-": 0.25}


def test_n_is_no_call_beside_insertions_and_deletions(fit_text):
    assert frequencies(fit_text("id,x,y", "1,AA,II", "2,NN,II")) == {"A~I": 1}


def test_letter_case_tells_alleles_apart_only_in_classical_notation(fit_text):
    assert frequencies(fit_text("id,x", "1,Aa", "2,AA")) == {"A": 0.75, "a": 0.25}
    assert frequencies(fit_text("id,x", "1,Ag", "2,aA")) == {"A": 0.75, "G": 0.25}


HLA = "id,A.a1,A.a2", "1,01:01,02:01"


@pytest.mark.parametrize(
    ("lines", "options", "words", "row", "column"),
    [
        ((*HLA, "2,01:01,0"), {}, "Set `missing`", 3, "A.a2"),
        ((*HLA, "2,02:XX,0"), {"missing": "02:XX"}, "'0' could be an allele", 3, "A.a2"),
        (("id,x,A", "1,A/G,01:01/02:01", "2,N/N,01:01/01:01"), {}, "'N' could be an allele", 3, "x"),
        (("id,x", *(f"{row},{'AG' if row < 12 else 'A'}" for row in range(30))), {}, "Write A as", 14, "x"),
        (("id,A_1,A_2", "1,1,3", "2,0,4"), {}, "Set `missing`", 3, "A_1"),
        ((*HLA, "2,02:ABCD,01:01"), {}, "'02:ABCD' is a typing code", 3, "A.a1"),
        ((*HLA, "2,01:01,A*XXXX"), {}, "'A*XXXX' is a typing code", 3, "A.a2"),
        ((*HLA, "2,01:01,03:01:01G"), {"fields": 2}, "group of alleles", 3, "A.a2"),
        ((*HLA, "2,01:01,02:01P"), {}, "group of alleles", 3, "A.a2"),
        ((*HLA, "2,01:01,15:01/02"), {}, "Write each in full", 3, "A.a2"),
        ((*HLA, "2,2:01,01:01"), {}, "turned into a time", 3, "A.a1"),
        ((*HLA, "2,0.1534722222222222,01:01"), {}, "turned into a time", 3, "A.a1"),
        ((*HLA, "2,01:01,0.15"), {}, "turned into a time", 3, "A.a2"),
        (("id,A_1,A_2,B_1,B_2", "1,0.0840277777777778,0.04375,7,8"), {}, "turned into a time", 2, "A_1"),
        ((*HLA, "2,01:01~08:01,01:01"), {}, "holds '~'", 3, "A.a1"),
        ((*HLA, "2,01:01"), {}, "2 cells", 3, "A.a2"),
        ((*HLA, "1,01:01,01:01"), {}, "already in row 2", 3, "id"),
        ((*HLA, ",01:01,01:01"), {}, "no id", 3, "id"),
        (("id,A.a1,A.a2,B.a1", "1,1,2,3"), {}, "1 allele column", 1, "B.a1"),
        (("id,A,A,B,C,C", "1,1,2,3,1,2"), {}, "1 allele column", 1, "B"),
        (("id,A,A,B,B,C", "1,A,G,C,T,A"), {}, "1 allele column", 1, "C"),
        (("id,B_1,B_2", "1,,"), {}, "No sample is typed at 'B'", None, None),
        (("id,x,y", "1,A/G,C/T", "2,A/G,C"), {}, "one allele here", 3, "y"),
        (("id,x", "1,A/G", "2,A/G/T"), {}, "GL string", 3, "x"),
        (("id,x,y", "1,0,1", "2,2,0.93"), {}, "not 0, 1 or 2", 3, "y"),
        (("id,x,y", "1,0,1", "2,2,-9"), {}, "not 0, 1 or 2", 3, "y"),
        (("id,x,ill", *(f"{row},{row % 3},{row % 2}" for row in range(400))), {}, "two values", None, "ill"),
        (("id,height", "1,180"), {}, "No column looks like a locus", None, None),
        (("id,x,w", "1,A/G,-1"), {"weight_column": "w"}, "A weight must be", 2, "w"),
        (("id,x,g", "1,A/G,a", "2,A/G,"), {"group_column": "g"}, "empty", 3, "g"),
        (("id,x,g", "1,A/G,a", "2,,b"), {"group_column": "g"}, "group 'b'", None, None),
        (HLA, {"group_column": "g"}, "no column 'g'", None, None),
        (HLA, {"loci": ["B"]}, "no locus 'B'", None, None),
        (HLA, {"region": "6"}, "no positions", None, None),
        (HLA, {"start": {"frequencies": {"03:01": 1}}}, "'03:01' is not a haplotype", None, None),
    ],
)
def test_a_fault_is_named_with_its_place(fit_text, lines, options, words, row, column):
    with pytest.raises(InputError) as raised:
        fit_text(*lines, **options)
    assert words in raised.value.message
    assert (raised.value.row, raised.value.column) == (row, column)


def test_a_sample_that_the_samples_table_lacks_is_named():
    with pytest.raises(InputError, match="no row for the sample 's1'"):
        fit({"genotypes": CLEAN, "samples": [{"id": "s0", "group": "a"}]})


def test_too_many_loci_are_refused():
    with pytest.raises(LimitError, match="500 loci"):
        fit([{f"rs{number}": "A/G" for number in range(501)}])
