"""They agree if they find as many components, with an adjusted Rand index of 0.9 between their groups."""

from subprocess import TimeoutExpired

from sklearn.metrics import adjusted_rand_score

import lateo
from lateo.present.prose.words import counted
from verification.real_data import Row, from_r

_MCLUST = """
library(mclust)
fit <- Mclust(read.csv('{}'), verbose = FALSE)
data.frame(fit$classification)
"""
# The known groups come first.
DATA = {
    "342 penguins of three species (Gorman et al. 2014; `r-cran-palmerpenguins`)": (
        "na.omit(palmerpenguins::penguins[c(1, 3:6)])"
    ),
    "144 cats of two sexes (Fisher 1947; `r-cran-mass`)": "MASS::cats",
    "683 breast biopsies, benign or malignant (Wolberg; `r-cran-mass`)": "na.omit(MASS::biopsy[c(11, 2:10)])",
    "200 Pima women with or without diabetes (`r-cran-mass`)": "MASS::Pima.tr[c(8, 1:7)]",
    "200 crabs of two species and two sexes (Campbell and Mahon 1974; `r-cran-mass`)": (
        "cbind(paste(MASS::crabs$sp, MASS::crabs$sex), MASS::crabs[4:8])"
    ),
}


def rows(folder):
    for data, program in DATA.items():
        table = from_r(program)
        known = table.drop_in_place(table.columns[0])
        table.write_csv(path := folder / "rows.csv")
        result = lateo.fit("mixture", path)
        ours, count = (
            result.tables["assignments"]["component"],
            result.tables["models"].filter("chosen")["components"][0],
        )
        said = f"{counted(count, 'component')}, ARI {adjusted_rand_score(known, ours):.2f}"
        said += "; number not settled" * ("not settled" in result.headline)
        said += "; fails a check" * (result.fit.model_check == "failed")
        try:
            theirs = from_r(_MCLUST.format(path)).to_series()
        except TimeoutExpired:
            yield Row(data, said, "Mclust does not finish", False)
            continue
        agrees = count == theirs.n_unique() and adjusted_rand_score(ours, theirs) >= 0.9
        yield Row(
            data, said, f"Mclust: {theirs.n_unique()}, ARI {adjusted_rand_score(known, theirs):.2f}", agrees
        )
