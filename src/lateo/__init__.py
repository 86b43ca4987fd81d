"""Maximum-likelihood estimation from incomplete data by the EM algorithm."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lateo.version import __version__ as __version__

if TYPE_CHECKING:
    from lateo.client import Client
    from lateo.errors import InputError, LateoError
    from lateo.library import fit, fit_model, preview
    from lateo.models.own import Model
    from lateo.records import Check
    from lateo.result import Result, load

__all__ = [
    "Check",
    "Client",
    "InputError",
    "LateoError",
    "Model",
    "Result",
    "fit",
    "fit_model",
    "load",
    "preview",
]

# Imported on first use, so that `lateo --help` does not wait for NumPy.
_HOMES = {
    "Client": "client",
    "fit": "library",
    "fit_model": "library",
    "preview": "library",
    "Model": "models.own",
    "Check": "records",
    "Result": "result",
    "load": "result",
    "InputError": "errors",
    "LateoError": "errors",
}


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lateo' has no attribute {name!r}")
    return getattr(import_module(f"lateo.{_HOMES[name]}"), name)
