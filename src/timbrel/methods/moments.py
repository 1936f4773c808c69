"""Second-order statistics, the only thing that either paper needs of a recording.

With z a frame followed by a 1, one matrix of products holds the outer products, the sums and the
count, and a mean can be removed afterwards.
"""

import numpy as np

from timbrel.arrays import Floats
from timbrel.features.frames import Frames


def lagged_moments(frames: Frames, order: int) -> Floats:
    """Sums of z[t] z[t - k]' for k = 0..order, (order + 1, dimension + 1, dimension + 1).

    A pair counts if t is in the core and all frames from t - k to t are speech.
    """
    values, speech, core = frames
    size = values.shape[1]
    moments = np.empty((order + 1, size + 1, size + 1))
    paired = speech
    for lag, products in enumerate(moments):
        if lag:
            paired = speech & np.append(False, paired[:-1])
        if not lag and paired[core].all():
            later = earlier = values[core]
        else:
            times = np.flatnonzero(paired[core]) + core.start
            later = values.take(times, axis=0)
            earlier = values.take(times - lag, axis=0) if lag else later
        ones = np.ones(len(later))
        sums = ones.dot(later)
        products[:-1, :-1] = later.T.dot(earlier)
        products[:-1, -1] = sums
        products[-1, :-1] = ones.dot(earlier) if lag else sums
        products[-1, -1] = len(later)
    return moments


def centred(moments: Floats) -> tuple[float, Floats, Floats]:
    """The frame count, the mean, and the lagged sums of products about that mean."""
    count = max(float(moments[0, -1, -1]), 1.0)
    mean = moments[0, -1, :-1].astype(np.float64) / count
    sums_later, sums_earlier = moments[:, :-1, -1:], moments[:, -1:, :-1]
    about_mean = sums_earlier - moments[:, -1:, -1:] * mean
    return count, mean, moments[:, :-1, :-1] - sums_later * mean - mean[:, None] * about_mean
