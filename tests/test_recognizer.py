"""The facade, on both engines."""

import unicodedata
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from helpers import call, clips, samples_of

from timbrel import Audio, Recognizer, load_system
from timbrel.errors import (
    AudioError,
    InvalidArgumentError,
    ModelError,
    NotFoundError,
    StoreError,
    VoiceMismatchError,
)
from timbrel.training import degrade


@pytest.fixture
def store(location):
    with Recognizer(location) as voices:
        yield voices


def test_a_stranger_is_unknown_with_0_1_and_3_enrolled(store):
    assert store.identify(call("stranger")).reason == "no one is enrolled"
    for name in ("ada", "ben", "cleo"):
        store.enroll(name, clips(name))
        decision = store.identify(call("stranger"))
        assert (decision.decision, decision.speaker) == ("reject", None)
    for name in ("ada", "ben", "cleo"):
        decision = store.identify(call(name), top=2)
        assert decision.speaker == decision.candidates[0].speaker == name
        assert decision.candidates[0].score > decision.candidates[1].score
        assert decision.score == pytest.approx(store.verify(name, call(name)).score, abs=1e-3)


def test_enrolment_adds_up_and_removal_takes_back(store):
    first, second, third = clips("ada")
    store.enroll("ada", [first, second])
    with_two = store.verify("ada", call("ada")).score
    result = store.enroll("ada", [third, first, third])
    assert [each.audio for each in result.added] == [str(third)]
    assert result.already_enrolled == (str(first), str(third))
    assert result.speech_seconds + result.seconds_wanted == pytest.approx(20)
    store.enroll("at once", clips("ada"))
    with_three = store.verify("ada", call("ada")).score
    assert with_two != with_three == store.verify("at once", call("ada")).score
    store.remove("ada", result.added[0].id)
    assert store.verify("ada", call("ada")).score == with_two
    store.remove("ada", first)
    with pytest.raises(NotFoundError, match="no recording"):
        store.remove("ada", first)
    store.remove("ada", second)
    assert [each.speaker for each in store.speakers()] == ["at once"]


def test_a_running_process_sees_others_changes(store, location):
    store.enroll("ben", clips("ben"))
    assert not store.identify(call("ada"))
    with Recognizer(location) as other:
        other.enroll("ada", clips("ada")[0])
        before = store.identify(call("ada"))
        assert before.speaker == "ada"
        other.enroll("ada", clips("ada"))
        assert (
            before.score != store.identify(call("ada")).score == other.identify(call("ada")).score
        )
        assert store.verify("ada", call("ada"))
        other.remove("ada")
    assert [each.speaker for each in store.identify(call("ada")).candidates] == ["ben"]
    with pytest.raises(NotFoundError):
        store.verify("ada", call("ada"))


def test_a_second_person_under_a_name_is_refused_unless_forced(store):
    store.enroll("ada", clips("ada"))
    with pytest.raises(VoiceMismatchError, match=r"ben\.opus.*--force"):
        store.enroll("ada", [call("ada"), call("ben")])
    assert len(store.speakers()[0].recordings) == 3
    assert store.enroll("ada", call("ben"), force=True).added


def test_enrolment_warns(voices):
    assert "sounds like ada" in voices.enroll("eve", call("ada")).warnings[0]
    assert any(
        "one person" in w for w in voices.enroll("two", [call("stranger"), call("cleo")]).warnings
    )
    assert (
        "clipped"
        in voices.enroll(
            "ben", Audio((8 * samples_of("ben")).clip(-1, 1), 16000), force=True
        ).warnings[0]
    )
    noisy = degrade.with_noise(samples_of("ben"), np.random.default_rng(0).normal(size=99_999), 5)
    assert "noisy" in voices.enroll("ben", Audio(noisy, 16000), force=True).warnings[0]
    assert voices.enroll("cleo", clips("cleo")).warnings == ()


def test_telephone_and_wide_band_enrolments_stay_apart(voices):
    before = voices.identify(call("ada")).score
    by_phone = Audio(degrade.telephone(samples_of("ada")), 16000)
    across_bands = voices.identify(by_phone)
    assert voices.enroll("ada", by_phone).added[0].band == "narrow"
    assert voices.identify(call("ada")).score == pytest.approx(before, abs=1e-3)
    assert voices.identify(by_phone).score > across_bands.score
    assert len(voices.identify(by_phone, top=9).candidates) == 3


def test_names_are_text(store):
    names = ["Zoë", "007", "7", "../x", "=1+1", "<b>", "'; DROP TABLE x; --", "会议"]
    for name in [*names, unicodedata.normalize("NFD", "Zoë"), " 007 "]:
        store.enroll(name, call("ada"))
    assert [each.speaker for each in store.speakers()] == sorted(names)
    for name in ("", " ", "a\nb", "a\0", "x" * 201, "\udc80", 7):
        with pytest.raises(InvalidArgumentError):
            store.enroll(name, call("ada"))


def test_thresholds_rise_with_strictness_and_with_the_number_enrolled(voices):
    decisions = [voices.verify("ada", call("ada"), far=far) for far in (0.1, 0.01, 1e-4, 1e-8)]
    assert (np.diff([each.threshold for each in decisions]) > 0).all()
    assert [decisions[1].extrapolated, decisions[3].extrapolated] == [False, True]
    expected = voices.verify("ada", call("ada"), far=0.01 / 3).threshold
    assert voices.identify(call("ada")).threshold == pytest.approx(expected)
    for far in (0, 1, 5, float("nan"), "1%"):
        with pytest.raises(InvalidArgumentError, match="false-accept rate"):
            voices.verify("ada", call("ada"), far=far)


def test_a_store_keeps_to_its_own_system(location):
    older = replace(load_system("mar:order=3"), name="mar")
    Recognizer(location, older).close()
    for system in (None, "mar"):  # as after an upgrade that changed what "mar" is
        with Recognizer(location, system) as voices:
            assert voices.system.fingerprint == older.fingerprint
    with pytest.raises(ModelError, match=r"belongs to the system mar, not eigenspace.*rebuild"):
        Recognizer(location, "eigenspace")
    with pytest.raises(StoreError, match="only a new store"):
        Recognizer(location, keep_audio=True)


def test_bad_input_stores_nothing_unless_skipped_on_purpose(store):
    with pytest.raises(AudioError):
        store.enroll("ada", [call("ada"), b"not audio"])
    assert store.speakers() == []
    errors = []
    assert len(store.enroll("ada", [b"not audio", call("ada")], on_error=errors.append).added) == 1
    assert len(errors) == 1


def test_threads_can_share_one(store):
    def work(name):
        store.enroll(name, clips(name))
        return store.identify(call(name)).speaker

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, ["ada", "ben", "cleo"] * 3)) == ["ada", "ben", "cleo"] * 3


def test_rebuild_is_all_or_nothing(location, tmp_path):
    with Recognizer(location, "mar", keep_audio=True) as voices, Recognizer(location) as running:
        voices.enroll("ada", clips("ada"))
        voices.enroll("ben", Audio([0 * samples_of("ben"), samples_of("ben")], 16000), channel=2)
        before = running.identify(call("ada"))

        def interrupted(names, *_):
            yield names[0]
            raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            voices.rebuild("timbrel", interrupted)
        assert running.identify(call("ada")) == before
        voices.rebuild("timbrel")
        with Recognizer(tmp_path / "fresh.db") as fresh:
            fresh.enroll("ada", clips("ada"))
            assert running.verify("ada", call("ada")) == fresh.verify("ada", call("ada"))
            with pytest.raises(StoreError, match="--keep-audio"):
                fresh.rebuild("mar")
        assert running.identify(call("ben")).speaker == "ben"


def test_export_and_import_move_everyone(voices, location, tmp_path):
    assert voices.export(tmp_path / "out") == 3
    with Recognizer(location, create=False) as other:
        assert other.import_(tmp_path / "out") == other.import_(tmp_path / "out") == 3
        assert other.speakers() == voices.speakers()
        assert other.verify("ada", call("ada")) == voices.verify("ada", call("ada"))
    with (
        Recognizer(tmp_path / "mar.db", "mar") as other,
        pytest.raises(ModelError, match="belongs to"),
    ):
        other.import_(tmp_path / "out")
    with pytest.raises(InvalidArgumentError, match="the store itself"):
        voices.export(tmp_path / "default.db")


def test_an_import_that_clashes_adds_no_one(voices, store, tmp_path):
    voices.export(tmp_path / "out")
    store.enroll("cleo", clips("ben"))
    with pytest.raises(VoiceMismatchError):
        store.import_(tmp_path / "out")
    assert [each.speaker for each in store.speakers()] == ["cleo"]
