"""How far the 90 % interval of a mean reaches, when it comes from few samples of a skewed soil."""

import numpy as np
from scipy.special import ndtri, stdtrit

from geosoc.learning.scores import CONFIDENCE

#: A normal 90 % interval reaches this many standard deviations to each side.
Z_SCORE = float(ndtri((1 + CONFIDENCE) / 2))


def margins(freedom: float, skewness: float = 0, kurtosis: float = 0) -> tuple[float, float]:
    """How many standard errors the bounds lie below and above a mean.

    Heavy tails make the standard error less certain, so they take degrees of freedom from
    Student's t. A sample that misses the rich spots has both a low mean and a low variance, so the
    long side gains the first term of the Cornish-Fisher expansion (Johnson 1978). The short side
    does not lose it, since few samples tell the skewness poorly.

    Parameters
    ----------
    freedom
        The degrees of freedom of the standard error, were the soil normal.
    skewness, kurtosis
        Of the mean itself: for n random samples, their skewness / √n and excess kurtosis / n.
        An unknown one, as of equal values, counts as 0.
    """
    skewness, kurtosis = np.nan_to_num([skewness, kurtosis])
    reach = stdtrit(2 / (2 / freedom + max(kurtosis, 0)), (1 + CONFIDENCE) / 2)
    shift = skewness * (2 * Z_SCORE**2 + 1) / 6
    return float(reach - min(shift, 0)), float(reach + max(shift, 0))
