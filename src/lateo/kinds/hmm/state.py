"""What describes a hidden Markov model, and a fitted one. Nothing here loads numba."""

from typing import NamedTuple

from lateo.families.schema import CovarianceName
from lateo.formats.variables import OWN_DENSITIES
from lateo.kinds.hmm.schema import HmmPrior, HmmStart, Piece
from lateo.kinds.latent.state import State

CONTINUOUS = "gaussian", "student_t", "lognormal", "arcsinh"
"""These columns share one family."""
DENSITIES = *CONTINUOUS, *OWN_DENSITIES


class Form(NamedTuple):
    states: int
    types: tuple[str, ...]
    """By column."""
    point_mass: bool = False
    """The first state emits the columns' piles and nothing else. If not, each has its own chance of them."""
    lags: int = 0

    @property
    def continuous(self) -> list[int]:
        return [at for at, kind in enumerate(self.types) if kind in CONTINUOUS]

    @property
    def public_types(self) -> list[str]:
        return ["gaussian" if kind == "arcsinh" else kind for kind in self.types]

    @property
    def label(self) -> str:
        extras = ["point_mass"] * self.point_mass + ["autoregressive"] * bool(self.lags)
        return " + ".join([*dict.fromkeys(self.public_types), *extras])


class HmmState(State):
    form: Form
    covariance: CovarianceName
    total: int
    """Rows."""
    steps: float
    sequences: int
    prior: HmmPrior | None = None
    start: HmmStart | None = None
    fixed: list[Piece] | None = None
    """With `start`, what was given and not estimated."""
    sequence_columns: tuple[str, ...] = ()
    time_column: str | None = None
    time_step: float | str | None = None
    id_column: str | None = None
    usual_gap: float | None = None
    """In steps, if the chain runs in continuous time."""
    covariate_centre: tuple[float, ...] = ()
    covariate_scale: tuple[float, ...] = ()
    derived: list[list[float | None]] | None = None
    """As `summary`, of what follows from the parameters."""
