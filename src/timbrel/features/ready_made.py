"""Feature arrays made elsewhere, in place of audio."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from timbrel.arrays import Floats
from timbrel.audio.samples import Audio
from timbrel.audio.sources import File, opened
from timbrel.errors import AudioError
from timbrel.settings import check_range


@dataclass(frozen=True, init=False, eq=False)
class Features:
    """One recording's feature vectors, (frames, dimension), all taken to be speech."""

    values: Floats

    def __init__(self, values: ArrayLike) -> None:
        array = np.asarray(values)
        if array.ndim != 2 or array.dtype.kind not in "fiu":
            raise AudioError(
                f"expected numbers as (frames, dimension), got {array.dtype} {array.shape}"
            )
        if not np.abs(array).max(initial=0) < 1e12:
            raise AudioError("it has features that are NaN, infinite or absurdly large")
        vars(self).update(values=array.astype(np.float64))


@dataclass(frozen=True)
class ReadyMade:
    """Stands where a front end would, in a system that takes features."""

    features: int  # the dimension
    hop_ms: float

    def __post_init__(self) -> None:
        check_range("features", self.features, 1, 128)
        check_range("hop_ms", self.hop_ms, 0.1, 1000.0)

    def read(self, source: File | Audio | Features) -> Floats:
        features = source if isinstance(source, Features) else _load(source)
        if features.values.shape[1] != self.features:
            raise AudioError(
                f"expected features of shape (frames, {self.features}), got {features.values.shape}"
            )
        return features.values


def _load(source: File | Audio) -> Features:
    refusal = AudioError("this system takes Features or whole .npy files, not audio")
    if isinstance(source, Audio):
        raise refusal
    with opened(source) as file:
        try:
            return Features(np.lib.format.read_array(file, allow_pickle=False))
        except ValueError, MemoryError:
            raise refusal from None
