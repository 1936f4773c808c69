"""What a front end hands to a method."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from timbrel.arrays import Flags, Floats
from timbrel.features.mel import BANDS, FRAMES_PER_TICK, TICK, log_mel, mel_power
from timbrel.features.windows import Window


class Frames(NamedTuple):
    values: Floats  # (frames, dimension)
    speech: Flags  # (frames,)
    core: slice  # the frames that count; the others are context

    @classmethod
    def whole(cls, values: Floats) -> Frames:
        return cls(values, np.ones(len(values), bool), slice(0, len(values)))

    def counted(self) -> Floats:
        """The speech frames of the core."""
        values: Floats = self.values[self.core][self.speech[self.core]]
        return values


class FrontEnd(Protocol):
    @property
    def mel_frames(self) -> int:
        """How many mel frames of each tick it needs; the speech detector shares them."""

    @property
    def detect_speech(self) -> bool:
        """Whether pauses are left out."""

    def frames(self, window: Window, mel: Floats, speech: Flags) -> Frames:
        """`mel` is (ticks, mel_frames, bands) and `speech` is (ticks,)."""


@dataclass(frozen=True)
class MelFrontEnd:
    """Log-mel bands every 10 ms."""

    mel_frames = FRAMES_PER_TICK
    detect_speech = True

    @staticmethod
    def of_speech(samples: Floats) -> Frames:
        """From samples that are known to be all speech."""
        return Frames.whole(log_mel(mel_power(samples, FRAMES_PER_TICK)).reshape(-1, BANDS))

    def frames(self, window: Window, mel: Floats, speech: Flags) -> Frames:
        core = slice(window.core.start * self.mel_frames, window.core.stop * self.mel_frames)
        return Frames(mel.reshape(-1, mel.shape[2]), speech.repeat(self.mel_frames), core)


@dataclass(frozen=True)
class SampleFrontEnd:
    """The samples themselves, a row a tick, for a model that brings its own filter bank."""

    mel_frames = 1
    detect_speech = True

    def frames(self, window: Window, mel: Floats, speech: Flags) -> Frames:
        return Frames(window.samples[: len(speech) * TICK].reshape(-1, TICK), speech, window.core)
