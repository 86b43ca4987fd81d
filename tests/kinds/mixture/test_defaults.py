"""Tables as labs have them, with no options."""

import io

import numpy as np
import polars as pl
import pytest
from flowio import create_fcs
from polars.testing import assert_frame_equal
from scipy import stats
from scipy.special import expit
from sklearn.metrics import adjusted_rand_score

import lateo
from lateo.errors import InputError
from lateo.kinds import get_kind
from tests.kinds.mixture.twin import separated
from tests.notices import codes


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(table, **options):
    """Every fit must also draw, be put into words, and score its own rows as it fitted them."""
    table = pl.DataFrame(table) if isinstance(table, dict) else table
    result = lateo.fit("mixture", table, **options)
    scored = lateo.fit(
        "mixture", table, model_from=result, weight_column=result.provenance.options["weight_column"]
    )
    if "label_column" not in options:
        assert scored.fit.log_likelihood == pytest.approx(result.fit.log_likelihood)
    for each in result, scored:
        assert "-component" in each.methods
        assert all(figure.draw(figure.view()).data for figure in get_kind("mixture").figures(each))
    return result


def estimates(result, parameter, **where):
    return result.tables["parameters"].filter(parameter=parameter, **where)["estimate"].to_list()


def distribution(result):
    return result.tables["models"].filter("chosen")["distribution"][0]


def roles(result):
    return dict(result.tables["columns"].select("column", "role").rows())


def agreement(result, truth):
    return adjusted_rand_score(truth, result.tables["assignments"]["component"])


def two_groups(rng, rows=400, columns=2, apart=5):
    group = rng.integers(2, size=rows)
    return group, {f"m{a}": rng.normal(apart * group) for a in range(columns)}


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


@pytest.mark.parametrize("code", [-99, 999, -9999])
def test_a_sentinel_is_missing_unless_it_is_said_not_to_be(rng, code):
    table = two_groups(rng)[1]
    table["m1"][::40] = code
    result = fit(table, components=2)
    table_with_gaps = pl.DataFrame(table).with_columns(pl.col("m1").replace(code, None))
    assert result.fit == fit(table_with_gaps, components=2).fit
    assert any(
        f"{code} looks like a code" in each.message and "in 10 of" in each.message for each in result.warnings
    )
    assert "missing_code" not in codes(lateo.fit("mixture", pl.DataFrame(table), components=2, missing=[]))


def test_heavy_tails_are_not_more_clusters(rng):
    group = rng.integers(2, size=700)
    result = fit(rng.normal(size=(700, 3)) / np.sqrt(rng.chisquare(3, (700, 1)) / 3) + 6 * group[:, None])
    assert (distribution(result), len(estimates(result, "weight"))) == ("student_t", 2)
    assert estimates(result, "degrees_of_freedom")[0] == pytest.approx(3, abs=0.8)


@pytest.mark.parametrize("written", [False, True])
def test_values_beyond_a_floor_and_a_ceiling_are_censored(rng, written):
    table = two_groups(rng, 800, apart=4)[1]
    table["m0"] = table["m0"].clip(0, 5)
    if written:
        table["m0"] = [{0: "<0", 5: "> 5"}.get(each, str(each)) for each in table["m0"].tolist()]
    result = fit(table)
    assert estimates(result, "mean", column="m0") == pytest.approx([0, 4], abs=0.25)
    assert estimates(result, "covariance", column="m0", column_2="m0") == pytest.approx([1, 1], abs=0.25)
    assert result.fit.model_check == "passed"


def test_extra_zeros_are_a_component(rng):
    result = fit({"eggs": rng.poisson(4, 700) * (rng.random(700) < 0.6)})
    assert estimates(result, "weight") + estimates(result, "rate") == pytest.approx([0.4, 0.6, 4], rel=0.12)
    assert "point mass at exactly 0" in result.headline


def test_exact_repeats_are_a_component(rng):
    group = rng.choice(3, 500, p=[0.3, 0.4, 0.3])
    result = fit({"level": np.where(group, rng.normal(4 * group + 1, 0.7), 0).round(3)})
    assert estimates(result, "mean") == pytest.approx([0, 5, 9], abs=0.2)
    assert agreement(result, group) > 0.97


def test_skewed_titres_are_modelled_as_logs(rng):
    result = fit({"titre": np.exp(two_groups(rng, 600, apart=4)[1]["m0"] / 1.5 + 2)})
    assert estimates(result, "mean") == pytest.approx([2, 2 + 4 / 1.5], abs=0.15)
    assert result.tables["columns"].row(0)[2] == "lognormal"
    assert "log scale" in result.headline


def test_whole_numbers_need_not_be_counts(rng):
    group = rng.integers(2, size=500)
    result = fit(
        {
            "height": rng.normal(160 + 25 * group, 6).round(),
            "reads": rng.negative_binomial(2, 0.3 - 0.25 * group),
        }
    )
    assert result.tables["columns"]["type"].to_list() == ["gaussian", "negative_binomial"]
    assert agreement(result, group) > 0.85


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


def test_an_unrelated_binary_column_makes_no_clusters(rng):
    group, table = two_groups(rng)
    result = fit(table | {"smoker": rng.integers(2, size=400)})
    assert result.tables["columns"]["type"].to_list() == ["gaussian", "gaussian", "categorical"]
    assert agreement(result, group) > 0.98


def test_clocks_ids_codes_and_labels_are_not_measurements(rng):
    group, table = two_groups(rng)
    others = {
        "Time": rng.random(400) * 100,
        "elapsed": np.sort(rng.random(400)),
        "tube": rng.permutation(400),
        "Site code": rng.choice([101, 205, 330], 400),
        "kind": np.array(["ill", "well"])[group],
        "remark": [f"seen {row} times" for row in range(400)],
    }
    result = fit(table | others, components=2)
    assert list(roles(result).values()) == ["measurement"] * 2 + ["time"] * 2 + ["id"] + ["unused"] * 3
    assert result.fit == fit(table, components=2).fit
    assert "rows of m0 and m1" in result.headline


def test_a_table_sorted_by_a_measurement_keeps_it(rng):
    assert set(roles(fit(pl.DataFrame(two_groups(rng)[1]).sort("m0"), components=2)).values()) == {
        "measurement"
    }


def test_an_fcs_file(rng, tmp_path):
    events = np.column_stack([*two_groups(rng)[1].values(), np.arange(400) / 7]).astype(np.float32)
    create_fcs(content := io.BytesIO(), events.ravel().tolist(), ["FSC-A", "SSC-A", "Time"])
    (path := tmp_path / "tube.fcs").write_bytes(content.getvalue())
    expected = fit(pl.DataFrame(events[:, :2], ["FSC-A", "SSC-A"]), components=2)
    assert_frame_equal(fit(path, components=2).tables["parameters"], expected.tables["parameters"])
    path.write_bytes(content.getvalue()[:-100])
    with pytest.raises(InputError, match="FCS file is damaged"):
        fit(path)


def test_some_labels_name_and_number_the_classes(rng):
    group, table = two_groups(rng)
    names = np.array(["well", "ill"])[group]
    result = fit(
        table | {"status": [name if row < 20 else None for row, name in enumerate(names)]},
        label_column="status",
    )
    assert (result.tables["assignments"]["label"].to_numpy() == names).mean() > 0.99
    assert estimates(result, "mean", column="m0") == pytest.approx([5, 0], abs=0.3)


def test_covariates_on_the_weights(rng):
    year, ward = rng.uniform(2000, 2020, 2000), rng.choice(["a", "b"], 2000)
    group = rng.random(2000) < expit(0.2 * (year - 2010) + (ward == "b"))
    result = fit({"x": rng.normal(5 * group), "year": year, "ward": ward}, covariates=["year", "ward"])
    slopes = result.tables["parameters"].filter(parameter="coefficient")[1:]
    assert slopes["column"].to_list() == ["year", "ward: b"]
    assert ((slopes["estimate"] - pl.Series([0.2, 1])).abs() < 3 * slopes["se"]).all()
    assert estimates(result, "weight")[1] == pytest.approx(group.mean(), abs=0.01)


def test_crossing_regressions(rng):
    dose, group = rng.uniform(0, 10, 300), rng.integers(2, size=300)
    result = fit(
        {"dose": dose, "response": rng.normal(np.where(group, 10 - dose, 2 * dose - 5), 0.7)},
        predictors=["dose"],
    )
    assert estimates(result, "intercept") + estimates(result, "slope") == pytest.approx(
        [-5, 10, 2, -1], abs=0.4
    )


@pytest.mark.parametrize("transform", ["log", "arcsinh"])
def test_a_transform_has_its_jacobian(transform):
    values = np.exp(two_groups(np.random.default_rng(0))[1]["m0"])
    moved, slopes = (
        (np.log(values), 1 / values)
        if transform == "log"
        else (np.arcsinh(values / 5), 1 / np.hypot(values, 5))
    )
    ours, plain = (
        fit(values, components=2, transform=transform, cofactor=5),
        fit(moved, components=2, covariance="full"),
    )
    assert ours.fit.log_likelihood == pytest.approx(plain.fit.log_likelihood + np.log(slopes).sum())


def test_more_than_nine_clusters_are_found():
    rng, centres = np.random.default_rng(0), 10.0 * np.array(list(np.ndindex(4, 3)))
    values = rng.normal(centres.repeat(25, axis=0))
    result = fit(values, restarts=12)
    assert agreement(result, np.repeat(range(12), 25)) == 1
    assert lateo.fit("mixture", values, **result.provenance.options).fit == result.fit


def test_a_headline_counts_only_the_sound_candidates():
    result = fit(np.random.default_rng(0).normal(size=(30, 8)), covariance="full")
    assert result.tables["models"]["bic"].count() == 1
    assert "the only one of 9 models that had a sound fit" in result.headline


@pytest.mark.parametrize(
    ("check", "spoil"),
    [
        ("shape", lambda rng, z: np.exp(z / 2)),
        ("shape", lambda rng, z: rng.standard_t(3, len(z))),
        ("shape", lambda rng, z: z.clip(-0.5)),
        ("shape", lambda rng, z: z.clip(-1.3)),
        ("outliers", lambda rng, z: np.where(np.arange(len(z)) == 7, 15, z)),
    ],
)
def test_a_failed_check_names_the_column(rng, check, spoil):
    table = two_groups(rng, 600, apart=8)[1]
    result = fit(table | {"m1": spoil(rng, rng.normal(size=600))}, components=2, covariance="full")
    assert "m1" in result.tables["checks"].filter(check=check, passed=False)["subject"]
    assert result.headline.startswith("The model does not describe")
    assert "'m1'" in next(each.message for each in result.warnings if each.code == "model_misfit")


def test_overdispersion_and_dependent_items_fail_their_checks(rng):
    counts = fit(rng.negative_binomial(2, 0.2, 400), components=1, types="poisson")
    assert "spread" in counts.tables["checks"].filter(passed=False)["check"]
    items = (rng.random((1500, 6)) < np.where(rng.random((1500, 1)) < 0.5, 0.85, 0.15)).astype(int)
    items[:400, 5] = items[:400, 4] = rng.integers(2, size=400)
    assert fit(items, components=2).tables["checks"].filter(passed=False)["subject"].to_list() == ["x5", "x6"]


def test_new_rows_far_outside_the_model_are_named():
    along = np.random.default_rng(0).normal(size=(300, 2)) @ [[1, 1], [0.1, -0.1]]
    model = fit(along, components=1)
    near, far = (
        lateo.fit("mixture", np.array(rows), model_from=model)
        for rows in ([[1, 1]], [[1, 1], [1, -1], [0, 30]])
    )
    assert (near.fit.model_check, far.fit.model_check) == ("passed", "failed")
    assert far.tables["outside"]["row"].to_list() == [2, 3]
    assert far.tables["outside"]["column"][1] == "x2"
    assert next(iter(far.tables)) == "assignments"
    assert "2 lie far outside" in far.headline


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


def test_scores_from_one_to_ten_are_latent_classes(rng):
    is_ill = rng.random(400) < 0.35
    scores = np.where(is_ill[:, None], rng.integers(1, 11, (400, 4)), rng.geometric(0.75, (400, 4)))
    scores[is_ill[:, None] & (rng.random((400, 4)) < 0.3)] = 10
    result = lateo.fit("mixture", scores.clip(max=10))
    assert result.tables["models"].filter("chosen")["components"][0] == 2
    assert "categorical" in result.tables["columns"]["type"]
    assert adjusted_rand_score(is_ill, result.tables["assignments"]["component"]) > 0.85


def test_overdispersed_counts_are_not_first_imitated_by_many_poissons(rng):
    means = np.where(rng.random((300, 1)) < 0.4, 7, 1) * np.ones(3)
    models = lateo.fit("mixture", rng.negative_binomial(3, 3 / (3 + means)), uncertainty="none").tables[
        "models"
    ]
    assert models.filter("chosen").select("components", "distribution").row(0) == (2, "negative_binomial")
    assert models["components"].max() <= 5


def test_the_headline_says_if_another_number_of_components_fits_nearly_as_well(reference):
    # Mclust's BICs for iris are −561.7 for two components and −562.6 for three.
    options = {"covariance": "VEV", "criterion": "bic"}
    close = lateo.fit("mixture", reference / "mixture/iris.csv", components=[1, 2, 3, 4], **options)
    assert "not settled: 3 would fit nearly as well" in close.headline
    clear = lateo.fit("mixture", reference / "mixture/iris.csv", components=[1, 2], **options)
    assert "not settled" not in clear.headline


@pytest.mark.parametrize("seed", range(3))
def test_lines_through_the_few_rows_that_are_not_censored_have_collapsed(seed):
    rng = np.random.default_rng(seed)
    table = {name: rng.normal(size=25) for name in "abc"}
    table["y"] = [f"{each:.2f}" if each > 0 else "<0" for each in table["a"] + rng.normal(size=25)]
    options = {"components": 2, "covariance": "tied", "noise": True, "uncertainty": "none", "restarts": 8}
    result = lateo.fit("mixture", pl.DataFrame(table), predictors=list("abc"), **options)
    assert "objective_fell" not in {each.stop_reason for each in result.history}
    assert result.fit.stop_reason == "degenerate" or min(estimates(result, "covariance")) > 1e-5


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


def test_a_column_beside_its_own_logarithm_is_not_logged_too(rng):
    dose = rng.lognormal(0, 1, 100)
    result = lateo.fit("mixture", pl.DataFrame({"dose": dose, "log": np.log(dose)}), components=[1, 2])
    logged = result.tables["models"].filter(distribution="lognormal + gaussian", covariance="full")
    assert logged.height
    assert logged["bic"].count() == 0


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


def test_components_that_only_trace_a_shape_are_not_announced_as_groups(rng):
    assert "shape of 1 distinct group" in fit({"x": -rng.gamma(3, 2, 2000)}, components=[1, 2, 3]).headline
    assert "distinct" not in fit(separated(rng, 300, 1, 2, apart=5), components=[1, 2, 3]).headline


def test_gamma_and_circular_columns_have_scipys_likelihood(rng):
    group = rng.random(400) < 0.4
    step, heading = rng.gamma(3, 1 + 9 * group), np.degrees(rng.vonmises(3 * group, 5)) % 360
    types = {"step": "gamma", "heading": "von_mises"}
    result = fit({"step": step, "heading": heading}, types=types, components=2, noise=False)
    means, shapes = estimates(result, "mean", column="step"), estimates(result, "shape")
    angles, concentrations = estimates(result, "mean", column="heading"), estimates(result, "concentration")
    densities = stats.gamma.pdf(step[:, None], shapes, scale=np.divide(means, shapes)) * np.radians(
        stats.vonmises.pdf(np.radians(heading)[:, None], concentrations, np.radians(angles))
    )
    assert result.fit.log_likelihood == pytest.approx(np.log(densities @ estimates(result, "weight")).sum())
    assert means == pytest.approx([3, 30], rel=0.15)


@pytest.mark.parametrize("columns", [["heading"], ["step", "heading"]])
def test_a_mean_angle_and_that_plus_a_turn_are_one_optimum(rng, columns):
    group = rng.random(300) < 0.4
    table = {"step": rng.gamma(3, 1 + 9 * group), "heading": np.degrees(rng.vonmises(3 * group, 5)) % 360}
    types = {name: {"step": "gamma", "heading": "von_mises"}[name] for name in columns}
    result = fit(table, columns=columns, types=types, components=2)
    assert "tied_optima" not in codes(result)
    assert estimates(result, "mean", column="heading") == pytest.approx([0, 172], abs=8)


def test_latent_classes_that_overlap_are_not_said_to_trace_a_shape(rng):
    positive = rng.random((2000, 4)) < np.where(rng.random((2000, 1)) < 0.4, 0.7, 0.3)
    headline = fit(dict(zip("abcd", positive.T.astype(int), strict=True)), components=[1, 2]).headline
    assert "2 latent classes" in headline
    assert "shape" not in headline


def test_a_gamma_model_refuses_a_zero_with_a_cure_that_it_allows(rng):
    model = fit({"x": rng.exponential(2, 100)}, types="gamma", components=1)
    with pytest.raises(InputError, match=r"row 2.*must be positive\. Fit the column as `gaussian`"):
        lateo.fit("mixture", [{"x": 1}, {"x": 0}], model_from=model)
    assert lateo.fit("mixture", [{"x": 1}], model_from=model).headline.startswith("1 row was scored")
