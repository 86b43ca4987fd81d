"""The fit against its definition, a numerical Hessian, and what is known when no phase is hidden."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from scipy.special import expit

from benchmarks.association_data import commonest, copies_of, study, with_trait
from benchmarks.haplotypes_data import simulate, unphased
from lateo.em.runner import Runner
from lateo.em.settings import Settings
from lateo.formats.source import Source
from lateo.kinds.association.analysis import analyse
from lateo.kinds.association.read import read
from lateo.kinds.association.schema import AssociationOptions
from lateo.kinds.association.stretches import widened
from lateo.kinds.association.unrelated import Unrelated
from tests.contract import Case, ModelContract, numerical_covariance
from tests.kinds.association import twin
from tests.kinds.association.twin import by_term, fit
from tests.notices import codes
from verification.haplotypes import draws, hla_like, weakly_linked


def weakly(samples, seed, missing=0.1, snps=2):
    rng = np.random.default_rng(seed)
    haplotypes, shares = weakly_linked(snps, rng)
    truth = haplotypes[rng.choice(len(shares), (samples, 2), p=(shares + 0.5 / len(shares)) / 1.5)]
    table = unphased(truth, rng.random((samples, snps)) < missing)
    is_typed = table.select(pl.any_horizontal(pl.exclude("id").is_not_null())).to_series()
    return table.filter(is_typed), truth[is_typed.to_numpy()], rng


@pytest.mark.parametrize(
    ("trait", "inheritance"),
    [
        ("binomial", "additive"),
        ("gaussian", "dominant"),
        ("poisson", "recessive"),
        ("negative_binomial", "additive"),
    ],
)
def test_the_fit_is_the_maximum_and_its_errors_are_the_hessians(trait, inheritance):
    table, truth, rng = weakly(300, 2)
    table = with_trait(table, trait, 0.7 * copies_of(truth, commonest(truth)[1], inheritance), rng)
    result = fit(table, trait=trait, inheritance=inheritance, covariates="age", tolerance=1e-10)
    listed, estimates = result.tables["frequencies"], by_term(result)
    allowed, count = twin.ordered_pairs(table, listed["haplotype"]), len(estimates)

    def objective(at):
        coefficients = dict(zip(estimates, at, strict=False))
        effects = twin.genetic_effects(listed["term"].to_list(), coefficients, inheritance)
        frequencies = at[count:-1] / at[count:-1].sum()
        return twin.log_likelihood(table, allowed, trait, effects, frequencies, coefficients, at[-1])

    best, has_dispersion = (
        np.array([*estimates.values(), *listed["frequency"], 1]),
        trait not in ("binomial", "poisson"),
    )
    if has_dispersion:
        best[-1] = optimize.fminbound(lambda each: -objective(np.append(best[:-1], each)), 0.01, 5, xtol=1e-8)
    assert result.fit.log_likelihood == pytest.approx(objective(best), abs=1e-7)
    scales = np.append(list(by_term(result, "se").values()), 0.1 * best[count:])
    directions = np.delete(np.diag(scales), [count] + [-1] * (not has_dispersion), axis=1)
    slopes = [objective(best + 1e-3 * each) - objective(best - 1e-3 * each) for each in directions.T]
    assert np.abs(slopes).max() < 1e-6
    variances = np.diag(numerical_covariance(objective, best, directions, 1e-2))[:count]
    widening = table.height / (table.height - count) if has_dispersion else 1
    assert scales[:count] == pytest.approx(np.sqrt(variances * widening), rel=1e-4)
    history = result.history[-1]
    assert np.diff([history.start_objective, *history.objective]).min() > -1e-9
    assert result.tables["tests"]["statistic"][-1] == pytest.approx(
        2 * (objective(best) - history.start_objective)
    )
    assert result.fit.missing_information > 0.1


class TestJoint(ModelContract):
    @pytest.fixture
    def case(self):
        table, _, rng = weakly(120, 1)
        table, options = with_trait(table, "binomial", 0, rng), AssociationOptions(covariates="age")
        design = Unrelated(
            given := read({"genotypes": Source("genotypes", table)}, options, Runner(1)),
            given.adjustment,
            "binomial",
            options,
            Runner(1),
        )
        analysis = analyse(design, widened(given.stretches[0]), None, Settings(), Runner(1))
        model, names = analysis.joint.fit.model, analysis.phasing.names()
        terms, allowed = [term.name for term in model.response.terms], twin.ordered_pairs(table, names)

        def objective(at, _):
            coefficients = dict(zip(terms, model.in_user_units(at), strict=False))
            effects = twin.genetic_effects(names, coefficients, "additive")
            return twin.log_likelihood(table, allowed, "binomial", effects, at[len(terms) :], coefficients, 1)

        return Case(model, objective, has_errors=False)


@settings(max_examples=10)
@given(st.lists(st.integers(3, 40), min_size=4, max_size=4))
def test_one_snp_of_homozygotes_gives_the_odds_ratio_and_tests_of_its_table(counts):
    rows = zip("AAGG", ["case", "control"] * 2, counts, strict=True)
    table = [{"snp": f"{allele}/{allele}", "status": status, "n": n} for allele, status, n in rows]
    result = fit(table, weight_column="n", inheritance="dominant", baseline="a")
    a, b, c, d = counts
    effect, tests = result.tables["effects"].row(0, named=True), result.tables["tests"]
    assert (effect["term"], effect["against"]) == ("G", "A")
    assert effect["ratio"] == pytest.approx(b * c / (a * d), rel=1e-4)
    assert effect["se"] == pytest.approx(np.sqrt(np.sum(1 / np.array(counts))), rel=1e-4)
    for test, statistic in [("global_score", "pearson"), ("likelihood_ratio", "log-likelihood")]:
        expected = stats.chi2_contingency([[a, b], [c, d]], False, statistic)
        *found, p_value = tests.filter(test=test).select("statistic", "df", "p_value").row(0)
        assert found == pytest.approx([expected.statistic, 1], rel=1e-3, abs=1e-3)
        if p_value is None:
            assert (test, effect["flag"]) == ("likelihood_ratio", "sparse")
            assert (1 / expected.expected_freq).sum() > 0.249
        else:
            assert p_value == pytest.approx(expected.pvalue, rel=1e-3, abs=1e-3)
            assert test == "global_score" or (1 / expected.expected_freq).sum() < 0.251


def test_one_snp_gives_least_squares_and_permutations_give_fishers_test():
    rng = np.random.default_rng(0)
    copies = rng.binomial(2, 0.3, 30)
    values = 1e6 + 1e-2 * (copies + rng.normal(size=30))
    tables = fit(pl.DataFrame({"snp": copies, "height": values})).tables
    effect, line = tables["effects"].row(0, named=True), stats.linregress(copies, values)
    assert tables["tests"]["p_value"][-1] == pytest.approx(line.pvalue, rel=1e-3)
    assert (effect["estimate"], effect["se"], effect["p_value"]) == pytest.approx(
        (line.slope, line.stderr, line.pvalue), rel=1e-3
    )
    table = pl.DataFrame(
        {"snp": ["A/G"] * 8 + ["A/A"] * 32, "status": [1] * 6 + [0] * 2 + [1] * 14 + [0] * 18}
    )
    tests = fit(table, permutations=9999).tables["tests"]
    exact = stats.fisher_exact([[6, 2], [14, 18]]).pvalue
    assert tests["adjusted_p_value"].drop_nulls().to_list() == pytest.approx([exact] * 4, abs=0.015)
    assert tests["p_value"][0] < exact - 0.1


def test_another_baseline_shifts_the_effects_and_changes_no_test():
    table, risky = study(400, 4, missing=0.05)
    usual, other = fit(table), fit(table, baseline=risky.replace("~", ""))
    first, second = by_term(usual), by_term(other)
    assert second[usual.provenance.options["baseline"]] == pytest.approx(-first[risky], abs=1e-3)
    assert risky not in second and set(other.tables["effects"]["against"].drop_nulls()) == {risky}
    assert other.tables["tests"]["statistic"].to_list() == pytest.approx(
        usual.tables["tests"]["statistic"], abs=1e-4
    )


@pytest.mark.parametrize("trait", ["binomial", "poisson"])
@pytest.mark.parametrize("uncertainty", ["information", "none"])
def test_a_haplotype_without_cases_has_no_estimate_and_spoils_no_other(trait, uncertainty):
    table, truth, rng = weakly(400, 5, missing=0.03)
    baseline, *_, safe = commonest(truth)
    table = with_trait(table, trait, -50 * copies_of(truth, safe), rng)
    result = fit(table, covariates="age", uncertainty=uncertainty, trait=trait)
    rows = result.tables["effects"].rows_by_key("term", named=True, unique=True)
    assert {rows[safe][name] for name in ("estimate", "se", "ci_low", "p_value", "ratio")} == {None}
    assert rows.pop(safe)["flag"] == "separated" and "separation" in codes(result)
    assert all(abs(row["estimate"]) < 4 and row["flag"] is None for row in rows.values())
    assert f"The effect of {safe} has no finite estimate (score test, p < 0.0001)" in result.headline
    from_safe = fit(table, baseline=safe, trait=trait).tables["effects"]
    assert from_safe.filter(term=baseline)["flag"].item() == "separated" and not from_safe["estimate"].count()


def test_a_covariate_that_is_a_snp_leaves_its_haplotypes_without_estimates():
    table, truth, rng = weakly(300, 1, missing=0)
    table = with_trait(table, "binomial", 0, rng).with_columns(dose=(truth[:, :, 0] == "A").sum(axis=1))
    result = fit(table, covariates=["dose", "age"], categorical=[])
    flags = by_term(result, "flag")
    assert (flags["dose"], flags["age"]) == ("not_identified", None)
    assert result.tables["tests"].filter(pl.col("term").is_null())["df"].to_list() == [2, 2]


def test_populations_get_their_own_risks_and_frequencies():
    rng = np.random.default_rng(3)
    haplotypes, pieces = np.array([list(each) for each in ("AA", "GG", "AG", "GA")]), []
    for name, shares, risk in [("north", [0.6, 0.3, 0.05, 0.05], -1), ("south", [0.1, 0.1, 0.4, 0.4], 1)]:
        truth = haplotypes[rng.choice(4, (600, 2), p=shares)]
        table = unphased(truth, np.zeros((600, 2), bool)).drop("id")
        pieces.append(table.with_columns(status=rng.random(600) < expit(risk), Population=pl.lit(name)))
    result, unadjusted = fit(pl.concat(pieces)), fit(pl.concat(pieces), adjust_for_ancestry=False)
    assert unadjusted.tables["tests"]["p_value"][0] < 1e-10 < 0.05 < result.tables["tests"]["p_value"][0]
    assert by_term(result)["Population=south"] == pytest.approx(2, abs=0.4)
    assert "adjusted for Population" in result.headline and result.fit.model_check == "passed"
    apart = sum(fit(each).tables["fits"]["log_likelihood"][0] for each in pieces)
    assert result.tables["fits"]["log_likelihood"][0] == pytest.approx(apart)


def test_overdispersed_counts_get_a_dispersion_or_fail_their_check():
    table, _ = study(500, 3, "negative_binomial", 0)
    chosen, forced = fit(table, covariates=["age", "male"]), fit(table, trait="poisson")
    assert (chosen.provenance.options["trait"], chosen.fit.model_check) == ("negative_binomial", "passed")
    assert chosen.tables["effects"].equals(fit(table, **chosen.provenance.options).tables["effects"])
    assert forced.fit.model_check == "failed" and "negative_binomial" in forced.warnings[0].message
    assert fit(table, window=2).provenance.options["trait"] == "negative_binomial"
    plain, _ = study(500, 3, "poisson", 0.8)
    assert fit(plain, covariates=["age", "male"]).provenance.options["trait"] == "poisson"
    assert fit(plain, covariates=["age", "male"], trait="negative_binomial").fit.stop_reason == "converged"


def test_the_headline_believes_the_permutations_where_carriers_are_few():
    table = pl.DataFrame({"snp": ["A/G"] * 2 + ["A/A"] * 98, "status": [1, 0] + [1] * 3 + [0] * 95})
    result = fit(table, permutations=999)
    assert result.tables["tests"]["p_value"][0] < 0.001 and "few_cases" in codes(result)
    assert "no clear association" in result.headline and "by permutation" in result.headline


def test_the_headline_quotes_the_permutations_where_they_agree_only_on_the_verdict():
    table = pl.DataFrame({"snp": ["A/G"] * 3 + ["A/A"] * 97, "status": [1, 1, 0] + [1] * 3 + [0] * 94})
    result, exact = fit(table, permutations=9999), stats.fisher_exact([[2, 1], [3, 94]]).pvalue
    assert "are associated with status (global score test, p < 0.0001, but p = 0.00" in result.headline
    assert result.tables["tests"]["adjusted_p_value"][0] == pytest.approx(exact, abs=0.003)


def test_a_very_skewed_measurement_fails_its_check():
    table, _ = study(300, 3, "gaussian")
    assert fit(table).fit.model_check == "passed"
    assert fit(table.with_columns(pl.col("y").exp())).headline.startswith("The model does not describe")


def test_a_haplotype_that_the_fit_gives_to_the_outliers_has_no_effect():
    first = ["A/A"] * 202 + ["A/G"] * 150 + ["G/G"] * 50
    second = ["C/T"] * 2 + [None] * 60 + ["C/C"] * 140 + ["C/T"] * 150 + ["T/T"] * 50
    weights = np.random.default_rng(0).normal(70, 5, 402) + 25 * (np.arange(402) < 8)
    result = fit(pl.DataFrame({"one": first, "other": second, "weight": weights}))
    assert by_term(result, "flag")["rare"] == "circular" and by_term(result)["rare"] is None
    assert "circular_effect" in codes(result) and result.tables["tests"]["p_value"][-1] is None


def test_among_many_optima_more_starts_never_end_lower_and_the_answer_is_called_partial():
    table, *_ = next(draws(partial(hla_like, 1000), 300, 0, 1, 0))
    table = with_trait(table, "gaussian", 0, np.random.default_rng(0))
    results = [fit(table, restarts=restarts, uncertainty="none") for restarts in (1, 2, 3, 5, 8)]
    alone, joint = np.diff([each.tables["fits"]["log_likelihood"] for each in results], axis=0).T
    assert alone.max() > 0.01 and joint.min() >= 0
    assert results[0].headline.startswith("This is only a partial answer")


def test_on_x_a_male_counts_as_a_homozygote_and_sex_is_a_covariate():
    rng = np.random.default_rng(0)
    truth, is_male = simulate(1500, 3)[1], rng.random(1500) < 0.5
    truth[is_male, 1] = truth[is_male, 0]
    table = unphased(truth, np.zeros((1500, 3), bool)).with_columns(
        sex=np.where(is_male, "M", "F"), status=rng.random(1500) < np.where(is_male, 0.8, 0.2)
    )
    with pytest.raises(ValueError, match="Set `x_linked` to true or false"):
        fit(table)
    result = fit(table, x_linked=True)
    assert "adjusted for sex" in result.headline and "haploid_samples" in codes(result)
    assert by_term(result) == pytest.approx(by_term(fit(table, x_linked=False, covariates="sex")), abs=0.1)


def test_the_bootstrap_agrees_with_the_information():
    table, _, rng = weakly(300, 4)
    table = with_trait(table, "gaussian", 0, rng)
    errors = (by_term(fit(table, **options), "se") for options in ({}, {"bootstraps": 60, "tolerance": 1e-3}))
    assert next(errors) == pytest.approx(next(errors), rel=0.3)
