import os
import pty
import shutil
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
from helpers import EXAMPLES, call, cli, clips, coloured_frames, write_wav

from timbrel.extractor import Extractor

FIELDS = {
    "audio",
    "decision",
    "speaker",
    "score",
    "threshold",
    "speech_seconds",
    "reason",
    "extrapolated",
}


def test_json_lines_and_exit_statuses(voices, tmp_path):
    silence = write_wav(tmp_path / "silence.wav", np.zeros(16000))
    assert cli("verify", "ada", call("ada")).status == 0
    assert cli("verify", "ada", call("ada"), call("ben")).status == 1
    assert cli("verify", "ada", silence).status == 1
    ran = cli("verify", "ada", tmp_path / "gone.wav", call("ada"), call("ben"), silence, "--json")
    assert ran.status == 2
    failed, *decided = ran.json
    assert failed["audio"] == str(tmp_path / "gone.wav")
    assert failed["error"]["code"] == "bad_audio"
    assert all(set(line) == FIELDS for line in decided)
    assert [(line["decision"], line["speaker"]) for line in decided] == [
        ("accept", "ada"),
        ("reject", None),
        ("inconclusive", None),
    ]
    (line,) = cli("identify", call("ben"), "--top", 2, "--json").json
    assert set(line) == FIELDS | {"candidates"}
    assert [set(each) for each in line["candidates"]] == [{"speaker", "score"}] * 2
    assert ": unknown" in cli("identify", call("stranger")).out


def test_listing_and_removing(voices):
    assert [line["speaker"] for line in cli("speakers", "--json").json] == ["ada", "ben", "cleo"]
    recording = cli("speakers", "--recordings").out.splitlines()[1].split()[1]
    assert cli("remove", "ada", "--recording", recording).status == 0
    assert cli("remove", "ben").status == 0
    assert [line.split()[:2] for line in cli("speakers").out.splitlines()[1:]] == [
        ["ada", "2"],
        ["cleo", "3"],
    ]
    assert cli("remove", "ben") == (2, "", "error: no speaker named ben is enrolled\n")


def test_rates_as_people_type_them(voices):
    results = {
        cli("verify", "ada", call("ada"), "--far", far).out
        for far in ("0.001", "0.1%", "1e-3", "0,001")
    }
    assert len(results) == 1
    assert "1% is 0.01" in cli("verify", "ada", call("ada"), "--far", "1").err


def test_folders_as_people_keep_them(tmp_path):
    folder = shutil.copytree(EXAMPLES / "voices", tmp_path / "voices")
    (folder / "ada" / "2021" / "may").mkdir(parents=True)
    (folder / "ada" / "1.opus").rename(folder / "ada" / "2021" / "may" / "ONE.OPUS")
    (folder / "ada" / "2021" / "loop").symlink_to(folder / "ada")
    for clutter in (
        ".DS_Store",
        "README",
        "notes.TXT",
        "ada/._2.opus",
        "ada/2.txt",
        "ben/Thumbs.db",
        "__MACOSX/ben/x",
    ):
        (folder / clutter).parent.mkdir(parents=True, exist_ok=True)
        (folder / clutter).write_text("clutter")
    (folder / "ben" / "broken\nname.wav").write_text("broken")
    shutil.copy(call("ada"), folder / "loose.opus")
    ran = cli("enroll", "--from", folder)
    assert (ran.status, ran.out.count("added 3"), ran.err.count("\n")) == (2, 3, 2)
    assert "loose.opus" in ran.err
    (folder / "loose.opus").unlink()
    assert "broken\\nname.wav" in ran.err
    (folder / "ben" / "broken\nname.wav").unlink()
    with mock.patch.object(Extractor, "extract", side_effect=AssertionError("analysed again")):
        again = cli("enroll", "--from", folder, "--json")
    assert again.status == 0
    assert [(line["added"], len(line["already_enrolled"])) for line in again.json] == [([], 3)] * 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["enroll", "ada"], "give NAME and AUDIO"),
        (["enroll", "--from", EXAMPLES / "calls"], "one sub-folder a speaker"),
        (["enroll", "ada", call("ada"), "--system", "nope"], "the systems are timbrel"),
        (["enroll", "ada", call("ada"), "--system", "mar:order=0"], "order must be"),
        (["evaluate", EXAMPLES / "missing"], "no such folder"),
        (["evaluate", EXAMPLES / "voices", "--scores", "/missing/s.tsv"], "cannot write"),
        (["calibrate", EXAMPLES / "voices", "--system", "mar"], "--output"),
        (["import", call("ada")], "not written by timbrel export"),
        (["serve", "--minutes", "nan"], "minutes must be"),
    ],
)
def test_mistakes_get_one_line(arguments, cause):
    ran = cli(*arguments)
    assert (ran.status, ran.err.count("\n")) == (2, 1)
    assert cause in ran.err


def test_no_failure_reads_as_not_accepted(voices):
    assert cli("verify", "ada").status == 2
    assert "such as 0.01" in cli("verify", "ada", call("ada"), "--far", "low").err
    with mock.patch.object(Extractor, "extract", side_effect=KeyboardInterrupt):
        assert cli("verify", "ada", call("ada")).status == 130


def test_feature_files(tmp_path):
    for name, seed in (("a", 0), ("b", 1)):
        for number, part in enumerate(np.split(coloured_frames(seed, 800, 12), 4)):
            (tmp_path / "set" / name).mkdir(parents=True, exist_ok=True)
            np.save(tmp_path / "set" / name / f"{number}.npy", part)
    (result,) = cli("evaluate", tmp_path / "set", "--system", "mar:features=12", "--json").json
    assert result["identified"]["value"] == 1
    assert "(frames, 16)" in cli("evaluate", tmp_path / "set", "--system", "mar:features=16").err
    assert "mar:features=" in cli("evaluate", tmp_path / "set", "--system", "mar").err


def test_store_commands(tmp_path):
    assert cli("enroll", "ada", *clips("ada"), "--keep-audio", "--system", "mar").status == 0
    assert cli("export", tmp_path / "export").out == "exported 1 speaker\n"
    copy = ("--store", tmp_path / "copy.db")
    assert cli("import", tmp_path / "export", *copy).status == 0
    assert cli("rebuild", "--system", "timbrel", *copy).status == 0
    assert cli("enroll", "ada", call("ada"), "--system", "timbrel", *copy).status == 0


def test_verify_reads_a_pipe_and_loads_nothing_heavy(voices):
    command = [sys.executable, "-X", "importtime", "-m", "timbrel", "verify", "ada", "-"]
    done = subprocess.run(command, input=call("ada").read_bytes(), capture_output=True, check=True)
    assert b"accept" in done.stdout
    imported = {line.split("|")[-1].strip() for line in done.stderr.decode().splitlines()}
    assert "onnxruntime" in imported
    assert not imported & {
        "torch",
        "numba",
        "matplotlib",
        "sqlalchemy",
        "scipy",
        "pydantic",
        "rich",
    }


def test_a_terminal_gets_a_progress_bar():
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "timbrel", "evaluate", EXAMPLES / "voices"]
    subprocess.run(
        command,
        stderr=terminal,
        stdout=subprocess.DEVNULL,
        check=True,
        env={**os.environ, "TERM": "xterm"},
    )
    assert b"Listening" in os.read(screen, 4096)
