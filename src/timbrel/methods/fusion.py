"""A weighted sum of two methods' scores on the same frames (the MAR paper's section 7.4)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from timbrel.arrays import Floats, Integers
from timbrel.features.frames import Frames
from timbrel.methods.base import Method, Speakers
from timbrel.settings import check_range

MOST_TUNING_SPEAKERS = 30
TUNING_RECORDINGS = 5  # a speaker, to enrol and again to test
_HEADER = 5  # the number of dimensions, then each


def _pair(first: Floats, second: Floats) -> Floats:
    """Two arrays as one vector, which is what a store keeps."""
    parts = []
    for array in (first, second):
        parts += [np.pad([array.ndim, *array.shape], (0, _HEADER - 1 - array.ndim)), array.ravel()]
    return np.concatenate(parts, dtype=np.result_type(first, second, np.float32))


def _unpair(vectors: Sequence[Floats] | Floats) -> tuple[list[Floats], list[Floats]]:
    sides: tuple[list[Floats], list[Floats]] = [], []
    for vector in vectors:
        for side in sides:
            shape = vector[1 : 1 + int(vector[0])].astype(int)
            end = _HEADER + int(shape.prod())
            side.append(vector[_HEADER:end].reshape(shape))
            vector = vector[end:]
    return sides


def best_weight(first: Floats, second: Floats, truth: Integers) -> float:
    """The weight of `first` that best names each probe's speaker; scores are (probes, speakers)."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    margins = np.array([first, second]) - np.array([first, second]).max(axis=2, keepdims=True)
    spreads = margins.std(axis=(1, 2)) + 1e-12

    def loss(gains: Floats) -> float:
        chances = log_softmax(np.tensordot(gains / spreads, margins, 1), axis=1)
        return float(1e-4 * gains @ gains - chances[np.arange(len(truth)), truth].mean())

    gains = minimize(loss, np.ones(2), bounds=[(1e-6, None)] * 2).x / spreads
    return float(gains[0] / gains.sum())


@dataclass(frozen=True)
class Fusion(Method):
    first: Method
    second: Method
    share: float | None = None  # of the first; None: fitted once tuned, and half until then
    fitted_share: float = 0.5

    cohort_size = 24
    costly = True

    def __post_init__(self) -> None:
        if self.share is not None:
            check_range("share", self.share, 0.0, 1.0)

    def accumulate(self, frames: Frames) -> Floats:
        return _pair(self.first.accumulate(frames), self.second.accumulate(frames))

    def merge(self, stretches: Sequence[Floats]) -> Floats:
        first, second = _unpair(stretches)
        return _pair(self.first.merge(first), self.second.merge(second))

    def template(self, recordings: Sequence[Floats]) -> Floats:
        first, second = _unpair(recordings)
        return _pair(self.first.template(first), self.second.template(second))

    def probe(self, statistics: Floats) -> Floats:
        (first,), (second,) = _unpair([statistics])
        return _pair(self.first.probe(first), self.second.probe(second))

    def gallery(self, templates: Sequence[Floats]) -> Floats:
        first, second = _unpair(templates)
        galleries = self.first.gallery(first), self.second.gallery(second)
        return np.array(list(map(_pair, *galleries, strict=True)))

    def _both(self, probes: Sequence[Floats], gallery: Floats) -> tuple[Floats, Floats]:
        (first, second), (first_rows, second_rows) = _unpair(probes), _unpair(gallery)
        return self.first.score(first, np.array(first_rows)), self.second.score(
            second, np.array(second_rows)
        )

    def score(self, probes: Sequence[Floats], gallery: Floats) -> Floats:
        first, second = self._both(probes, gallery)
        share = self.fitted_share if self.share is None else self.share
        return share * first + (1 - share) * second

    def evidence(self, statistics: Floats) -> float:
        return self.second.evidence(_unpair([statistics])[1][0])

    def tuned(self, speakers: Speakers) -> Self:
        """Fit the share by enrolling each speaker's first recordings and testing the last."""
        chosen = sorted(speakers, key=len, reverse=True)[:MOST_TUNING_SPEAKERS]
        sides = [(own, min(TUNING_RECORDINGS, len(own) // 2)) for own in chosen if len(own) > 1]
        if len(sides) < 2 or self.share is not None:
            return self
        gallery = self.gallery(
            [self.template([each.statistics for each in own[:count]]) for own, count in sides]
        )
        probes = [each.probe for own, count in sides for each in own[-count:]]
        truth = np.repeat(np.arange(len(sides)), [count for _, count in sides])
        return replace(self, fitted_share=best_weight(*self._both(probes, gallery), truth))
