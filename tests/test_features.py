import numpy as np
import pysptk
import pytest
import scipy.linalg
import scipy.signal
import soxr
from helpers import DATA, samples_of

from timbrel import Audio, load_system
from timbrel.audio.sources import read
from timbrel.features import mel
from timbrel.features.lpc import LpcFrontEnd
from timbrel.training import degrade, sounds

TIME = np.arange(64000) / 16000


def windowed(front_end, samples):
    emphasised = np.r_[0, samples[1:] - front_end.emphasis * samples[:-1].astype(float)]
    frames = np.lib.stride_tricks.sliding_window_view(emphasised, len(front_end.taper))
    frames = frames[:: front_end.hop]
    return (frames - frames.mean(axis=1, keepdims=True)) * front_end.taper


def quality_of(samples):
    return load_system("mar").extractor.extract(Audio(samples, 16000)).quality


@pytest.mark.parametrize("order", [1, 12, 16, 23])
def test_cepstra_agree_with_pysptk(order):
    samples = soxr.resample(samples_of("ada"), 16000, 12000)[6000:18000] * 1e4
    front_end = LpcFrontEnd(20, 5, cepstra=order, noise_floor=1e-12)
    expected = [
        pysptk.lpc2c(pysptk.lpc(frame, order), order)[1:] for frame in windowed(front_end, samples)
    ]
    np.testing.assert_allclose(front_end.cepstra_of(samples), expected, atol=1e-4)


def test_cepstra_are_those_of_the_all_pole_spectrum():
    samples = samples_of("ben")[8000:16000] * 1e4
    front_end = LpcFrontEnd(32, 16)
    for frame, cepstra in zip(
        windowed(front_end, samples), front_end.cepstra_of(samples), strict=True
    ):
        lags = np.correlate(frame, frame, "full")[len(frame) - 1 :][:17]
        lags[0] *= 1 + front_end.noise_floor
        inverse = np.r_[1, -scipy.linalg.solve_toeplitz(lags[:-1], lags[1:])]
        expected = 2 * np.fft.irfft(-np.log(abs(np.fft.rfft(inverse, 1 << 15))))[1:17]
        np.testing.assert_allclose(cepstra, expected, atol=1e-6)


@pytest.mark.parametrize("kind", ["sine", "constant", "silence", "upsampled", "click"])
def test_degenerate_signals_give_stable_filters(kind):
    samples = {
        "sine": np.sin(2 * np.pi * 440 * TIME),
        "constant": np.ones(8000),
        "silence": np.zeros(8000),
        "upsampled": degrade.half_rate(samples_of("ada")),
        "click": np.eye(1, 8000, 4000)[0],
    }[kind]
    cepstra = LpcFrontEnd(20, 5).cepstra_of(samples.astype(np.float32))
    # With all 16 poles inside the unit circle, |c_n| is under 16 / n.
    assert (abs(cepstra) < 16 / np.arange(1, 17)).all()


def test_mel_power_agrees_with_scipy():
    samples = samples_of("ada")[:16000]
    transform = scipy.signal.ShortTimeFFT(np.hanning(514)[1:-1], 160, 16000)
    power = transform.spectrogram(np.r_[0, np.diff(samples)], p0=0, p1=100).T
    ours = mel.mel_power(samples, 4)
    np.testing.assert_allclose(ours.reshape(100, -1), power @ mel.filter_bank(), 1e-3, 1e-7)
    np.testing.assert_allclose(mel.mel_power(samples, 1)[:, 0], mel.centre_frames(ours), 1e-4)


def golden_features():
    rng = np.random.default_rng(0)
    samples = scipy.signal.lfilter([1], [1, -1.2, 0.7], rng.normal(size=3200)).astype(np.float32)
    return {
        "mel": mel.log_mel(mel.mel_power(samples, 4)),
        "lpc": LpcFrontEnd(20, 5).cepstra_of(samples),
    }


def test_features_have_not_changed_under_stored_voices():
    golden = np.load(DATA / "golden_features.npz")
    for name, values in golden_features().items():
        np.testing.assert_allclose(values, golden[name], atol=1e-3)


NOT_SPEECH = {
    "zeros": np.zeros(64000),
    "hiss": np.random.default_rng(0).normal(size=64000) * 0.1,
    "long hiss": np.random.default_rng(1).normal(size=16000 * 300) * 0.1,
    "hum": sum(np.sin(2 * np.pi * 50 * k * TIME) / k / 5 for k in range(1, 9)),
    "tone": np.sin(2 * np.pi * 440 * TIME),
    "low tone": np.sin(2 * np.pi * 150 * TIME),
    "beeps": np.sin(2 * np.pi * 1000 * TIME) * (TIME % 0.4 < 0.2),
    "sweep": scipy.signal.chirp(TIME, 80, 4, 4000),
    "buzz": scipy.signal.sawtooth(2 * np.pi * 120 * TIME),
    "pulsing hiss": np.random.default_rng(2).normal(size=64000) * np.sin(2 * np.pi * 2 * TIME) ** 2,
}


@pytest.mark.parametrize("kind", NOT_SPEECH)
def test_synthetic_sounds_are_not_speech(kind):
    assert quality_of(NOT_SPEECH[kind]).speech_seconds == 0


def test_recorded_noises_are_not_speech(speech):
    found = {path.name: quality_of(read(path)).speech_seconds for path in speech.glob("noise/*/*")}
    assert len(found) == 50
    assert not any(found.values()), found


def test_quiet_and_noisy_speech_is_speech(speech):
    rng = np.random.default_rng(0)
    for path in sorted(speech.glob("dev/test/*/*"))[::30]:
        samples = read(path)
        quiet = np.round(samples * 0.01 * 2**15) / 2**15
        noisy = degrade.with_noise(samples, sounds.hiss(rng, len(samples)), 5)
        assert min(quality_of(each).speech_seconds for each in (quiet, noisy)) > 1, path


def test_quality_reports_band_noise_and_clipping():
    samples = samples_of("ben")
    clean = quality_of(samples * 0.5)
    assert (clean.band, clean.clipping) == ("wide", 0)
    assert clean.snr > 22
    assert quality_of(degrade.telephone(samples)).band == "narrow"
    assert quality_of((samples * 10).clip(-1, 1)).clipping > 0.05
    assert quality_of(degrade.with_noise(samples, NOT_SPEECH["hiss"], 8)).snr == pytest.approx(
        8, abs=5
    )
