"""Which slices of a recording are one voice."""

from collections.abc import Iterator, Sequence

import numpy as np

from timbrel.arrays import Floats, Integers
from timbrel.following.slices import SLICE_SECONDS, Slice, Tracker
from timbrel.methods.embedding import unit

GROUPED_SECONDS = 1.2  # of speech in the windows that are grouped into voices
GROUPED_EVERY = 3  # slices
PLACED_SECONDS = 0.55  # and in those that place each slice, which sharpens the turns' edges
# What a whole recording shares is mostly its room and microphone, which make all voices alike.
SHARED_PART = 0.75
SAME_VOICE = 0.11  # mean cosine between two groups of windows, from which they are joined
DOUBT_SLICES = 24  # a voice with this few counts half, or it would live on its own windows alone
CHANGE_COST, CHANGE_COST_AT_PAUSE = 0.4, 0.12  # in cosines
ROUNDS = 3


class RunningSums:
    """The statistics of any run of slices, as the difference of two rows."""

    def __init__(self, slices: Sequence[Slice]) -> None:
        self._sums = np.zeros((len(slices) + 1, slices[0].recording.statistics.size))
        for i, each in enumerate(slices):
            np.add(self._sums[i], each.recording.statistics, out=self._sums[i + 1])
        seconds = np.array([each.seconds for each in slices])
        self._middles = seconds.cumsum() - seconds / 2

    def windows(self, seconds: float, every: int = 1) -> Iterator[Floats]:
        """Of that much speech round each slice."""
        reach = np.array([[-seconds], [seconds]]) / 2
        starts, ends = np.searchsorted(self._middles, self._middles[::every] + reach)
        return (
            self._sums[end] - self._sums[start] for start, end in zip(starts, ends, strict=True)
        )


def best_path(gains: Floats, change_costs: Floats) -> Integers:
    """A column for each row, with the most gain less the cost of each change before a row."""
    totals = np.zeros(gains.shape[1])
    origins = np.empty(gains.shape, int)
    columns = np.arange(gains.shape[1])
    for row, (gain, cost) in enumerate(zip(gains, change_costs, strict=True)):
        best = totals.argmax()
        origins[row] = np.where(totals >= totals[best] - cost, columns, best)
        totals = np.maximum(totals, totals[best] - cost) + gain
    path = np.full(len(gains), totals.argmax())
    for row in range(len(gains) - 1, 0, -1):
        path[row - 1] = origins[row, path[row]]
    return path


def _groups(vectors: Floats) -> Integers:
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(vectors) < 2:
        return np.zeros(len(vectors), int)
    distances = (1 - vectors @ vectors.T)[np.triu_indices(len(vectors), 1)].clip(0)
    groups: Integers = fcluster(linkage(distances, "average"), 1 - SAME_VOICE, "distance")
    return groups


def voices(tracker: Tracker, slices: Sequence[Slice]) -> Integers:
    """A number for each slice. One person may get several, which naming then joins."""
    band = tracker.joined(slices).quality.band
    method, sums = tracker.system.scorer(band, band).method, RunningSums(slices)

    def embedded(windows: Iterator[Floats]) -> Floats:
        vectors = method.gallery([method.probe(window) for window in windows])
        return unit(vectors - SHARED_PART * vectors.mean(axis=0))

    labels = _groups(embedded(sums.windows(GROUPED_SECONDS, GROUPED_EVERY)))
    labels = labels[(np.arange(len(slices)) + 1).clip(max=len(slices) - 1) // GROUPED_EVERY]
    vectors = embedded(sums.windows(PLACED_SECONDS))
    fullness = np.array([each.seconds for each in slices]) / SLICE_SECONDS
    after_pause = np.diff([each.number for each in slices], prepend=0) > 1
    costs = np.where(after_pause | (fullness < 0.5), CHANGE_COST_AT_PAUSE, CHANGE_COST)
    for _ in range(ROUNDS):
        members = np.unique(labels)[:, None] == labels
        counts = members.sum(axis=1, keepdims=True)
        centres = unit(members @ vectors) * counts / (counts + DOUBT_SLICES)
        labels = best_path(vectors @ centres.T * fullness[:, None], costs)
    return labels
