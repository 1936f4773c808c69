"""Enrolled voices, ready to be scored against probes of either bandwidth."""

import threading
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from timbrel.arrays import Integers
from timbrel.extractor import Voice, Voiceprint
from timbrel.features.quality import BANDWIDTHS, Band
from timbrel.scoring.scorer import Panel, Scorer, Scores

ENOUGH_IN_BAND = 4.0  # seconds; with less, plenty of speech in the other band is worth more


def band_for(voice: Voice, probe_band: Band) -> Band:
    def worth(band: Band) -> tuple[float, bool]:
        return min(voice[band].quality.speech_seconds, ENOUGH_IN_BAND), band == probe_band

    return max(voice, key=worth)


class Gallery:
    """Panels are made when a probe first needs them, and then only mended. Columns never move."""

    def __init__(
        self, scorer: Callable[[Band, Band], Scorer], voices: Mapping[str, Voice] | None = None
    ) -> None:
        self._scorer = scorer
        self._lock = threading.Lock()
        self.names: list[str] = []
        self._voices: list[Voice] = []
        self._columns: dict[str, int] = {}
        self._stale: dict[Band, set[int]] = {band: set() for band in BANDWIDTHS}
        self._panels: dict[tuple[Band, Band], tuple[Integers, Panel]] = {}
        self.update(voices or {})

    def __reduce__(self) -> tuple[type[Gallery], tuple[object, ...]]:
        return Gallery, (self._scorer, dict(zip(self.names, self._voices, strict=True)))

    def update(self, voices: Mapping[str, Voice]) -> None:
        """Add speakers, or replace their voices."""
        with self._lock:
            for name, voice in voices.items():
                column = self._columns.setdefault(name, len(self.names))
                self.names[column : column + 1] = [name]
                self._voices[column : column + 1] = [voice]
                for stale in self._stale.values():
                    stale.add(column)

    def _refresh(self, probe_band: Band) -> None:
        stale = sorted(self._stale[probe_band])
        for band in BANDWIDTHS if stale else ():
            fresh = [i for i in stale if band_for(self._voices[i], probe_band) == band]
            columns, panel = self._panels.get((band, probe_band), (np.zeros(0, int), None))
            kept = ~np.isin(columns, stale)
            if fresh:
                added = self._scorer(band, probe_band).panel([self._voices[i][band] for i in fresh])
                panel = panel.changed(kept, added) if panel else added
            elif panel:
                panel = panel.changed(kept, Panel(*(part[:0] for part in panel)))
            if panel:
                self._panels[band, probe_band] = np.r_[columns[kept], fresh].astype(int), panel
        self._stale[probe_band].clear()

    def score(self, probes: Sequence[Voiceprint], *rates: float) -> Scores:
        """Every probe against every speaker, with a threshold for each rate of false accepts."""
        with self._lock:
            return self._score(probes, rates)

    def _score(self, probes: Sequence[Voiceprint], rates: Sequence[float]) -> Scores:
        bands = {probe.quality.band for probe in probes}
        for probe_band in bands:
            self._refresh(probe_band)
        panels = [item for item in self._panels.items() if item[0][1] in bands and len(item[1][0])]
        if len(panels) == 1:  # the usual case, and nothing needs to be put together
            pairing, (columns, panel) = panels[0]
            if len(columns) == 1 or (np.diff(columns) == 1).all():
                return self._scorer(*pairing).score(probes, panel, rates, pairing[0] != pairing[1])
        shape = len(probes), len(self.names)
        raw, normalised, ratios = np.empty((3, *shape))
        scores = Scores(
            raw,
            normalised,
            ratios,
            np.empty((*shape, len(rates))),
            np.empty(shape),
            np.empty(shape, bool),
        )
        for (band, probe_band), (columns, panel) in panels:
            rows = [i for i, probe in enumerate(probes) if probe.quality.band == probe_band]
            part = self._scorer(band, probe_band).score(
                [probes[i] for i in rows], panel, rates, band != probe_band
            )
            for whole, values in zip(scores, part, strict=True):
                whole[np.array(rows)[:, None], columns] = values
        return scores
