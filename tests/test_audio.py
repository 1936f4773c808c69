"""Recordings in the forms that people really have."""

import io
import os
import shutil
import struct
import subprocess
import threading
import tracemalloc

import numpy as np
import pytest
from helpers import SHARED, available, call, cli, clips, need, samples_of, write_wav

from timbrel import Audio, Features, Recognizer, load_system
from timbrel.audio import samples as limits
from timbrel.audio.sources import read
from timbrel.catalogue import NAMES
from timbrel.errors import AudioError, ChannelError, InvalidArgumentError, LimitError

DEGRADED = ("tel_", "amr_", "nist_ulaw", "wav_u8", "lvl_quiet", "lvl_clipped")


def ffmpeg(*arguments):
    need(shutil.which("ffmpeg"), "ffmpeg is not installed")
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *map(str, arguments)], check=True)


@pytest.fixture(scope="module")
def forms(speech, tmp_path_factory):
    need(shutil.which("ffmpeg") and shutil.which("sox"), "ffmpeg or sox is not installed")
    folder = tmp_path_factory.mktemp("forms")
    clean, *enrolment = sorted((speech / "dev" / "enroll" / "2277").iterdir())
    subprocess.run(["bash", SHARED / "make_forms.sh", clean, folder], check=True)
    return folder, clean, enrolment


@pytest.mark.parametrize("system", [*NAMES, "campplus"])
def test_every_form_gives_the_clean_files_decision(forms, system):
    folder, clean, enrolment = forms
    assert cli("enroll", "reader", *enrolment, "--system", available(system)).status == 0
    (expected,) = cli("verify", "reader", clean, "--json").json
    assert expected["decision"] == "accept"
    results = cli("verify", "reader", folder / "good", "--json").json
    assert len(results) >= 57
    for result in results:
        name = os.path.basename(result["audio"])
        if name == "wav_rf64_piped.wav":
            assert "RF64" in result["error"]["message"]
        elif name.startswith(DEGRADED):
            assert result["decision"] != "reject", result
        else:
            assert result["decision"] == "accept", result


def test_bad_files_get_one_line_and_change_nothing(forms, voices, tmp_path):
    causes = {
        "empty": "empty",
        "half_": "truncated",
        "header_only": "truncated",
        "nan": "NaN",
        "text": "not a known audio format",
        "zero_bytes": "not a known audio format",
        "video_no_audio": "no audio stream",
    }
    before = (tmp_path / "default.db").read_bytes()
    for path in [*(forms[0] / "bad").iterdir(), tmp_path / "missing.wav"]:
        cause = next((causes[key] for key in causes if path.name.startswith(key)), "speech: found")
        ran = cli("enroll", "ada", call("ada"), path)
        assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
        assert str(path) in ran.err
        assert (cause if path.exists() else "no such file") in ran.err
        assert cli("verify", "ada", path).status == (
            1 if "speech" in ran.err.split(":", 2)[2] else 2
        )
    assert (tmp_path / "default.db").read_bytes() == before


@pytest.mark.parametrize(
    "name",
    "wav_s16.wav wav_rf64.wav wav_ext_s24.wav tel_gsm_ms.wav flac.flac mp3_cbr.mp3 mp3_vbr.mp3 "
    "mp3_cover.mp3 aac.m4a alac.m4a vorbis.ogg opus.opus mediarecorder.webm aiff.aiff caf.caf "
    "nist.sph video.mp4 safari_fragmented.mp4 wma.wma aac_adts.aac flac_piped.flac".split(),
)
def test_a_truncated_file_is_never_passed_off_as_whole(forms, name):
    data = (forms[0] / "good" / name).read_bytes()
    for share in (0.31, 0.53, 0.87):
        with pytest.raises(AudioError, match="truncated"):
            read(data[: int(len(data) * share)])


def test_an_mp4_with_its_index_first_is_checked_too(tmp_path):
    ffmpeg("-i", call("ada"), "-movflags", "faststart", tmp_path / "a.m4a")
    data = (tmp_path / "a.m4a").read_bytes()
    assert len(read(data)) == pytest.approx(len(samples_of("ada")), rel=0.02)
    with pytest.raises(AudioError, match="truncated"):
        read(data[: len(data) // 2])


def test_a_playlist_reads_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_wav(tmp_path / "real.wav", samples_of("ada"))
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile real.wav\n")
    with pytest.raises(AudioError, match="not a known audio format"):
        read("list.wav")


def test_two_voices_on_two_channels_need_a_choice(voices, tmp_path):
    stereo = np.column_stack([samples_of("ada")[:64000], samples_of("ben")[:64000]])
    path = write_wav(tmp_path / "call.wav", stereo)
    with pytest.raises(ChannelError, match=r"call\.wav: channels 1 and 2 .* --channel"):
        voices.identify(path)
    assert [cli("identify", path, "--channel", n, "--json").json[0]["speaker"] for n in (1, 2)] == [
        "ada",
        "ben",
    ]
    with pytest.raises(ChannelError, match="no channel 3"):
        voices.identify(path, channel=3)


def test_voices_that_take_turns_across_blocks_need_a_choice():
    first, second = (np.resize(samples_of(name), 16000 * 70) for name in ("ada", "ben"))
    with pytest.raises(ChannelError):
        read(Audio([np.r_[first, 0 * second], np.r_[0 * first, second]], 16000))


def test_two_microphones_on_one_voice_need_no_choice():
    near = samples_of("ada")
    far = 0.5 * np.roll(near, 40) + 0.3 * np.roll(near, 400)
    np.testing.assert_array_equal(read(Audio([near, far], 16000)), near)


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "f8"])
def test_integer_samples_are_scaled(dtype):
    half = {"u1": 128, "i2": 2**15, "i4": 2**31, "f8": 1}[dtype]
    samples = (np.array([-0.5, 0, 0.25]) + (dtype == "u1")) * half
    np.testing.assert_array_equal(read(Audio(samples.astype(dtype), 16000)), [-0.5, 0, 0.25])


def test_wrong_kinds_of_input_are_named(voices):
    with pytest.raises(InvalidArgumentError, match="needs its rate"):
        voices.verify("ada", samples_of("ada"))
    with pytest.raises(InvalidArgumentError, match="needs its rate"):
        voices.enroll("ada", samples_of("ada"))
    with pytest.raises(AudioError, match="mode 'rb'"):
        voices.verify("ada", io.StringIO("x"))
    with pytest.raises(AudioError, match="mar:features=16"):
        voices.verify("ada", Features(np.ones((100, 16))))
    with pytest.raises(AudioError, match="NaN"):
        Audio([0, np.nan], 16000)


def test_a_pipe_is_read_like_a_file():
    source, sink = os.pipe()

    def write():
        with open(sink, "wb") as file:
            file.write(call("ada").read_bytes())

    threading.Thread(target=write).start()
    with open(source, "rb") as file:
        np.testing.assert_array_equal(read(file), samples_of("ada"))


def test_limits_are_refused_by_name(tmp_path):
    for rate in (100, 1_000_000):
        with pytest.raises(LimitError, match=f"{rate} Hz"):
            read(write_wav(tmp_path / "rate.wav", np.zeros(100), rate))
    with pytest.raises(LimitError, match="40 channels"):
        read(write_wav(tmp_path / "wide.wav", np.zeros((100, 40))))


def test_silence_that_expands_to_days_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "silence.flac"
    ffmpeg("-f", "lavfi", "-i", "anullsrc=r=8000:cl=mono", "-t", 1800, "-frame_size", 65535, path)
    data = bytearray(path.read_bytes())
    assert len(data) < 20_000
    data[22:26] = struct.pack(">I", 8000 * 86400 * 3)  # the sample count in the header
    with pytest.raises(LimitError, match="24 hours"):
        read(bytes(data))
    data[22:26] = bytes(4)  # unknown, as from a pipe
    monkeypatch.setattr(limits, "LONGEST_HOURS", 0.25)
    with pytest.raises(LimitError, match="longer than"):
        load_system().extractor.extract(bytes(data))


def test_memory_does_not_grow_with_the_recording(tmp_path):
    extractor, peaks = load_system().extractor, []
    for minutes in (7, 21):
        path = write_wav(tmp_path / "long.wav", np.resize(samples_of("ada"), minutes * 60 * 16000))
        tracemalloc.start()
        assert extractor.extract(path).quality.speech_seconds > minutes * 45
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_a_lossless_copy_is_the_same_recording(tmp_path):
    with Recognizer() as voices:
        voices.enroll("ada", clips("ada")[0])
        again = voices.enroll("ada", write_wav(tmp_path / "copy.wav", read(clips("ada")[0])))
    assert (again.added, len(again.already_enrolled)) == ((), 1)
