"""Stacking in blocks gives what stacking in memory does."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lateo.result import stack
from lateo_service import stacking
from lateo_store.results import StoredResult


class Filed(StoredResult):
    def __init__(self, job_id, label, table):
        self.job_id, self.label, self.table = job_id, label, table

    def entries(self, section="tables"):
        return {"t": {"row_count": len(self.table), "head": dict.fromkeys(self.table.columns), "file": ""}}

    def scan(self, name, section="tables"):
        return self.table.lazy()


@pytest.mark.parametrize("seed", range(10))
def test_tables_of_any_sizes_columns_and_types(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(stacking, "_BLOCK_CELLS", 30)
    rng = np.random.default_rng(seed)

    def table(rows):
        names = rng.choice(["a", "b", "label", "job_label", "job_id"], rng.integers(1, 4), replace=False)
        return pl.DataFrame(
            {str(name): rng.integers(9, size=rows).astype(rng.choice(["i8", "f8"])) for name in names}
        )

    owned = [(f"job {n}", f"s{n}" if n % 3 else None, table(rng.choice([0, 2, 9, 40]))) for n in range(20)]
    stacked = stacking.stacked([Filed(*each) for each in owned], "t", tmp_path, for_workbook=False)
    assert_frame_equal(stacked.collect(), stack(owned))
