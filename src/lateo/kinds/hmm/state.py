"""What describes a hidden Markov model, and a fitted one. Nothing here loads numba."""

from typing import NamedTuple

from lateo.families.schema import CovarianceName
from lateo.kinds.hmm.schema import Emission, HmmPrior, HmmStart, Piece
from lateo.kinds.latent.state import State

CONTINUOUS: tuple[Emission, ...] = "gaussian", "student_t"
"""These columns share one family."""
DENSITIES: tuple[Emission, ...] = *CONTINUOUS, "gamma", "von_mises"


class Form(NamedTuple):
    states: int
    types: tuple[Emission, ...]
    """By column."""
    point_mass: bool = False
    """The first state emits the columns' piles and nothing else. If not, each has its own chance of them."""

    @property
    def continuous(self) -> list[int]:
        return [at for at, kind in enumerate(self.types) if kind in CONTINUOUS]

    @property
    def label(self) -> str:
        return " + ".join([*dict.fromkeys(self.types), *["point_mass"] * self.point_mass])


class HmmState(State):
    form: Form
    covariance: CovarianceName
    total: int
    """Rows."""
    steps: int
    sequences: int
    prior: HmmPrior | None = None
    start: HmmStart | None = None
    fixed: list[Piece] | None = None
    """With `start`, what was given and not estimated."""
    sequence_columns: tuple[str, ...] = ()
    time_column: str | None = None
    time_step: float | str | None = None
    id_column: str | None = None
