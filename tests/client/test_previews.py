import json

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import lateo
from lateo.kinds import all_kinds
from tests.client.commands import CLARKE, EXAMPLES, run

VCF = (
    "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ta\tb\n"
    "1\t10\trs1\tA\tG\t.\t.\t.\tGT\t0/1\t1/1\n1\t20\trs2\tC\tT\t.\t.\t.\tGT\t0/0\t0/1\n"
)


def roles(preview):
    return {each.column: each.role for each in preview.columns}


def saved(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize(
    ("file", "kind", "input"),
    [
        ("abo/clarke_1959.csv", "abo", "counts"),
        ("lims/donors.csv", "abo", "counts"),
        ("association/study.csv", "association", "genotypes"),
        ("cnv/tumour.csv", "cnv", "bins"),
        ("association/trios.csv", "association", "genotypes"),
        ("haplotypes/genotypes.csv", "association", "genotypes"),
        ("hmm/bursts.csv", "hmm", "data"),
        ("mixture/cells.csv", "mixture", "data"),
        ("transcripts/eq_classes.txt", "transcripts", "classes"),
    ],
)
def test_the_likeliest_kind_of_each_example(file, kind, input):
    preview = lateo.preview(EXAMPLES / file)
    assert (preview.kinds[0], preview.kind, preview.inputs[kind]) == (kind, kind, input)
    assert preview.problem is None and preview.whole and preview.rows


@pytest.mark.parametrize("kind", all_kinds().values(), ids=all_kinds())
def test_every_kind_suits_its_own_example(kind):
    preview = lateo.preview(kind.example["input"], kind.name, **kind.example.get("options", {}))
    assert preview.problem is None and kind.name in preview.kinds
    assert {each.option for each in preview.roles} <= kind.options.model_fields.keys()


def test_the_roles_are_those_of_the_fit():
    fitted = lateo.fit("mixture", EXAMPLES / "mixture/cells.csv", components=1).tables["columns"]
    assert roles(lateo.preview(EXAMPLES / "mixture/cells.csv")) == dict(fitted["column", "role"].rows())


def test_a_role_follows_the_option_that_is_said_to_set_it():
    file = EXAMPLES / "lims/donors.csv"
    before = lateo.preview(file)
    [option] = [each.option for each in before.roles if each.role == "group"]
    assert (roles(before)["region"], roles(lateo.preview(file, **{option: "region"}))["region"]) == (
        "unused",
        "group",
    )
    two = lateo.preview(EXAMPLES / "haplotypes/genotypes.csv", "haplotypes", loci=["snp1", "snp3"])
    assert [each.value for each in two.columns if each.role == "locus"] == ["snp1", "snp1", "snp3", "snp3"]


def test_a_sorted_sample_is_no_series_and_one_column_of_dosages_no_genotypes():
    rng = np.random.default_rng(0)
    values = np.repeat([0, 5, 10], 2000)[:, None] + rng.normal(size=(6000, 3))
    table = pl.DataFrame(values).with_columns(grade=rng.integers(0, 3, 6000))
    assert lateo.preview(table).kind == "mixture"


def test_a_file_with_a_slip_keeps_its_kind_and_says_where_the_slip_is(tmp_path):
    preview = lateo.preview(saved(tmp_path, "a.csv", "blood_group,count\nA,10\nB,5\nQ,1\nO,20\nAB,2\n"))
    assert (preview.kind, preview.problem.errors[0].row) == ("abo", 4)
    preview = lateo.preview(saved(tmp_path, "b.csv", "x\n1.5\n2.5\nabout 3\n4.5\n0.1\n"))
    assert (preview.kind, preview.problem.errors[0].row) == ("mixture", 4)


def test_a_format_of_its_own_is_no_table(tmp_path):
    preview = lateo.preview(saved(tmp_path, "a.vcf", VCF))
    assert preview.kind == "haplotypes" and not {"mixture", "cnv"} & {*preview.kinds}
    assert (preview.columns, preview.rows[0]) == ([], ["##fileformat=VCFv4.2"])
    ped = saved(tmp_path, "a.ped", "f a 0 0 1 1 A G C C\nf b 0 0 2 1 G G C T\n")
    alone = lateo.preview(ped)
    assert (alone.kind, alone.problem.errors[0].pointer) == ("haplotypes", "/input/map")
    both = lateo.preview({"input": ped, "map": saved(tmp_path, "a.map", "1 rs1 0 10\n1 rs2 0 20\n")})
    assert (both.kind, both.problem) == ("haplotypes", None)


def test_only_the_start_of_a_large_file_is_read(tmp_path):
    rows = "".join(f"{a:.3f},{b:.3f}\n" for a, b in np.random.default_rng(0).normal(size=(1000, 2)))
    preview = lateo.preview(saved(tmp_path, "a.csv", f"a,b\n1.500,2.0\n{rows * 1200}1,2,3,4\n"))
    assert (preview.whole, preview.problem, preview.rows[0]) == (False, None, ["1.500", "2.0"])


@pytest.mark.parametrize("is_text", [False, True])
def test_a_wide_table_is_cut_but_for_the_columns_that_are_named(is_text, tmp_path):
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(200, 1300))).with_columns(
        column_1050=np.arange(200) // 150
    )
    given = saved(tmp_path, "a.csv", table.write_csv(float_precision=2)) if is_text else table
    preview = lateo.preview(given, "mixture", columns=["column_7", "column_1050", "column_1051"])
    assert (preview.whole, preview.problem, len(preview.columns)) == (False, None, 1102)
    assert [*roles(preview).values()].count("measurement") == 3


def test_the_service_lists_worksheets_and_keeps_nothing(client, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        for name in "North", "South":
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, CLARKE)
            sheet.write_row(1, 0, CLARKE.values())
    files = len(list(client.files()))
    undecided = client.preview(tmp_path / "book.xlsx")
    assert undecided.sheets == ["North", "South"] and "several worksheets" in undecided.problem.detail
    south = client.preview({"file": tmp_path / "book.xlsx", "sheet": "South"})
    assert (south.kind, south.sheet, south.rows) == ("abo", "South", [["186", "38", "13", "284"]])
    assert len(list(client.files())) == files


def test_the_service_takes_a_jobs_request_with_or_without_its_kind(service, client):
    file = {"file": client.upload(EXAMPLES / "mixture/cells.csv").id}
    for input in file, {"data": file}:
        assert service.http.post("/v1/previews", json={"input": input}).json()["kinds"][0] == "mixture"
    refused = service.http.post("/v1/previews", json={"kind": "cnv", "input": {"bins": file}}).json()
    assert refused["kinds"][0] == "mixture" and "chromosome" in refused["problem"]["detail"]
    for wrong in {"input": {"file": "none"}}, {"kind": "none", "input": file}, {"input": {}}:
        assert service.http.post("/v1/previews", json=wrong).status_code == 422


def test_the_command_prints_roles_or_json(service):
    file = EXAMPLES / "mixture/cells.csv"
    assert "It suits: mixture (as data)" in run(service, "preview", file).stdout
    found = json.loads(run(service, "preview", file, "-o", "columns=cd4,cd8", "--json").stdout)
    assert [each["role"] for each in found["columns"]] == ["id", "measurement", "measurement", "unused"]
    assert "refused" in run(service, "preview", file, "--kind", "cnv", expect=2).stdout


def test_the_command_takes_further_inputs_as_a_fit_does(service, tmp_path):
    ped = saved(tmp_path, "a.ped", "f a 0 0 1 1 A G C C\nf b 0 0 2 1 G G C T\n")
    (tmp_path / "a.map").write_text("1 rs1 0 10\n1 rs2 0 20\n", "utf-16")
    given = json.dumps({"file": str(tmp_path / "a.map"), "encoding": "utf-16"})
    assert "It suits: haplotypes" in run(service, "preview", ped, "-i", f"map={given}").stdout


@pytest.mark.parametrize("measurements", [2, 3])
@pytest.mark.parametrize(
    "labels",
    ["A B C", "A B AB O", "CA NY TX", "03/2020 11/2020 01/2021", "120/80 135/90", "2020-01-05 2021-03-09"],
)
def test_labels_and_dates_beside_measurements_are_no_loci(labels, measurements):
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        rng.normal(size=(200, measurements)).round(2), [f"m{n}" for n in range(measurements)]
    )
    table = table.with_columns(other=rng.choice(labels.split(), 200))
    for each in table, table.with_row_index("id"):
        assert lateo.preview(each).kind in ("mixture", "abo" if "O" in labels else "mixture")


def test_genotypes_beside_measurements_or_without_a_trait_are_still_genotypes():
    table = pl.read_csv(EXAMPLES / "association/study.csv").select("id", "status", "snp1", "snp2")
    measured = pl.DataFrame(np.random.default_rng(0).normal(size=(len(table), 5)))
    assert lateo.preview(table.hstack(measured)).kind == "association"
    assert lateo.preview(table.drop("status")).kind == "haplotypes"
    assert (
        lateo.preview(table.drop("status").with_columns(village=np.arange(len(table)) % 2)).kind
        == "haplotypes"
    )


def test_a_rare_class_that_is_listed_together_makes_no_series():
    for seed in range(5):
        values = np.repeat([0, 10], [288, 12])[:, None] + np.random.default_rng(seed).normal(size=(300, 10))
        assert lateo.preview(values).kind == "mixture"


def test_log_ratios_by_variant_are_no_genotypes():
    rows = [{"SNP Name": f"rs{at}", "Chr": 1, "Position": at, "Log R Ratio": -at / 7} for at in range(1, 30)]
    assert "measurements, not genotypes" in lateo.preview(rows, "haplotypes").problem.detail
