"""The parts of a result that the report and the dashboard both show."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from pydantic_core import to_json

from lateo.kinds import result_kind
from lateo.present.figures.convergence import convergence
from lateo.present.figures.figure import Figure, View
from lateo.present.prose.references import cited_in
from lateo.present.prose.words import counted, scientific, share, short_id
from lateo.records import FitSummary, PlainResult
from lateo.report.assets import plotly_style_ids
from lateo.report.excerpts import excerpt
from lateo.report.layout import laid_out

_ENDINGS = {
    "converged": "Converged",
    "max_iterations": "Did not converge",
    "objective_fell": "Stopped short",
    "degenerate": "Collapsed",
}
_NAME_BYTES = 60  # for each part of a file's name, which file systems limit to 255


class Fact(NamedTuple):
    label: str
    value: str
    remark: str
    tone: Literal["good", "doubtful", "bad", ""] = ""


def figures_of(result: PlainResult) -> Iterator[Figure]:
    yield from result_kind(result.kind).figures(result)
    if result.fit.stop_reason != "not_refitted":
        yield convergence(result)


def saved_name(kind: str, label: str | None, id: str | None) -> str:
    """How the names of a job's saved files begin."""
    return _file_part(label or "") or _file_part(f"{kind} {short_id(id) if id else ''}")


def plot_json(figure: Figure, view: View, job_name: str) -> bytes:
    """With the name to save it under: the job's, the figure's, the sample's, and any other choice made."""
    chosen = (
        _file_part(view[choice.label])
        for choice in figure.choices
        if choice.in_report or view[choice.label] != choice.options[0]
    )
    return figure.draw(view).to_json(file="_".join([job_name, figure.name, *chosen]))


def headline(result: PlainResult) -> str:
    return result_kind(result.kind).headline(result)


def facts(fit: FitSummary) -> list[Fact]:
    """What tells a reader whether to trust the fit."""
    if fit.stop_reason == "not_refitted":
        found = [Fact("Fit", "Not refitted", "scored with an earlier job's model")]
    else:
        iterations = f"after {counted(fit.iterations, 'iteration')}"
        tone: Literal["good", "bad"] = "good" if fit.stop_reason == "converged" else "bad"
        found = [Fact("Fit", _ENDINGS[fit.stop_reason], iterations, tone), _agreement(fit)]
    if fit.model_check == "passed":
        found.append(Fact("Model check", "Passed", "no flaw was found in the model", "good"))
    elif fit.model_check == "failed":
        found.append(Fact("Model check", "Failed", "the model does not describe the data", "bad"))
    if fit.elbo is not None:
        found.append(Fact("ELBO", _signed(fit.elbo), "variational Bayes"))
    elif fit.log_likelihood is not None:
        found.append(Fact("Log-likelihood", _signed(fit.log_likelihood), "natural logarithm"))
    if fit.optimality_gap is not None:
        found.append(Fact("Left to gain", f"≤ {scientific(fit.optimality_gap)}", "log units, a proven bound"))
    if fit.missing_information is not None:
        found.append(Fact("Missing information", share(fit.missing_information), "at most, for any estimate"))
    return found


def templates(*packages: str) -> Environment:
    """The report's templates, with those of any further packages."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package) for package in (*packages, "lateo.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {
        each.__name__: each for each in (cited_in, excerpt, facts, headline, laid_out, plotly_style_ids)
    }
    environment.filters |= {"prose": _prose, "count": "{:,}".format, "words": _words, "setting": _setting}
    return environment


def _agreement(fit: FitSummary) -> Fact:
    if fit.restarts == 1:
        return Fact("Starts", "1", "no others were tried")
    agreed = f"{fit.restarts_at_best:,} of {fit.restarts:,}"
    return Fact(
        "Starts that agree",
        agreed,
        "reached the best fit",
        "good" if fit.restarts_at_best > 1 else "doubtful",
    )


def _file_part(name: str) -> str:
    return re.sub(r"[^\w+-]+", "-", name).strip("-").encode()[:_NAME_BYTES].decode(errors="ignore")


def _signed(value: float) -> str:
    return f"{value:,.3f}".replace("-", "−")


def _prose(message: str) -> Markup:
    """A message with its `names` set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(message))))


def _words(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _setting(value: object) -> str:
    return value if isinstance(value, str) else to_json(value).decode()
