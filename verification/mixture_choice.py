"""Whether `mixture` with no options finds the right number of components, in small tables and large ones."""

from functools import partial

import numpy as np

import lateo
from tests.kinds.mixture.twin import separated
from verification import study

# Rows, columns, groups, how many SDs apart they are, and the degrees of freedom of their tails.
GROUPS = [
    *((*shape, 1, 0, None) for shape in [(15, 1), (50, 1), (20, 2), (30, 3), (30, 6), (100, 4)]),
    (20, 1, 2, 6, None),
    (30, 3, 2, 6, None),
    (60, 4, 3, 6, None),
    (300, 4, 3, 5, None),
    (20_000, 1, 2, 5, 25),
]
# One group each.
SHAPES = {
    "log-normal, 1,000 × 1": lambda rng: rng.lognormal(3, 0.25, (1000, 1)),
    "log-normal, 300 × 3": lambda rng: rng.lognormal(rng.normal(0, 0.2, (300, 1)), 0.2, (300, 3)),
    "exponential, 1,000 × 1": lambda rng: rng.exponential(2, (1000, 1)),
    "skewed to the left, 1,000 × 1": lambda rng: 100 - rng.gamma(3, 2, (1000, 1)),
    "uniform, 1,000 × 1": lambda rng: rng.random((1000, 1)),
}


def choose(name, draw, groups, repeats, criterion="bicc"):
    rng = np.random.default_rng(1)
    results = [
        lateo.fit("mixture", draw(rng), criterion=criterion, uncertainty="none") for _ in range(repeats)
    ]
    wrong = [each.headline for each in results if each.tables["models"].filter("chosen")[0, 0] != groups]
    unsaid = sum("not settled" not in each and "distinct group" not in each for each in wrong)
    study.show(
        f"mixture, {name}, by {criterion}",
        "wrong number; and with no doubt in the headline",
        f"{len(wrong)}; {unsaid} of {repeats}",
        "" if criterion == "bic" else "ok" if unsaid <= 0.05 * repeats else "**outside**",
    )


def main():
    scale = study.scale(__doc__)
    for rows, columns, groups, apart, freedom in GROUPS:
        draw = partial(separated, rows=rows, columns=columns, groups=groups, apart=apart, freedom=freedom)
        for criterion in ("bicc", "bic")[: 1 + (rows < 100)]:
            repeats = int(scale * (100 if rows < 1000 else 20))
            choose(f"{groups} in {rows:,} × {columns}", draw, groups, repeats, criterion)
    for name, draw in SHAPES.items():
        choose(name, draw, 1, int(scale * 40))


if __name__ == "__main__":
    main()
