"""Raw scores of any paper's system on one corpus, and the papers' ways of counting errors."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from statistics import fmean
from typing import Any

import numpy as np

from timbrel.arrays import Floats, Integers
from timbrel.catalogue import load_system
from timbrel.errors import AudioError, CorpusError
from timbrel.evaluation.clips import Clip
from timbrel.evaluation.corpus import Corpus
from timbrel.evaluation.metrics import Roc
from timbrel.evaluation.plan import Heard, Plan
from timbrel.evaluation.scoring import Run, each_readable, log_likelihoods
from timbrel.extractor import Recording
from timbrel.hearing import Hearing
from timbrel.progress import silently
from timbrel.reproduction.findings import PANEL
from timbrel.scoring.closed_set import a_posteriori, against_best_other
from timbrel.settings import DEFAULT_FAR
from timbrel.system import System
from timbrel.workers import Workers

PANELS = 50
SENTENCES = 10


class Matrix:
    """Raw scores, (probes, speakers). Every rate is in percent, for each of VIEWS."""

    def __init__(self, raw: Floats, truth: Integers, likelihoods: Floats | None = None) -> None:
        self.raw, self.truth = raw, truth
        self._likelihoods = raw if likelihoods is None else likelihoods

    def _in_views(self, scores: Floats, rate: Callable[[Floats, Any], float]) -> Floats:
        def among(speakers: Integers) -> float:
            rows = np.isin(self.truth, speakers)
            return rate(scores[rows][:, speakers], self.truth[rows, None] == speakers)

        count, rng = scores.shape[1], np.random.default_rng(0)
        panels = [rng.permutation(count)[:PANEL] for _ in range(PANELS if count > PANEL else 1)]
        tested = [panel for panel in panels if np.isin(self.truth, panel).any()]
        rates = [among(np.arange(count)), fmean(among(panel) for panel in tested)]
        return np.array([100 * each for each in rates])

    def _eer(self, scores: Floats, normalise: Callable[[Floats], Floats]) -> Floats:
        def rate(within: Floats, target: Any) -> float:
            normalised = normalise(within)
            return Roc.of(normalised[target], normalised[~target]).eer()

        return self._in_views(scores, rate)

    def open_eer(self) -> Floats:
        return self._eer(self.raw, np.asarray)

    def best_other_eer(self) -> Floats:
        return self._eer(self.raw, against_best_other)

    def posterior_eer(self) -> Floats:
        return self._eer(self._likelihoods, a_posteriori)

    def identified(self) -> Floats:
        return self._in_views(
            self.raw, lambda raw, target: float((against_best_other(raw)[target] > 0).mean())
        )


class Bench:
    """Runs systems at the papers' settings, which have no speech detection."""

    def __init__(
        self,
        corpus: Corpus,
        channel: int | None,
        workers: Workers,
        on_error: Callable[[AudioError], object],
    ) -> None:
        if len(corpus.enroll) < 2:
            raise CorpusError("the papers' experiments need at least 2 enrolled speakers")
        self._plan = Plan.of_corpus(replace(corpus, strangers={}))
        self._channel, self._workers, self._on_error = channel, workers, on_error
        self._heard: dict[object, dict[Clip, Recording]] = {}
        self._matrices: dict[tuple[str, int], Matrix] = {}
        self._unreadable: set[Clip] = set()
        self.warnings = list(corpus.warnings)
        if (fewest := min(map(len, corpus.enroll.values()))) < SENTENCES:
            self.warnings.append(
                f"the papers enrol up to {SENTENCES} sentences, but a speaker here has {fewest}; "
                "each speaker's first recordings are used, as far as they go"
            )

    def _failed(self, clip: Clip, error: AudioError) -> None:
        self._unreadable.add(clip)
        self._on_error(error)

    def system(self, name: str, **settings: Any) -> System:
        return replace(load_system(name, detect_speech=False, **settings), scorers={})

    def _recordings(self, system: System) -> dict[Clip, Recording]:
        method = system.extractor.method
        # Settings that matter only to templates and scores share their statistics.
        key = system.extractor.front_end, type(method), getattr(method, "order", None)
        if key not in self._heard:
            every = chain(*self._plan.models, self._plan.probes)
            clips = [clip for clip in every if clip not in self._unreadable]
            heard = each_readable(
                system.extractor.extract,
                clips,
                self._channel,
                self._workers,
                silently,
                self._failed,
            )
            # The papers pool a speaker's sentences whatever their bandwidth.
            self._heard[key] = {
                clip: each._replace(quality=each.quality._replace(telephone_energy=0.0))
                for clip, each in heard.items()
                if each.statistics.size
            }
        return self._heard[key]

    def training_data(self, system: System) -> list[list[Floats]]:
        heard = self._recordings(system)
        speakers = (
            [heard[c].statistics for c in clips[:SENTENCES] if c in heard]
            for clips in self._plan.models
        )
        return [own for own in speakers if own]

    def run(self, system: System, sentences: int = SENTENCES) -> Run:
        heard, extractor = self._recordings(system), system.extractor
        usable = [
            [c for c in clips if c in heard and not extractor.shortfall(heard[c].quality)]
            for clips in self._plan.models
        ]
        plan = replace(self._plan, models=[clips[:sentences] for clips in usable])
        hearings = {c: Hearing.whole(extractor, heard[c]) for c in plan.probes if c in heard}
        return plan.run(system, Heard(heard, hearings), self._workers, self.warnings)

    def matrix(self, system: System, sentences: int = SENTENCES) -> Matrix:
        key = system.fingerprint, sentences
        if key not in self._matrices:
            run = self.run(system, sentences)
            if run.design.grid is None or len(run.design.models) < 2 or not run.design.target.any():
                raise CorpusError("too few of the recordings hold speech")
            target = run.design.target[run.design.grid]
            raw = run.scored(DEFAULT_FAR, "none", silently, self._workers).score[run.design.grid]
            known = target.any(axis=1)
            likelihoods = log_likelihoods(system.extractor, raw, run.probes)
            self._matrices[key] = Matrix(
                raw[known], target[known].argmax(axis=1), likelihoods[known]
            )
        return self._matrices[key]
