"""The short list finds what exact scoring of everyone would."""

import numpy as np
import pytest
from helpers import call, clips

from timbrel import Audio, Recognizer, Workers, load_system
from timbrel.audio.sources import read
from timbrel.extractor import Voiceprint
from timbrel.scoring import index
from timbrel.store import view
from timbrel.store.reading import Reader
from timbrel.training import degrade


@pytest.fixture(autouse=True)
def _small_counts_as_large(monkeypatch):
    monkeypatch.setattr(view, "MOST_HELD", 1)
    monkeypatch.setattr(index, "BLOCK", 300)


@pytest.mark.parametrize("name", ["timbrel", "eigenspace"])
def test_the_short_list_holds_the_exact_top_ten(name, speech):
    system, rng = load_system(name), np.random.default_rng(0)
    extractor, samples = system.extractor, map(read, sorted(speech.glob("dev/enroll/*/*"))[::5])
    heard = [
        extractor.extract_array(degrade.telephone(each) if i % 3 == 0 else each)
        for i, each in enumerate(samples)
    ]
    voices = [extractor.voice([heard[i] for i in rng.choice(100, 3)]) for _ in range(1000)]
    everyone = system.gallery({str(i): voice for i, voice in enumerate(voices)})
    for recording in heard[100:]:
        probe = extractor.probe(recording)
        found = index.Index(system.scorer, probe.quality.band)
        found.update(range(1000), system.sketches(voices, probe.quality.band), all_new=True)
        exact = everyone.score([probe], 0.01).score[0]
        listed = exact[found.nearest(probe, view.SHORT_LIST)]
        np.testing.assert_allclose(np.sort(listed)[-10:], np.sort(exact)[-10:], atol=1e-4)


def test_a_changed_sketch_takes_the_old_ones_place():
    system = load_system()
    ada, ben = (system.extractor.probe(system.extractor.extract(call(n))) for n in ("ada", "ben"))
    found = index.Index(system.scorer, "wide")

    def put(number, voiceprint, band):
        found.update([number], system.sketches([{band: voiceprint}], "wide"), all_new=False)

    put(1, ada, "wide")
    put(2, Voiceprint(ada.vector + ben.vector, ada.quality), "wide")
    for voiceprint, band, best in ((ben, "wide", 2), (ben, "narrow", 2), (ada, "wide", 1)):
        put(1, voiceprint, band)
        assert found.nearest(ada, 1) == [best]
        assert sorted(found.nearest(ada, 10)) == [1, 2]


def test_decisions_are_those_of_a_small_store(location, monkeypatch):
    monkeypatch.setattr(view, "SHORT_LIST", 0)
    probes = [call("ada"), call("stranger"), Audio(degrade.telephone(read(call("ben"))), 16_000)]
    with Recognizer(location) as voices:
        for name in ("ada", "ben", "cleo"):
            voices.enroll(name, clips(name))
        assert "sounds like ada" in voices.enroll("twin", call("ada")).warnings[0]
        voices.remove("twin")
        searched = [voices.identify(probe, 1) for probe in probes]
        assert list(voices.identify_many(probes, 1, workers=Workers(2))) == searched
        voices.recalibrate("timbrel")
    monkeypatch.setattr(view, "MOST_HELD", 1000)
    with Recognizer(location) as voices:
        for probe, decision in zip(probes, searched, strict=True):
            exact = voices.identify(probe, 1)
            assert decision.speaker == exact.speaker
            assert [decision.score, decision.threshold] == pytest.approx(
                [exact.score, exact.threshold], abs=1e-4
            )


def test_an_enrolment_elsewhere_is_seen_without_reading_everyone(voices, monkeypatch):
    assert not voices.identify(call("stranger"))
    with Recognizer() as other:
        other.enroll("dan", call("stranger"))
    read_rows, since = [], Reader.sketches_since

    def counted(*arguments):
        for rows in since(*arguments):
            read_rows.extend(rows)
            yield rows

    monkeypatch.setattr(Reader, "sketches_since", counted)
    assert voices.identify(call("stranger")).speaker == "dan"
    assert len(read_rows) == 1
    with Recognizer() as other:
        other.remove("dan")
    assert "dan" not in [each.speaker for each in voices.identify(call("stranger"), 9).candidates]
