"""Detection metrics of target and impostor scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import isotonic_regression

from timbrel.arrays import Floats, Integers
from timbrel.errors import InvalidArgumentError

TARGET_PRIOR = 0.01  # of the detection cost, with equal costs of the two errors


def bin_of(scores: Floats, edges: Floats) -> Integers:
    """Bin 2k holds scores between edges k - 1 and k, and bin 2k + 1 those equal to edge k."""
    return np.searchsorted(edges, scores, "left") + np.searchsorted(edges, scores, "right")


@dataclass(frozen=True)
class Roc:
    """The convex hull of the ROC: how many trials of each kind lie on each of its segments."""

    targets: Floats  # shares, by rising score
    impostors: Floats

    @classmethod
    def of(cls, targets: ArrayLike, impostors: ArrayLike) -> Roc:
        """Costs one sort: only the impostors' places among the target scores matter."""
        edges, tied = np.unique(np.asarray(targets, float), return_counts=True)
        ordered = np.sort(np.asarray(impostors, float), axis=None)
        if not len(edges) or not len(ordered) or np.isnan([edges[-1], ordered[-1]]).any():
            raise InvalidArgumentError("metrics need target and impostor scores, and no NaN")
        bounds = np.stack([np.searchsorted(ordered, edges, side) for side in ("left", "right")], 1)
        target_counts = np.zeros(2 * len(edges) + 1)
        target_counts[1::2] = tied
        return cls.of_counts(target_counts, np.diff(bounds.ravel(), prepend=0, append=len(ordered)))

    @classmethod
    def of_counts(cls, targets: NDArray[Any], impostors: NDArray[Any]) -> Roc:
        """From trials counted, or weighed, in bins of rising score."""
        used = targets + impostors > 0
        targets, impostors = targets[used] / targets.sum(), impostors[used] / impostors.sum()
        totals = targets + impostors
        starts = isotonic_regression(targets / totals, weights=totals).blocks[:-1]
        return cls(np.add.reduceat(targets, starts), np.add.reduceat(impostors, starts))

    def curve(self) -> tuple[Floats, Floats]:
        """Miss and false-accept rates at the hull's corners."""
        accepted = np.append(self.impostors[::-1].cumsum()[::-1], 0)
        return np.append(0, self.targets.cumsum()), accepted

    def eer(self) -> float:
        misses, accepted = self.curve()
        return float(np.interp(0, misses - accepted, misses))

    def min_dcf(self, prior: float = TARGET_PRIOR) -> float:
        return float(dcf(*self.curve(), prior).min())

    def min_cllr(self) -> float:
        """The Cllr of the best monotonic calibration."""
        totals = self.targets + self.impostors
        bits = [
            shares[shares > 0] @ np.log2(totals[shares > 0] / shares[shares > 0])
            for shares in (self.targets, self.impostors)
        ]
        return float(sum(bits) / 2)


def dcf(misses: Floats, false_accepts: Floats, prior: float = TARGET_PRIOR) -> Floats:
    """The detection cost, where 1 is that of deciding without listening."""
    return (prior * misses + (1 - prior) * false_accepts) / min(prior, 1 - prior)


def bayes_threshold(prior: float = TARGET_PRIOR) -> float:
    return float(np.log((1 - prior) / prior))


def log_loss(ratios: Floats) -> Floats:
    """Bits lost on each target trial; negate the ratios for impostors. Cllr averages both kinds."""
    bits: Floats = np.logaddexp(0, -ratios) / np.log(2)
    return bits
