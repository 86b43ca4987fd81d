"""Damaged studies, with odd options, give a sound result or a named input error."""

import random

import polars as pl
import pytest

from benchmarks.association_data import study
from lateo.errors import InputError
from tests.kinds.association.test_trios import families
from tests.kinds.association.twin import fit
from tests.kinds.haplotypes.test_fuzz import damaged

PEOPLE = study(24, 2, missing=0.1)[0].with_columns(sex=pl.col("male") + 1, n=pl.int_range(24) % 5)
STUDIES = {
    "one table": {"genotypes": PEOPLE.rename({"y": "status"})},
    "samples": {
        "genotypes": PEOPLE.select("id", "^snp.*$"),
        "samples": PEOPLE.select("id", "sex", "n", trait="age", population="male"),
    },
    "trios": {"genotypes": families(8, 2, missing=0.1)[0].with_columns(sex=pl.int_range(24) % 3 % 2 + 1)},
}
OPTIONS = [
    *[{"trait": trait} for trait in ("binomial", "gaussian", "poisson", "negative_binomial")],
    *[{"trait_column": name} for name in ("n", "sex", "id")],
    *[{"covariates": names} for names in (["sex"], ["n", "sex"], ["id"])],
    *[{"inheritance": "recessive"}, {"inheritance": "dominant"}, {"x_linked": True}, {"relatives": "count"}],
    *[{"window": 1}, {"window": 3}, {"min_frequency": 0}, {"min_frequency": 0.5}, {"weight_column": "n"}],
    *[{"group_column": "n"}, {"case": "1"}, {"missing_values": ["0"]}, {"categorical": ["n"]}],
    *[{"bootstraps": 3}, {"uncertainty": "none"}, {"max_iterations": 1}, {"permutations": 0}],
]


def is_fitted(name, seed, folder):
    rng, options = random.Random(seed), {}
    texts = {key: table.write_csv() for key, table in STUDIES[name].items()}
    for key in rng.choices(list(texts), k=rng.choice([0, 1, 1, 2, 4])):
        texts[key] = damaged(texts[key], rng)
    for key, text in texts.items():
        (folder / key).write_bytes(text.encode("latin-1"))
    for option in rng.sample(OPTIONS, rng.randrange(3)):
        options |= option
    try:
        result = fit({key: folder / key for key in texts}, **options)
    except InputError as error:
        assert error.pointer
        return False
    assert result.tables["frequencies"]["frequency"].sum() == pytest.approx(1)
    assert result.tables["tests"]["p_value"].is_between(0, 1).all()
    assert result.tables["effects"].select(pl.col("ci_low") <= pl.col("ci_high")).to_series().all()
    assert "nan" not in result.headline.split() and result.methods
    return True


@pytest.mark.parametrize("name", STUDIES)
def test_a_damaged_study_is_fitted_or_refused(name, tmp_path):
    assert {is_fitted(name, seed, tmp_path) for seed in range(20)} == {True, False}
