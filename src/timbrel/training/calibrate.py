"""Fitting a system's tuning, cohorts and calibrations to labelled speech."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, compress, islice, product

import numpy as np

from timbrel.arrays import Floats
from timbrel.catalogue import SystemLike, load_system
from timbrel.errors import AudioError, CorpusError, refuse
from timbrel.evaluation.clips import landmarks
from timbrel.evaluation.corpus import Corpus, read_corpus
from timbrel.extractor import Extractor
from timbrel.features.quality import BANDWIDTHS, Band
from timbrel.progress import Track, silently
from timbrel.scoring.calibration import conditions
from timbrel.scoring.cohort import Cohort
from timbrel.scoring.scorer import Scorer
from timbrel.system import System, pairing
from timbrel.training.regression import Trials, fit_calibration
from timbrel.training.renditions import MOST_SPEAKERS, Rendition, Speaker, render

FOLDS = 4
FEWEST_SPEAKERS = 8


def calibrate(
    system: SystemLike,
    *folders: str | os.PathLike[str],
    track: Track = silently,
    on_error: Callable[[AudioError], object] = refuse,
) -> System:
    """The same extractor, so the same enrolments, with decisions fitted to these recordings.

    Each folder is one population: impostors are paired within it.
    """
    system = load_system(system)
    corpora = [read_corpus(folder) for folder in folders]
    _check_enough(sum(len(corpus.test) for corpus in corpora))
    speakers = render(system.extractor, corpora, track, on_error)
    scorers = fit_scorers(system.extractor, speakers, track)
    # A bandwidth that these recordings lack keeps the calibration it had.
    return replace(system, scorers={**system.scorers, **scorers}, landmarks=_landmarks(corpora))


def _landmarks(corpora: Sequence[Corpus]) -> tuple[str, ...]:
    return tuple(
        mark
        for corpus in corpora
        for mark in landmarks(islice(corpus.enroll.values(), MOST_SPEAKERS))
    )


def _check_enough(tested: int) -> None:
    if tested < FEWEST_SPEAKERS:
        raise CorpusError(
            f"calibration needs at least {FEWEST_SPEAKERS} speakers with two or more recordings "
            f"of speech each, and 50 are better; found {tested}"
        )


def fit_scorers(
    extractor: Extractor, speakers: Sequence[Speaker], track: Track = silently
) -> dict[str, Scorer]:
    scorers = {}
    most_tested = 0
    for bands in track(product(BANDWIDTHS, repeat=2), "Calibrating", len(BANDWIDTHS) ** 2):
        usable = [one for speaker in speakers if (one := _in_bands(speaker, *bands))]
        tested = sum(speaker.tested for speaker in usable)
        most_tested = max(most_tested, tested)
        if tested >= FEWEST_SPEAKERS:
            parts = list(_cross_fitted_trials(extractor, usable))
            trials = Trials(*map(np.concatenate, zip(*parts, strict=True)))
            scorer = _uncalibrated(extractor, usable)
            scorers[pairing(*bands)] = replace(scorer, calibration=fit_calibration(trials))
    _check_enough(most_tested)
    return scorers


def _in_bands(speaker: Speaker, enrolment: Band, probe: Band) -> Speaker | None:
    speaker = replace(
        speaker,
        enrolments=[r for r in speaker.enrolments if r.voiceprint.quality.band == enrolment],
        probes=[r for r in speaker.probes if r.voiceprint.quality.band == probe],
        samples=[each for each in speaker.samples if each[0] in (enrolment, probe)],
    )
    return speaker if speaker.enrolments and speaker.probes else None


def _first_on_a_line(renditions: Sequence[Rendition], turn: int) -> Floats:
    """Members take the lines in turn, so that the cohort holds every kind."""
    lines = sorted({rendition.line for rendition in renditions})
    return next(r.voiceprint.vector for r in renditions if r.line == lines[turn % len(lines)])


def _uncalibrated(extractor: Extractor, speakers: Sequence[Speaker]) -> Scorer:
    method = extractor.method.tuned(
        [[sample for _, sample in speaker.samples] for speaker in speakers]
    )
    size = min(len(speakers), method.cohort_size)
    members = [speakers[i * len(speakers) // size] for i in range(size)]

    templates = [_first_on_a_line(each.enrolments, turn) for turn, each in enumerate(members)]
    probes = [_first_on_a_line(each.probes, turn) for turn, each in enumerate(members)]
    return Scorer(method, Cohort.of(method, templates, probes))


def _cross_fitted_trials(extractor: Extractor, speakers: Sequence[Speaker]) -> Iterator[Trials]:
    """Every trial is scored by a tuning and a cohort that saw neither of its speakers."""
    folds = np.arange(len(speakers)) % FOLDS
    populations = np.array([speaker.population for speaker in speakers])
    tested = np.array([speaker.tested for speaker in speakers])
    for pair in combinations(range(FOLDS), 2):
        held_out = np.isin(folds, pair)
        scorer = _uncalibrated(extractor, list(compress(speakers, ~held_out)))
        for population in np.unique(populations[held_out]):
            numbers = np.flatnonzero(held_out & (populations == population))
            trials = _all_trials(scorer, speakers, numbers.tolist())
            speaking, claimed = folds[trials.speaking], folds[trials.claimed]
            # Trials within a fold come up with each other fold; take them once.
            once = (speaking != claimed) | ((speaking ^ 1) == sum(pair) - speaking)
            fair = (trials.speaking != trials.claimed) | tested[trials.speaking]
            yield trials.where(once & fair)


def _all_trials(scorer: Scorer, speakers: Sequence[Speaker], numbers: list[int]) -> Trials:
    claimed, templates, template_lines = zip(
        *((i, *rendition) for i in numbers for rendition in speakers[i].enrolments), strict=True
    )
    speaking, probes, probe_lines = zip(
        *((i, *rendition) for i in numbers for rendition in speakers[i].probes), strict=True
    )
    panel = scorer.panel(templates)
    _, scores = scorer.normalise(probes, panel)
    # Two different narrow lines would tell impostors apart too easily.
    down, across = np.array(probe_lines)[:, None], np.array(template_lines)
    rows, columns = np.nonzero((down == across) | (down == 0) | (across == 0))
    return Trials(
        score=scores[rows, columns],
        probe=conditions([probe.quality for probe in probes])[rows],
        enrolment=panel.conditions[columns],
        speaking=np.array(speaking)[rows],
        claimed=np.array(claimed)[columns],
    )
