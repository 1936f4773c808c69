"""The papers' front end: LPC cepstra of Hamming-windowed frames."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import soxr

from timbrel.arrays import Flags, Floats
from timbrel.audio.samples import RATE
from timbrel.features.frames import Frames
from timbrel.features.mel import TICK
from timbrel.features.windows import Window
from timbrel.settings import check_choice, check_range


@dataclass(frozen=True)
class LpcFrontEnd:
    window_ms: float
    hop_ms: float
    rate: int = 12_000
    cepstra: int = 16  # also the LPC order
    emphasis: float = 0.97
    # White noise 50 dB down keeps the filter stable for tones, and for upsampled speech stops
    # it from modelling the rounding noise of the empty band.
    noise_floor: float = 1e-5
    detect_speech: bool = True

    mel_frames = 1

    def __post_init__(self) -> None:
        check_range("window_ms", self.window_ms, 10.0, 100.0)
        check_range("hop_ms", self.hop_ms, 1.0, 100.0)
        check_choice("rate", self.rate, (8_000, 10_000, 12_000, 16_000))
        check_range("cepstra", self.cepstra, 1, 40)
        check_range("emphasis", self.emphasis, 0.0, 1.0)
        check_range("noise_floor", self.noise_floor, 1e-12, 0.1)
        check_choice("detect_speech", self.detect_speech, (True, False))

    @property
    def hop(self) -> int:
        return round(self.hop_ms * self.rate / 1000)

    @cached_property
    def taper(self) -> Floats:
        return np.hamming(round(self.window_ms * self.rate / 1000))

    def cepstra_of(self, samples: Floats) -> Floats:
        """(frames, cepstra) of samples at this front end's own rate."""
        from timbrel.features.lpc_kernel import lpc_cepstra

        return lpc_cepstra(
            samples, self.taper, self.hop, self.cepstra, float(self.emphasis), self.noise_floor
        )

    def frames(self, window: Window, mel: Floats, speech: Flags) -> Frames:
        samples = window.samples
        if self.rate != RATE:
            samples = soxr.resample(samples, RATE, self.rate)
        tick = TICK * self.rate // RATE
        skipped = -window.start * tick % self.hop  # stay on the whole recording's frame grid
        values = self.cepstra_of(samples[skipped:])
        ticks = (skipped + len(self.taper) // 2 + self.hop * np.arange(len(values))) // tick
        core = slice(*np.searchsorted(ticks, (window.core.start, window.core.stop)))
        keep = speech.take(ticks, mode="clip") if self.detect_speech else np.ones(len(ticks), bool)
        return Frames(values, keep, core)
