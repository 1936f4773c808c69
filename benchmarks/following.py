"""Live decisions and timelines, on speakers that nothing was fitted or tuned on.

Usage: python benchmarks/following.py SPEECH SPLIT [SYSTEM...]

The constants of live decisions and timelines were chosen on dev folds 0 and 1. These figures are of
folds 2 and 3, with each system calibrated without them.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from accuracy import Dev
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.identification import IdentificationErrorRate
from tables import print_table

from timbrel import Audio, Recognizer, load_system
from timbrel.audio.samples import RATE
from timbrel.audio.sources import read
from timbrel.evaluation.bootstrap import Resampler
from timbrel.evaluation.summary import shown
from timbrel.training import degrade

REPORTED_FOLDS = (2, 3)
CONVERSATIONS = 40
CHUNK = RATE // 10


class People:
    """The readers of two folds: clips to enrol, and clips from their other sessions."""

    def __init__(self, dev, folds):
        self.enrolment = {
            name: clips for name, clips in dev.enrolment.items() if dev.fold[name] in folds
        }
        self.clips = {}
        for name, samples in dev.probes:
            if dev.fold[name] in folds:
                self.clips.setdefault(name, []).append(samples)

    def enrolled(self, path, system, names):
        voices = Recognizer(path, system)
        for name in names:
            voices.enroll(name, [Audio(clip, RATE) for clip in self.enrolment[name]], force=True)
        return voices

    def conversation(self, rng, turn_seconds):
        """Three enrolled readers and a stranger, with no pause between turns."""
        known = [str(name) for name in rng.choice(list(self.enrolment), 3, replace=False)]
        stranger = str(rng.choice([name for name in self.clips if name not in known]))
        left = {name: np.concatenate(self.clips[name]) for name in (*known, stranger)}
        turns, last = [], None
        while choices := [name for name in left if name != last and len(left[name]) > 2 * RATE]:
            last = str(rng.choice(choices))
            length = int(rng.uniform(*turn_seconds) * RATE)
            turns.append((last if last in known else None, left[last][:length]))
            left[last] = left[last][length:]
            if sum(len(samples) for _, samples in turns) > 120 * RATE:
                break
        return known, stranger, turns


def annotation(turns):
    marked = Annotation()
    for start, end, speaker in turns:
        marked[Segment(start, end)] = speaker or "unknown"
    return marked


def one_room(speech, split):
    from scipy.signal import fftconvolve

    response = read(speech / "rooms" / "genesis-6-studio-live-room.flac")[: RATE // 2]
    noise = read(min((split / "unseen-noise" / "rain").iterdir()))
    return lambda samples: degrade.with_noise(
        fftconvolve(samples, response)[: len(samples)].astype(np.float32), noise, snr=20
    )


def timeline_row(people, system, turn_seconds, change=np.asarray, *, everyone=False, **options):
    rng, parts, spent, heard = np.random.default_rng(0), [], 0.0, 0.0
    for _ in range(CONVERSATIONS):
        known, stranger, turns = people.conversation(rng, turn_seconds)
        edges = np.cumsum([0, *(len(samples) / RATE for _, samples in turns)])
        truth = annotation(zip(edges, edges[1:], (name for name, _ in turns), strict=False))
        audio = Audio(change(np.concatenate([samples for _, samples in turns])), RATE)
        names = [name for name in people.enrolment if name != stranger] if everyone else known
        with (
            tempfile.TemporaryDirectory() as folder,
            people.enrolled(f"{folder}/v.db", system, names) as voices,
        ):
            start = time.process_time()
            found = voices.timeline(audio, **options)
            spent, heard = spent + time.process_time() - start, heard + audio.seconds
        marked = annotation((turn.start, turn.end, turn.speaker) for turn in found)
        whole = Timeline([Segment(0, edges[-1])])
        strict, lenient = (
            IdentificationErrorRate(collar=collar)(truth, marked, uem=whole, detailed=True)
            for collar in (0, 0.5)
        )
        strange = truth.label_timeline("unknown")
        named = marked.subset(["unknown"], invert=True).get_timeline().crop(strange).duration()
        wrong = ("confusion", "missed detection", "false alarm")
        parts.append(
            [
                [sum(strict[key] for key in wrong), strict["total"]],
                [strict["missed detection"], strict["total"]],
                [sum(lenient[key] for key in wrong), lenient["total"]],
                [named, strange.duration()],
            ]
        )
    errors, totals = np.sum(parts, axis=0).T
    return [*(f"{rate:.1%}" for rate in errors / totals), f"{heard / spent:.0f}x"]


def timelines(people, system, room):
    cases = {
        "Turns of 4 to 12 s": timeline_row(people, system, (4, 12)),
        "Turns of 2 to 5 s": timeline_row(people, system, (2, 5)),
        f"4 to 12 s, {len(people.enrolment) - 1} or more enrolled": timeline_row(
            people, system, (4, 12), everyone=True
        ),
        "4 to 12 s, all through one noisy room": timeline_row(people, system, (4, 12), room),
        "4 to 12 s, `--far 1%`": timeline_row(people, system, (4, 12), far=0.01),
    }
    header = ["Error", "Of which missed", "With a 0.25 s collar", "Stranger's time named", "Speed"]
    print_table(
        f"{system.name}: timelines", ["", *header], [[case, *row] for case, row in cases.items()]
    )


def streamed(voices, name, samples):
    listener = voices.listen(name, rate=RATE)
    updates = [
        update
        for start in range(0, len(samples), CHUNK)
        for update in listener.updates(samples[start : start + CHUNK])
    ]
    return updates + listener.last_updates()


def first_decision(updates):
    return next((u for u in updates if u.decision.decision != "inconclusive"), updates[-1])


def live(people, system, claims=8):
    """True claims start at every third clip. A false one hears all of a reader's clips."""
    rng, names, trials = np.random.default_rng(0), list(people.clips), []
    with tempfile.TemporaryDirectory() as folder:
        voices = people.enrolled(f"{folder}/v.db", system, people.enrolment)
        for speaking, clips in people.clips.items():
            if speaking in people.enrolment:
                for first in range(0, len(clips), 3):
                    samples = np.concatenate((clips[first:] + clips[:first])[:6])
                    trials.append((speaking, speaking, streamed(voices, speaking, samples)))
            others = [name for name in people.enrolment if name != speaking]
            for claimed in rng.permutation(others)[:claims].tolist():
                trials.append((claimed, speaking, streamed(voices, claimed, np.concatenate(clips))))
        delays = []
        for claimed in people.enrolment:
            other = str(rng.choice([name for name in names if name != claimed]))
            samples = np.concatenate(people.clips[claimed][:2] + people.clips[other][:2])
            later = [u for u in streamed(voices, claimed, samples) if u.seconds > 7.6]
            if later[0].decision:
                delays.append(next((u.seconds - 8 for u in later if not u.decision), np.inf))
    claimed, speaking = (np.array([names.index(t[side]) for t in trials]) for side in (0, 1))
    true, mean = claimed == speaking, Resampler(claimed, speaking).mean
    firsts = [first_decision(updates) for *_, updates in trials]
    seconds = np.array([update.speech_heard for update in firsts])
    at_first = np.array([bool(update.decision) for update in firsts])
    ever = np.array([any(update.decision for update in updates) for *_, updates in trials])
    rate = lambda flags, chosen: shown("false_accepts", mean(flags, chosen))  # noqa: E731
    print_table(
        f"{system.name}: live decisions at a stated 1%",
        ["", ""],
        [
            [
                "Median speech to the first decision, true claims",
                f"{np.median(seconds[true]):.1f} s",
            ],
            ["The same, false claims", f"{np.median(seconds[~true]):.1f} s"],
            ["True claims whose first decision is not accept", rate(~at_first, true)],
            ["True claims never accepted in 24 s", rate(~ever, true)],
            ["False claims accepted at any time in 20 to 60 s", rate(ever, ~true)],
            [
                "An accept withdrawn within 8 s of another voice's taking over",
                f"{np.isfinite(delays).sum()}/{len(delays)}, median {np.median(delays):.1f} s",
            ],
        ],
    )


if __name__ == "__main__":
    speech, split = map(Path, sys.argv[1:3])
    dev = Dev(speech, split)
    people = People(dev, REPORTED_FOLDS)
    for name in sys.argv[3:] or ["timbrel"]:
        ((system, _),) = dev.fits(load_system(name), [REPORTED_FOLDS])
        timelines(people, system, one_room(speech, split))
        live(people, system, claims=len(people.enrolment))
