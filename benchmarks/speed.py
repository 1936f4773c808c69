"""The library's CPU time beside a peer's.

Usage: python benchmarks/speed.py SPEECH [NAME...]
"""

import os
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import peers
import soxr
from hmmlearn.hmm import GMMHMM
from racing import each, print_races, race
from sklearn.mixture import GaussianMixture

from timbrel import Audio, Recognizer, evaluate
from timbrel.audio.sources import read
from timbrel.catalogue import GRIFFIN_MATSUI_FURUI, NAMES, NISHIDA_ARIKI
from timbrel.evaluation.metrics import Roc
from timbrel.features.frames import Frames
from timbrel.methods.eigenspace import Eigenspace
from timbrel.methods.gmm import Gmm
from timbrel.methods.hmm import Hmm
from timbrel.methods.mar import Mar, past_covariance, whittle

ITERATIONS = 10


def speaker(dev, part="enroll"):
    return sorted((dev / part / "1272").iterdir())


def cepstra(dev, front_end):
    return [front_end.cepstra_of(soxr.resample(read(path), 16000, 12000)) for path in speaker(dev)]


def front_end(dev):
    clips = [soxr.resample(read(path), 16000, 12000) for path in speaker(dev)]
    plain = partial(peers.numpy_cepstra, taper=NISHIDA_ARIKI.taper, hop=NISHIDA_ARIKI.hop)
    np.testing.assert_allclose(NISHIDA_ARIKI.cepstra_of(clips[0]), plain(clips[0]), atol=1e-5)
    yield race(
        "LPC cepstra of 4 s, 5 ms hop",
        "vectorised NumPy",
        each(NISHIDA_ARIKI.cepstra_of, clips),
        each(plain, clips),
        21,
        len(clips),
    )


def verify(dev):
    embed = peers.resemblyzer()
    clips = [read(path) for path in sorted(dev.glob("test/*/*"))[::20]]
    voice = np.mean([embed(read(path)) for path in speaker(dev)], axis=0)
    for name in NAMES:
        with tempfile.TemporaryDirectory() as folder, Recognizer(f"{folder}/v.db", name) as voices:
            voices.enroll("reader", speaker(dev))
            sizes = (
                {"4 s": clips, "60 s": [np.concatenate(clips[:15])]}
                if name == "timbrel"
                else {"4 s": clips}
            )
            for size, probes in sizes.items():
                ours = each(lambda samples: voices.verify("reader", Audio(samples, 16000)), probes)
                theirs = each(lambda samples: embed(samples) @ voice, probes)
                yield race(
                    f"`{name}`: {size} of samples to a decision",
                    "Resemblyzer",
                    ours,
                    theirs,
                    5,
                    len(probes),
                )


def following(dev):
    """Resemblyzer's demo finds who speaks when from 16 windows a second; 4 is like ours."""
    clips = sorted(dev.glob("test/*/*"))[:30]
    samples, encoder = np.concatenate(list(map(read, clips))), peers.resemblyzer_encoder()
    embed = peers.resemblyzer()
    with tempfile.TemporaryDirectory() as folder, Recognizer(f"{folder}/v.db") as voices:
        for path in (dev / "enroll").iterdir():
            voices.enroll(path.name, sorted(path.iterdir()))
        yield race(
            "`timeline` of 2 minutes, among 59",
            "Resemblyzer, 4 windows a second",
            partial(voices.timeline, Audio(samples, 16000)),
            partial(encoder.embed_utterance, samples, return_partials=True, rate=4),
            3,
        )
        steps = range(24_000, len(samples), 7680)
        yield race(
            "`listen`, a second of audio, among 59",
            "Resemblyzer on the last 1.5 s, as often",
            lambda: voices.listen(rate=16000).push(samples),
            each(lambda end: embed(samples[end - 24_000 : end]), steps),
            1,
            len(samples) / 16000,
        )
        numbers, own = iter(range(100)), [Audio(read(path), 16000) for path in speaker(dev)]
        yield race(
            "`enroll` 10 clips of 4 s, with its checks and the write",
            "Resemblyzer",
            lambda: voices.enroll(f"new {next(numbers)}", own),
            each(lambda audio: embed(audio.samples[0]), own),
        )


def pretrained(dev):
    """Half of the claims are true. Long recordings are one reader's clips, joined."""
    embed = peers.sherpa(os.environ["TIMBREL_CAMPPLUS"])
    names = sorted(path.name for path in (dev / "test").iterdir() if len(list(path.iterdir())) > 7)[
        ::3
    ]
    clips = {
        name: [read(path) for path in sorted((dev / "test" / name).iterdir())] for name in names
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        Recognizer(f"{folder}/v.db", "campplus") as voices,
    ):
        for name in names:
            voices.enroll(name, sorted((dev / "enroll" / name).iterdir()))
        for size, recordings in {
            "4 s": lambda own: own[::3],
            "30 s": lambda own: [np.concatenate(own)[:480_000]],
        }.items():
            heard = [
                (i, samples) for i, name in enumerate(names) for samples in recordings(clips[name])
            ]
            claims = [(names[i - number % 2], samples) for number, (i, samples) in enumerate(heard)]
            ours = each(lambda claim: voices.verify(claim[0], Audio(claim[1], 16000)), claims)
            theirs = each(lambda claim: embed(claim[1]), claims)
            yield race(
                f"`campplus`: {size} of samples to a decision",
                "sherpa-onnx",
                ours,
                theirs,
                2,
                len(claims),
            )


def evaluation(dev):
    decode = each(peers.only_decode, sorted(dev.glob("*/*/*")))
    for name in ("eigenspace", "mar"):
        yield race(
            f"`evaluate` on dev, `{name}`",
            "only decoding its files",
            partial(evaluate, dev, name),
            decode,
            3,
        )


def baselines(dev):
    def train(method, clips):
        return method.template([method.accumulate(Frames.whole(clip)) for clip in clips])

    clips = cepstra(dev, NISHIDA_ARIKI)
    frames = np.vstack(clips)
    fixed = GaussianMixture(64, covariance_type="diag", max_iter=ITERATIONS, tol=0, random_state=0)
    gmm = Gmm(iterations=ITERATIONS, tolerance=0)
    yield race(
        f"GMM-64 training, {ITERATIONS} iterations",
        "scikit-learn",
        partial(train, gmm, clips),
        partial(fixed.fit, frames),
    )

    theirs, ours = GaussianMixture(64, covariance_type="diag", random_state=0), Eigenspace()
    peer = "scikit-learn's GMM-64"
    row = race(
        "Eigenspace training, from features",
        peer,
        each(partial(train, ours), [clips] * 20),
        each(theirs.fit, [frames] * 20),
        1,
        20,
    )
    yield row
    gallery = ours.gallery([train(ours, clips)])
    score = each(
        lambda clip: ours.score([ours.probe(ours.accumulate(Frames.whole(clip)))], gallery), clips
    )
    yield race(
        "Eigenspace verification, from features",
        peer,
        score,
        each(theirs.score, clips),
        21,
        len(clips),
    )

    clips = cepstra(dev, GRIFFIN_MATSUI_FURUI)

    def hmmlearn():
        model = GMMHMM(8, 8, n_iter=ITERATIONS, tol=-np.inf, random_state=0)
        model.fit(np.vstack(clips), list(map(len, clips)))

    hmm = Hmm(iterations=ITERATIONS, tolerance=0)
    yield race(
        f"HMM 8 x 8 training, {ITERATIONS} iterations",
        "hmmlearn",
        partial(train, hmm, clips),
        hmmlearn,
        3,
    )


def mar_gallery(dev):
    method = Mar()
    probes = [
        method.probe(method.accumulate(Frames.whole(clip)))
        for clip in cepstra(dev, GRIFFIN_MATSUI_FURUI)
    ]
    gallery = method.gallery(probes * 1000)
    models = np.concatenate([np.tile(np.eye(16), (len(gallery), 1, 1)), gallery[:, :16]], axis=2)
    gammas = probes[0].astype(float)
    covariance = past_covariance(np.r_[gammas, gammas[:1]][None])[0]
    plain = partial(
        peers.numpy_llr, models, covariance, np.linalg.slogdet(whittle(gammas)[1]).logabsdet
    )
    ours = partial(method.distances, probes[:1], gallery)
    np.testing.assert_allclose(ours()[0], plain() / np.log(10), atol=1e-4)
    yield race("MAR LLR, one probe against 10,000", "batched NumPy", ours, plain)


def metrics(dev):
    rng = np.random.default_rng(0)
    targets, impostors = rng.normal(3, size=100_000), rng.normal(size=9_900_000)
    scores = np.r_[targets, impostors]
    yield race(
        "EER of 10 million trials",
        "sorting them",
        lambda: Roc.of(targets, impostors).eer(),
        partial(np.sort, scores),
        3,
    )


RACES = {
    race.__name__: race
    for race in (
        front_end,
        verify,
        following,
        pretrained,
        evaluation,
        baselines,
        mar_gallery,
        metrics,
    )
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    dev, names = Path(sys.argv[1], "dev"), sys.argv[2:] or RACES
    print_races("Library", [row for name in names for row in RACES[name](dev)])
