"""What each column is taken for, and how its values are modelled."""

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
from tests.kinds.mixture.fits import agreement, estimates, fit, two_groups
from tests.notices import codes


def roles(result):
    return dict(result.tables["columns"].select("column", "role").rows())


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


def test_scores_from_one_to_ten_are_latent_classes(rng):
    is_ill = rng.random(400) < 0.35
    scores = np.where(is_ill[:, None], rng.integers(1, 11, (400, 4)), rng.geometric(0.75, (400, 4)))
    scores[is_ill[:, None] & (rng.random((400, 4)) < 0.3)] = 10
    result = lateo.fit("mixture", scores.clip(max=10))
    assert result.tables["models"].filter("chosen")["components"][0] == 2
    assert "categorical" in result.tables["columns"]["type"]
    assert adjusted_rand_score(is_ill, result.tables["assignments"]["component"]) > 0.85


def test_a_column_beside_its_own_logarithm_is_not_logged_too(rng):
    dose = rng.lognormal(0, 1, 100)
    result = lateo.fit("mixture", pl.DataFrame({"dose": dose, "log": np.log(dose)}), components=[1, 2])
    logged = result.tables["models"].filter(distribution="lognormal + gaussian", covariance="full")
    assert logged.height
    assert logged["bic"].count() == 0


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


def test_a_gamma_model_refuses_a_zero_with_a_cure_that_it_allows(rng):
    model = fit({"x": rng.exponential(2, 100)}, types="gamma", components=1)
    with pytest.raises(InputError, match=r"row 2.*must be positive\. Fit the column as `gaussian`"):
        lateo.fit("mixture", [{"x": 1}, {"x": 0}], model_from=model)
    assert lateo.fit("mixture", [{"x": 1}], model_from=model).headline.startswith("1 row was scored")
