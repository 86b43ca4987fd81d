"""Estimates, the choice of K, errors and checks, against the truth of simulations."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import lateo
from lateo.errors import Cancelled
from tests.kinds.ancestry.cohorts import (
    NO_CALL,
    against_truth,
    inbred,
    log_likelihood,
    matrix_of,
    simulate,
    with_relatives,
)
from tests.notices import codes


def covered(cohort, result):
    truth, estimate, _, low, high = against_truth(cohort, result)
    assert ((low >= 0) & (low <= estimate) & (estimate <= high) & (high <= 1)).all()
    return ((low <= truth) & (truth <= high)).mean()


def failed(result):
    return result.tables["checks"].filter(~pl.col("passed"))["check"].unique().to_list()


def test_with_no_options_it_finds_the_truth(cohort, result):
    models = result.tables["models"]
    assert models["components"].to_list() == [1, 2, 3, 4, 5]
    assert models["chosen"].arg_true().to_list() == [models["held_out_error"].arg_min()] == [2]
    assert np.abs(matrix_of(result)[:, cohort.order_in(matrix_of(result))] - cohort.proportions).mean() < 0.03
    assert (result.fit.restarts_at_best, result.fit.model_check) == (2, "passed")


def test_the_exports_are_admixtures_and_have_the_likelihood_that_is_reported(cohort, result, tmp_path):
    for path in (q := tmp_path / "ancestry.Q"), (p := tmp_path / "ancestry.P"):
        result.export(path.name, path)
    assert all(len(line) == 26 and line.count(" ") == 2 for line in q.read_text().splitlines())
    used = [int(name[2:]) for name in result.tables["frequencies"]["locus"][::3]]
    reached = log_likelihood(cohort.genotypes[used], np.loadtxt(q), 1 - np.loadtxt(p))
    assert reached == pytest.approx(result.fit.log_likelihood, abs=0.05)
    assert reached > log_likelihood(
        cohort.genotypes[used], cohort.proportions, cohort.frequencies[used] * 0.9999
    )


@pytest.mark.parametrize(
    ("cohort", "expected"),
    [
        (simulate(80, 1500, 1, 2), 1),
        (simulate(150, 4000, 1, 3, linked=25), 1),
        (simulate(80, 12_000, 2, 4, fst=0.007, unmixed=1), 2),
        (simulate(300, 80, 3, 5, fst=0.3), 3),
        (with_relatives(simulate(120, 3000, 3, 6), 0), 3),
    ],
    ids=["one population", "linked sites", "faint", "few markers", "relatives"],
)
def test_the_choice_of_k(fit, cohort, expected, monkeypatch):
    # One fold, as large data get
    monkeypatch.setattr("lateo.kinds.ancestry.choice._ENOUGH_HIDDEN", 20_000)
    assert fit(cohort).tables["components"].height == expected


def test_a_list_that_stops_too_soon_says_so(fit, cohort):
    result = fit(cohort, components=[2, 1])
    assert {"largest_model_chosen", "model_misfit"} <= set(codes(result))
    assert (failed(result), result.tables["relatives"].height) == (["residual_structure"], 0)


def test_surplus_components_are_not_passed_off_as_real(fit, cohort):
    assert "not_identified" in codes(fit(cohort, components=4))


def test_components_keep_their_numbers(fit, cohort, result):
    """Between seeds, orders of the people, and numbers of components."""
    backwards = fit(cohort.of(slice(None, None, -1)), components=3, seed=5)
    assert matrix_of(backwards)[::-1] == pytest.approx(matrix_of(fit(cohort, components=3)), abs=0.01)
    by_k = [
        each["proportion"].to_numpy().reshape(150, -1)
        for each in result.tables["candidates"].partition_by("components")
    ]
    assert np.array_equal(by_k[2], matrix_of(result))
    for fewer, more in pairwise(by_k[1:]):
        assert (np.corrcoef(fewer.T, more.T).diagonal(fewer.shape[1])[: fewer.shape[1]] > 0.3).all()


def test_separate_fits_number_a_split_population_alike(fit):
    close = simulate(59, 1500, 2, 1, unmixed=1)
    far = simulate(50, 1500, 1, 3)
    nested = replace(close, genotypes=np.hstack([far.genotypes, close.genotypes]))
    two, three = (matrix_of(fit(nested, components=count)).argmax(axis=1) for count in (2, 3))
    assert (three == 2).sum() == 29 and np.array_equal(two[three < 2], three[three < 2])


@pytest.mark.parametrize(
    "cohort",
    [
        simulate(600, 5000, 3, 1),
        simulate(600, 6000, 3, 2, fst=0.15, linked=10),
        simulate(600, 5000, 3, 3, fst=0.1, rare=True),
        simulate(900, 200, 3, 4, fst=0.3),
        inbred(simulate(600, 3000, 3, 5), 0),
    ],
    ids=["plain", "linked", "rare alleles", "few markers", "inbred"],
)
def test_intervals_cover(fit, cohort):
    assert 0.92 < covered(cohort, fit(cohort, components=3)) < 0.98


def test_a_site_that_is_repeated_adds_no_certainty(fit):
    cohort = simulate(100, 3200, 2, 1)
    repeated = replace(cohort, genotypes=cohort.genotypes.repeat(4, axis=0))
    once, often = (fit(each, components=2).tables["proportions"]["se"].mean() for each in (cohort, repeated))
    assert often == pytest.approx(once, rel=0.1)


def test_a_bootstrap_agrees_with_the_sandwich(fit, cohort, result):
    resampled = fit(cohort, components=3, bootstraps=20).tables["proportions"]["se"].mean()
    assert 1 < resampled / result.tables["proportions"]["se"].mean() < 1.2


@pytest.mark.parametrize("at_once", [2048, 64])
def test_close_relatives_are_named(fit, monkeypatch, at_once):
    monkeypatch.setattr("lateo.kinds.ancestry.residuals._PEOPLE_AT_ONCE", at_once)
    cohort = with_relatives(simulate(120, 3000, 3, 6), 0).of(np.r_[1:120, 0])
    result = fit(cohort, components=3)
    pairs = {(one, other): value for one, other, value in result.tables["relatives"].rows()}
    assert pairs == pytest.approx({("p2", "p119"): 1, ("p0", "p6"): 0.5, ("p3", "p6"): 0.5}, abs=0.1)
    assert failed(result) == ["residual_correlation"]


def test_known_ancestries_are_held_and_name_their_components(fit, cohort):
    known = [["north", "east", "west"][at % 3] if at < 30 else "-" if at % 2 else None for at in range(150)]
    samples = pl.DataFrame({"id": [f"p{at}" for at in range(150)], "known": known})
    result = fit(cohort, samples[::-1], label_column="known")
    assert result.tables["components"]["label"].to_list() == ["east", "north", "west"]
    assert np.array_equal(matrix_of(result)[:30], cohort.proportions[:30, [1, 0, 2]])
    assert np.abs(matrix_of(result) - cohort.proportions[:, [1, 0, 2]]).mean() < 0.03
    assert result.tables["proportions"]["se"].null_count() == 90

    partly = fit(
        cohort,
        samples.filter(pl.col("known") != "east"),
        label_column="known",
        components=3,
    )
    assert partly.tables["components"]["label"].to_list() == ["north", "west", None]
    assert np.abs(matrix_of(partly) - cohort.proportions[:, [0, 2, 1]]).mean() < 0.03
    with pytest.raises(lateo.InputError, match="names 3 ancestries, so 2 is too few"):
        fit(cohort, samples, label_column="known", components=2)


def test_projected_people_have_intervals_that_undo_their_pull_to_the_middle(fit):
    cohort = simulate(800, 5000, 3, 7)
    is_new = np.arange(800) % 5 > 0
    earlier, new = fit(cohort.of(~is_new), components=3, uncertainty="none"), cohort.of(is_new)
    result = fit(new, model_from=earlier)
    assert 0.91 < covered(new, result) < 0.98
    assert matrix_of(result)[~new.is_admixed].max(axis=1).mean() < 0.88
    assert matrix_of(result, "corrected")[~new.is_admixed].max(axis=1).mean() > 0.94


def test_a_person_without_calls_gets_no_proportions(fit, cohort):
    genotypes = cohort.genotypes.copy()
    genotypes[:, 5] = NO_CALL
    result = fit(replace(cohort, genotypes=genotypes), components=3)
    assert result.tables["proportions"].filter(pl.col("proportion").is_null())["id"].to_list() == ["p5"] * 3
    assert "untyped_samples" in codes(result) and result.fit.model_check == "passed"
    assert len(result.figures()["proportions"].data[0].y) == 149


def test_threads_change_no_number(fit, cohort, monkeypatch):
    monkeypatch.setattr("lateo.kinds.ancestry.matrix._SLAB", 1 << 15)
    one, two = (fit(cohort, components=3, threads=threads) for threads in (1, 2))
    for name, table in one.tables.items():
        assert_frame_equal(table, two.tables[name], check_exact=True)


@pytest.mark.parametrize(
    "activity", ["reading", "trying K = 2", "fitting", "checking the fit", "standard errors"]
)
def test_each_stage_shows_its_progress_and_can_be_stopped(fit, cohort, monkeypatch, activity):
    monkeypatch.setattr("lateo.em.runner._REPORT_EVERY_SECONDS", 0)
    seen = []

    def watch(progress):
        seen.append(progress.activity)
        if seen.count(activity) == 2:
            raise Cancelled

    with pytest.raises(Cancelled):
        fit(cohort, components=[2], progress=watch, threads=1)
    assert seen[-1] == activity


def test_components_that_cannot_be_checked_are_said_to_be_so(fit, result):
    twins = fit(simulate(6, 300, 1, 1).of([*range(6)] * 2), components=3)
    assert "too few to check" in twins.headline and "too few to check" not in result.headline


def test_a_large_panel_gets_more_starts_if_its_few_disagree(fit, monkeypatch):
    monkeypatch.setattr("lateo.kinds.ancestry.read._BUDGET", 1)
    cohort = simulate(60, 400, 2, 1, fst=0.15)
    right, surplus = (fit(cohort, components=count, restarts=None) for count in (2, 6))
    assert (right.fit.restarts, surplus.fit.restarts) == (4, 16)
    again = fit(cohort, **surplus.provenance.options)
    assert again.fit.log_likelihood == surplus.fit.log_likelihood
