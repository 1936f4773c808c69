"""Kaldi's log filter bank, without dither: what WeSpeaker and 3D-Speaker models were trained on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from timbrel.arrays import Floats
from timbrel.audio.samples import RATE
from timbrel.features.mel import WINDOW as FFT
from timbrel.features.mel import magnitudes, triangles

WINDOW, HOP = 400, 160
LOWEST_HERTZ = 20
EMPHASIS = 0.97


@dataclass(frozen=True)
class Fbank:
    bands: int
    taper: Literal["povey", "hamming"]
    scale: float  # of a full-scale sample
    remove_mean: bool

    @cached_property
    def _taper(self) -> Floats:
        shape = np.hanning(WINDOW) ** 0.85 if self.taper == "povey" else np.hamming(WINDOW)
        return np.asarray(shape * self.scale * FFT, np.float32)

    @cached_property
    def _bank(self) -> Floats:
        mels = np.log1p(np.fft.rfftfreq(FFT, 1 / RATE) / 700)
        return triangles(mels, np.linspace(np.log1p(LOWEST_HERTZ / 700), mels[-1], self.bands + 2))

    def __call__(self, samples: Floats) -> Floats:
        frames = sliding_window_view(samples, WINDOW)[::HOP]
        frames = frames - frames.mean(axis=1, keepdims=True)
        frames -= EMPHASIS * np.hstack([frames[:, :1], frames[:, :-1]])
        power = magnitudes(frames * self._taper) ** 2
        logs: Floats = np.log(np.maximum(power @ self._bank, np.finfo(np.float32).eps))
        return logs - logs.mean(axis=0) if self.remove_mean else logs
