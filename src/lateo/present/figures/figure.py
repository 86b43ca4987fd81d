"""What a figure is. It is listed cheaply, and drawn only when a page or report asks for one view of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import polars as pl
from pydantic_core import to_json

Spec: TypeAlias = dict[str, Any]
"""A trace, an axis or a layout as plotly.js reads it. Values may be NumPy arrays or polars series."""
Window: TypeAlias = tuple[float, float]

# In one menu.
_MOST_OPTIONS = 200


@dataclass(frozen=True)
class Choice:
    """Something that the reader picks, such as the sample. The first option is the default."""

    label: str
    options: Sequence[str]
    in_report: bool = False
    """Whether a report draws the further options too, if they are few."""
    left_out: int = 0

    @classmethod
    def among(cls, label: str, values: pl.Series) -> Self:
        """The populations or samples that a column names."""
        names = values.unique(maintain_order=True)
        return cls(label, names.head(_MOST_OPTIONS).to_list(), True, max(len(names) - _MOST_OPTIONS, 0))


@dataclass(frozen=True)
class View:
    chosen: Mapping[str, str] = field(default_factory=dict)
    window: Window | None = None
    """The part of the horizontal axis that the reader has zoomed to."""

    def __getitem__(self, label: str) -> str:
        return self.chosen[label]

    def within(self, whole: Window, narrowest: float) -> Window:
        """The window, moved and sized to lie inside the whole axis."""
        low, high = sorted(self.window or whole)
        width = min(max(high - low, narrowest), whole[1] - whole[0])
        # Each end is bounded last, so that rounding cannot put it outside.
        low = max(min(low, whole[1] - width), whole[0])
        return low, min(low + width, whole[1])


@dataclass(frozen=True)
class Plot:
    data: list[Spec]
    layout: Spec
    note: str = ""
    """What was thinned or left out of this view."""

    def to_json(self, **more: str) -> bytes:
        return to_json(vars(self) | more, inf_nan_mode="null", fallback=_as_list)


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    caption: str
    draw: Callable[[View], Plot]
    choices: Sequence[Choice] = ()
    wide: bool = False
    zooms: bool = False
    """Whether `draw` gives more detail for a window."""

    def view(self, picks: Sequence[int] = (), window: Window | None = None) -> View:
        """`picks` are positions among each choice's options. One that is absent or too large is the first."""
        given = dict(enumerate(picks))
        chosen = {}
        for position, choice in enumerate(self.choices):
            pick = given.get(position, 0)
            chosen[choice.label] = choice.options[pick if 0 <= pick < len(choice.options) else 0]
        return View(chosen, window)


def _as_list(values: Any) -> Any:
    return values.to_list() if isinstance(values, pl.Series) else values.tolist()
