"""Error rates on speakers that no part of the system saw, beside Resemblyzer on the same trials.

Usage: python benchmarks/accuracy.py SPEECH SPLIT [SYSTEM...]   (SPLIT is from recipes/split.py)

The dev speakers are sorted by number and dealt into 4 folds. Every trial is scored with a tuning,
cohort and calibration that were fitted without the folds of its two speakers.
"""

import sys
from dataclasses import replace
from functools import cache
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
from peers import resemblyzer_embedding
from tables import print_table

from timbrel import load_system
from timbrel.audio.samples import RATE
from timbrel.audio.sources import read
from timbrel.errors import refuse
from timbrel.evaluation.bootstrap import Resampler
from timbrel.evaluation.corpus import read_corpus
from timbrel.evaluation.folders import recordings_in, speaker_folders
from timbrel.evaluation.scoring import Run
from timbrel.evaluation.summary import shown, summarise
from timbrel.evaluation.trials import Design, Scored
from timbrel.progress import silently
from timbrel.training import degrade
from timbrel.training.calibrate import fit_scorers
from timbrel.training.renditions import render

FOLDS = 4
FAR = 0.01


def middle(seconds):
    return lambda samples, _: samples[(len(samples) - seconds * RATE) // 2 :][: seconds * RATE]


def clean(samples, _):
    return samples


def telephone(samples, _):
    return degrade.telephone(samples)


def conditions(split):
    """What is done to the enrolment, and to the probes."""
    noises = [read(path) for path in recordings_in(split / "unseen-noise")]

    def noisy(samples, number):
        return degrade.with_noise(samples, noises[number % len(noises)], snr=10)

    return {
        "4 s": (clean, clean),
        "2 s": (clean, middle(2)),
        "1 s": (clean, middle(1)),
        "noise at 10 dB": (clean, noisy),
        "telephone probe": (clean, telephone),
        "telephone both sides": (telephone, telephone),
    }


class Trials:
    """Samples to enrol, by speaker, and to test, as (speaker, samples)."""

    def __init__(self, enrolment, probes):
        self.enrolment, self.probes = enrolment, probes
        speakers = [name for name, _ in probes]
        self.design = Design.complete(list(enrolment), list(range(len(probes))), speakers)
        self.claimed = np.array(list(enrolment))[self.design.model]
        self.speaking = np.array(speakers)[self.design.probe]

    def heard(self, hear, combine):
        """A function from a condition to voices and probes, which hears each form once."""

        @cache
        def voices(change):
            return [
                combine([hear(change(each, 0)) for each in own]) for own in self.enrolment.values()
            ]

        @cache
        def probes(change):
            return [hear(change(samples, i)) for i, (_, samples) in enumerate(self.probes)]

        return lambda condition: (voices(condition[0]), probes(condition[1]))

    def by_extractor(self, extractor):
        return self.heard(
            extractor.extract_array,
            lambda own: extractor.voice([r for r in own if not extractor.shortfall(r.quality)]),
        )

    def by_resemblyzer(self, conditions):
        heard = self.heard(resemblyzer_embedding, lambda own: np.mean(own, axis=0))
        for name, condition in conditions.items():
            voices, probes = map(np.array, heard(condition))
            cosines = probes @ voices.T / np.linalg.norm(voices, axis=1)
            yield (
                name,
                summarise(Scored("Resemblyzer", self.design, cosines.ravel(), is_ratio=False)),
            )


def cross_fitted(system, trials, corpora, conditions):
    dev = sorted({*corpora[0].enroll, *corpora[0].strangers}, key=int)
    fold = {name: number % FOLDS for number, name in enumerate(dev)}
    sides = np.sort(
        [[fold[name] for name in side] for side in (trials.claimed, trials.speaking)], axis=0
    )
    speakers = render(system.extractor, corpora, silently, refuse)
    heard, design = trials.by_extractor(system.extractor), trials.design
    results = {name: np.zeros((5, len(design.target))) for name in conditions}
    for pair in combinations_with_replacement(range(FOLDS), 2):
        others = [speaker for speaker in speakers if fold.get(speaker.name) not in pair]
        fitted = replace(system, scorers=fit_scorers(system.extractor, others))
        chosen = (pair == sides.T).all(axis=1)
        part = replace(
            design,
            model=design.model[chosen],
            probe=design.probe[chosen],
            target=design.target[chosen],
        )
        for name, condition in conditions.items():
            scored = Run(fitted, part, *heard(condition)).scored(FAR, "calibrated", silently)
            results[name][:, chosen] = (
                scored.score,
                scored.raw,
                scored.accepted,
                scored.named,
                scored.inconclusive,
            )
    for name, (score, raw, *flags) in results.items():
        yield (
            name,
            summarise(Scored(system.name, design, score, raw, True, *(each > 0 for each in flags))),
        )


def dev_tables(speech, split, systems):
    corpora = [read_corpus(folder) for folder in (speech / "dev", *sorted(split.glob("cohort-*")))]
    dev, changes = corpora[0], conditions(split)
    trials = Trials(
        {name: [read(clip.path) for clip in clips] for name, clips in dev.enroll.items()},
        [
            (name, read(clip.path))
            for name, clips in (dev.test | dev.strangers).items()
            for clip in clips
        ],
    )
    peer = dict(trials.by_resemblyzer(changes))
    for system in systems:
        ours, key = dict(cross_fitted(system, trials, corpora, changes)), "open_set_eer"
        print_table(
            f"{system.name}: open-set EER",
            ["Probe", system.name, "Resemblyzer", "Paired difference"],
            [
                [
                    name,
                    shown(key, ours[name][key]),
                    shown(key, peer[name][key]),
                    shown(key, ours[name][key] - peer[name][key], "+"),
                ]
                for name in changes
            ],
        )
        for keys in (
            ["false_accepts", "false_rejects", "cllr", "min_cllr"],
            [
                "closed_set_eer",
                "identified",
                "stranger_false_accepts",
                "strangers_named",
                "inconclusive",
            ],
        ):
            rows = [
                [name, *(shown(k, figures[k]) if k in figures else "none" for k in keys)]
                for name, figures in ours.items()
            ]
            print_table(f"{system.name} at a stated {FAR:.0%}", ["Probe", *keys], rows)
    print(
        "Resemblyzer, 4 s:",
        *(f"{key} {shown(key, peer['4 s'][key])};" for key in ("closed_set_eer", "identified")),
        "\n",
    )


def common_voice_tables(split, systems):
    """Each speaker has one recording: its first half is enrolled, and its second half tested."""
    halves = {
        name: np.array_split(read(paths[0]), 2)
        for name, paths in speaker_folders(split / "report").items()
    }
    trials = Trials(
        {name: [first] for name, (first, _) in halves.items()},
        [
            (name, piece)
            for name, (_, last) in halves.items()
            for piece in np.array_split(last, max(1, len(last) // (4 * RATE)))
        ],
    )
    design = trials.design
    claimed, speaking = (
        [name.split("-")[1] for name in side] for side in (trials.claimed, trials.speaking)
    )
    alike = ~design.target & (np.array(claimed) == speaking)
    mean = Resampler(design.model, design.probe_speaker[design.probe]).mean

    def narrow(samples, _):
        return degrade.half_rate(samples)

    changes = {
        "as recorded": (clean, clean),
        "8 kHz probe": (clean, narrow),
        "8 kHz both sides": (narrow, narrow),
    }
    peer = dict(trials.by_resemblyzer(changes))
    for system in systems:
        heard, rows = trials.by_extractor(system.extractor), []
        for name, condition in changes.items():
            scored = Run(system, design, *heard(condition)).scored(FAR, "calibrated", silently)
            figures = summarise(scored)
            rates = (
                figures["false_accepts"],
                mean(scored.accepted, alike),
                figures["false_rejects"],
                figures["open_set_eer"],
                peer[name]["open_set_eer"],
            )
            rows.append(
                [
                    name,
                    *(shown("false_accepts", rate) for rate in rates),
                    *(f"{figures[key].value:.3f}" for key in ("cllr", "min_cllr")),
                ]
            )
        header = [
            "",
            "False accepts",
            "Same language",
            "Not accepted",
            "EER",
            "Resemblyzer's EER",
            "Cllr",
            "Minimum",
        ]
        print_table(f"{system.name}: {len(halves)} Common Voice speakers", header, rows)


if __name__ == "__main__":
    speech, split = map(Path, sys.argv[1:3])
    systems = [load_system(name) for name in sys.argv[3:] or ["timbrel"]]
    common_voice_tables(split, systems)
    dev_tables(speech, split, systems)
