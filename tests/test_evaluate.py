import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import EXAMPLES, cli, write_wav

from timbrel import evaluate
from timbrel.audio.sources import read
from timbrel.errors import CorpusError
from timbrel.evaluation.corpus import read_corpus


@pytest.fixture(scope="module")
def baseline(small_corpus):
    return evaluate(small_corpus, "mar").scored[0]


def test_the_score_file_has_every_pair_and_gives_the_same_figures(small_corpus, tmp_path):
    (figures,) = cli(
        "evaluate", small_corpus, "--system", "mar", "--scores", tmp_path / "s.tsv", "--json"
    ).json
    header, *rows = (tmp_path / "s.tsv").read_text().splitlines()
    assert (header, len(rows)) == ("speaker\tprobe\traw\tscore", 12 * 40)
    assert (figures["target_trials"], figures["stranger_trials"]) == (36, 48)
    (again,) = cli("metrics", tmp_path / "s.tsv", "--json").json
    for key in ("open_set_eer", "closed_set_eer", "identified", "cllr", "raw_open_set_eer"):
        assert again[key]["value"] == pytest.approx(figures[key]["value"])


def test_systems_are_compared_in_pairs_and_drawn(small_corpus, tmp_path):
    corpus = shutil.copytree(small_corpus, tmp_path / "corpus", symlinks=True)
    for part in ("enroll", "test"):
        for name, speaker in zip(
            ("<b>$x_", "<b>2"), sorted((corpus / part).iterdir()), strict=False
        ):
            speaker.rename(speaker.with_name(name))
    systems = ("--system", "mar", "--system", "timbrel")
    first, second = cli(
        "evaluate", corpus, *systems, "--json", "--report", tmp_path / "r.html"
    ).json
    difference = second["minus_first"]["open_set_eer"]
    assert difference["value"] == pytest.approx(
        second["open_set_eer"]["value"] - first["open_set_eer"]["value"]
    )
    assert difference["low"] <= difference["value"] <= difference["high"]
    page = (tmp_path / "r.html").read_text()
    assert page.count("<img") == 4
    assert "Taken for" in page
    assert "<b>" not in page


def test_normalisations(small_corpus, baseline):
    scores = {
        kind: evaluate(small_corpus, "mar", normalisation=kind).scored[0].score.reshape(40, 12)
        for kind in ("none", "best-other", "posterior", "cohort")
    }
    np.testing.assert_array_equal(scores["none"].ravel(), baseline.raw)
    assert ((scores["best-other"] > 0).sum(axis=1) == 1).all()
    assert (scores["posterior"].argmax(axis=1) == scores["none"].argmax(axis=1)).all()
    assert np.corrcoef(scores["cohort"].ravel(), baseline.score)[0, 1] > 0.9
    assert (
        "no cohort"
        in cli("evaluate", small_corpus, "--system", "mar:order=1", "--normalisation", "cohort").err
    )


def test_speaker_folders_are_split_by_session(small_corpus, baseline, tmp_path):
    for part, session in (("enroll", "monday"), ("test", "tuesday")):
        for speaker in (small_corpus / part).iterdir():
            shutil.copytree(speaker, tmp_path / speaker.name / session, symlinks=True)
    result = evaluate(tmp_path, "mar")
    assert result.warnings == ("mar was calibrated on these speakers, which flatters the result",)
    np.testing.assert_allclose(result.scored[0].score, baseline.score[: 36 * 12], atol=1e-4)


def test_shared_sessions_and_files_are_warned_of(tmp_path):
    assert "share a session" in evaluate(EXAMPLES / "voices").warnings[0]
    for part in ("enroll", "test"):
        shutil.copytree(EXAMPLES / "voices", tmp_path / part)
    assert "share a file in 9 trials" in evaluate(tmp_path).warnings[0]


def test_bad_files_are_reported_and_the_rest_done(small_corpus, tmp_path):
    corpus = shutil.copytree(small_corpus, tmp_path / "corpus", symlinks=True)
    (corpus / "test" / "116" / "broken.wav").write_text("broken")
    for part in ("enroll", "test"):
        write_wav(corpus / part / "116" / "silence.wav", np.zeros(16000))
    ran = cli("evaluate", corpus, "--json")
    assert ran.status == 2
    assert "broken.wav" in ran.err
    assert "silence.wav: not enrolled" in ran.err
    assert (ran.json[0]["probes"], ran.json[0]["inconclusive"]["count"]) == (41, 1)


def as_kaldi(source, folder, *, segments):
    folder.mkdir()
    paths = sorted(source.glob("*/*"))
    (folder / "utt2spk").write_text("".join(f"{p.stem} {p.parent.name}\r\n" for p in paths))
    if segments:
        write_wav(folder / "all.wav", np.concatenate([read(path) for path in paths]))
        (folder / "wav.scp").write_text("all all.wav\n")
        (folder / "segments").write_text(
            "".join(f"{p.stem} all {4 * i} {4 * i + 4}\n" for i, p in enumerate(paths))
        )
    else:
        (folder / "wav.scp").write_text("".join(f"{p.stem} flac -c -d -s {p} |\n" for p in paths))


def test_kaldi_directories_and_trials(small_corpus, baseline, tmp_path):
    as_kaldi(small_corpus / "enroll", tmp_path / "enroll", segments=False)
    as_kaldi(small_corpus / "test", tmp_path / "test", segments=True)
    np.testing.assert_allclose(
        evaluate(tmp_path, "mar").scored[0].score, baseline.score[: 36 * 12], atol=1e-4
    )
    design, chosen = baseline.design, np.arange(0, 36 * 12, 5)
    (tmp_path / "trials").write_text(
        "".join(
            f"{design.models[design.model[i]]} {Path(design.probes[design.probe[i]]).stem} "
            f"{'target' if design.target[i] else 'nontarget'}\n"
            for i in chosen
        )
    )
    listed = evaluate(tmp_path, "mar", trials=tmp_path / "trials")
    np.testing.assert_allclose(listed.scored[0].score, baseline.score[chosen], atol=1e-4)
    assert "closed_set_eer" not in listed.figures[0]


def test_kaldi_commands_are_never_run(tmp_path):
    (tmp_path / "wav.scp").write_text(f"a touch {tmp_path}/ran |\n")
    (tmp_path / "utt2spk").write_text("a ada\n")
    with pytest.raises(CorpusError, match="line 1: commands are never run"):
        read_corpus(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_voxceleb_trials(tmp_path):
    lines = [
        f"{int(a == b)} {a}/1.opus {b}/2.opus\n"
        for a in ("ada", "ben")
        for b in ("ada", "ben", "cleo")
    ]
    (tmp_path / "list.txt").write_text("".join(lines))
    (figures,) = cli(
        "evaluate", EXAMPLES / "voices", "--trials", tmp_path / "list.txt", "--json"
    ).json
    assert (figures["target_trials"], figures["open_set_eer"]["value"]) == (2, 0)
    (tmp_path / "list.txt").write_text("".join(lines).replace("cleo", "dora"))
    assert (
        "dora/2.opus, which is not here"
        in cli("evaluate", EXAMPLES / "voices", "--trials", tmp_path / "list.txt").err
    )
