"""Speech detection, and what it says about a recording: amount, noise, clipping and bandwidth."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from timbrel.arrays import Flags, Floats
from timbrel.features.mel import (
    TELEPHONE_BANDS,
    TICK,
    TICK_SECONDS,
    bands_between,
    centre_frames,
    neighbourhoods,
)
from timbrel.features.network import Network
from timbrel.features.windows import Window

Band: TypeAlias = Literal["wide", "narrow"]
BANDWIDTHS: tuple[Band, ...] = ("wide", "narrow")

CLEAN_SNR = 30.0  # noise any further down is not told apart from none
NOISY_SNR = 18.0
MUCH_CLIPPING = 0.005
FEWEST_LEVELS = 500
SURE_LOGIT = 4.6  # 99 to 1
SURE_REACH = 20  # ticks
UPPER_BANDS = bands_between(4400, 7000)
NARROW_BELOW = 10 ** (-30 / 10)  # upper over telephone-band energy, after the first difference


class Quality(NamedTuple):
    """Every field adds over windows and over recordings."""

    speech_seconds: float = 0.0
    clipped_seconds: float = 0.0
    noise_seconds: float = 0.0  # speech, weighted by its noise level
    telephone_energy: float = 0.0
    upper_energy: float = 0.0
    coarse_seconds: float = 0.0  # speech that was rounded to few levels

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


def detect(detector: Network, window: Window, mel: Floats) -> tuple[Flags, Quality]:
    """Which ticks of the window are speech, and the quality of its core."""
    centres = centre_frames(mel)
    logit, noise = detector(centres).T
    speech = speech_ticks(logit)
    counted = np.flatnonzero(speech[window.core]) + window.core.start
    power = np.expm1(centres[counted]).sum(axis=0)
    magnitudes = np.abs(window.samples[window.core.start * TICK : window.core.stop * TICK])
    # Floats far over 1 are on some other scale, not clipped.
    clipped = np.count_nonzero(magnitudes[magnitudes > 0.985] <= 1.2)
    return speech, Quality(
        speech_seconds=len(counted) * TICK_SECONDS,
        clipped_seconds=int(clipped) / TICK * TICK_SECONDS,
        noise_seconds=float(noise[counted].clip(0, 1).sum()) * TICK_SECONDS,
        telephone_energy=float(power[TELEPHONE_BANDS].sum()),
        upper_energy=float(power[UPPER_BANDS].sum()),
        coarse_seconds=len(counted) * TICK_SECONDS * _is_coarse(window.samples),
    )
