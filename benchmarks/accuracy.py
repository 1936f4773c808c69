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

from timbrel import Audio, load_system
from timbrel.audio.samples import RATE
from timbrel.audio.sources import read
from timbrel.errors import refuse
from timbrel.evaluation.bootstrap import Resampler
from timbrel.evaluation.corpus import read_corpus
from timbrel.evaluation.folders import recordings_in, speaker_folders
from timbrel.evaluation.scoring import Run
from timbrel.evaluation.summary import shown, summarise
from timbrel.evaluation.trials import Design, Scored
from timbrel.hearing import hear_out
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

    def heard(self, enrol, listen):
        """A function from a condition to voices and probes, which hears each form once."""

        @cache
        def voices(change):
            return [enrol([change(each, 0) for each in own]) for own in self.enrolment.values()]

        @cache
        def probes(change):
            return [listen(change(samples, i)) for i, (_, samples) in enumerate(self.probes)]

        return lambda condition: (voices(condition[0]), probes(condition[1]))

    def by_system(self, system):
        def enrol(clips):
            heard = map(system.extractor.extract_array, clips)
            return system.extractor.voice(
                [r for r in heard if not system.extractor.shortfall(r.quality)]
            )

        return self.heard(enrol, lambda samples: hear_out(system, Audio(samples, RATE)))

    def cosines(self, embed, conditions):
        """Of whole clips, against the mean of each speaker's unit embeddings."""
        heard = self.heard(lambda clips: np.mean(list(map(embed, clips)), axis=0), embed)
        for name, condition in conditions.items():
            voices, probes = map(np.array, heard(condition))
            yield name, (probes @ voices.T / np.linalg.norm(voices, axis=1)).ravel()

    def by_resemblyzer(self, conditions):
        for name, cosines in self.cosines(resemblyzer_embedding, conditions):
            yield name, summarise(Scored("Resemblyzer", self.design, cosines, is_ratio=False))


class Dev(Trials):
    def __init__(self, speech, split):
        self.corpora = [
            read_corpus(each) for each in (speech / "dev", *sorted(split.glob("cohort-*")))
        ]
        dev = self.corpora[0]
        tested = dev.test | dev.strangers
        super().__init__(
            {name: [read(clip.path) for clip in clips] for name, clips in dev.enroll.items()},
            [(name, read(clip.path)) for name, clips in tested.items() for clip in clips],
        )
        self.fold = {
            name: i % FOLDS for i, name in enumerate(sorted({*dev.enroll, *tested}, key=int))
        }
        self.sides = np.array(
            [[self.fold[name] for name in side] for side in (self.claimed, self.speaking)]
        ).T

    def pairs(self):
        """Each pair of folds, and the trials between them."""
        for pair in combinations_with_replacement(range(FOLDS), 2):
            yield pair, (np.sort(self.sides) == pair).all(axis=1)

    def fits(self, system, only=None):
        """For each pair of folds, the system fitted without them, and their trials."""
        speakers = render(system.extractor, self.corpora, silently, refuse)
        for pair, chosen in self.pairs():
            if only and pair not in only:
                continue
            others = [speaker for speaker in speakers if self.fold.get(speaker.name) not in pair]
            yield replace(system, scorers=fit_scorers(system.extractor, others)), chosen

    def cross_fitted(self, fits, voices, probes):
        design = self.design
        results = np.zeros((5, len(design.target)))
        for fitted, chosen in fits:
            part = replace(
                design,
                model=design.model[chosen],
                probe=design.probe[chosen],
                target=design.target[chosen],
            )
            scored = Run(fitted, part, voices, probes).scored(FAR, "calibrated", silently)
            results[:, chosen] = (
                scored.score,
                scored.raw,
                scored.accepted,
                scored.named,
                scored.inconclusive,
            )
        return Scored(scored.name, design, *results[:2], True, *(results[2:] > 0))


def dev_tables(speech, split, systems):
    trials, changes = Dev(speech, split), conditions(split)
    peer = dict(trials.by_resemblyzer(changes))
    for system in systems:
        fits, heard, key = list(trials.fits(system)), trials.by_system(system), "open_set_eer"
        ours = {
            name: summarise(trials.cross_fitted(fits, *heard(change)))
            for name, change in changes.items()
        }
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
        heard, rows = trials.by_system(system), []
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
