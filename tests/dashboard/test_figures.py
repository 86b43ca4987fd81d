"""What the figures claim, and that every view of an unusual result can be drawn."""

import json
import re
from itertools import product

import numpy as np
import polars as pl
import pytest
from plotly import graph_objects

import lateo
from lateo.kinds import get_kind
from lateo.kinds.alleles.built_in import built_in
from lateo.kinds.alleles.figures import log_likelihood
from lateo.report import render_report
from lateo.report.parts import figures_of
from tests.client.commands import CLARKE, EXAMPLES

RNG = np.random.default_rng(5)
STEPS = np.repeat(RNG.integers(2, size=60), 100)


def example(kind, **options):
    request = get_kind(kind).example
    return lateo.fit(kind, request["input"], **request.get("options", {}) | options)


def drawn(result, name, *picks, window=None):
    figure = next(each for each in figures_of(result) if each.name == name)
    return json.loads(figure.draw(figure.view(picks, window)).to_json())


def traces(plot, name):
    return [trace for trace in plot["data"] if trace.get("name") == name]


def populations(count):
    return [{"population": f"p{n}", **CLARKE, "A": 100 + n} for n in range(count)]


def snps(loci, groups):
    calls = RNG.choice(["A/A", "A/G", "G/G"], (60, 1)).repeat(loci, axis=1)
    calls[:, 1:2] = "A/A"
    table = pl.DataFrame(calls, [f"rs{n}" for n in range(loci)], orient="row")
    return {"genotypes": table.with_columns(site=pl.format("s{}", pl.int_range(60) % groups))}


def series():
    return pl.DataFrame(
        {"^x.*$": RNG.normal(3 * STEPS), "*": RNG.normal(size=6000), "run": ["b", "a"] * 3000}
    )


def genomes():
    bins = pl.DataFrame(get_kind("cnv").example["input"]["bins"])
    quiet = bins.filter(pl.col("chromosome") != "chr2").with_columns(
        log2=pl.when(pl.col("log2") > -0.4).then("log2")
    )
    return pl.concat(
        [quiet.with_columns(sample=pl.lit("quiet")), bins.with_columns(sample=pl.lit("altered"))]
    )


UNUSUAL = {
    "on a boundary": lambda: lateo.fit("abo", {"counts": {"A": 12, "B": 0, "AB": 0, "O": 0}}),
    "two alleles": lambda: lateo.fit("alleles", {"counts": {"pos": 85, "neg": 15}}, system="RhD"),
    "one allele": lambda: lateo.fit("alleles", {"counts": {"7/7": 9}}, system="codominant"),
    "a null allele": lambda: lateo.fit(
        "alleles", {"counts": {"9": 9, "9/12": 4, "12": 7, "10/12": 1}}, system="codominant_null"
    ),
    "untraced populations": lambda: lateo.fit("abo", {"counts": populations(250)}, uncertainty="none"),
    "one locus": lambda: lateo.fit("haplotypes", snps(1, 2), group_column="site", permutations=0),
    "many loci and groups": lambda: lateo.fit("haplotypes", snps(70, 5), group_column="site", permutations=0),
    "sampled phases": lambda: example("haplotypes", method="mcem", restarts=2),
    "windows without permutations": lambda: example("association", window=2, permutations=0),
    "a measured trait, no errors": lambda: example(
        "association", trait_column="age", covariates=[], uncertainty="none"
    ),
    "trios": lambda: lateo.fit("association", EXAMPLES / "association/trios.csv", window=3),
    "transcripts without errors": lambda: example("transcripts", uncertainty="none"),
    "variational transcripts": lambda: example("transcripts", method="vb"),
    "every family": lambda: example("mixture", covariance="auto", criterion="icl", restarts=4),
    "variational, one column": lambda: example("mixture", method="vb", columns=["cd4"], restarts=4),
    "odd names, interleaved": lambda: lateo.fit("hmm", series(), sequence_column="run", states=2, restarts=2),
    "symbols": lambda: lateo.fit(
        "hmm",
        [{"base": base} for base in [*"ACGTTTAT" * 9, None, *"GCGGCCA" * 9]],
        emission="categorical",
        states=2,
    ),
    "decoded": lambda: lateo.fit(
        "hmm", get_kind("hmm").example["input"], model_from=example("hmm", states=1)
    ),
    "samples with gaps": lambda: lateo.fit("cnv", genomes(), sample_column="sample"),
}


@pytest.mark.parametrize("case", UNUSUAL)
def test_every_view_is_a_valid_plot_and_every_citation_has_its_reference(case):
    result = UNUSUAL[case]()
    for figure in figures_of(result):
        ends = [{0, len(choice.options) - 1} for choice in figure.choices]
        windows = [None, (-5, -1), (3.2, 3.2), (1e300, -1e300), (1e15, 2e15)] if figure.zooms else [None]
        for picks, window in product(product(*ends), windows):
            plot = json.loads(figure.draw(figure.view(picks, window)).to_json())
            assert plot["data"] or plot["note"]
        # plotly.py knows plotly.js's schema, where the browser would ignore a misspelt attribute.
        graph_objects.Figure(plot["data"][:8] + plot["data"][-2:], plot["layout"])
    assert render_report(result).count("<figure ") >= len(list(figures_of(result)))
    paragraph, _, *references = result.methods.split("\n")
    cited = re.findall(r"((?:Van )?[A-Z]\w+)(?: et al\.| and [A-Z]\w+)? (\d{4})[);.]", paragraph)
    assert sorted(set(cited)) == [
        re.match(r"((?:Van )?\w+).*?\((\d{4})", each).groups() for each in references
    ]


def test_bars_and_intervals_are_the_tables_and_an_unknown_interval_is_not_drawn():
    result = example("transcripts")
    rows = (
        result.tables["abundance"]
        .filter(pl.col("count") > 0)
        .sort("count", descending=True, maintain_order=True)
    )
    known = rows.drop_nulls("ci_low")
    bars, intervals = drawn(result, "abundance")["data"]
    assert bars["x"] == rows["count"].to_list()
    assert 0 < known.height < rows.height and intervals["x"] == known["ci_low"].to_list()
    assert np.add(intervals["x"], intervals["error_x"]["array"]) == pytest.approx(known["ci_high"].to_list())


def test_the_surface_is_the_likelihood_that_em_climbed():
    result = lateo.fit("abo", {"counts": CLARKE}, surface=True, surface_points=21)
    grid, system = result.tables["surface"], built_in("ABO").system(CLARKE)
    counts = np.array([CLARKE[name] for name in system.phenotypes], float)
    heights = log_likelihood(system, counts, grid.select("A", "B", "O").to_numpy())
    assert heights == pytest.approx(grid["log_likelihood"].to_numpy(), nan_ok=True)

    plot = drawn(result, "surface", 0, 1)
    contours, [path] = plot["data"][0], traces(plot, "Best start")
    # Clarke et al. 1959
    assert (path["x"][-1], path["y"][-1]) == pytest.approx((0.2135909, 0.0501453), abs=1e-6)
    rows, columns = np.nonzero(np.array(contours["z"], float) < 0)
    inside = np.array(contours["x"])[columns]
    assert np.array(contours["y"])[rows].mean() == pytest.approx(0.0501, abs=0.002)
    assert np.ptp(inside) / 2 == pytest.approx(2.448 * 0.0135174, rel=0.06)


def test_an_ellipse_holds_95_percent_of_its_component():
    rows = RNG.multivariate_normal([5, -2, 0], [[4, 0, -2.5], [0, 1, 0], [-2.5, 0, 3]], 20_000)
    plot = drawn(lateo.fit("mixture", pl.DataFrame(rows, ["a", "b", "c"]), components=1), "clusters", 2, 2)
    points, ellipse = plot["data"]
    assert [plot["layout"][side]["title"]["text"] for side in ("xaxis", "yaxis")] == ["c", "a"]
    assert len(points["x"]) <= 2500 and "of 20,000 rows" in plot["note"]
    x, y = np.array(ellipse["x"])[:, None], np.array(ellipse["y"])[:, None]
    sides = np.sign(np.diff(x, axis=0) * (rows[:, 0] - y[:-1]) - np.diff(y, axis=0) * (rows[:, 2] - x[:-1]))
    assert (sides == sides[0]).all(axis=0).mean() == pytest.approx(0.95, abs=0.006)


def test_each_diamond_hangs_between_its_two_loci():
    result = example("haplotypes")
    loci = result.tables["loci"]["locus"].to_list()
    numbers = drawn(result, "linkage", 0, 1)["data"][-1]
    shown = {
        (loci[int(x + y)], loci[int(x - y)]): int(text)
        for x, y, text in zip(numbers["x"], numbers["y"], numbers["text"], strict=True)
    }
    pairs = result.tables["linkage"].select("locus_1", "locus_2", "r2").iter_rows()
    assert shown == {(one, other): round(100 * r2) for one, other, r2 in pairs}


def test_the_state_track_follows_the_true_states_and_hides_no_peak():
    values = RNG.normal(8 * STEPS)
    result = lateo.fit("hmm", pl.DataFrame({"x": values}), states=2, restarts=2)
    whole = drawn(result, "track")["data"][0]["y"]
    assert (min(whole), max(whole)) == (values.min(), values.max()) and len(whole) < 2000
    plot = drawn(result, "track", window=(1000.5, 1700.5))
    [high] = traces(plot, "State 2")
    rows = 1000 + np.flatnonzero(STEPS[1000:1700])
    assert (high["x"], high["y"]) == ((rows + 1).tolist(), values[rows].tolist())
    strip = [trace for trace in plot["data"] if trace.get("yaxis") == "y2"][1]["x"]
    covered = [np.arange(start, end) + 0.5 for start, end in zip(strip[::3], strip[1::3], strict=True)]
    assert np.concatenate(covered).tolist() == high["x"]


def test_calls_are_drawn_where_the_bins_were_altered():
    plot = drawn(UNUSUAL["samples with gaps"](), "genome", 1)
    [bins], [gain], [loss] = (traces(plot, name) for name in ("Bins", "Gain", "Loss"))
    x, y = np.array(bins["x"]), np.array(bins["y"])
    for call, count, level in ((gain, 32, 0.58), (loss, 14, -1)):
        under = y[(call["x"][0] <= x) & (x <= call["x"][1])]
        assert len(under) == count and under.mean() == pytest.approx(level, abs=0.1)
    axis = plot["layout"]["xaxis"]
    assert axis["ticktext"] == ["1", "2", "3", "4", "5"]
