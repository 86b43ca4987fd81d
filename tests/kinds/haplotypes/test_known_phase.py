"""Phase sets and families, against likelihoods that list every assignment of haplotypes."""

from itertools import product

import numpy as np
import pytest

from benchmarks.haplotypes_data import simulate
from tests.kinds.haplotypes.test_files import vcf
from tests.kinds.haplotypes.twin import fit, frequencies
from tests.notices import codes


def chromosomes(people, snps, seed):
    """(person, 2, locus) of 0 and 1."""
    truth = simulate(people, snps, seed=seed, switch=0.1)[1]
    return (truth != truth[0, 0]).astype(int)


def as_arrays(result):
    estimates = frequencies(result)
    alleles = np.array([[allele == "G" for allele in name.split("~")] for name in estimates], int)
    return alleles, np.array(list(estimates.values()))


def likeliest(result):
    rows = (
        result.tables["phases"].unique("id", keep="first").select("id", "haplotype_1", "haplotype_2").rows()
    )
    return {name: pair for name, *pair in rows}


@pytest.mark.parametrize(("snps", "options"), [(5, {}), (26, {}), (26, {"method": "mcem"})])
def test_phase_sets_constrain_the_pairs(tmp_path, snps, options):
    rng, truth = np.random.default_rng(0), chromosomes(60, snps, 1)
    sets, flips = rng.choice([0, 0, 11, 11, 11, 22], (60, snps)), rng.integers(2, size=(60, 23))
    sets[:10] = 0

    def cell(person, locus):
        pair, own = truth[person, :, locus], sets[person, locus]
        return (
            "{}|{}:{}".format(*pair[:: 1 - 2 * flips[person, own]], own)
            if own
            else "{}/{}:.".format(*sorted(pair))
        )

    records = [
        f"1 {at + 1} . A G . . . GT:PS " + " ".join(cell(each, at) for each in range(60))
        for at in range(snps)
    ]
    (path := tmp_path / "s.vcf").write_text(vcf(*records))
    result = fit(path, restarts=2, **options)

    def allowed(person, one, other):
        fits = (one + other == truth[person].sum(axis=0)).all(axis=-1)
        for own in (sets[person] == 11, sets[person] == 22):
            fits &= np.any([(one == side)[..., own].all(axis=-1) for side in truth[person]], axis=0)
        return fits

    alleles, shares = as_arrays(result)
    likelihoods = [shares @ allowed(each, alleles[:, None], alleles[None]) @ shares for each in range(60)]
    assert result.fit.log_likelihood == pytest.approx(np.log(likelihoods).sum(), abs=0.1 if options else 1e-4)
    for _, name, *pair, _ in result.tables["phases"].rows():
        assert allowed(int(name[1:]), *((np.array(each.split("~")) == "G").astype(int) for each in pair))
    assert "phase_used" in codes(result)
    assert fit(path, use_phase=False, restarts=2).fit.log_likelihood > result.fit.log_likelihood


def test_wholly_phased_calls_are_counted(tmp_path):
    calls = ["0|1", "0|1", "0|1", "1|0", "0|0"], ["0|1", "0|1", "1|0", "1|0", "1|0"]
    (path := tmp_path / "s.vcf").write_text(
        vcf(*(f"1 {at + 1} . A G . . . GT {' '.join(calls[at])}" for at in (0, 1)))
    )
    result = fit(path)
    assert frequencies(result) == pytest.approx({"A~A": 0.4, "G~G": 0.3, "A~G": 0.2, "G~A": 0.1})
    assert result.tables["linkage"]["r2"].item() == pytest.approx((0.3 - 0.4 * 0.5) ** 2 / (0.24 * 0.25))
    counts, independent = np.array([4, 3, 2, 1]), np.array([3, 2, 3, 2])
    assert result.tables["equilibrium"]["statistic"].item() == pytest.approx(
        2 * counts @ np.log(counts / independent)
    )


def pedigree(tmp_path, people, chromosome="1"):
    """`people` are (family, id, father, mother, sex, copies of G at each locus or -1)."""
    calls = ["A A", "A G", "G G", "0 0"]
    lines = [
        " ".join([*map(str, about), "1", *(calls[each] for each in copies)]) for *about, copies in people
    ]
    (tmp_path / "s.ped").write_text("\n".join(lines) + "\n")
    (tmp_path / "s.map").write_text(
        "".join(f"{chromosome} m{at} 0 {at}\n" for at in range(len(people[0][-1])))
    )
    return {"genotypes": tmp_path / "s.ped", "map": tmp_path / "s.map"}


@pytest.mark.parametrize(("snps", "options"), [(4, {"bootstraps": 3}), (22, {}), (22, {"method": "mcem"})])
def test_trios_and_duos_are_their_founders_chromosomes(tmp_path, snps, options):
    rng, truth = np.random.default_rng(0), chromosomes(60, snps, 2).reshape(30, 2, 2, snps)
    copies = np.stack([truth[:, 0].sum(axis=1), truth[:, 1].sum(axis=1), truth[:, :, 0].sum(axis=1)], axis=1)
    copies[rng.random(copies.shape) < 0.12] = -1
    copies[20:25, 0] = copies[25:, 2] = copies[0, :, 0] = -1
    people = [
        (at, f"{role}{at}", *((f"f{at}", f"m{at}") if role == "c" else (0, 0)), 1 + (role == "m"), own)
        for at, family in enumerate(copies)
        for role, own in zip("fmc", family, strict=True)
    ]
    result = fit(pedigree(tmp_path, people), restarts=2, **options)
    alleles, shares = as_arrays(result)
    fits = (
        ((alleles[:, None] + alleles)[None, None] == copies[:, :, None, None])
        | (copies < 0)[:, :, None, None]
    ).all(axis=-1)
    likelihoods = [
        (shares * (father @ shares)) @ child @ (shares * (mother @ shares)) for father, mother, child in fits
    ]
    assert result.fit.log_likelihood == pytest.approx(
        np.log(likelihoods).sum(), abs=0.5 if "method" in options else 1e-4
    )
    best = likeliest(result)
    for at in range(20):
        assert sorted(best[f"c{at}"]) in map(sorted, product(best[f"f{at}"], best[f"m{at}"]))
    assert result.tables["mendelian_errors"].is_empty()


def test_a_mendelian_error_is_reported_and_a_second_child_counts_for_nothing(tmp_path):
    people = [
        (1, "a", 0, 0, 1, [1, 1]),
        (1, "b", 0, 0, 2, [0, 0]),
        (1, "c", "a", "b", 1, [1, 0]),
        (1, "d", "a", "b", 1, [0, 1]),
        (2, "e", 0, 0, 1, [0, 0]),
        (2, "f", 0, 0, 2, [0, 0]),
        (2, "g", "e", "f", 1, [0, 1]),
    ]
    result = fit(pedigree(tmp_path, people))
    assert result.tables["mendelian_errors"].rows() == [("g", "e", "f", "m1")]
    assert frequencies(result) == pytest.approx({"A~A": 6 / 8, "A~G": 1 / 8, "G~A": 1 / 8})
    assert likeliest(result)["d"] == ["A~A", "A~G"]
    assert "mendelian_errors" in codes(result)


def test_a_son_shows_his_mothers_x_and_a_daughter_her_fathers(tmp_path):
    people = [
        (1, "a", 0, 0, 1, [0, 0]),
        (1, "b", 0, 0, 2, [1, 1]),
        (1, "c", "a", "b", 1, [2, 0]),
        (2, "d", 0, 0, 1, [2, 2]),
        (2, "e", 0, 0, 2, [1, 1]),
        (2, "f", "d", "e", 2, [1, 1]),
    ]
    result = fit(pedigree(tmp_path, people, "X"))
    assert frequencies(result) == pytest.approx({"A~A": 2 / 6, "G~G": 2 / 6, "A~G": 1 / 6, "G~A": 1 / 6})
    assert likeliest(result)["c"] == ["G~A", None]
