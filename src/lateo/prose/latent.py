"""Words that mixtures and hidden Markov models share."""

from lateo.latent.schema import STRUCTURE_NAMED
from lateo.prose.references import BIERNACKI, SCHWARZ
from lateo.prose.words import listed
from lateo.result import Result

_CRITERIA = {"bic": ("BIC", f" ({SCHWARZ})"), "icl": ("ICL", f" ({BIERNACKI})"), "elbo": ("the ELBO", "")}


def columns(result: Result) -> str:
    names = result.provenance.options["columns"]
    return f"the column{'s' if len(names) > 1 else ''} {listed(names)}"


def covariances(result: Result, family: str, owner: str) -> str:
    """`owner` is what has a mean of its own: a component or a state."""
    structure = STRUCTURE_NAMED[family]
    one_column = result.tables["parameters"].filter(parameter="mean")["column"].n_unique() == 1
    spread = "variance" if one_column else f"{structure.shape} covariance matrix"
    return f"one {spread} for all {owner}s" if structure.tied else f"a {spread} for each {owner}"


def best_of(result: Result) -> str:
    """What a headline adds if there were several candidates."""
    count = result.tables["models"].height
    return f", the best of {count} models by {_criterion(result)[0]}" if count > 1 else ""


def model_choice(result: Result) -> list[str]:
    count = result.tables["models"].height
    return [f"It was chosen among {count} candidates by {''.join(_criterion(result))}."] * (count > 1)


def _criterion(result: Result) -> tuple[str, str]:
    return _CRITERIA[
        "elbo" if result.fit.method == "vb" else result.provenance.options.get("criterion", "bic")
    ]
