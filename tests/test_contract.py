"""What every system must do."""

import io

import numpy as np
import pytest
import soxr
from helpers import available, call, cli, clips, coloured_frames, raw_score, samples_of, write_wav
from hypothesis import given
from hypothesis import strategies as st

from timbrel import Audio, Recognizer, System, load_system
from timbrel.catalogue import NAMES, PAPERS
from timbrel.errors import TooLittleSpeechError
from timbrel.features.frames import Frames
from timbrel.training import degrade


@pytest.fixture(scope="module", params=[*NAMES, "campplus"])
def ada_only(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("contract") / "voices.db"
    with Recognizer(path, available(request.param)) as voices:
        voices.enroll("ada", clips("ada"))
        voices.path = path
        yield voices


@pytest.mark.parametrize(
    "name", [*NAMES, "mar:hop_ms=24,order=4", "eigenspace:detect_speech=false"]
)
def test_statistics_are_the_same_whole_or_in_blocks(name):
    extractor = load_system(name).extractor
    samples = np.concatenate([samples_of("ada"), np.zeros(30_000, "f4"), samples_of("ben") * 0.1])
    whole = extractor.extract_blocks([samples])
    gallery = extractor.method.gallery([extractor.method.template([whole.statistics])])
    for seed, core in enumerate((7, 64, 101)):
        cuts = np.sort(np.random.default_rng(seed).integers(len(samples), size=40))
        pieces = extractor.extract_blocks(np.split(samples, cuts), core)
        np.testing.assert_allclose(pieces.quality, whole.quality, rtol=1e-4)
        # An int8 network can round a last bit the other way.
        np.testing.assert_allclose(
            pieces.statistics,
            whole.statistics,
            rtol=2e-2 if name == "timbrel" else 1e-3,
            atol=0.5 if name == "timbrel" else 2e-2,
        )
        scores = extractor.method.score(
            [extractor.probe(each).vector for each in (whole, pieces)], gallery
        )
        assert scores[0, 0] == pytest.approx(scores[1, 0], abs=1e-3)


@pytest.mark.parametrize("name", PAPERS)
@given(seed=st.integers(0, 1000), cut=st.integers(0, 80))
def test_statistics_add(name, seed, cut):
    method, values = PAPERS[name][1], coloured_frames(seed, 80)
    speech = np.random.default_rng(seed).random(80) < 0.8
    whole, *parts = (
        method.accumulate(Frames(values, speech, core))
        for core in (slice(0, 80), slice(0, cut), slice(cut, 80))
    )
    np.testing.assert_allclose(method.merge(parts), whole, atol=1e-9)


@pytest.mark.parametrize("name", PAPERS)
@pytest.mark.parametrize(
    "frames",
    [coloured_frames(0, 2, 16), coloured_frames(0, 9, 16), np.ones((300, 16)), np.zeros((300, 16))],
    ids=["two", "fewer than dimensions", "repeated", "zeros"],
)
def test_degenerate_frames_score_finitely(name, frames):
    method, normal = PAPERS[name][1], coloured_frames(1, 300, 16)
    for enrolment, probe in ((frames, normal), (normal, frames), (frames, frames)):
        assert np.isfinite(raw_score(method, [enrolment], probe))


def test_a_batch_scores_as_its_pairs_do(ada_only):
    extractor = ada_only.system.extractor
    heard = [extractor.extract(call(name)) for name in ("ada", "ben", "cleo")]
    probes, voices = list(map(extractor.probe, heard)), [extractor.voice([each]) for each in heard]
    batch = ada_only.system.gallery(dict(zip("abc", voices, strict=True))).score(probes, 0.01)
    assert (batch.raw.argmax(axis=1) == [0, 1, 2]).all()
    for i, j in np.ndindex(3, 3):
        pair = ada_only.system.gallery({"": voices[j]}).score([probes[i]], 0.01)
        assert pair.score[0, 0] == pytest.approx(batch.score[i, j], abs=1e-3)


def test_a_saved_system_is_the_same_system(ada_only):
    data = ada_only.system.to_bytes()
    assert System.from_bytes(data).to_bytes() == data
    assert System.from_bytes(data).fingerprint == load_system(ada_only.system.name).fingerprint


def test_a_sole_speaker_does_not_win_by_default(ada_only):
    assert ada_only.verify("ada", call("ada"))
    assert ada_only.identify(call("ada")).speaker == "ada"
    for other in ("ben", "stranger"):
        assert ada_only.verify("ada", call(other)).decision == "reject"
        assert ada_only.identify(call(other)).speaker is None
        assert not ada_only.verify("ada", Audio(degrade.telephone(samples_of(other)), 16000))


@pytest.mark.parametrize(
    "kind", ["nothing", "one sample", "25 ms", "0.3 s", "zeros", "hiss", "tone"]
)
def test_too_little_speech_is_neither_decided_nor_enrolled(ada_only, kind):
    speech = samples_of("ada")[16000:]
    samples = {
        "nothing": speech[:0],
        "one sample": speech[:1],
        "25 ms": speech[:400],
        "0.3 s": np.pad(speech[:4800], 21_600),
        "zeros": np.zeros(48_000),
        "hiss": np.random.default_rng(0).normal(size=48_000),
        "tone": np.sin(np.arange(48_000) / 6),
    }[kind]
    for decision in (
        ada_only.verify("ada", Audio(samples, 16000)),
        ada_only.identify(Audio(samples, 16000)),
    ):
        assert decision.decision == "inconclusive"
        assert "speech: found" in decision.reason
        assert "need" in decision.reason
    with pytest.raises(TooLittleSpeechError):
        ada_only.enroll("noise", Audio(samples, 16000))
    assert [each.speaker for each in ada_only.speakers()] == ["ada"]


def test_rate_level_padding_and_layout_hardly_matter(ada_only):
    samples = samples_of("ada")
    expected = ada_only.verify("ada", Audio(samples, 16000))
    forms = [
        *(Audio(soxr.resample(samples, 16000, rate), rate) for rate in (44_100, 48_000)),
        Audio(samples * 0.1, 16000),
        Audio(np.pad(samples, 50_000), 16000),
        Audio((samples * 30_000).astype(np.int16), 16000),
        Audio([samples, -samples], 16000),
        Audio(np.column_stack([0 * samples, samples]), 16000),
    ]
    for form in forms:
        decision = ada_only.verify("ada", form)
        assert decision
        # A first look of 1.5 s moves more with a shift of the frames than a whole clip does.
        share = 0.3 if ada_only.system.watcher else 0.1
        assert decision.score == pytest.approx(expected.score, abs=0.5, rel=share)


def test_every_interface_gives_the_same_score(ada_only, tmp_path):
    path = call("ada")
    sources = [
        path,
        str(path),
        path.read_bytes(),
        io.BytesIO(path.read_bytes()),
        Audio(samples_of("ada"), 16000),
    ]
    (expected,) = {ada_only.verify("ada", source).score for source in sources * 3}
    assert (
        cli("verify", "ada", path, "--json", "--store", ada_only.path).json[0]["score"] == expected
    )
    for place, name in (("test/ada", "ada"), ("strangers/x", "ben")):
        write_wav(tmp_path / place / "1.wav", samples_of(name))
    (tmp_path / "enroll").mkdir()
    (tmp_path / "enroll" / "ada").symlink_to(clips("ada")[0].parent)
    assert (
        cli(
            "evaluate", tmp_path, "--system", ada_only.system.name, "--scores", tmp_path / "s.tsv"
        ).status
        == 0
    )
    assert float((tmp_path / "s.tsv").read_text().splitlines()[1].split("\t")[3]) == pytest.approx(
        expected, abs=1e-3
    )
