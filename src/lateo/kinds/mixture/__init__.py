"""Clusters of rows, as a mixture: of Gaussians, latent classes or regressions."""

import random

from lateo.kinds.kind import FIT_TABLES, Computation, Kind, Presentation, Ranking
from lateo.kinds.mixture.schema import LIMITS, MixtureInput, MixtureOptions

# Share of the cells, then the means, SDs and correlation of two log fluorescence intensities.
_POPULATIONS = (
    (0.45, (3.1, 1.2), (0.28, 0.35), 0.35),
    (0.3, (1.3, 3.0), (0.35, 0.3), -0.3),
    (0.25, (1.4, 1.4), (0.4, 0.4), 0.6),
)


def _simulated_cells(count: int) -> list[dict[str, str | float]]:
    rng, cells = random.Random(4), []
    for number, (_, means, deviations, correlation) in enumerate(
        rng.choices(_POPULATIONS, [population[0] for population in _POPULATIONS], k=count), 1
    ):
        first = rng.gauss()
        second = correlation * first + (1 - correlation**2) ** 0.5 * rng.gauss()
        cd4, cd8 = (round(m + s * z, 2) for m, s, z in zip(means, deviations, (first, second), strict=True))
        cells.append(dict[str, str | float](cell_id=f"c{number}", cd4=cd4, cd8=cd8))
    return cells


def _computation() -> Computation[MixtureOptions]:
    from lateo.kinds.mixture import estimate, read

    return Computation(read.read, estimate.estimate, appeals_unread=True)


def _presentation() -> Presentation:
    from lateo.kinds.mixture import figures, prose

    return Presentation(prose.headline, prose.methods, figures.figures)


KINDS = (
    Kind(
        name="mixture",
        title="Mixture clustering",
        description="Clusters of rows, how many there are, and each row's probability of belonging to each.",
        input=MixtureInput,
        options=MixtureOptions,
        load_computation=_computation,
        load_presentation=_presentation,
        tables={
            "parameters": "Each component's weight and distribution, with errors and 95% intervals",
            "assignments": "Each row's most probable component, and its probability for every component",
            "models": "The candidate models, compared by BIC and ICL or by the ELBO",
            "columns": "What each column of the input was taken for, and why",
            "outside": "With `model_from`: the new rows that lie far outside every component",
            **FIT_TABLES,
        },
        rankings={"assignments": Ranking("the least certain", ["probability"])},
        limits=LIMITS,
        reads_any_table=True,
        example={
            "input": {"data": _simulated_cells(240)},
            "options": {"components": [1, 2, 3, 4]},
            "label": "Simulated lymphocytes",
        },
    ),
)
