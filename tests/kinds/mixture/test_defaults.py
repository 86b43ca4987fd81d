"""The groups that are found in tables as labs have them."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import lateo
from tests.kinds.mixture.fits import agreement, estimates, fit, two_groups
from tests.kinds.mixture.twin import separated


def distribution(result):
    return result.tables["models"].filter("chosen")["distribution"][0]


def test_few_rows_in_many_columns(rng):
    group = np.repeat(range(3), 40)
    assert agreement(fit(rng.normal(0, 1.6, (3, 12))[group] + rng.normal(size=(120, 12))), group) > 0.9


@pytest.mark.parametrize("components", [None, 2])
def test_twelve_distant_rows_are_a_cluster(rng, components):
    rare = np.arange(250) < 12
    assert agreement(fit(rng.normal(size=(250, 7)) + 10 * rare[:, None], components=components), rare) == 1


@pytest.mark.parametrize("outlier", [-40, 3000, 1e7])
def test_an_outlier_is_noise(rng, outlier):
    table = two_groups(rng, columns=1)[1]
    table["m0"][10] = outlier
    result = fit(table)
    assert result.tables["assignments"].filter(component=0)["row"].to_list() == [11]
    assert estimates(result, "mean") + estimates(result, "covariance") == pytest.approx([0, 5, 1, 1], abs=0.3)
    assert "1 row as noise" in result.headline


def test_heavy_tails_are_not_more_clusters(rng):
    group = rng.integers(2, size=700)
    result = fit(rng.normal(size=(700, 3)) / np.sqrt(rng.chisquare(3, (700, 1)) / 3) + 6 * group[:, None])
    assert (distribution(result), len(estimates(result, "weight"))) == ("student_t", 2)
    assert estimates(result, "degrees_of_freedom")[0] == pytest.approx(3, abs=0.8)


def test_extra_zeros_are_a_component(rng):
    result = fit({"eggs": rng.poisson(4, 700) * (rng.random(700) < 0.6)})
    assert estimates(result, "weight") + estimates(result, "rate") == pytest.approx([0.4, 0.6, 4], rel=0.12)
    assert "point mass at exactly 0" in result.headline


def test_exact_repeats_are_a_component(rng):
    group = rng.choice(3, 500, p=[0.3, 0.4, 0.3])
    result = fit({"level": np.where(group, rng.normal(4 * group + 1, 0.7), 0).round(3)})
    assert estimates(result, "mean") == pytest.approx([0, 5, 9], abs=0.2)
    assert agreement(result, group) > 0.97


@pytest.mark.parametrize("layout", ["numbers", "words", "frequencies"])
def test_diagnostic_tests_with_no_gold_standard(rng, layout):
    sensitivities, specificities = np.array([0.9, 0.8, 0.85, 0.7]), np.array([0.95, 0.9, 0.98, 0.85])
    ill = rng.random((2000, 1)) < 0.3
    tests = pl.DataFrame(
        (rng.random((2000, 4)) < np.where(ill, sensitivities, 1 - specificities)).astype(int)
    )
    positive = "pos" if layout == "words" else "1"
    if layout == "words":
        tests = tests.select(pl.all().replace_strict({0: "neg", 1: "pos"}))
    elif layout == "frequencies":
        tests = tests.group_by(tests.columns, maintain_order=True).len("Count")
    result = fit(tests)
    assert estimates(result, "weight") == pytest.approx([0.3, 0.7], abs=0.04)
    assert estimates(result, "probability", column_2=positive) == pytest.approx(
        [*sensitivities, *1 - specificities], abs=0.06
    )
    assert "2 latent classes" in result.headline
    assert result.fit.model_check == "passed"


def test_more_than_nine_clusters_are_found():
    rng, centres = np.random.default_rng(0), 10.0 * np.array(list(np.ndindex(4, 3)))
    values = rng.normal(centres.repeat(25, axis=0))
    result = fit(values, restarts=12)
    assert agreement(result, np.repeat(range(12), 25)) == 1
    assert lateo.fit("mixture", values, **result.provenance.options).fit == result.fit


def test_a_large_table_is_searched_stepwise_with_any_threads():
    rng = np.random.default_rng(0)
    group = rng.integers(5, size=30_000)
    values = rng.normal(0, 3, (5, 5))[group] + rng.normal(size=(30_000, 5)) * [1, 2, 1, 0.5, 1]
    one, two = (lateo.fit("mixture", values, threads=threads) for threads in (1, 2))
    assert one.tables["models"].filter("chosen").row(0)[:3] == (5, "tied_diag", "gaussian")
    assert one.tables["models"].height < 50
    assert not one.warnings
    assert_frame_equal(one.tables["models"], two.tables["models"], check_exact=True)


@pytest.mark.parametrize("table", ["limits", "classes"])
def test_through_the_service(service, tmp_path, rng, table):
    group, columns = two_groups(rng, 200, columns=1)
    if table == "limits":
        columns["m0"] = ["<0" if each < 0 else str(each) for each in columns["m0"].tolist()]
    else:
        columns = {
            f"test {n}": np.where(rng.random(200) < 0.1 + 0.8 * group, "=pos", "<b>") for n in range(4)
        }
    pl.DataFrame(columns).write_csv(path := tmp_path / "rows.csv")
    job = service.run("mixture", {"data": path})
    assert job["result"]["fit"] == lateo.fit("mixture", path).fit.model_dump()
    assert "Residuals" in service.http.get(f"/v1/jobs/{job['id']}/report").text
    assert (
        service.run("mixture", {"data": path}, model_from=job["id"])["result"]["fit"]["model_check"]
        == "passed"
    )


def test_overdispersed_counts_are_not_first_imitated_by_many_poissons(rng):
    means = np.where(rng.random((300, 1)) < 0.4, 7, 1) * np.ones(3)
    models = lateo.fit("mixture", rng.negative_binomial(3, 3 / (3 + means)), uncertainty="none").tables[
        "models"
    ]
    assert models.filter("chosen").select("components", "distribution").row(0) == (2, "negative_binomial")
    assert models["components"].max() <= 5


@pytest.mark.parametrize(("rows", "columns", "groups"), [(20, 1, 1), (50, 1, 1), (30, 6, 1), (30, 3, 2)])
def test_a_small_table_has_no_chance_clusters_and_is_not_mostly_noise(rng, rows, columns, groups):
    for _ in range(3):
        result = lateo.fit("mixture", separated(rng, rows, columns, groups, apart=7))
        found = set(result.tables["assignments"]["component"])
        assert found == {*range(1, groups + 1)} or (found == {1, 2} and "not settled: 1" in result.headline)


def test_the_corrected_bic_is_mcquarries_over_all_the_values(rng):
    result = lateo.fit("mixture", separated(rng, 30, 3, 2, apart=7), components=2)
    row = result.tables["models"].row(0, named=True)
    assert row["bicc"] == pytest.approx(-2 * row["log_likelihood"] + 19 * np.log(30) * 90 / (90 - 19 - 1))


def test_much_noise_is_found_beside_large_clusters(rng):
    values = np.vstack([separated(rng, 200, 2, 2, apart=8), rng.uniform(20, 80, (150, 2))])
    result = lateo.fit("mixture", values, components=[1, 2, 3])
    assert estimates(result, "weight", component=0) == pytest.approx([150 / 350], abs=0.04)


def test_slightly_heavy_tails_in_many_rows_are_not_another_component():
    values = separated(np.random.default_rng(35), 50_000, 1, 2, apart=5, freedom=30)
    chosen = lateo.fit("mixture", values, components=[2, 3], restarts=4).tables["models"].filter("chosen")
    assert chosen.select("components", "distribution").row(0) == (2, "student_t")


@pytest.mark.parametrize(
    ("draw", "distribution"),
    [
        (lambda rng: {"x": rng.lognormal(3, 0.25, 1500)}, "lognormal"),
        (lambda rng: {"x": rng.exponential(2, 1000)}, "gamma"),
        (lambda rng: {"x": rng.exponential(2, 1000) * (rng.random(1000) > 0.2)}, "gamma + repeated"),
        (
            lambda rng: rng.lognormal(rng.normal(0, 0.2, (300, 1)), 0.2, (300, 3)),
            "lognormal",
        ),
    ],
    ids=["slight", "steep", "with zeros", "correlated"],
)
def test_one_skewed_group_is_not_split(rng, draw, distribution):
    chosen = fit(draw(rng), components=[1, 2, 3]).tables["models"].filter("chosen")
    assert chosen.select("components", "distribution").row(0) == (1, distribution)
