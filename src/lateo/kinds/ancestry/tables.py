"""The tables of a result."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from lateo.arrays import Floats
from lateo.columns import Table, crossed, to_frame
from lateo.formats.tables.cells import natural_order
from lateo.kinds.ancestry.choice import Trial, best_of
from lateo.kinds.ancestry.read import Cohort
from lateo.kinds.ancestry.residuals import Pairs
from lateo.kinds.ancestry.uncertainty import Intervals


def proportions(cohort: Cohort, fitted: Floats, intervals: Intervals) -> Table:
    rows = crossed({"id": cohort.ids, "population": cohort.groups}, _numbered(fitted))
    values = {"proportion": _of_typed(cohort, fitted), **intervals._asdict()}
    return rows | {name: each.ravel() for name, each in values.items()}


def components(cohort: Cohort, fitted: Floats) -> Table:
    labels = cohort.label_names + [None] * (fitted.shape[1] - len(cohort.label_names))
    return _numbered(fitted) | {"label": labels, "share": np.nanmean(_of_typed(cohort, fitted), axis=0)}


def groups(cohort: Cohort, fitted: Floats) -> Table:
    is_typed = cohort.matrix.calls_by_person > 0
    members = np.array(cohort.groups, object)[is_typed]
    places = {name: place for place, name in enumerate(sorted(set(members), key=natural_order))}
    sizes = np.bincount(codes := [places[name] for name in members])
    means = np.transpose([np.bincount(codes, each) / sizes for each in fitted[is_typed].T])
    return crossed({"population": list(places), "people": sizes}, _numbered(fitted)) | {
        "proportion": means.ravel()
    }


def frequencies(cohort: Cohort, fitted: Floats) -> Table:
    in_file = cohort.order.argsort()
    sites: Table = dict(cohort.sites.select("locus", "allele")[in_file].to_dict())
    return crossed(sites, _numbered(fitted)) | {"frequency": fitted[in_file].ravel()}


def models(fits: Table, trials: Sequence[Trial], tolerance: float) -> Table:
    scores = [(each.error, each.difference_se(best_of(trials)), each.tolerance) for each in trials]
    errors, excess, tolerances = np.transpose(scores or [(np.nan, np.nan, tolerance)])
    return {
        "components": fits["components"],
        "log_likelihood": fits["log_likelihood"],
        "held_out_error": errors,
        "difference_se": excess,
        "restarts": fits["restarts"],
        "tolerance": np.where(fits["chosen"], tolerance, tolerances),
        "chosen": fits["chosen"],
    }


def candidates(cohort: Cohort, fits: Sequence[Floats]) -> Table:
    frames = [
        to_frame(
            crossed({"components": [fitted.shape[1]]}, {"id": cohort.ids}, _numbered(fitted))
            | {"proportion": _of_typed(cohort, fitted).ravel()}
        )
        for fitted in fits
    ]
    return dict(pl.concat(frames).to_dict())


def relatives(cohort: Cohort, pairs: Pairs) -> Table:
    ids = pl.Series(cohort.ids)
    return {
        "id_1": ids.gather(pairs.first),
        "id_2": ids.gather(pairs.second),
        "correlation": pairs.correlations,
    }


def _numbered(fitted: Floats) -> Table:
    return {"component": np.arange(1, fitted.shape[1] + 1)}


def _of_typed(cohort: Cohort, fitted: Floats) -> Floats:
    return np.where(cohort.matrix.calls_by_person[:, None] > 0, fitted, np.nan)
