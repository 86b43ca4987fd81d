"""Brings forward what earlier versions stored. Nothing else knows that results ever had another shape."""

import json
import re
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from lateo.records import PlainResult
from lateo.version import __version__

if TYPE_CHECKING:
    import polars as pl

# Columns that prose or figures read, with the value that holds for a result that lacks them.
_ADDED_COLUMNS: dict[str, dict[str, Any]] = {
    "models": {"search": "full", "tolerance": None, "distribution": "gaussian"},
    "fits": {"distribution": "gaussian"},
    "homogeneity": {"simulations": 0},
    "goodness_of_fit": {"exact_p_value": None},
    "calls": {"minor_copy_number": None, "cell_fraction": 1.0},
    "segments": {"minor_copy_number": None, "cell_fraction": 1.0},
}
# Tables that prose or figures read, with the types of their columns. A result that lacks one has no rows.
_ADDED_TABLES: dict[str, dict[str, dict[str, type]]] = {
    "cnv": {"solutions": {"chosen": bool}, "samples": {"corrected_for": str, "detection_limit": float}},
}
_SIX_STATES = {
    r", with states from total loss to amplification\.": (
        " with six states, from the loss of two copies to amplification, taking the median of the autosomes "
        "as two copies."
    )
}
_POSTERIOR_OF_TRANSCRIPTS = {
    r"Standard errors and 95% Wald .* take in the variational ones\.": (
        "Standard deviations and 95% credible intervals are those of the variational posterior, and so tend "
        "to be narrow."
    )
}
_MEAN_FIELD = {r"widened by linear response \(.*?\)": "and so tend to be narrow"}
# A methods paragraph must say what the version that made the fit did.
_OTHER_METHODS = {
    ("0.1.0", "mixture"): {r", using Student's t for the effective number of rows behind each estimate": ""}
    | _MEAN_FIELD,
    ("0.2.0", "mixture"): _MEAN_FIELD,
    ("0.1.0", "hmm"): _MEAN_FIELD,
    ("0.2.0", "hmm"): _MEAN_FIELD,
    ("0.1.0", "haplotypes"): {
        r"Clopper–Pearson intervals at each estimate's effective sample size \(.*?\)": (
            "Wald intervals on the logit scale"
        )
    },
    ("0.1.0", "cnv"): _SIX_STATES,
    ("0.2.0", "cnv"): _SIX_STATES,
    ("0.2.0", "transcripts"): _POSTERIOR_OF_TRANSCRIPTS,
    ("0.1.0", "transcripts"): {
        **_POSTERIOR_OF_TRANSCRIPTS,
        r" A stepwise search for [^.]*\.": "",
        r" The upper limits of TPM [^.]*\.": "",
    },
}


def current(result: PlainResult) -> PlainResult:
    """The result with the columns that this version's have."""
    if result.provenance.version == __version__:
        return result
    import polars as pl

    widened = {
        name: (table := result.tables[name]).with_columns(
            pl.lit(value).alias(column) for column, value in added.items() if column not in table
        )
        for name, added in _ADDED_COLUMNS.items()
        if name in result.tables
    }
    absent = {name: pl.DataFrame(schema=types) for name, types in _ADDED_TABLES.get(result.kind, {}).items()}
    return replace(result, tables=ChainMap(widened, result.tables, absent))  # type: ignore[arg-type]


def as_it_was(paragraph: str, result: PlainResult) -> str:
    """This version's methods paragraph, made true of the version that fitted `result`."""
    for now, then in _OTHER_METHODS.get((result.provenance.version, result.kind), {}).items():
        paragraph = re.sub(now, then, paragraph)
    return paragraph


def current_state(state: dict[str, Any]) -> dict[str, Any]:
    """A fitted model, as `model_from` reads it."""
    if "format" not in state and "components" in state and (prior := state["prior"]):
        # A variational mixture held its components' shares of the rows, without the prior's.
        for k in range(state["components"]):
            state["parameters"][k] += prior["weight_concentration"] / state["total"]
    if "components" in state:
        # A mixture was of Gaussians alone.
        state["form"] = state["components"], state["covariance"], ["gaussian"] * len(state["columns"])
        state["codings"] = [{"name": name} for name in state["columns"]]
    if "emission" in state:
        # A chain had one family and no gaps. Only a single sequence makes its first state all but certain.
        states, total = state["states"], state["total"]
        state["form"] = states, [state["emission"]] * len(state["columns"])
        state["codings"] = [{"name": name, "symbols": state["symbols"]} for name in state["columns"]]
        state["steps"], state["sequences"] = total, 1 if max(state["parameters"][:states]) > 0.999 else total
    return state


def model_of(kind: str, state: "pl.DataFrame", options: Mapping[str, Any]) -> "pl.DataFrame":
    """A job's `state` artifact, for `model_from`. A chain's once lacked what only the job's options said."""
    if kind != "hmm" or "emission" not in (fields := json.loads(state.item())):
        return state
    fields |= {name: options.get(name) for name in ("start", "fixed", "id_column")}
    fields["sequence_columns"] = [name] if (name := options.get("sequence_column")) else []
    return type(state)({"json": [json.dumps(fields)]})
