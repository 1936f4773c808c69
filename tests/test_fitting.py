"""Calibration and training."""

import numpy as np
import pytest
import torch
from helpers import EXAMPLES, call, cli, samples_of
from scipy.fft import dct
from scipy.linalg import logm
from scipy.stats import norm

from timbrel import Recognizer, evaluate, load_system
from timbrel.errors import InvalidArgumentError
from timbrel.features.frames import Frames
from timbrel.features.mel import log_mel, mel_power
from timbrel.methods.pooled import EIGENVALUE_FLOOR, VARIANCE_FLOOR, log_covariance
from timbrel.training import degrade, loop, speaker
from timbrel.training.detector import train_detector
from timbrel.training.quantise import quantised
from timbrel.training.regression import Trials, fit_calibration, fit_tail
from timbrel.training.train import train


def test_calibration_recovers_known_ratios_and_thresholds():
    rng = np.random.default_rng(0)
    speaking, claimed = rng.integers(200, size=(2, 200_000))
    claimed[:20_000] = speaking[:20_000]
    heard = np.column_stack([np.ones(200_000), rng.uniform(0.2, 1, 200_000), np.zeros(200_000)])
    separation, shift = 4 - 2 * heard[:, 1], 3 * heard[:, 1]
    scores = shift + rng.normal(size=200_000) + separation * (speaking == claimed)
    calibration = fit_calibration(
        Trials(scores, heard, np.tile([1, 0.3, 0], (200_000, 1)), speaking, claimed)
    )
    for shortness in (0.3, 0.9):
        gap, centred = 4 - 2 * shortness, np.array([[0.5, 1.5, 2.5]])
        ratios, bars = calibration.apply(
            centred + 3 * shortness,
            np.array([[1, shortness, 0]]),
            np.tile([1, 0.3, 0], (3, 1)),
            [0.01, 1e-6],
        )
        np.testing.assert_allclose(ratios, gap * centred - gap**2 / 2, atol=0.3)
        passing = norm.sf(np.polyval(np.polyfit(ratios[0], centred[0], 1), bars[0, 0]))
        assert 0.007 < passing[0] < 0.0105
        assert 1e-12 < passing[1] < 1e-6


def test_few_speakers_give_a_wider_bound_and_a_higher_lowest_rate():
    rng = np.random.default_rng(0)

    def tail(people):
        speaking, claimed = rng.integers(people, size=(2, 100_000))
        likeness = np.triu(rng.normal(size=(people, people)), 1)
        scores = 0.9 * (likeness + likeness.T)[speaking, claimed] + 0.44 * rng.normal(size=100_000)
        others = speaking != claimed
        return fit_tail(scores[others], speaking[others], claimed[others])

    few, many = tail(12), tail(200)
    assert few.lowest_rate > 0.01 > many.lowest_rate
    assert few.score_at(0.01) > many.score_at(0.01) > norm.isf(0.01)


def test_the_rate_holds_in_the_hardest_population():
    rng = np.random.default_rng(0)
    hard = np.arange(100_000) < 10_000
    speaking, claimed = np.where(
        hard, rng.integers(20, size=(2, 100_000)), rng.integers(20, 200, (2, 100_000))
    )
    scores = rng.normal(size=100_000) + hard
    assert (scores[hard] > fit_tail(scores, speaking, claimed).score_at(0.01)).mean() < 0.011


def test_calibrating_a_store_changes_decisions_and_no_voice(voices, small_corpus):
    before, enrolled = voices.verify("ada", call("ada")), voices.speakers()
    ran = cli("calibrate", small_corpus)
    assert ran.status == 0
    assert "measured down to" in ran.out
    after = voices.verify("ada", call("ada"))
    assert after.threshold != before.threshold
    assert after.score > 0 > voices.verify("ada", call("ben")).score
    assert voices.speakers() == enrolled
    assert "at least 8 speakers" in cli("calibrate", EXAMPLES / "voices").err


def test_a_changed_system_decides_once_calibrated_and_holds_its_rate(
    small_corpus, speech, tmp_path
):
    assert (
        cli("calibrate", small_corpus, "--system", "mar:order=1", "-o", tmp_path / "mine").status
        == 0
    )
    known = {path.name for path in small_corpus.glob("*/*")}
    for folder in speech.glob("dev/*/*"):
        if folder.name not in known:
            (tmp_path / "new" / folder.parent.name).mkdir(parents=True, exist_ok=True)
            (tmp_path / "new" / folder.parent.name / folder.name).symlink_to(folder)
    (figures,) = evaluate(tmp_path / "new", tmp_path / "mine", far=0.05).figures
    assert figures["false_accepts"].value <= 0.05
    assert figures["false_rejects"].value < 0.7


def test_pooled_statistics_equal_their_frame_by_frame_forms():
    method = load_system().extractor.method.encoder
    pooling = method.pooling
    values = log_mel(mel_power(samples_of("ada"), 4)).reshape(-1, 80)[:400]
    speech = np.arange(100) % 9 > 1
    speech[[0, -1]] = False
    statistics = method.accumulate(Frames(values, speech.repeat(4), slice(0, 400)))
    count, mean, covariance = pooling.cepstral_moments(statistics)
    rows = pooling.network(values)[speech]
    expected = np.r_[rows.mean(axis=0), np.sqrt(rows.var(axis=0) + VARIANCE_FLOOR)]
    np.testing.assert_allclose(pooling.feature_moments(statistics, count), expected, atol=1e-3)
    cepstra = dct(values.astype(float))[:, :40] / np.sqrt(160)
    both = np.hstack([cepstra, (np.roll(cepstra, -2, 0) - np.roll(cepstra, 2, 0))[:, :24]])[
        speech.repeat(4)
    ]
    np.testing.assert_allclose(covariance, np.cov(both.T, bias=True), atol=1e-2, rtol=1e-3)
    logarithm = logm(
        method.whitening @ covariance @ method.whitening + EIGENVALUE_FLOOR * np.eye(64)
    )
    ours = log_covariance(mean, covariance, method.whitening)
    np.testing.assert_allclose(ours[64:], logarithm[np.triu_indices(64)], atol=1e-3)


def test_an_exported_network_is_the_trained_one():
    torch.manual_seed(0)
    model = speaker.Classifier(3).eval()
    frames = log_mel(mel_power(samples_of("ada"), 4)).reshape(-1, 80)
    expected = model.frames(torch.from_numpy(frames)[None])[0].detach().numpy()
    network = loop.export(model.frames)
    np.testing.assert_allclose(network(frames), expected, atol=1e-3)
    assert (
        np.corrcoef(quantised(network, [samples_of("ada")])(frames).ravel(), expected.ravel())[0, 1]
        > 0.99
    )
    matrix, centre = model.head_map()
    pooled = torch.rand(2, 1024)
    np.testing.assert_allclose(
        (pooled.numpy() - centre) @ matrix, model.head(pooled).detach(), atol=1e-3
    )


@pytest.mark.parametrize("codec", degrade.CODECS)
def test_codecs_keep_the_speech(codec):
    before = samples_of("ada") * 0.5
    after = degrade.through_codec(before, codec)
    spectra = [np.log(mel_power(each, 1).mean(axis=(0, 1))[10:50]) for each in (before, after)]
    assert len(after) == len(before)
    assert abs(spectra[0] - spectra[1]).mean() < 1


def test_the_detector_learns(tmp_path):
    detector = train_detector(
        [samples_of("ada"), samples_of("cleo")],
        [],
        [],
        steps=200,
        checkpoint=tmp_path / "d",
        track=lambda items, *_: items,
    )
    speech, tone = (
        detector(log_mel(mel_power(x, 1))[:, 0])[:, 0].mean()
        for x in (samples_of("ben"), np.sin(np.arange(64000) / 6))
    )
    assert speech > tone + 2


def test_training_resumes_and_gives_a_system_that_decides(speech, tmp_path, monkeypatch):
    corpus, output = tmp_path / "corpus", tmp_path / "mine.timbrel"
    for folder in sorted(speech.glob("dev/enroll/*"))[:18]:
        (corpus / folder.name).mkdir(parents=True)
        for clip in sorted(folder.iterdir())[:4]:
            (corpus / folder.name / clip.name).symlink_to(clip)
    monkeypatch.setattr(loop, "CHECKPOINT_STEPS", 4)
    monkeypatch.setattr(speaker, "BATCH", 8)
    steps = []

    def watch(items, description, total):
        for item in items:
            if description == "Training":
                steps.append(item)
                if len(steps) == 6:
                    raise KeyboardInterrupt
            yield item

    with pytest.raises(KeyboardInterrupt):
        train(corpus, output, steps=10, track=watch)
    with pytest.raises(InvalidArgumentError, match="other recordings or options"):
        train(corpus, output, steps=11)
    train(corpus, output, steps=10, track=watch)
    assert steps == [*range(6), *range(4, 10)]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["corpus", "mine.timbrel"]
    with Recognizer(system=output) as voices:
        voices.enroll("ada", sorted((EXAMPLES / "voices" / "ada").iterdir()))
        same, other = (voices.verify("ada", call(name)) for name in ("ada", "ben"))
    assert same.score > other.score
    assert other.decision == "reject"
