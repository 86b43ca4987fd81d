"""Flow cytometers' files."""

import io

import numpy as np
import pytest
from flowio import create_fcs

from lateo.errors import InputError
from lateo.formats.source import Source
from lateo.formats.tables.read import read_table


@pytest.mark.filterwarnings("ignore:unsupported byte order")
@pytest.mark.parametrize(("usual", "other"), [(b"1,2,3,4", b"3,4,1,2"), (b"$MODE/L", b"$MODE/U")])
def test_what_would_be_misread_is_refused(usual, other, tmp_path):
    create_fcs(content := io.BytesIO(), np.arange(12.0).tolist(), ["FSC-A", "SSC-A"])
    (path := tmp_path / "tube.fcs").write_bytes(content.getvalue())
    assert read_table(Source("data", path)).numbers("SSC-A").tolist() == [1, 3, 5, 7, 9, 11]
    path.write_bytes(content.getvalue().replace(usual, other))
    with pytest.raises(InputError, match="not in list mode"):
        read_table(Source("data", path))
