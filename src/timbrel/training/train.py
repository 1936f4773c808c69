"""Fitting a whole system, like the default one, to labelled speech."""

import json
import os
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from timbrel.audio.samples import RATE
from timbrel.catalogue import bundled_detector
from timbrel.errors import InvalidArgumentError, TimbrelError, refuse
from timbrel.evaluation.clips import Clips
from timbrel.evaluation.corpus import read_speakers, split
from timbrel.extractor import Extractor
from timbrel.features.frames import MelFrontEnd
from timbrel.files import check_writable
from timbrel.methods.embedding import Embedding, Projection
from timbrel.methods.pooled import PooledEncoder, Pooling
from timbrel.progress import Track, silently
from timbrel.system import System
from timbrel.training import library, speaker
from timbrel.training.augment import Augmenter
from timbrel.training.calibrate import FEWEST_SPEAKERS, fit_scorers
from timbrel.training.discriminant import fit_cepstral
from timbrel.training.quantise import quantised
from timbrel.training.renditions import render
from timbrel.training.voices import Voices

STEPS_AN_HOUR = 2500  # of speech
CEPSTRA, DIFFERENCES = 40, 24
CLIP_SECONDS = 3
MOST_HELD_OUT = 100


def train(
    folder: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    steps: int | None = None,
    noise: Path | None = None,
    rooms: Path | None = None,
    hold_out: bool = True,
    track: Track = silently,
    on_error: Callable[[TimbrelError], object] = refuse,
) -> System:
    """Train and save a system. Called again after an interruption, it goes on where it stopped."""
    output = Path(output)
    check_writable(output)
    speakers = read_speakers(Path(folder), on_error)
    noises, responses = library.sounds_in(noise), library.sounds_in(rooms)
    job = [library.corpus_digest(speakers), steps, hold_out, len(noises), len(responses)]
    work = _work_folder(output, job)
    held_out = _take_held_out(speakers) if hold_out else {}
    voices = Voices(library.decoded(speakers, work, track, on_error))
    hours = sum(len(recording) for own in voices.speakers for recording in own) / RATE / 3600

    detector = bundled_detector()
    network, head, centre = speaker.train_network(
        voices,
        noises,
        responses,
        detector,
        steps=steps or max(200, round(hours * STEPS_AN_HOUR)),
        checkpoint=work / "network.pt",
        track=track,
    )
    augmenter = Augmenter(np.random.default_rng(2), CLIP_SECONDS * RATE, noises, responses)
    examples = [voices.clip(augmenter, voice) for voice in voices.draw(augmenter.rng, 100)]
    pooling = Pooling(quantised(network, examples), CEPSTRA, DIFFERENCES)
    whitening, cepstral = fit_cepstral(pooling, voices, augmenter, detector, track)
    method = Embedding(PooledEncoder(pooling, Projection.of(head, centre), whitening, cepstral))

    system = System(output.stem, Extractor(detector, MelFrontEnd(), method))
    if held_out:
        heard = render(system.extractor, [split(held_out)], track, on_error)
        system = replace(system, scorers=fit_scorers(system.extractor, heard, track))
    system.save(output)
    shutil.rmtree(work)
    return system


def _work_folder(output: Path, job: object) -> Path:
    work = output.with_name(f"{output.name}.checkpoint")
    work.mkdir(0o700, exist_ok=True)
    note = work / "job.json"
    if (work / "lengths.json").exists() and json.loads(note.read_text()) != job:
        raise InvalidArgumentError(
            f"{work}: it holds training begun with other recordings or options; "
            "repeat those to resume, or delete it to start again"
        )
    note.write_text(json.dumps(job))
    return work


def _take_held_out(speakers: Clips) -> Clips:
    """Calibration on speakers that the network knows would promise too much."""
    usable = [name for name, clips in speakers.items() if len(clips) > 1]
    count = min(max(len(speakers) // 5, FEWEST_SPEAKERS), MOST_HELD_OUT)
    if len(usable) < count or len(speakers) < 2 * count:
        return {}
    names = [usable[i * len(usable) // count] for i in range(count)]
    return {name: speakers.pop(name) for name in names}
