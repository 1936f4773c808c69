"""Stores of up to a million speakers.

Usage: python benchmarks/galleries.py SPEECH [SYSTEM...]

The speakers are made up: random blends of real voices, with random amounts of speech and noise, and
a tenth of them narrow-band. The probes are real. It needs about 4 GB of disk and 6 GB of memory.
"""

import shutil
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from racing import TIMBREL, each, megabytes, print_races, race, run
from tables import print_table

from timbrel import Audio, Recognizer, load_system
from timbrel.audio.sources import read
from timbrel.extractor import Voiceprint
from timbrel.features.quality import Quality
from timbrel.methods.embedding import unit
from timbrel.store.store import Store
from timbrel.training import degrade

SIZES = (10, 100_000, 1_000_000)
BATCH = 5000
TOP = 10


def templates(system, real, count, rng):
    weights = rng.dirichlet(np.full(len(real), 3 / len(real)), count).astype(np.float32)
    blends = np.tensordot(weights, real, 1)
    if system.name == "timbrel":
        return unit(unit(blends) + 0.02 * rng.normal(size=blends.shape)).astype(np.float16)
    bases = np.linalg.eigh(blends[:, 1:]).eigenvectors.mT[:, ::-1][:, : system.extractor.method.k]
    return np.concatenate([blends[:, :1], bases], axis=1)


def made_up(system, real, first, count, rng):
    voices = {}
    for i, template in enumerate(templates(system, real, count, rng)):
        seconds, is_wide = rng.uniform(5, 40), rng.random() > 0.1
        quality = Quality(seconds, 0, seconds * rng.uniform(0, 0.3), 1, float(is_wide))
        voices[str(first + i)] = {quality.band: Voiceprint(template, quality)}
    return voices


def fill(system, folder, real, probes):
    """Stores of each size; each probe's exact top ten; and float32 rows for the plain scan."""
    rng, rows, done = np.random.default_rng(0), [], 0
    best, ids = np.zeros((2, len(probes), 0))
    method = system.scorer("wide", "wide").method
    with closing(Store(folder / f"{SIZES[-1]}.db")) as store:
        store.create(system, keep_audio=False)
        for size in SIZES:
            while done < size:
                voices = made_up(system, real, done, count := min(BATCH, size - done), rng)
                with store.writing() as writer:
                    writer.set_voices(system, voices)
                best = np.hstack([best, system.gallery(voices).score(probes, 0.01).score])
                ids = np.hstack([ids, np.tile(done + np.arange(count), (len(probes), 1))])
                top = np.argpartition(-best, TOP - 1)[:, :TOP]
                best, ids = (np.take_along_axis(part, top, 1) for part in (best, ids))
                gallery = method.gallery([next(iter(v.values())).vector for v in voices.values()])
                rows.append([part.astype(np.float32) for part in method.sketch(gallery)])
                done += count
            if size < SIZES[-1]:
                shutil.copy(store.name, folder / f"{size}.db")
    return ids, [np.concatenate(parts) for parts in zip(*rows, strict=True)]


def plain_scan(system, rough, exact):
    """Raw scores alone, with no cohort or calibration, from a probe that is already made."""
    method, columns = system.scorer("wide", "wide").method, exact.T.copy()

    def scan(probe):
        vector, raw_scores = method.estimator(probe.vector)
        scores = raw_scores(rough @ vector, columns)
        return np.argpartition(scores, -TOP)[-TOP:]

    return scan


def measure(dev, name, folder):
    system, paths = load_system(name), sorted(dev.glob("*/*/*"))
    extractor = system.extractor
    clips = [degrade.telephone(read(p)) if i % 10 == 9 else read(p) for i, p in enumerate(paths)]
    probes = [extractor.probe(extractor.extract_array(clip)) for clip in clips]
    real = np.array([probe.vector for probe in probes], np.float32)
    exact_ids, rows = fill(system, folder, real, probes)
    small, medium, large = (folder / f"{size}.db" for size in SIZES)
    sounds = [Audio(clip, 16_000) for clip in clips]
    with Recognizer(small) as few, Recognizer(large) as many:
        found = [{int(c.speaker) for c in many.identify(each, TOP).candidates} for each in sounds]
        same = sum(ours == set(exact) for ours, exact in zip(found, exact_ids, strict=True))
        scan = each(plain_scan(system, *rows), probes[:9])
        yield race(
            f"`{name}`: `identify` among 1,000,000, from samples",
            "a float32 NumPy scan",
            each(partial(many.identify, top=TOP), sounds[:9]),
            scan,
            count=9,
        )
        claims = iter(np.random.default_rng(0).integers(SIZES[-1], size=1000))
        yield race(
            f"`{name}`: `verify` among 1,000,000, a new name each time",
            "one name among 10",
            each(lambda sound: many.verify(str(next(claims)), sound), sounds[:50]),
            each(partial(few.verify, "1"), sounds[:50]),
            count=50,
        )
        numbers = iter(range(100))

        def enrol_and_identify(voices):
            voices.enroll(f"new {(number := next(numbers))}", sounds[10 * number])
            voices.identify(sounds[0])

        yield race(
            f"`{name}`: one enrolment, then `identify` among 1,000,000",
            "among 10",
            partial(enrol_and_identify, many),
            partial(enrol_and_identify, few),
            clock=time.perf_counter,
        )
    verify = (*TIMBREL, "verify", "1", paths[0], "--store", small)
    for store, size in ((medium, "100,000"), (large, "1,000,000")):
        identify = (*TIMBREL, "identify", paths[0], "--store", store)
        yield race(
            f"`{name}`: cold `identify` among {size} ({megabytes(*identify)})",
            "cold `verify`",
            partial(run, *identify),
            partial(run, *verify),
            clock=time.perf_counter,
        )
    both = megabytes(*TIMBREL, "identify", paths[0], narrow(folder, paths[0]), "--store", large)
    print_table(
        f"{name}: 1,000,000 speakers",
        ["Probes with the exact top ten", "Memory, with probes of both bandwidths", "Store"],
        [[f"{same}/{len(probes)}", both, f"{large.stat().st_size / 1e9:.1f} GB"]],
    )


def narrow(folder, path):
    run("ffmpeg", "-i", path, "-ar", 8000, folder / "narrow.wav")
    return folder / "narrow.wav"


if __name__ == "__main__":
    races = []
    for name in sys.argv[2:] or ["timbrel", "eigenspace"]:
        with tempfile.TemporaryDirectory() as folder:
            races += measure(Path(sys.argv[1], "dev"), name, Path(folder))
    print_races("Large stores", races)
