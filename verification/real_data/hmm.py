"""They agree if BIC gives them as many states, and their paths have an adjusted Rand index of 0.8."""

import numpy as np
from hmmlearn.hmm import GaussianHMM, PoissonHMM
from sklearn.metrics import adjusted_rand_score

import lateo
from verification.real_data import Row, from_r

_YEARLY = "data.frame(year = c(time({0})), value = c({0}))"
DATA = {
    "The Nile's flow in 100 years (Cobb 1978; R's `Nile`)": (_YEARLY.format("Nile"), GaussianHMM),
    "Great discoveries in 100 years (R's `discoveries`)": (_YEARLY.format("discoveries"), PoissonHMM),
    "Lake Huron's level in 98 years (R's `LakeHuron`)": (_YEARLY.format("LakeHuron"), GaussianHMM),
    "A beaver's temperature every 10 minutes (Reynolds 1994; R's `beaver2`)": ("beaver2[2:3]", GaussianHMM),
    "Daily returns of the S&P 500 in the 1990s (`r-cran-mass`)": ("data.frame(x = MASS::SP500)", GaussianHMM),
}


def rows(folder):
    for data, (program, peer) in DATA.items():
        table = from_r(program)
        result, values = lateo.fit("hmm", table), table[:, -1:].to_numpy()
        states, distribution = result.tables["models"].filter("chosen")["states", "distribution"].row(0)
        said = f"{states} of {distribution}" + "; fails a check" * (result.fit.model_check == "failed")
        fits = (peer(k, n_iter=200, random_state=seed).fit(values) for k in range(1, 5) for seed in range(5))
        best = min(fits, key=lambda each: np.nan_to_num(each.bic(values), nan=np.inf))
        alike = adjusted_rand_score(result.tables["states"]["viterbi"], best.predict(values))
        theirs = (
            f"hmmlearn's {peer.__name__}, the best of 20 fits: {best.n_components}. Paths' ARI {alike:.2f}"
        )
        yield Row(data, said, theirs, states == best.n_components and alike >= 0.8)
