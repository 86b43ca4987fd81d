"""The comparison of candidate models."""

import numpy as np

from lateo.present.figures.figure import Figure, Plot, View
from lateo.present.figures.style import INK, axis, colour, marker, plot, text
from lateo.present.prose.latent import criterion
from lateo.records import PlainResult

_MOST_LINES = 7  # one for each colour


def model_choice(result: PlainResult, size: str, *family: str) -> list[Figure]:
    """The criterion against the column `size` of the table `models`. One candidate makes no figure."""
    models = result.tables.get("models")
    if models is None or models.height < 2:
        return []
    score = criterion(result)
    label = score.upper().replace("BICC", "BICc")
    better, sign = ("higher", -1) if score == "elbo" else ("lower", 1)

    def draw(_: View) -> Plot:
        families = models.partition_by(family, maintain_order=True) if family else [models]
        note = f"The best {_MOST_LINES} of {len(families)} families." if len(families) > _MOST_LINES else ""
        if note:
            families.sort(key=lambda each: np.fmin.reduce(each[score].to_numpy() * sign, initial=np.inf))
        varying = [name for name in family if models[name].n_unique() > 1] or family
        data = [
            {
                "x": table.sort(size)[size],
                "y": table.sort(size)[score],
                "name": text(", ".join(filter(None, table.select(varying).row(0)))) if family else label,
                "mode": "lines+markers",
                "marker": marker(index, size=7),
                "line": {"color": colour(index), "width": 1.5},
                "hovertemplate": f"%{{x}} {size}: %{{y:,.2f}}",
            }
            for index, table in enumerate(families[:_MOST_LINES])
        ]
        chosen = models.filter("chosen")
        ring = {"symbol": "circle-open", "size": 17, "color": INK, "line": {"width": 1.5}}
        data.append(
            {"x": chosen[size], "y": chosen[score], "name": "Chosen", "mode": "markers", "marker": ring}
            | {"hoverinfo": "skip"}
        )
        x = axis(size.capitalize(), tickvals=models[size].unique().sort(), showgrid=False)
        return plot(data, x, axis(label), 400, note)

    return [Figure("models", "Choice of model", f"{label} for each candidate; {better} is better.", draw)]
