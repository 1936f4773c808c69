"""Finding the few speakers worth scoring among millions.

A speaker's sketch is their row of a panel, most of it rounded to int8. A scan estimates every
calibrated score from those, so the short list is in nearly the order that exact scores give.

A sketch's bytes are little-endian float32 (how many floats there are, the enrolment's bandwidth,
the integers' scale, the cohort summary, the conditions, the method's exact part), then the int8.
"""

import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from timbrel.arrays import Floats, Integers
from timbrel.extractor import Voice, Voiceprint
from timbrel.features.quality import BANDWIDTHS, Band
from timbrel.scoring.gallery import band_for
from timbrel.scoring.scorer import Scorer

type Scorers = Callable[[Band, Band], Scorer]

SCALE, SUMMARY, CONDITIONS, EXACT = 0, slice(1, 3), slice(3, 6), slice(6, None)
BLOCK = 40_000  # speakers; a block's results stay in cache, unless this is a power of two
VACANT = -1


def _rounded(vectors: Floats) -> tuple[NDArray[np.int8], Floats]:
    scales = np.abs(vectors).max(axis=-1, keepdims=True) / 127 + 1e-30
    return np.round(vectors / scales).astype(np.int8), scales.astype(np.float32)


def sketches(scorers: Scorers, voices: Sequence[Voice], probe_band: Band) -> list[bytes]:
    """Of each voice, for probes of one bandwidth."""
    found = [b""] * len(voices)
    for number, band in enumerate(BANDWIDTHS):
        if chosen := [i for i, voice in enumerate(voices) if band_for(voice, probe_band) == band]:
            scorer = scorers(band, probe_band)
            panel = scorer.panel([voices[i][band] for i in chosen])
            rough, exact = scorer.method.sketch(panel.rows[-len(chosen) :])
            centre, spread = scorer.sketch_units
            integers, scales = _rounded((rough - centre) / spread)
            values = np.hstack([scales, panel.summaries, panel.conditions, exact])
            head = np.tile([2 + values.shape[1], number], (len(chosen), 1))
            for i, *parts in zip(
                chosen, np.hstack([head, values], dtype="<f4"), integers, strict=True
            ):
                found[i] = b"".join(part.tobytes() for part in parts)
    return found


class _Query(NamedTuple):
    integers: NDArray[np.int8]
    scale: float
    offset: float

    @classmethod
    def of(cls, vector: Floats, scorer: Scorer) -> _Query:
        centre, spread = scorer.sketch_units
        integers, scale = _rounded(vector * spread)
        return cls(integers, float(scale[0]), float((vector * centre).sum()))


class _Block:
    """Memory that is not yet written to costs nothing."""

    def __init__(self, floats: int, integers: int) -> None:
        self.size = 0
        self.ids = np.empty(BLOCK, np.int64)
        self.values = np.empty((floats, BLOCK), np.float32)
        self.integers = np.empty((BLOCK, integers), np.int8)

    def put(self, places: Any, ids: Integers, values: Floats, integers: Integers) -> None:
        self.ids[places], self.values[:, places], self.integers[places] = ids, values.T, integers

    def places_of(self, ids: Integers) -> Integers:
        own = self.ids[: self.size]
        near = np.flatnonzero(own >= ids.min())  # new speakers have the highest ids
        return near[np.isin(own[near], ids)] if len(near) else near

    def products(self, query: _Query) -> Floats:
        """Of the rough rows with a vector."""
        import simsimd

        products = np.empty(self.size, np.float32)
        simsimd.dot(self.integers[: self.size], query.integers, out=products)
        products *= self.values[SCALE, : self.size]
        products *= query.scale
        products += query.offset
        return products


class Index:
    """Sketches for probes of one bandwidth. Threads may share it."""

    def __init__(self, scorers: Scorers, probe_band: Band) -> None:
        self._scorers, self._probe_band = scorers, probe_band
        self._lock = threading.Lock()
        self._blocks: dict[Band, list[_Block]] = {band: [] for band in BANDWIDTHS}

    def update(self, speakers: Sequence[int], blobs: Sequence[bytes], *, all_new: bool) -> None:
        """Add speakers, or replace their sketches."""
        ids = np.array(speakers)
        data = np.frombuffer(b"".join(blobs), np.int8).reshape(len(ids), -1)
        split = 4 * int(data[0, :4].view("<f4")[0])
        values, integers = data[:, :split].view("<f4"), data[:, split:]
        bands, values = values[:, 1], self._clipped(values)
        with self._lock:
            for number, blocks in enumerate(self._blocks.values()):
                waiting = bands == number
                for block in () if all_new else blocks:
                    for place in block.places_of(ids):
                        row = int(np.argmax(ids == block.ids[place]))
                        stays = ids[row] if waiting[row] else VACANT
                        block.put(place, np.array(stays), values[row], integers[row])
                        waiting[row] = False
                rows = slice(None) if waiting.all() else waiting
                _append(blocks, ids[rows], values[rows], integers[rows])

    def _clipped(self, floats: Floats) -> Floats:
        """Without the head, and with the conditions as each calibration takes them."""
        values = floats[:, 2:].copy()
        for number, band in enumerate(BANDWIDTHS):
            if calibration := self._scorers(band, self._probe_band).calibration:
                chosen = floats[:, 1] == number
                values[chosen, CONDITIONS] = calibration.within_range(values[chosen, CONDITIONS])
        return values

    def nearest(self, probe: Voiceprint, count: int) -> list[int]:
        """The ids of the speakers with the best estimated scores."""
        ids: Integers = np.zeros(0, np.int64)
        scores: Floats = np.zeros(0, np.float32)
        bar = -np.inf
        with self._lock:
            for band, blocks in self._blocks.items():
                if not blocks:
                    continue
                scorer = self._scorers(band, self._probe_band)
                vector, raw_scores = scorer.method.estimator(probe.vector)
                query, calibrated = _Query.of(vector, scorer), scorer.estimator(probe)
                for block in blocks:
                    values = block.values[:, : block.size]
                    raw = raw_scores(block.products(query), values[EXACT])
                    estimates = calibrated(raw, values[SUMMARY].T, values[CONDITIONS].T)
                    better = np.flatnonzero(estimates > bar)
                    better = better[block.ids[better] != VACANT]
                    ids = np.concatenate([ids, block.ids[better]])
                    scores = np.concatenate([scores, estimates[better]])
                    if len(ids) > count:
                        best = np.argpartition(-scores, count - 1)[:count]
                        ids, scores, bar = ids[best], scores[best], scores[best[-1]]
        return [int(each) for each in ids]


def _append(blocks: list[_Block], ids: Integers, values: Floats, integers: Integers) -> None:
    while len(ids):
        if not blocks or blocks[-1].size == BLOCK:
            blocks.append(_Block(values.shape[1], integers.shape[1]))
        block = blocks[-1]
        count = min(len(ids), BLOCK - block.size)
        places = slice(block.size, block.size + count)
        block.put(places, ids[:count], values[:count], integers[:count])
        block.size += count
        ids, values, integers = ids[count:], values[count:], integers[count:]
