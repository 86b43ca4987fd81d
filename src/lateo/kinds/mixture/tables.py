"""What a fitted mixture says about each row, and what to doubt in it."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from lateo.columns import Table, take
from lateo.em.intervals import Summary
from lateo.em.uncertainty import Uncertainty
from lateo.families.part import Quantity
from lateo.formats.roles import Roles
from lateo.formats.variables import CONTINUOUS, OWN_DENSITIES, SCALES, Coding, Variable
from lateo.kinds.latent.building import design
from lateo.kinds.latent.fitting import parameters_table
from lateo.kinds.mixture.build import Builder, gaussian_in, point_mass, repeated_in
from lateo.kinds.mixture.rows import Form, MixtureState
from lateo.models.mixture import Assigned, Mixture
from lateo.records import Notice

_POINTS_KEPT, _COLUMNS_KEPT = 5000, 10  # as many as a browser draws at once, and a menu shows
# Past these, simulated 95% intervals cover less than 93% (verification/mixture.py). Those from the
# information allow for small samples, and so bear fewer rows than the others.
_FEWEST_ROWS, _FEWEST_WITH_INFORMATION, _ROWS_PER_COLUMN = 20, 10, 4
_OVERLAPPING, _ROWS_PER_PARAMETER = 0.2, 4


def form_labels(forms: Sequence[Form], codings: Sequence[Coding]) -> Table:
    def distribution(form: Form) -> str:
        words = list(dict.fromkeys(_type(kind, form) for kind in form.types))
        words += ["logs"] * (form.heavy_tails and "lognormal" in form.types)
        own = [(codings[at], repeated_in(codings[at], form.types[at], form)) for at in form.continuous]
        own += [
            (each, each.piles)
            for each, kind in zip(codings, form.types, strict=True)
            if kind in OWN_DENSITIES
        ]
        if form.piles == "point_mass":
            words.append("point_mass")
        limits = (
            each.limits or (form.piles == "censored" and each.piles != repeated) for each, repeated in own
        )
        words += ["censored"] * any(limits) + ["repeated"] * any(repeated for _, repeated in own)
        return " + ".join(words + ["noise"] * form.noise)

    return {
        "components": [each.components for each in forms],
        "covariance": [each.covariance if each.continuous else None for each in forms],
        "distribution": [distribution(each) for each in forms],
    }


def columns_table(roles: Roles, variables: Sequence[Variable], form: Form) -> Table:
    types, reasons, scales = [], [], dict[int, str]()
    for position, variable, kind in zip(roles.measurements, variables, form.types, strict=True):
        sentences = [variable.reason or "Its type is the earlier job's."]
        if len(variable.types) > 1 or variable.may_be_skewed:
            sentences.append("Its type fitted best.")
        if kind in CONTINUOUS and variable.sides is not None:
            sentences.append(f"{np.count_nonzero(variable.sides):,} cells lie beyond a limit.")
        for pile in variable.coding.piles if kind in (*CONTINUOUS, *OWN_DENSITIES) else ():
            is_limit = form.piles == "censored" and pile not in repeated_in(variable.coding, kind, form)
            rows = np.count_nonzero(variable.values == pile)
            sentences.append(
                f"{rows:,} cells are exactly {pile:g}, taken as {'a limit' if is_limit else 'a point mass'}."
            )
        if kind in SCALES:
            scales[position] = SCALES[kind]
        types.append(_type(kind, form))
        reasons.append(" ".join(sentences))
    return roles.table(types, reasons) | {
        "transform": [scales.get(at) for at in range(len(roles.sheet.columns))]
    }


def _type(kind: str, form: Form) -> str:
    if kind in CONTINUOUS and form.heavy_tails:
        return "student_t"
    return "gaussian" if kind == "arcsinh" else kind


def parameters(model: Mixture, state: MixtureState) -> Table:
    """With what is not a parameter of the fit: mean weights under covariates, and where a point mass lies."""
    numbers, summary = state.form.numbers - 1, np.array(state.summarised())
    derived: list[tuple[str, int, str | None, float]] = [
        ("weight", k, None, value) for k, value in enumerate(state.mean_weights) if len(numbers) > 1
    ]
    if state.form.piles == "point_mass":
        at_mass = zip(state.columns, point_mass(state.codings, state.form), strict=True)
        derived += [("mean", model.family.components, name, value) for name, value in at_mass]
    quantities = [
        Quantity(name, model.size + at, k, column) for at, (name, k, column, _) in enumerate(derived)
    ]
    summary = np.pad(summary, ((0, 0), (0, len(derived))), constant_values=np.nan)
    summary[0, model.size :] = [each[-1] for each in derived]
    renumbered = [
        each._replace(component=int(numbers[each.component])) for each in quantities + model.quantities()
    ]
    names = list(dict.fromkeys(["weight", *(each.parameter for each in renumbered)]))
    renumbered.sort(key=lambda each: (names.index(each.parameter), each.component))
    return parameters_table(renumbered, Summary(*summary))


def assignments_table(assigned: Assigned, state: MixtureState, ids: pl.Series | None) -> Table:
    numbers, likeliest = state.form.numbers, assigned.posteriors.argmax(axis=0)
    names = [*state.classes, *[None] * (len(numbers) - len(state.classes))]
    return {
        "row": np.arange(1, len(assigned.log_density) + 1),
        **({} if ids is None else {"id": ids}),
        "component": numbers[likeliest],
        **(take({"label": names}, likeliest) if state.classes else {}),
        "probability": assigned.posteriors.max(axis=0),
        **{f"probability_{numbers[at]}": assigned.posteriors[at] for at in numbers.argsort()},
        "log_density": assigned.log_density,
    }


def points_artifact(builder: Builder, form: Form, assignments: Table) -> Table:
    """For figures: evenly spaced rows, with the first continuous columns as `x1`, `x2` and so on, on the
    scale that they were modelled on. Predictors are `z1` and so on."""
    count = len(builder.rows)
    rows = np.linspace(0, count - 1, min(count, _POINTS_KEPT)).round().astype(np.int64)
    about: Table = {
        name: assignments[name] for name in ("row", "id", "component", "probability") if name in assignments
    }
    points = take(about, rows)
    if form.continuous:
        data = builder.block(form).data
        values = (
            data.values[:_COLUMNS_KEPT, rows].T * data.scale[:_COLUMNS_KEPT] + data.centre[:_COLUMNS_KEPT]
        )
        points |= {f"x{number}": column for number, column in enumerate(values.T, 1)}
    if predictors := [each.take(rows) for each in builder.rows.predictors]:
        points |= {
            f"z{number}": column for number, column in enumerate(design(predictors)[1][:_COLUMNS_KEPT], 1)
        }
    return points


def cautions(model: Mixture, form: Form, errors: Uncertainty) -> list[Notice]:
    if np.isnan(errors.summary.se).all():
        return []
    counts, gaussian = (
        model.visits(errors.fit.parameters)[0, : model.family.components],
        gaussian_in(model.family),
    )
    information = errors.information if errors.method == "information" else None
    fewest = _FEWEST_ROWS if information is None else _FEWEST_WITH_INFORMATION
    if gaussian and gaussian.covariance.own_matrices:
        fewest = max(fewest, _ROWS_PER_COLUMN * gaussian.data.dimensions)
    if small := np.flatnonzero(counts < fewest).tolist():
        message = (
            f"Fewer than {fewest} rows belong to component {', '.join(str(form.numbers[k]) for k in small)}. "
            "Intervals for so small a component are too narrow, so take them as a rough guide."
        )
        return [Notice(code="small_component", message=message)]
    if information is None or information.not_identified().any():
        return []
    missing = information.diagnosis().missing_information[0]
    needed = _ROWS_PER_PARAMETER * (model.parameter_count + 1) / len(counts)
    if missing > _OVERLAPPING and counts.min() * np.sqrt(1 - missing) < needed:
        message = (
            "The components overlap too much for these rows to pin them down, so the intervals may be too "
            "narrow. Check them with `uncertainty: bootstrap`, or fit fewer components."
        )
        return [Notice(code="overlapping_components", message=message)]
    return []
