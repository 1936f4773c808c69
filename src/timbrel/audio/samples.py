"""Samples held together with their rate."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from timbrel.arrays import Floats
from timbrel.errors import AudioError, LimitError

RATE = 16_000  # every front end starts from this rate
LOWEST_RATE, HIGHEST_RATE = 6_000, 384_000
MOST_CHANNELS = 32
LONGEST_HOURS = 24
BLOCK_SAMPLES = 1 << 21  # over all channels, so that a block's memory is bounded
DENSE_RATE = 2 * 96_000

_lower_limit = ContextVar("lower_limit", default=0.0)


@dataclass(frozen=True, init=False, eq=False)
class Audio:
    """Sound in memory: mono, channels first or channels last; floats or integer PCM."""

    samples: Floats  # (channels, length), float32, full scale at 1
    rate: int

    def __init__(self, samples: ArrayLike, rate: float) -> None:
        if not isinstance(rate, Real) or not float(rate).is_integer():
            raise AudioError(f"the rate must be a whole number of hertz, got {rate!r}")
        array = np.asarray(samples)
        if array.ndim not in (1, 2) or array.dtype.kind not in "fiu":
            raise AudioError(
                f"expected numbers in 1 or 2 dimensions, got {array.dtype} in {array.ndim}"
            )
        array = np.atleast_2d(array)
        if array.shape[0] > array.shape[1] > 0 or not array.shape[0]:
            array = array.T
        check_format(int(rate), len(array))
        vars(self).update(samples=full_scale(array), rate=int(rate))

    @classmethod
    def channels_first(cls, samples: Floats, rate: int) -> Audio:
        """Wrap samples that are already checked, scaled and (channels, length)."""
        audio = object.__new__(cls)
        vars(audio).update(samples=samples, rate=rate)
        return audio

    @property
    def seconds(self) -> float:
        return float(self.samples.shape[1] / self.rate)


def check_format(rate: int, channels: int) -> None:
    if not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise LimitError(f"the rate is {rate} Hz; expected {LOWEST_RATE} to {HIGHEST_RATE} Hz")
    if not 1 <= channels <= MOST_CHANNELS:
        raise LimitError(f"it has {channels} channels; expected 1 to {MOST_CHANNELS}")


@contextmanager
def at_most(seconds: float) -> Iterator[None]:
    """A lower limit, for recordings from callers who must not get much work out of a small file."""
    token = _lower_limit.set(seconds)
    try:
        yield
    finally:
        _lower_limit.reset(token)


def check_duration(seconds: float, samples: int = 0) -> None:
    """`samples` counts all channels."""
    if limit := _lower_limit.get():
        if seconds > limit:
            raise LimitError(f"it is longer than the limit of {limit / 60:g} minutes")
        if samples > limit * DENSE_RATE:
            raise LimitError(f"it has more samples than {limit / 60:g} minutes of 96 kHz stereo")
    elif seconds > LONGEST_HOURS * 3600:
        raise LimitError(f"it is longer than the limit of {LONGEST_HOURS} hours")


def full_scale(samples: NDArray[Any]) -> Floats:
    """Float32 samples; integer PCM is scaled to [-1, 1)."""
    with np.errstate(over="ignore"):
        scaled = samples.astype(np.float32, order="C")
    if samples.dtype.kind == "f":
        # The bound also fails for NaN, and keeps a power spectrum inside float32.
        if not np.abs(scaled).max(initial=0) <= 2.0**32:
            raise AudioError("it has samples that are NaN, infinite or absurdly large")
        return scaled
    # NumPy's default int64 is a list of Python integers, in practice 16-bit PCM.
    half_range = 2.0 ** (8 * samples.itemsize - 1 if samples.itemsize < 8 else 15)
    scaled *= np.float32(1 / half_range)
    return scaled - 1 if samples.dtype.kind == "u" else scaled
