"""Who speaks when."""

import itertools

import numpy as np
import pytest
from helpers import available, call, cli, clips, conversation, samples_of, write_wav
from hypothesis import given
from hypothesis import strategies as st
from pyannote.core import Annotation, Segment, Timeline
from pyannote.database.util import load_rttm
from pyannote.metrics.identification import IdentificationErrorRate

from timbrel import Audio, Recognizer, Turn, load_system
from timbrel.errors import ModelError
from timbrel.features.windows import windows
from timbrel.following import formats, timeline
from timbrel.following.clustering import RunningSums, best_path
from timbrel.following.slices import Tracker

ORDER = ["ada", "ben", "stranger", "ada", "ben"]
NAMED = ["ada", "ben", None, "ada", "ben"]


def test_turns_are_named_and_placed(voices):
    samples, ends = conversation(*ORDER)
    turns = voices.timeline(Audio(samples, 16_000))
    assert [turn.speaker for turn in turns] == NAMED
    np.testing.assert_allclose([turn.end for turn in turns], ends, atol=0.5)
    edges = [edge for turn in turns for edge in (turn.start, turn.end)]
    assert edges == sorted(edges)
    assert 0 <= edges[0] < edges[-1] <= round(ends[-1], 2)


@pytest.mark.parametrize("system", ["mar", "gmm", "campplus"])
def test_other_systems_name_the_voices(system):
    with Recognizer(system=available(system)) as voices:
        voices.enroll("ada", clips("ada"))
        turns = voices.timeline(Audio(conversation("ben", "ada", "stranger")[0], 16_000))
    assert [turn.speaker for turn in turns] == [None, "ada", None]


def test_one_voice_is_one_turn_and_a_long_pause_is_no_ones(voices):
    assert [turn.speaker for turn in voices.timeline(call("ben"))] == ["ben"]
    padded = np.pad(samples_of("ada"), 40_000)
    first, second = voices.timeline(Audio(np.tile(padded, 2), 16_000))
    assert first.speaker == second.speaker == "ada"
    assert first.start > 2
    assert second.start - first.end > 4


@pytest.mark.parametrize("length", [0, 1, 700, 5000, 9000])
def test_scraps_and_silence_name_no_one(voices, length):
    assert voices.timeline(Audio(np.zeros(10 * length), 16_000)) == []
    turns = voices.timeline(Audio(samples_of("ada")[16_000:][: min(length, 7000)], 16_000))
    assert not any(turn.speaker for turn in turns)


def test_a_long_recording_is_done_in_blocks(voices, monkeypatch):
    monkeypatch.setattr(timeline, "BLOCK_SLICES", 150)
    turns = voices.timeline(Audio(conversation(*["ada", "ben", "stranger"] * 8)[0], 16_000))
    assert [t.speaker for t in turns if t.end - t.start > 2] == ["ada", "ben", None] * 8


def test_an_uncalibrated_system_says_so():
    with Recognizer(system="mar:order=3") as voices, pytest.raises(ModelError, match="calibrate"):
        voices.timeline(call("ada"))


def test_running_sums_give_each_windows_own_statistics():
    tracker = Tracker(load_system())
    slices = [each for window in windows([samples_of("ada")]) for each in tracker.slices(window)]
    middles = np.cumsum([each.seconds for each in slices]) - [each.seconds / 2 for each in slices]
    for middle, window in zip(middles, RunningSums(slices).windows(1.01), strict=True):
        inside = list(itertools.compress(slices, abs(middles - middle) < 0.505))
        np.testing.assert_allclose(window, tracker.joined(inside).statistics, rtol=1e-5, atol=1e-3)


@given(st.integers(0, 1000))
def test_the_best_path_is_the_best_of_all(seed):
    rng = np.random.default_rng(seed)
    gains, costs = rng.normal(size=(6, 3)), rng.uniform(0, 2, 6)

    def worth(path):
        return gains[range(6), path].sum() - costs[1:] @ (np.diff(path) != 0)

    assert tuple(best_path(gains, costs)) == max(itertools.product(range(3), repeat=6), key=worth)


def test_real_conversations_have_few_errors(speech):
    """A guard against breakage. These readers are in the calibration, so it is no figure."""
    from timbrel.audio.sources import read

    names = sorted(path.name for path in (speech / "dev" / "test").iterdir())
    metric = IdentificationErrorRate()
    for group in range(0, len(names) - 3, 4):
        stranger, *known = names[group : group + 4]
        order = [(name, turn) for turn in range(5) for name in (*known, stranger)]
        files = [sorted((speech / "dev" / "test" / name).iterdir())[turn] for name, turn in order]
        with Recognizer() as voices:
            for name in known:
                voices.enroll(name, sorted((speech / "dev" / "enroll" / name).iterdir()))
            turns = voices.timeline(Audio(np.concatenate(list(map(read, files))), 16_000))
            for name in known:
                voices.remove(name)
        truth, found = Annotation(), Annotation()
        for i, (name, _) in enumerate(order):
            truth[Segment(4 * i, 4 * i + 4)] = "?" if name == stranger else name
        for turn in turns:
            found[Segment(turn.start, turn.end)] = turn.speaker or "?"
        metric(truth, found, uem=Timeline([Segment(0, 80)]))
    assert abs(metric) < 0.1


def test_the_command_gives_a_table_json_rttm_and_a_picture(voices, tmp_path):
    path = write_wav(tmp_path / "a call.wav", conversation(*ORDER)[0])
    ran = cli("timeline", path, "--json", "--rttm", tmp_path / "t", "--picture", tmp_path / "t.PNG")
    assert ran.status == 0
    assert [Turn(**line) for line in ran.json] == voices.timeline(path)
    (marked,) = load_rttm(tmp_path / "t").values()
    assert [(round(s.end, 2), name) for s, _, name in marked.itertracks(yield_label=True)] == [
        (line["end"], line["speaker"] or "unknown") for line in ran.json
    ]
    assert (tmp_path / "t.PNG").read_bytes().startswith(b"\x89PNG")
    table = [line.split()[-1] for line in cli("timeline", path).out.splitlines()]
    assert table == ["speaker", "ada", "ben", "(unknown)", "ada", "ben"]


def test_the_command_overwrites_neither_its_input_nor_the_store(voices, tmp_path):
    path = write_wav(tmp_path / "a.wav", samples_of("ada"))
    for taken in (path, voices.location):
        assert "overwritten" in cli("timeline", path, "--rttm", taken).err
    assert ".png" in cli("timeline", path, "--picture", tmp_path / "t.txt").err
    assert cli("timeline", __file__, "--json").json[0]["error"]["code"] == "bad_audio"


def test_names_stay_text_and_distinct(tmp_path):
    names = ["Ada L", "Ada%20L", "Ada\u00a0L", "unknown", None, "$x^$ <b>"]
    turns = [Turn(i, i + 1, name) for i, name in enumerate(names)]
    lines = [line.split() for line in formats.rttm(turns, "my call").splitlines()]
    assert {len(fields) for fields in lines} == {10}
    assert len({fields[7] for fields in lines}) == len(names)
    formats.draw(turns, "$", tmp_path / "t.svg")
    assert "<b>" not in (tmp_path / "t.svg").read_text()
    formats.draw([], "", tmp_path / "t.svg")
