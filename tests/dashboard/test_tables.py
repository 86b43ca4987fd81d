"""Searching and sorting a table, and the exports that a result is offered."""

import re

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lateo
from lateo.errors import InputError
from lateo.kinds import all_kinds, get_kind
from lateo.report.numbers import formatted
from lateo_service.dashboard.table_view import Paging, arranged

CELLS = st.tuples(
    st.floats(allow_nan=False, allow_infinity=False, allow_subnormal=False, width=32),
    st.floats(0, 1, allow_subnormal=False),
    st.integers(-(2**63), 2**63 - 1),
    st.booleans(),
    st.text(min_size=1, max_size=8),
)


@given(st.lists(CELLS, min_size=1, max_size=4))
def test_every_cell_is_found_by_what_it_shows(rows):
    table = pl.DataFrame(rows, ["estimate", "probability", "start", "chosen", "^name.*$"], orient="row")
    for values, column in zip(table, formatted(table), strict=True):
        for value, cell in zip(values, column.cells, strict=True):
            assert (value,) in arranged(values.to_frame().lazy(), Paging(find=cell.text)).collect().rows()


@pytest.mark.parametrize(
    ("wanted", "found"),
    [("0.21", [0.2136, 0.206]), ("0.2136", [0.2136]), ("−0.21", [-0.21]), ("1,200.0", [1200.04]), ("x", [])],
)
def test_a_number_finds_only_those_that_round_to_it(wanted, found):
    table = pl.LazyFrame({"value": [0.2136, 0.2186, 0.206, -0.21, 1200.04, 1200.06, None]})
    assert arranged(table, Paging(find=wanted)).collect()["value"].to_list() == found


@given(
    st.lists(st.tuples(st.sampled_from(["s", "T"]), st.integers(0, 10**12), st.integers(0, 120)), max_size=12)
)
def test_names_sort_by_the_numbers_in_them(parts):
    names = [f"{letter}{number}.{version}" for letter, number, version in parts]
    ordered = (
        arranged(pl.LazyFrame({"id": names}, {"id": pl.String}), Paging(sort=0)).collect()["id"].to_list()
    )
    assert ordered == sorted(names, key=lambda name: (name[0].lower(), *map(int, re.findall(r"\d+", name))))


def test_chromosomes_sort_in_genome_order():
    names = ["2", "10", "X", "Y", "MT", "GL000191.1", None]
    table = pl.LazyFrame({"chromosome": names[::-1]})
    assert arranged(table, Paging(sort=0)).collect()["chromosome"].to_list() == names


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize(
    ("inputs", "options"),
    [
        ("assignments", {"length_correction": False}),
        ("assignments lengths", {"bootstraps": 2}),
        ("assignments lengths genes", {}),
        ("assignments lengths genes", {"sparse": True}),
    ],
)
def test_exactly_the_exports_that_can_be_written_are_offered(inputs, options, jobs, tmp_path):
    kind = get_kind("transcripts")
    results = [
        lateo.fit(kind.name, {name: kind.example["input"][name] for name in inputs.split()}, **options)
    ] * jobs

    def is_written(name):
        try:
            kind.export(name, results, tmp_path / name)
        except InputError:
            return False
        return True

    assert list(kind.exports_of(results)) == list(filter(is_written, kind.exports))


@pytest.mark.parametrize("kind", all_kinds().values(), ids=all_kinds())
def test_a_kind_ranks_only_tables_that_it_has(kind):
    assert kind.rankings.keys() <= kind.tables.keys()
