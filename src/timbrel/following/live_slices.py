"""The slices of a stream as if it ended now. The latest are revised as more arrives."""

import numpy as np

from timbrel.arrays import Floats
from timbrel.features.frames import Frames
from timbrel.features.mel import BANDS, FRAMES_PER_TICK, TICK, mel_power
from timbrel.features.windows import CONTEXT, Window
from timbrel.following.slices import SLICE_TICKS, Slice, Tracker
from timbrel.methods.pooled import NETWORK_REACH

STEP = 2 * SLICE_TICKS * TICK  # samples between updates of live audio
# A slice may change at each step, until it has had all its context.
UNSETTLED_SLICES = -(-(CONTEXT + STEP // TICK) // SLICE_TICKS)
SLICE_FRAMES = SLICE_TICKS * FRAMES_PER_TICK


class LiveSlices:
    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self.heard = 0  # samples
        # The last window, and what was made of it:
        self._window = Window(np.zeros(0, np.float32), 0, slice(0, 0))
        self._power: Floats = np.zeros((0, FRAMES_PER_TICK, BANDS), np.float32)
        self._frames: Frames | None = None
        self._parts: Floats = np.zeros(0)

    def step(self, samples: Floats) -> tuple[int, list[Slice]]:
        """Takes STEP samples, or fewer at the end. Gives the slices from a number on."""
        first = max(0, (self.heard + STEP) // (SLICE_TICKS * TICK) - UNSETTLED_SLICES)
        start = max(0, first * SLICE_TICKS - CONTEXT)
        dropped = start - self._window.start
        self.heard += len(samples)
        held = np.concatenate([self._window.samples[dropped * TICK :], samples])
        self._window = Window(held, start, slice(first * SLICE_TICKS - start, len(held) // TICK))
        if len(held) < TICK:
            return first, []
        self._power = self._spectra(dropped)
        frames, ticks = self._tracker.system.extractor.analyse(self._window, self._power)
        if frames:
            self._parts = self._statistics(frames, dropped * FRAMES_PER_TICK)
        self._frames = frames
        return first, list(self._tracker.cut(self._window, self._parts, ticks)) if frames else []

    def _spectra(self, dropped: int) -> Floats:
        """A frame reaches into the ticks beside its own, so the last tick is made again."""
        kept = self._power[dropped:-1]
        margin = min(1, len(kept))
        fresh = mel_power(self._window.samples[(len(kept) - margin) * TICK :], FRAMES_PER_TICK)
        return np.concatenate([kept, fresh[margin:]])

    def _statistics(self, frames: Frames, dropped: int) -> Floats:
        """Of each slice of the core. Most are kept: new audio seldom changes frames far back."""
        kept: list[Floats] = []
        if old := self._frames:
            reach = NETWORK_REACH * FRAMES_PER_TICK
            values, speech = old.values[dropped:], old.speech[dropped:]
            changed = (values != frames.values[: len(values)]).any(axis=1)
            changed |= speech != frames.speech[: len(speech)]
            changed[: max(0, frames.core.start - reach)] = False
            alike = int(np.append(changed, True).argmax()) - reach - frames.core.start
            settled = (dropped + frames.core.start - old.core.start) // SLICE_FRAMES
            kept += list(self._parts[settled:][: max(0, alike // SLICE_FRAMES)])
        rest = slice(frames.core.start + len(kept) * SLICE_FRAMES, frames.core.stop)
        fresh = self._tracker.pooling.in_parts(frames._replace(core=rest), SLICE_TICKS)
        return np.vstack([*kept, fresh])
