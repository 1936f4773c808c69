"""Whole commands, by the clock on the wall.

Usage: python benchmarks/commands.py SPEECH [cold|bulk|long...]
"""

import compileall
import itertools
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import peers
from racing import TIMBREL, duration, megabytes, print_races, race, ratio, run
from tables import print_table

import timbrel

NUMBERS = itertools.count()


def timed(*command, **options):
    start = time.perf_counter()
    peak = megabytes(*command, **options)
    return time.perf_counter() - start, peak


def enrolled(dev, folder, system):
    store = ("--store", folder / f"{system}.db")
    run(*TIMBREL, "enroll", "--from", dev / "enroll", "--system", system, *store)
    return store


def cold(dev, folder):
    files, rows = sorted(dev.glob("test/*/*")), []
    sherpa = (sys.executable, "-c", peers.SHERPA_SCRIPT, os.environ["TIMBREL_CAMPPLUS"])
    for system in ("timbrel", "campplus", "eigenspace"):
        store = enrolled(dev, folder, system)
        jobs = {"`verify`, 4 s": (("verify", "1272", *store), files[:1], 11)}
        if system == "timbrel":
            jobs["`identify`, 200 clips, one process"] = (
                ("identify", "--jobs", 1, *store),
                files[:200],
                1,
            )
            jobs["`embed`, 200 clips, one process"] = (
                ("embed", "--jobs", 1, "-o", folder / "e.npy"),
                files[:200],
                1,
            )
        for job, (arguments, chosen, rounds) in jobs.items():
            ours, theirs = (*TIMBREL, *arguments, *chosen), (*sherpa, *chosen)
            rows.append(
                race(
                    f"`{system}`: {job} ({megabytes(*ours)})",
                    "a sherpa-onnx script",
                    partial(run, *ours),
                    partial(run, *theirs),
                    rounds,
                    clock=time.perf_counter,
                )
            )
    print_races("A new process", rows)


def bulk(dev, folder):
    larger = folder / "larger"
    larger.mkdir()
    for copy, speaker in itertools.product(range(10), (dev / "enroll").iterdir()):
        (larger / f"{speaker.name}-{copy}").mkdir()
        for clip in speaker.iterdir():
            (larger / f"{speaker.name}-{copy}" / clip.name).symlink_to(clip.resolve())
    store = enrolled(dev, folder, "timbrel")

    def enrol(corpus):
        return "enroll", "--from", corpus, "--store", folder / f"{next(NUMBERS)}.db"

    jobs = {
        "`enroll --from`, 590 clips": partial(enrol, dev / "enroll"),
        "`enroll --from`, 5,900 clips": partial(enrol, larger),
        "`identify`, 5,900 clips": lambda: ("identify", larger, *store),
        "`embed`, 5,900 clips": lambda: ("embed", larger, "-o", folder / "e.npy"),
        "`evaluate`, 1,536 clips": lambda: ("evaluate", dev),
        "`reproduce`, 1,466 clips": lambda: ("reproduce", dev, "-o", folder),
    }
    rows = []
    for job, arguments in jobs.items():
        (one, _), (every, peak) = (timed(*TIMBREL, *arguments(), *n) for n in (("--jobs", 1), ()))
        rows.append([job, duration(one), duration(every), ratio(one / every), peak])
    print_table("Bulk work", ["Command", "One process", "All cores", "Speed-up", "Memory"], rows)


def long(dev, folder):
    store, minutes = enrolled(dev, folder, "timbrel"), folder / "ten-minutes.wav"
    clips = [path for path in sorted(dev.glob("test/*/*"))[:75] for _ in range(2)]
    (folder / "list.txt").write_text("".join(f"file '{path.resolve()}'\n" for path in clips))
    run("ffmpeg", "-f", "concat", "-safe", 0, "-i", folder / "list.txt", minutes)
    for hours in (1, 10):
        run("ffmpeg", "-stream_loop", 6 * hours - 1, "-i", minutes, folder / f"{hours}.wav")
    rng = np.random.default_rng(0)
    with (folder / "scores.txt").open("w") as file:
        for model, probe in itertools.product(range(1000), repeat=2):
            same = model == probe
            print(
                f"m{model} p{probe} {rng.normal(3 * same):.4f} {'non' * (not same)}target",
                file=file,
            )
    labels = rng.random(10_000_000) < 0.01
    np.savetxt(folder / "bare.txt", np.c_[rng.normal(3 * labels), labels], "%.4f %d")
    jobs = {
        "`verify`, 1 h": ("verify", "1272", folder / "1.wav", *store),
        "`verify`, 10 h": ("verify", "1272", folder / "10.wav", *store),
        "`timeline`, 10 min": ("timeline", minutes, *store),
        "`timeline`, 1 h": ("timeline", folder / "1.wav", *store),
        "`listen`, 10 min piped in": ("listen", *store),
        "`speakers`, 59": ("speakers", *store),
        "`export`, 59 speakers": ("export", folder / "export", *store),
        "`import`, 59 speakers": ("import", folder / "export", "--store", folder / "new.db"),
        "`remove`, one of 59": ("remove", "1272", *store),
        "`metrics`, 1,000,000 lines": ("metrics", folder / "scores.txt"),
        "`metrics`, 10,000,000 lines without names": ("metrics", folder / "bare.txt"),
        "`calibrate`, 73 speakers": ("calibrate", dev, *store),
    }
    raw, rows = run("ffmpeg", "-i", minutes, "-f", "s16le", "-"), []
    for job, arguments in jobs.items():
        seconds, peak = timed(*TIMBREL, *arguments, input=raw if "listen" in job else b"")
        rows.append([job, duration(seconds), peak])
    print_table("Other commands", ["Command", "Time", "Memory"], rows)


if __name__ == "__main__":
    compileall.compile_dir(Path(timbrel.__file__).parent, quiet=1)  # as an installer does
    for part in sys.argv[2:] or ["cold", "bulk", "long"]:
        with tempfile.TemporaryDirectory() as folder:
            {"cold": cold, "bulk": bulk, "long": long}[part](Path(sys.argv[1], "dev"), Path(folder))
