"""Hidden Markov models, fitted by the Baum–Welch algorithm."""

from random import Random

from lateo.kinds.hmm.schema import LIMITS, HmmInput, HmmOptions
from lateo.kinds.kind import FIT_TABLES, Computation, Kind, Presentation, Ranking


def _simulated_trace(frames: int) -> list[dict[str, float]]:
    """One molecule's FRET efficiency, as it moves between three conformations."""
    rng, levels, state, trace = Random(3), (0.2, 0.5, 0.8), 0, []
    for _ in range(frames):
        if rng.random() < 0.07:
            state = (state + rng.choice((1, 2))) % 3
        trace.append({"efficiency": round(rng.gauss(levels[state], 0.07), 3)})
    return trace


def _computation() -> Computation[HmmOptions]:
    from lateo.kinds.hmm import appeal, estimate, read

    return Computation(read.read, estimate.estimate, appeals=appeal.is_series)


def _presentation() -> Presentation:
    from lateo.kinds.hmm import figures, prose

    return Presentation(prose.headline, prose.methods, figures.figures)


KINDS = (
    Kind(
        name="hmm",
        title="Hidden Markov model",
        description="The hidden states behind a series, how many there are, and when it moves between them.",
        input=HmmInput,
        options=HmmOptions,
        load_computation=_computation,
        load_presentation=_presentation,
        tables={
            "parameters": "Each state's emissions, transitions and mean stay, with errors and 95% intervals",
            "states": "Each row's state on the Viterbi path, its probabilities and its residual",
            "runs": "The stretches that the Viterbi path spends in one state",
            "forecast": "With `forecast`: the states and values to come, with 95% intervals",
            "models": "The models that were tried, compared by BIC or by the ELBO",
            "columns": "What each column of the input was taken for, and why",
            **FIT_TABLES,
        },
        rankings={
            "states": Ranking("the least certain", ["probability"]),
            "runs": Ranking("the longest", ["-length"]),
        },
        limits=LIMITS,
        reads_any_table=True,
        example={
            "input": {"data": _simulated_trace(400)},
            "options": {"emission": "gaussian", "states": [1, 2, 3, 4], "restarts": 12},
            "label": "A simulated single-molecule trace",
        },
    ),
)
