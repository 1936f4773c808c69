"""Intervals from resampling speakers, since trials that share a speaker are not independent."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from timbrel.arrays import Flags, Floats, Integers
from timbrel.evaluation.metrics import Roc, bin_of

RESAMPLES = 400
MOST_EDGES = 1000  # resamples see scores at this resolution; the figure itself is exact
MOST_GROUPS = 1024  # more speakers are dealt into groups, which vary as their members would
MOST_WEIGHTS = 1 << 22  # held at once


@dataclass(frozen=True)
class Estimate:
    values: Floats  # the figure, then its value in each resample (NaN where that had no trials)
    count: int | None = None  # for a rate: how many, out of `total`
    total: int | None = None

    @property
    def value(self) -> float:
        return float(self.values[0])

    @property
    def interval(self) -> tuple[float, float]:
        """95%, by percentiles."""
        known = self.values[~np.isnan(self.values)]
        low, high = np.quantile(known, [0.025, 0.975], method="nearest")
        return float(low), float(high)

    def __sub__(self, other: Estimate) -> Estimate:
        """Paired: figures of the same trials are resampled alike."""
        with np.errstate(invalid="ignore"):
            difference = self.values - other.values
        return Estimate(np.where(self.values == other.values, 0, difference))

    def to_dict(self) -> dict[str, float | int | None]:
        numbers = zip(("value", "low", "high"), (self.value, *self.interval), strict=True)
        counts = {} if self.total is None else {"count": self.count, "total": self.total}
        return {**{key: x if np.isfinite(x) else None for key, x in numbers}, **counts}


class Resampler:
    """A trial weighs as often as its speakers were drawn."""

    def __init__(self, claimed: Integers, speaking: Integers) -> None:
        self._count = count = min(int(max(claimed.max(), speaking.max())) + 1, MOST_GROUPS)
        self._first = claimed % count
        # A speaker's own trials count once for each draw, so they pair with a row of ones.
        self._second = np.where(claimed == speaking, count, speaking % count)
        picks = np.random.default_rng(0).integers(count, size=(RESAMPLES, count))
        self._draws = np.ones((count + 1, 1 + RESAMPLES))  # first the sample itself
        self._draws[:-1, 1:] = np.transpose([np.bincount(row, minlength=count) for row in picks])

    def _totals(self, bins: Integers, values: NDArray[Any], chosen: Flags, size: int) -> Floats:
        """Weighted sums of `values` in each bin, (1 + RESAMPLES, size).

        A weight is a product of two draws, so the sum is taken over one side and then the other.
        """
        cells, cell_of = np.unique(bins * self._count + self._first[chosen], return_inverse=True)
        cell_bins, firsts = np.divmod(cells, self._count)
        numbers = np.arange(len(cells))
        inner = csr_array(
            (values, (cell_of, self._second[chosen])), (len(cells), self._count + 1), float
        )
        outer = csr_array((np.ones(len(cells)), (cell_bins, numbers)), (size, len(cells)))
        width = max(1, MOST_WEIGHTS // max(1, len(cells)))
        parts = (self._draws[:, start : start + width] for start in range(0, 1 + RESAMPLES, width))
        return np.hstack([outer @ (inner @ drawn * drawn[firsts]) for drawn in parts]).T

    def mean(self, values: NDArray[Any], chosen: Flags) -> Estimate:
        """Of the chosen trials' values; a rate, if they are flags."""
        bins = np.zeros(chosen.sum(), int)
        with np.errstate(invalid="ignore"):
            total, weight = (
                self._totals(bins, each, chosen, 1)[:, 0]
                for each in (values[chosen].astype(float), np.ones(len(bins)))
            )
            means = total / weight
        means[0] = values[chosen].mean()
        if values.dtype == bool:
            return Estimate(means, int(values[chosen].sum()), int(chosen.sum()))
        return Estimate(means)

    def of_roc(
        self, scores: Floats, target: Flags, impostor: Flags
    ) -> Callable[[Callable[[Roc], float]], Estimate]:
        """A function that estimates any figure of the ROC."""
        edges = np.unique(scores[target])
        edges = edges[:: -(-len(edges) // MOST_EDGES)]
        counts = (
            self._totals(bin_of(scores[kind], edges), np.ones(kind.sum()), kind, 2 * len(edges) + 1)
            for kind in (target, impostor)
        )
        rocs = [
            Roc.of_counts(targets, impostors) if targets.any() and impostors.any() else None
            for targets, impostors in zip(*counts, strict=True)
        ]
        rocs[0] = Roc.of(scores[target], scores[impostor])
        return lambda figure: Estimate(np.array([figure(roc) if roc else np.nan for roc in rocs]))
