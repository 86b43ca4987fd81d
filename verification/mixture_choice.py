"""Whether `mixture` with no options finds the right number of components, in small tables and large ones."""

import numpy as np

import lateo
from tests.kinds.mixture.twin import separated
from verification import study

# Rows, columns, groups, how many SDs apart they are, and the degrees of freedom of their tails.
DESIGNS = [
    *(
        (rows, columns, 1, 0, None)
        for rows, columns in [(15, 1), (50, 1), (20, 2), (30, 3), (30, 6), (100, 4)]
    ),
    (20, 1, 2, 6, None),
    (30, 3, 2, 6, None),
    (60, 4, 3, 6, None),
    (300, 4, 3, 5, None),
    (20_000, 1, 2, 5, 25),
]


def main():
    scale, rng = study.scale(__doc__), np.random.default_rng(1)
    for rows, columns, groups, apart, freedom in DESIGNS:
        repeats = int(scale * (100 if rows < 1000 else 20))
        for criterion in "bicc", "bic":
            tables = (separated(rng, rows, columns, groups, apart, freedom) for _ in range(repeats))
            results = [lateo.fit("mixture", each, criterion=criterion, uncertainty="none") for each in tables]
            wrong = [each for each in results if each.tables["models"].filter("chosen")[0, 0] != groups]
            unsaid = sum("not settled" not in each.headline for each in wrong)
            study.show(
                f"mixture, {groups} in {rows:,} × {columns}, by {criterion}",
                "wrong number; and said to be settled",
                f"{len(wrong)}; {unsaid} of {repeats}",
                "" if criterion == "bic" else "ok" if unsaid <= 0.05 * repeats else "**outside**",
            )


if __name__ == "__main__":
    main()
