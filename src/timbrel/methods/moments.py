"""Second-order statistics, the only thing that either paper needs of a recording.

Each frame gets a last element of 1. One matrix of products then holds the outer products, the sums
and the count, and a mean can be removed afterwards.
"""

from __future__ import annotations

import numpy as np

from timbrel.arrays import Floats
from timbrel.features.frames import Frames


def lagged_moments(frames: Frames, order: int) -> Floats:
    """Sums of z[t] z[t - k]' for k = 0..order, (order + 1, dimension + 1, dimension + 1).

    A pair counts if t is in the core and all frames from t - k to t are speech.
    """
    count, dimension = frames.values.shape
    padded = np.zeros((order + count, dimension + 1))
    padded[order:, :-1] = frames.values
    padded[order:, -1] = frames.speech
    start, stop = frames.core.start + order, frames.core.stop + order
    unbroken = padded[start:stop]
    moments = np.empty((order + 1, dimension + 1, dimension + 1))
    for lag in range(order + 1):
        earlier = padded[start - lag : stop - lag]
        unbroken = unbroken * earlier[:, -1:]
        moments[lag] = unbroken.T @ earlier
    return moments


def centred(moments: Floats) -> tuple[float, Floats, Floats]:
    """The frame count, the mean, and the lagged sums of products about that mean."""
    count = max(float(moments[0, -1, -1]), 1.0)
    mean = moments[0, -1, :-1].astype(np.float64) / count
    remove_mean = np.eye(len(mean), len(mean) + 1)
    remove_mean[:, -1] = -mean
    return count, mean, remove_mean @ moments @ remove_mean.T
