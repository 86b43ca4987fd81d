"""What readers note of a file for a preview, which asks them for no more than its first part."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

    from lateo.formats.tables.sheet import Sheet


@dataclass
class Workbook:
    """Loading one is slow, so the readers of a preview share it."""

    sheets: list[str] = field(default_factory=list)
    chosen: str | None = None
    cells: "pl.DataFrame | None" = None


@dataclass
class Glance:
    """One reader's notes."""

    workbook: Workbook
    named: Collection[str]
    """The words of the options, among which are any columns that they name."""
    table: "Sheet | None" = None
    roles: dict[int, tuple[str, str]] = field(default_factory=dict)
    """Each column's role and the reason for it, by position."""
    loci: dict[int, str] = field(default_factory=dict)
    """The locus that each column of genotypes belongs to."""
    has_own_format: bool = False
    """Whether the reader knew the file for something other than a table."""
    is_whole: bool = True
