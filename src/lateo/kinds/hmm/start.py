"""What `start` and `fixed` do to a model: its first start, structural zeros and held parameters."""

from dataclasses import replace

import numpy as np

from lateo.arrays import Bools, Floats
from lateo.families.categorical import Categorical
from lateo.families.family import Family
from lateo.families.gaussian import Gaussian
from lateo.kinds.hmm.schema import HmmOptions
from lateo.kinds.hmm.state import HmmState
from lateo.models.chain import MarkovChain

# The parameters that each piece of `start` gives, by their names in the `parameters` table.
_NAMES = {
    "initial": {"initial"},
    "transition": {"transition", "transition_rate"},
    "means": {"mean"},
    "covariances": {"covariance", "scale"},
    "rates": {"rate"},
    "dispersions": {"dispersion"},
    "probabilities": {"probability"},
}
_PROBABILITIES = "initial", "transition", "probabilities"


def constrained(
    model: MarkovChain, given: dict[str, Floats], options: HmmOptions
) -> tuple[MarkovChain, Floats | None]:
    """The model with its structural zeros and fixed parameters, and the user's start if there is one."""
    if not given and not options.degrees_of_freedom:
        return model, None
    even = np.full((model.family.components,) * 2, 1 / model.family.components)
    pieces = given.get("initial", even[0]), given.get("transition", even), _emissions(model.family, given)
    start, held = model.pack(*pieces), np.full(model.size, np.nan)

    for name, piece in given.items():
        own = places(model, _NAMES[name])
        if name in (options.fixed or ()):
            held[own] = start[own]
        elif name in _PROBABILITIES:
            held[_ruled_out(model, name, piece)] = 0
    if options.degrees_of_freedom:
        held[places(model, {"degrees_of_freedom"})] = options.degrees_of_freedom
    if not np.isnan(held).all():
        model = replace(model, held=held)
    return model, model.pack(*pieces) if given else None


def not_estimated(model: MarkovChain, state: HmmState) -> Bools:
    """Marks an earlier fit's structural zeros and fixed parameters."""
    marks = np.zeros(model.size, np.bool_)
    for name, piece in (state.start.given if state.start else {}).items():
        if name in (state.fixed or ()):
            marks[places(model, _NAMES[name])] = True
        elif name in _PROBABILITIES:
            marks[_ruled_out(model, name, np.array(piece))] = True
    return marks


def places(model: MarkovChain, names: set[str]) -> list[int]:
    return [quantity.place for quantity in model.quantities() if quantity.parameter in names]


def _ruled_out(model: MarkovChain, name: str, piece: Floats) -> list[int]:
    """The places of a piece's structural zeros, and of the slopes of moves that cannot happen."""
    if name != "transition":
        return [
            at for at, value in zip(places(model, _NAMES[name]), piece.ravel(), strict=True) if value == 0
        ]
    matrix = piece.reshape(model.family.components, -1)
    moves = (each for each in model.quantities() if each.to_component is not None)
    return [each.place for each in moves if matrix[each.component, each.to_component] == 0]


def _emissions(family: Family, given: dict[str, Floats]) -> Floats:
    """The family's parameters: those given, and the rest from k-means, in its canonical order."""
    drawn = family.start(np.random.default_rng(0), 0)[1][None]
    emissions: Floats = family.permuted(drawn, family.order(drawn))[0]
    if "probabilities" in given and isinstance(family, Categorical):
        return family.pack(given["probabilities"].ravel(), family.rows)
    if not given.keys() & {"means", "rates"}:
        return emissions
    if isinstance(family, Gaussian):
        spread = np.diag(family.data.scale**2)[None].repeat(family.components, axis=0)
        return family.pack(given["means"], given.get("covariances", spread))
    offset, factor = family.units
    by_name = (offset + factor * emissions).reshape(-1, family.components)
    for name, piece in given.items():
        if name in ("means", "rates"):
            by_name[0] = piece.ravel()
        elif name in ("covariances", "dispersions"):
            by_name[1] = np.sqrt(piece.ravel()) if name == "covariances" else piece.ravel()
    return np.asarray((by_name.ravel() - offset) / factor)
