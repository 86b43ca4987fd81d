"""Windows along a chromosome."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from benchmarks.association_data import chromosome, commonest, copies_of, write_bed
from lateo.errors import LimitError
from tests.kinds.association.twin import fit
from tests.kinds.test_every_kind import assert_same
from tests.notices import codes


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    copies, (_, truth) = chromosome(300, 520)
    risky = truth[:, :, :3]
    chances = expit(1.5 * copies_of(risky, commonest(risky)[1]) - 1)
    is_case = np.random.default_rng(0).random(300) < chances
    return write_bed(tmp_path_factory.mktemp("windows"), copies, is_case.astype(int))


def test_a_scan_passes_the_limit_on_loci_and_finds_its_block(files):
    with pytest.raises(LimitError, match="Or set `window`"):
        fit(files)
    result = fit(files, window=3, permutations=99)
    windows, best = result.tables["windows"], result.tables["windows"].filter("chosen").row(0, named=True)
    assert windows["first_locus"].to_list() == [f"rs{number}" for number in range(1, 519)]
    found = windows.filter(pl.col("adjusted_p_value") < 0.05)["window"]
    assert 259 <= found.min() <= best["window"] <= found.max() <= 280
    assert "p ≤ 0.01 allowing for all windows" in result.headline and "best_window" in codes(result)
    assert result.tables["tests"]["statistic"][0] == pytest.approx(best["statistic"], rel=1e-3)
    for row in windows[49:52].iter_rows(named=True):
        alone = fit(files, region=f"20:{row['start']}-{row['end']}").tables["tests"]
        assert (row["statistic"], row["df"]) == pytest.approx(
            alone.select("statistic", "df").row(0), rel=0.02
        )


def test_threads_change_no_number(files):
    assert_same(*(fit(files, window=3, region="20:1-600000", threads=threads) for threads in (1, 2)))


def test_windows_follow_positions_and_stop_at_a_chromosomes_end(tmp_path):
    copies = chromosome(200, 7, missing=0)[0]
    copies[2:4] = 0
    files = write_bed(tmp_path, copies, np.arange(200) % 2)
    places = ["1 30", "1 10", "2 5", "2 6", "3 1", "1 20", "1 40"]
    lines = (f"{place.split()[0]} rs{at} 0 {place.split()[1]} A G\n" for at, place in enumerate(places))
    files["bim"].write_text("".join(lines))
    windows = fit(files, window=3).tables["windows"]
    assert windows.select("chromosome", "start", "end").rows() == [
        ("1", 10, 30),
        ("1", 20, 40),
        ("2", 5, 6),
        ("3", 1, 1),
    ]
    assert windows["p_value"].is_null().to_list() == [False, False, True, False]
