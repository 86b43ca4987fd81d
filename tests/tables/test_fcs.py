"""Flow cytometers' files."""

import io
import re
from contextlib import suppress
from itertools import product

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


@pytest.mark.filterwarnings("ignore")
def test_a_damaged_size_is_refused_or_harmless(tmp_path):
    create_fcs(content := io.BytesIO(), np.arange(12.0).tolist(), ["FSC-A", "SSC-A"])
    sound, path = content.getvalue(), tmp_path / "tube.fcs"
    text_end = int(sound[18:26])
    numbers = list(re.finditer(rb"\$(BEGIN\w+|END\w+|NEXTDATA|PAR|TOT|P\d[BR])/(\d+)", sound))
    assert len(numbers) == 13
    for number, size in product(numbers, [-1, 0, 1, 10**6, 10**15, -(10**15), 10**30]):
        # The text moves to the end of the file, so that it may grow and leave the events in their place.
        text = sound[int(sound[10:18]) : number.start(2)] + b"%d" % size + sound[number.end(2) : text_end + 1]
        path.write_bytes(
            sound[:10] + b"%8d%8d" % (len(sound), len(sound) + len(text) - 1) + sound[26:] + text
        )
        with suppress(InputError):
            assert read_table(Source("data", path)).numbers("SSC-A").tolist() == [1, 3, 5, 7, 9, 11]
