"""`campplus` against plain cosine on the same weights, cross-fitted as in accuracy.py.

Usage: python benchmarks/pretrained.py SPEECH SPLIT
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from accuracy import FAR, Dev, common_voice_tables, conditions
from sklearn.linear_model import LogisticRegression
from tables import print_table

from timbrel import Audio, load_system
from timbrel.evaluation.scoring import Run
from timbrel.evaluation.summary import shown, summarise
from timbrel.evaluation.trials import Scored
from timbrel.hearing import Hearing, hear, settle
from timbrel.methods.embedding import unit
from timbrel.progress import silently


def calibrated(dev, *scores):
    """By logistic regression on the other folds' trials, in the same condition."""
    inputs, ratios = np.nan_to_num(np.transpose(scores), neginf=0), np.zeros(len(scores[0]))
    for pair, chosen in dev.pairs():
        others = ~np.isin(dev.sides, pair).any(axis=1)
        fitted = LogisticRegression(alpha=1e-4, class_weight="balanced")
        ratios[chosen] = fitted.fit(inputs[others], dev.design.target[others]).decision_function(
            inputs[chosen]
        )
    figures = summarise(Scored("", dev.design, ratios))
    if len(scores) == 1:  # a map for each pair of folds would only blur the EER
        figures["open_set_eer"] = summarise(Scored("", dev.design, scores[0]))["open_set_eer"]
    return figures


def speaker_changes(dev, fits, voices):
    """4 s of a speaker, then 4 s more: their own, or another speaker's from the same fold."""
    probes = dict(dev.probes)
    openings = dict(reversed(dev.probes))
    accepted = []
    for (pair, _), (system, _) in zip(dev.pairs(), fits, strict=True):
        names = [name for name in dev.enrolment if (dev.fold[name],) * 2 == pair]
        for i, name in enumerate(names):
            gallery = system.gallery({name: voices[list(dev.enrolment).index(name)]})
            for follower in (name, names[i - 1], names[i - 2]):
                joined = Audio(np.r_[openings[name], probes[follower]], 16000)
                with hear(system, joined) as hearing:
                    (verdicts,) = settle(gallery, 1, [hearing], FAR)
                accepted.append(
                    ((verdicts.score > verdicts.threshold) & ~verdicts.other_voice).item()
                )
    same, *changed = np.reshape(accepted, (-1, 3)).T
    rows = [[f"{np.sum(each)}/{np.size(each)}" for each in (same, changed)]]
    print_table("8 s recordings accepted", ["One speaker", "The speaker changes half-way"], rows)


if __name__ == "__main__":
    speech, split = map(Path, sys.argv[1:])
    dev, system = Dev(speech, split), load_system("campplus")
    changes = {
        name: change
        for name, change in conditions(split).items()
        if name in ("4 s", "noise at 10 dB", "telephone probe")
    }
    encoder, cheap = system.extractor.method.encoder, load_system()
    plain = dict(
        dev.cosines(lambda samples: unit(encoder.network(encoder.fbank(samples))), changes)
    )
    fits, heard, heard_cheaply = list(dev.fits(system)), dev.by_system(system), dev.by_system(cheap)
    rows, decisions = [], []
    for name, change in changes.items():
        voices, hearings = heard(change)
        last_looks = [
            Hearing.whole(system.extractor, hearing.recordings[-1]) for hearing in hearings
        ]
        # Untuned, so that no speaker here has shaped the fused score.
        other = Run(replace(cheap, scorers={}), dev.design, *heard_cheaply(change)).scored(
            FAR, "none", silently
        )
        bare = Run(replace(system, scorers={}), dev.design, voices, last_looks).scored(
            FAR, "none", silently
        )
        base = calibrated(dev, plain[name])
        variants = {
            "plain cosine": base,
            "campplus": summarise(dev.cross_fitted(fits, voices, hearings)),
            "never stopping early": summarise(dev.cross_fitted(fits, voices, last_looks)),
            "and with no tuning or cohort": calibrated(dev, bare.score),
            "plain cosine fused with timbrel": calibrated(dev, plain[name], other.score),
        }
        for variant, figures in variants.items():
            cells = [
                cell
                for key in ("open_set_eer", "cllr")
                for cell in (shown(key, figures[key]), shown(key, figures[key] - base[key], "+"))
            ]
            rows.append([name, variant, *cells])
        keys = ("false_accepts", "false_rejects", "identified", "strangers_named")
        decisions.append([name, *(shown(key, variants["campplus"][key]) for key in keys)])
    print_table("Open set", ["Probe", "Scoring", "EER", "Less plain", "Cllr", "Less plain"], rows)
    print_table(f"campplus at a stated {FAR:.0%}", ["Probe", *keys], decisions)
    speaker_changes(dev, fits, heard(changes["4 s"])[0])
    common_voice_tables(split, [system])
