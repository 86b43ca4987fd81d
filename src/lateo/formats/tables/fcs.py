"""A flow cytometer's FCS file as a table, with a row for each event and a column for each channel."""

from mmap import ACCESS_READ, mmap
from pathlib import Path

import polars as pl
from flowio import FlowData
from flowio.exceptions import MultipleDataSetsError

from lateo.formats.source import Source

_UNREADABLE = "The FCS file is damaged, or is not in list mode. Export it again as FCS 3.1."
_BYTE_ORDERS = "1,2,3,4", "1,2", "4,3,2,1", "2,1"


def read_events(source: Source, path: Path) -> tuple[list[str], pl.DataFrame]:
    """The channels' names, and their values with the file's gain and log amplification undone."""
    try:
        # A plain file would reserve as many bytes as a damaged header asks for, before it found its end.
        with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
            # Some instruments end the data a byte late. The count of events is checked instead.
            flow = FlowData(content, ignore_offset_error=True)
        events = flow.as_array()
    except MultipleDataSetsError:
        raise source.error(
            "The FCS file holds several data sets. Export each to a file of its own."
        ) from None
    except MemoryError:
        raise
    # FlowIO lets whatever a damaged file causes pass through.
    except Exception:
        raise source.error(_UNREADABLE) from None
    # FlowIO would read histograms as events, and guess at any other order of bytes.
    if flow.text["mode"].upper() != "L" or flow.text["byteord"] not in _BYTE_ORDERS:
        raise source.error(_UNREADABLE)
    if events.shape != (flow.event_count, len(flow.pnn_labels)):
        raise source.error(
            f"The FCS file has {len(events):,} of its {flow.event_count:,} events. Copy it again."
        )
    return flow.pnn_labels, pl.from_numpy(events, orient="row")
