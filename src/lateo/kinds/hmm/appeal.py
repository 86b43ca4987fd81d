"""Whether a table is likelier to be a series than a sample of unrelated rows."""

import numpy as np
from scipy.special import ndtri

from lateo.kinds.hmm.read import Observations

# A fiftieth of the rows apart, a chain has moved on, but a table that is sorted by class seldom has.
_FAR_SHARE, _FAR_LIMITS = 0.02, (10, 100)
# The difference of two autocorrelations has a standard error of √(2/n). It must be sizeable, and as rare
# by chance in any of the columns as three standard errors are in one.
_BY_CHANCE, _CLEARLY = 0.00135, 0.1
_CLIPPED = 0.1, 0.9  # so that one small class, listed together, decides nothing


def is_series(data: Observations) -> bool:
    """It is, if in some column a row is more like the next row than like a far one."""
    surely = -ndtri(_BY_CHANCE / len(data.series.variables))
    for variable in data.series.variables:
        values = variable.values[~np.isnan(variable.values)]
        far = int(np.clip(_FAR_SHARE * len(values), *_FAR_LIMITS))
        if len(values) > far:
            values = values.clip(*np.quantile(values, _CLIPPED))
            values -= values.mean()
            least = max(surely * np.sqrt(2 / len(values)), _CLEARLY) * values.var()
            if np.mean(values[1:] * values[:-1]) - np.mean(values[far:] * values[:-far]) > least:
                return True
    return False
