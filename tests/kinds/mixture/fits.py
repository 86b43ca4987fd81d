"""Fitting a table as a user would, and reading the result."""

import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

import lateo
from lateo.kinds import get_kind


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


def agreement(result, truth):
    return adjusted_rand_score(truth, result.tables["assignments"]["component"])


def two_groups(rng, rows=400, columns=2, apart=5):
    group = rng.integers(2, size=rows)
    return group, {f"m{a}": rng.normal(apart * group) for a in range(columns)}
