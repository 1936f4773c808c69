"""Cutting a stream into windows that give the same frames as the whole recording would.

Every later stage looks at most CONTEXT ticks each way. So a window is a core with that margin on
both sides, and only the core counts.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from timbrel.arrays import Floats
from timbrel.features.mel import TICK

CONTEXT = 64
CORE = 750


class Window(NamedTuple):
    samples: Floats
    start: int  # its first tick, counted from the start of the recording
    core: slice  # the ticks that count, from the start of the window


def windows(blocks: Iterable[Floats], core_ticks: int = CORE) -> Iterator[Window]:
    held: Floats = np.zeros(0, np.float32)
    start = margin = 0
    for block in blocks:
        held = np.concatenate([held, block]) if len(held) else block
        while len(held) >= (length := (margin + core_ticks + CONTEXT) * TICK):
            yield Window(held[:length], start, slice(margin, margin + core_ticks))
            dropped = max(0, margin + core_ticks - CONTEXT)
            held = held[dropped * TICK :]
            start, margin = start + dropped, margin + core_ticks - dropped
    if len(held) // TICK > margin:
        yield Window(held, start, slice(margin, len(held) // TICK))
