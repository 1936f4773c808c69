"""What an experiment yields: numbers beside the paper's, curves, and verdicts on its claims."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from timbrel.arrays import Floats

PANEL = 15  # speakers, as in both papers
# Every measured value is a pair, along the last axis, with one number for each of these.
VIEWS = ("All speakers", f"Panels of {PANEL}")


@dataclass(frozen=True)
class Row:
    label: str
    paper: float | None
    ours: Floats


@dataclass(frozen=True)
class Table:
    unit: str
    rows: Sequence[Row]


@dataclass(frozen=True)
class Curves:
    x_label: str
    y_label: str
    x: Sequence[float]
    series: Mapping[str, Floats]  # each (len(x), views)


@dataclass(frozen=True)
class Claim:
    text: str
    holds: tuple[bool, ...]  # in each view

    @classmethod
    def where(cls, text: str, *conditions: np.typing.ArrayLike) -> Claim:
        """Holds in a view if every condition, of shape (..., views), is true throughout."""
        stacked = np.vstack([np.reshape(condition, (-1, len(VIEWS))) for condition in conditions])
        return cls(text, tuple(bool(view.all()) for view in stacked.T))

    @property
    def verdict(self) -> str:
        if len(set(self.holds)) == 1:
            return "holds" if self.holds[0] else "does not hold"
        return f"holds on {VIEWS[self.holds.index(True)].lower()} only"


@dataclass(frozen=True)
class Finding:
    title: str
    note: str
    table: Table | None = None
    curves: Curves | None = None
    claims: Sequence[Claim] = field(default_factory=list)
