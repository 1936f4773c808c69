"""Live audio: the running decision, and the listen command."""

import itertools
import json
import subprocess
import sys
import tracemalloc
import types

import numpy as np
import pytest
import soxr
from helpers import available, call, cli, clips, conversation, pcm, samples_of
from hypothesis import given, settings
from hypothesis import strategies as st

from timbrel import Audio, Recognizer, load_system
from timbrel.catalogue import NAMES
from timbrel.errors import AudioError, InvalidArgumentError, LimitError, NotFoundError
from timbrel.features.windows import windows
from timbrel.following.live_slices import STEP, LiveSlices
from timbrel.following.slices import Tracker
from timbrel.roster import Roster


def heard(listener, *chunks):
    return [u for chunk in chunks for u in listener.updates(chunk)] + listener.last_updates()


def speakers_in(updates):
    return [
        name for name, _ in itertools.groupby(u.decision.speaker for u in updates if u.decision)
    ]


@pytest.mark.parametrize("length", [0, 100, STEP, 50_001, 4 * STEP, None])
def test_live_statistics_are_those_of_the_whole_file(length):
    samples = np.concatenate([samples_of("ada"), np.zeros(30_000, "f4"), samples_of("ben") * 0.1])
    samples, tracker = samples[:length], Tracker(load_system())
    live, slices = LiveSlices(tracker), []
    for start in range(0, len(samples) + 1, STEP):
        first, fresh = live.step(samples[start : start + STEP])
        slices = [each for each in slices if each.number < first] + fresh
    whole = tracker.system.extractor.extract_array(samples)
    assert bool(slices) == bool(whole.statistics.size)
    if slices:
        joined = tracker.joined(slices)
        np.testing.assert_allclose(joined.quality, whole.quality, rtol=1e-4)
        np.testing.assert_allclose(joined.statistics, whole.statistics, rtol=2e-2, atol=0.5)


def test_every_step_gives_the_slices_of_the_audio_so_far():
    quiet, pause = samples_of("ada") * 0.1, np.zeros(70_000, "f4")
    samples = np.concatenate([quiet, samples_of("ben"), pause, quiet])
    tracker = Tracker(load_system())
    live, compared = LiveSlices(tracker), 0
    for start in range(0, len(samples), STEP):
        first, fresh = live.step(samples[start : start + STEP])
        (window,) = windows([samples[: start + STEP]])
        expected = [each for each in tracker.slices(window) if each.number >= first]
        assert [each.number for each in fresh] == [each.number for each in expected]
        for ours, theirs in zip(fresh, expected, strict=True):
            gap = np.linalg.norm(ours.recording.statistics - theirs.recording.statistics)
            assert gap < 1e-3 * np.linalg.norm(theirs.recording.statistics)
            compared += 1
    assert compared > 100


@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_any_chunking_gives_the_same_decisions_and_ends_on_the_files_score(voices, rate):
    data = pcm(soxr.resample(samples_of("ada"), 16_000, rate))
    expected = heard(voices.listen("ada", rate=rate), data)
    whole = voices.verify("ada", Audio(np.frombuffer(data, "<i2"), rate))
    assert expected[-1].decision.score == pytest.approx(whole.score, abs=0.02)

    @settings(max_examples=10)
    @given(st.lists(st.integers(0, len(data)), max_size=60))
    def check(cuts):
        edges = itertools.pairwise([0, *sorted(cuts), len(data)])
        assert heard(voices.listen("ada", rate=rate), *(data[a:b] for a, b in edges)) == expected

    check()


def test_it_accepts_early_and_follows_the_speakers(voices):
    samples, ends = conversation("ada", "ben", "stranger", "ada")
    updates = heard(voices.listen(rate=16_000), samples)
    assert next(u for u in updates if u.decision).speech_heard < 2.5
    assert speakers_in(updates) == ["ada", "ben", "ada"]
    assert not any(u.decision for u in updates if ends[1] + 2.5 < u.seconds < ends[2])
    assert updates[-1].seconds == pytest.approx(ends[-1], abs=0.01)


def test_an_accept_does_not_pass_to_whoever_speaks_next(voices):
    listener = voices.listen("ada", rate=16_000)
    assert listener.push(samples_of("ada"))
    assert not listener.push(samples_of("ben")[:48_000])
    assert not listener.finish()


def test_all_the_looks_at_strangers_share_one_rate(voices, monkeypatch):
    rates, judge = [], Roster.judge

    def watched(roster, hearing, audio, far, top):
        rates.append(far)
        return judge(roster, hearing, audio, far, top)

    monkeypatch.setattr(Roster, "judge", watched)
    samples, _ = conversation(*["ben", "stranger", "cleo"] * 4, *["ben"] * 5)
    assert not any(u.decision for u in heard(voices.listen("ada", rate=16_000, far=0.02), samples))
    assert len(rates) > 30
    assert sum(rates) == pytest.approx(0.02)


@pytest.mark.parametrize("system", [*NAMES, "campplus"])
def test_every_system_can_listen(system):
    with Recognizer(system=available(system)) as voices:
        voices.enroll("ada", clips("ada"))
        assert heard(voices.listen("ada", rate=16_000), samples_of("ada"))[-1].decision
        assert not any(u.decision for u in heard(voices.listen(rate=16_000), samples_of("ben")))


def test_memory_does_not_grow(voices):
    listener, sizes = voices.listen("ada", rate=16_000), []
    tracemalloc.start()
    try:
        for _ in range(24):
            listener.push(samples_of("ada"))
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert sizes[-1] < sizes[8] + 400_000


def test_someone_removed_is_no_longer_named(voices):
    anyone, claim = voices.listen(rate=16_000), voices.listen("ada", rate=16_000)
    assert anyone.push(samples_of("ada")).speaker == claim.push(samples_of("ada")).speaker == "ada"
    with Recognizer() as other:
        other.remove("ada")
    assert not anyone.push(np.zeros(STEP))
    with pytest.raises(NotFoundError):
        claim.push(np.zeros(STEP))


def test_what_is_not_speech_decides_nothing(voices):
    hiss = np.random.default_rng(0).normal(size=80_000) / 10
    for chunks in ([], [b""], [b"\0"], [np.zeros(80_000)], [hiss]):
        updates = heard(voices.listen(rate=16_000), *chunks)
        assert {u.decision.decision for u in updates} == {"inconclusive"}
        assert "no speech" in updates[-1].decision.reason


def test_bad_input_is_refused_by_name(voices):
    for chunk, cause in (
        (np.zeros((100, 2)), "mono"),
        (Audio(np.zeros(100), 8000), "8000 Hz"),
        (np.full(100, np.nan), "NaN"),
        (call("ada").read_bytes(), "audio file"),
        ("ada.wav", "expected numbers"),
    ):
        with pytest.raises(AudioError, match=cause):
            voices.listen(rate=16_000).push(chunk)
    with pytest.raises(LimitError, match="rate"):
        voices.listen(rate=16)
    listener = voices.listen(rate=16_000)
    listener.finish()
    with pytest.raises(InvalidArgumentError, match="finished"):
        listener.push(b"")


def start(*arguments):
    command = [sys.executable, "-m", "timbrel", "listen", "--json", *arguments]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def test_the_command_answers_before_its_input_ends(voices):
    with start("ada", "--once") as process:
        process.stdin.write(pcm(samples_of("ada")[:40_000]))
        process.stdin.flush()
        assert process.wait(60) == 0
        assert json.loads(process.stdout.readlines()[-1])["speaker"] == "ada"


@pytest.mark.parametrize(
    ("names", "status", "last"),
    [(["ben"], 0, "accept"), (["ada", "stranger"], 1, "reject"), ([], 1, "inconclusive")],
)
def test_the_commands_status_is_that_of_its_decisions(voices, names, status, last):
    with start("-", "--rate", "48000") as process:
        sound = b"".join(pcm(soxr.resample(samples_of(name), 16_000, 48_000)) for name in names)
        lines = process.communicate(sound)[0].splitlines()
    assert (process.returncode, json.loads(lines[-1])["decision"]) == (status, last)


def test_the_command_reads_a_microphone(voices, monkeypatch):
    class Microphone:
        samplerate, active = 48_000.0, False

        def __init__(self, rate, device, channels, dtype, callback):
            assert (rate, device, channels, dtype) == (None, 3, 1, "int16")
            self.callback = callback

        def __enter__(self):
            for part in np.array_split(soxr.resample(samples_of("ada"), 16_000, 48_000), 50):
                self.callback(pcm(part), len(part), None, None)

        def __exit__(self, *_):
            pass

    fake = types.SimpleNamespace(RawInputStream=Microphone, PortAudioError=OSError)
    monkeypatch.setitem(sys.modules, "sounddevice", fake)
    ran = cli("listen", "--device", "3")
    assert ran.status == 0
    assert " s: ada (score" in ran.out
    monkeypatch.setitem(sys.modules, "sounddevice", None)
    assert 'pip install "timbrel[microphone]"' in cli("listen", "--device", "3").err
