"""What every method does: frames -> statistics -> template or probe -> raw score."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar, NamedTuple, Self

import numpy as np

from timbrel.arrays import Floats
from timbrel.features.frames import Frames


class Sample(NamedTuple):
    """A recording to tune on. Cross-fitting tunes many times, so its probe is made once."""

    statistics: Floats
    probe: Floats
    population: int = 0
    elsewhere: Floats | None = None  # the probe, as if from another room and microphone


type Speakers = Sequence[Sequence[Sample]]
# A vector, and raw scores from its products with the rough parts and from the exact columns.
type Estimator = tuple[Floats, Callable[[Floats, Floats], Floats]]


class Method(ABC):
    """A frozen set of settings and weights. Higher scores always mean more alike."""

    cohort_size: ClassVar[int] = 256  # at most; lower where a score or a template is costly
    costly: ClassVar[bool] = False  # scores every frame, so calibration makes do with fewer trials
    decisive: ClassVar[bool] = False  # see `Cohort.skipped`
    side_effect: ClassVar[float] = 1.0  # see `Cohort.strength`
    least_speech: ClassVar[float] = 1.0  # seconds; a MAR of 16 cepstra needs 48 frames

    @abstractmethod
    def accumulate(self, frames: Frames) -> Floats:
        """The statistics of one stretch of a recording."""

    def merge(self, stretches: Sequence[Floats]) -> Floats:
        """The statistics of a recording, from those of its stretches."""
        total: Floats = np.sum(stretches, axis=0, dtype=np.float64)
        return total

    @abstractmethod
    def template(self, recordings: Sequence[Floats]) -> Floats:
        """A speaker's model, as the float32 or float16 array that a store keeps."""

    def probe(self, statistics: Floats) -> Floats:
        """What `score` needs of one recording."""
        return self.template([statistics])

    @abstractmethod
    def gallery(self, templates: Sequence[Floats]) -> Floats:
        """A row a template, with all the work done that needs no probe."""

    @abstractmethod
    def score(self, probes: Sequence[Floats], gallery: Floats) -> Floats:
        """Raw scores, (probes, gallery rows)."""

    def scoring(self, probes: Sequence[Floats]) -> Callable[[Floats], Floats]:
        """`score`, for probes that will meet many galleries."""
        return partial(self.score, probes)

    @property
    def is_sketched(self) -> bool:
        """Whether it has `sketch` and `estimator`, which let millions be searched."""
        return False

    def sketch(self, gallery: Floats) -> tuple[Floats, Floats]:
        """Of each row, a part that may be rounded to 8 bits, and a short part that may not."""
        raise NotImplementedError

    def estimator(self, probe: Floats) -> Estimator:
        raise NotImplementedError

    def evidence(self, statistics: Floats) -> float:
        """What a recording's raw scores are multiplied by to act as log-likelihoods."""
        return 1.0

    @property
    def tunes_on_microphones(self) -> bool:
        """Whether `tuned` wants each sample's `elsewhere`."""
        return False

    def sample(self, statistics: Floats) -> Sample:
        return Sample(statistics, self.probe(statistics))

    def tuned(self, speakers: Speakers) -> Self:
        """This method with its scoring fitted to labelled speech. Templates stay valid."""
        return self
