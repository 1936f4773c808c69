"""Speech detection, and what it says about a recording: amount, noise, clipping and bandwidth."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from timbrel.arrays import Flags, Floats
from timbrel.features.mel import (
    BANDS,
    TELEPHONE_BANDS,
    TICK,
    TICK_SECONDS,
    bands_between,
    centre_frames,
    neighbourhoods,
)
from timbrel.features.network import Network
from timbrel.features.windows import Window

type Band = Literal["wide", "narrow"]
BANDWIDTHS: tuple[Band, ...] = ("wide", "narrow")

CLEAN_SNR = 30.0  # noise any further down is not told apart from none
NOISY_SNR = 18.0
FULL_SCALE = 0.985
MUCH_CLIPPING = 0.005
FEWEST_LEVELS = 500
SURE_LOGIT = 4.6  # 99 to 1
SURE_REACH = 20  # ticks
UPPER_BANDS = bands_between(4400, 7000)
NARROW_BELOW = 10 ** (-30 / 10)  # upper over telephone-band energy, after the first difference

_BAND_SUMS = np.zeros((BANDS, 2), np.float32)
_BAND_SUMS[TELEPHONE_BANDS, 0] = _BAND_SUMS[UPPER_BANDS, 1] = 1
_UNITS = np.array([TICK_SECONDS, TICK_SECONDS, TICK_SECONDS, 1, 1, TICK_SECONDS])


class Quality(NamedTuple):
    """Every field adds over windows and over recordings."""

    speech_seconds: float = 0.0
    clipped_seconds: float = 0.0
    noise_seconds: float = 0.0  # speech, weighted by its noise level
    telephone_energy: float = 0.0
    upper_energy: float = 0.0
    coarse_seconds: float = 0.0  # speech that was rounded to few levels

    @classmethod
    def of(cls, sums: Floats) -> Quality:
        """From the fields with time counted in ticks."""
        return cls(*(sums * _UNITS).tolist())

    @classmethod
    def total(cls, parts: Iterable[Quality]) -> Quality:
        return cls(*map(sum, zip(*parts, strict=True)))

    def part(self, seconds: float) -> Quality:
        """Of some of this speech, taken to be like the rest."""
        return Quality(*(value * seconds / self.speech_seconds for value in self))

    @property
    def noise(self) -> float:
        """0 for clean speech, 1 where noise is as loud as the speech."""
        return self.noise_seconds / self.speech_seconds if self.speech_seconds else 0.0

    @property
    def snr(self) -> float:
        """Estimated signal-to-noise ratio in dB, from 0 to CLEAN_SNR."""
        return CLEAN_SNR * (1 - self.noise)

    @property
    def clipping(self) -> float:
        """The share of samples at full scale, relative to the speech."""
        return min(1.0, self.clipped_seconds / self.speech_seconds) if self.speech_seconds else 0.0

    @property
    def impairment(self) -> str | None:
        if self.clipping > MUCH_CLIPPING:
            return f"{self.clipping:.1%} of it is clipped"
        if self.snr < NOISY_SNR:
            return f"it is noisy (about {self.snr:.0f} dB signal to noise)"
        if self.coarse_seconds > self.speech_seconds / 2:
            return "it is very quiet, or has only 8 bits"
        return None

    @property
    def band(self) -> Band:
        return "narrow" if self.upper_energy < NARROW_BELOW * self.telephone_energy else "wide"


def speech_ticks(logit: Floats) -> Flags:
    """Likely ticks count only near a sure one, or a long noise would add up to speech."""
    sure: Flags = neighbourhoods(logit, SURE_REACH).max(axis=1) > SURE_LOGIT
    return (logit > 0) & sure


def _is_coarse(samples: Floats) -> bool:
    """Rounding to few levels adds a noise that follows the speech, which the detector misses."""
    some = samples[:-1:16]
    steps = np.abs(samples[1::16] - some)
    return bool(steps.min(initial=np.inf, where=steps > 0) * FEWEST_LEVELS > np.ptp(some))


def detect(detector: Network, window: Window, mel: Floats) -> tuple[Flags, Floats]:
    """Which ticks of the window are speech, and for each of its core, a row for `Quality.of`."""
    centres = centre_frames(mel)
    logit, noise = detector(centres).T
    speech = speech_ticks(logit)
    counted = speech[window.core]
    ticks = np.zeros((len(counted), len(Quality._fields)))
    ticks[:, 0] = 1
    ticks[:, 2] = noise[window.core].clip(0, 1)
    ticks[:, 3:5] = np.expm1(centres[window.core]) @ _BAND_SUMS
    ticks[:, 5] = _is_coarse(window.samples)
    ticks *= counted[:, None]
    magnitudes = np.abs(window.samples[window.core.start * TICK : window.core.stop * TICK])
    if magnitudes.max() > FULL_SCALE:
        # Floats far over 1 are on some other scale, not clipped.
        clipped = (magnitudes > FULL_SCALE) & (magnitudes <= 1.2)
        ticks[:, 1] = clipped.reshape(-1, TICK).mean(axis=1)
    return speech, ticks
