"""Systems and exports from anywhere give a result or one of our errors."""

import contextlib
import pickle
from dataclasses import replace

import numpy as np
import onnx
import pytest
import writers
from helpers import call
from hypothesis import given
from hypothesis import strategies as st

from timbrel import Recognizer, System, TimbrelError, archive, load_system
from timbrel.catalogue import MODELS
from timbrel.errors import InvalidArgumentError, ModelError, StoreError
from timbrel.features.network import Network


def damaged(data):
    places = st.one_of(st.integers(0, 300), st.integers(0, len(data) - 1))
    return st.one_of(
        places.map(lambda i: data[:i]),
        st.tuples(places, st.integers(1, 255)).map(
            lambda change: (
                data[: change[0]] + bytes([data[change[0]] ^ change[1]]) + data[change[0] + 1 :]
            )
        ),
        st.binary(max_size=100),
    )


@given(st.data())
def test_a_damaged_system_is_refused_or_unchanged(data):
    whole = (MODELS / "eigenspace.timbrel").read_bytes()
    with contextlib.suppress(ModelError):
        assert System.from_bytes(data.draw(damaged(whole))).to_bytes() == whole


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    with Recognizer(folder / "voices.db", writers.SYSTEM) as voices:
        for name in "abcdefgh":
            voices.enroll(name, writers.features(name))
        voices.export(folder / "export")
        return (folder / "export").read_bytes(), voices.speakers()


@given(data=st.data())
def test_a_damaged_export_imports_whole_or_not_at_all(exported, tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("import")
    (folder / "export").write_bytes(data.draw(damaged(exported[0])))
    with Recognizer(folder / "voices.db", create=False) as voices:
        try:
            voices.import_(folder / "export")
        except StoreError:
            assert not (folder / "voices.db").exists()
        else:
            assert voices.speakers() == exported[1]


def test_a_pickle_is_not_run(tmp_path):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / "system").write_bytes(pickle.dumps(Marker()))
    with pytest.raises(ModelError, match="not written by Timbrel"):
        load_system(tmp_path / "system")
    assert not (tmp_path / "ran").exists()


def test_a_network_reads_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    system = load_system("mar")
    model = onnx.load_from_string(system.extractor.detector.onnx)
    onnx.save(
        model, "model.onnx", save_as_external_data=True, location="weights", size_threshold=5000
    )
    extractor = replace(system.extractor, detector=Network((tmp_path / "model.onnx").read_bytes()))
    assert (tmp_path / "weights").exists()
    with pytest.raises(ModelError, match="network"):
        System.from_bytes(replace(system, extractor=extractor).to_bytes()).extractor.extract(
            call("ada")
        )


def test_a_newer_system_is_refused_with_the_remedy(monkeypatch):
    system = load_system("mar")
    with monkeypatch.context() as patch:
        patch.setattr(archive, "FORMAT", archive.FORMAT + 1)
        data = system.to_bytes()
    with pytest.raises(ModelError, match="newer Timbrel: upgrade"):
        System.from_bytes(data)


def test_settings_by_text_and_by_keyword_agree():
    by_text = load_system("mar+hmm:order=3, hop-ms=8,states=4,distance=SLR")
    by_keyword = load_system("mar+hmm", states=4, distance="slr", hop_ms=8.0, order=3)
    assert by_text.fingerprint == by_keyword.fingerprint != load_system("mar+hmm").fingerprint
    assert by_text.extractor.method.second.states == 4
    assert not by_text.scorers
    assert load_system("mar:order=2").scorers
    with pytest.raises(InvalidArgumentError, match="no setting 'k'; it has order"):
        load_system("mar:k=3")


@given(
    st.sampled_from(["mar", "eigenspace", "gmm", "hmm"]),
    st.sampled_from(["order", "k", "states", "hop_ms", "features", "cmn", "distance", "alpha", ""]),
    st.one_of(st.text(max_size=5), st.floats(), st.integers(-3, 99)),
)
def test_any_setting_gives_a_system_or_our_error(name, key, value):
    with contextlib.suppress(TimbrelError):
        assert load_system(f"{name}:{key}={value}").name.startswith(name)


def test_the_default_system_is_small():
    extractor = load_system().extractor
    assert (MODELS / "timbrel.timbrel").stat().st_size <= 5_000_000
    template = extractor.method.template([extractor.extract(call("ada")).statistics])
    assert template.nbytes <= 1000
    assert np.linalg.norm(template.astype(float)) == pytest.approx(1, abs=1e-2)
