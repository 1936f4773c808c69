"""Nothing acknowledged is lost, and nothing removed is kept."""

import contextlib
import json
import lzma
import os
import sqlite3
import subprocess
import sys

import pytest
import sqlalchemy as sa
import writers
from alembic.script import ScriptDirectory
from helpers import DATA, call, cli, clips

from timbrel import Recognizer
from timbrel.errors import StoreError
from timbrel.store import database
from timbrel.store.store import Store
from timbrel.store.writing import Writer


def run_writers(mode, location):
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, writers.__file__, mode, location]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=600)
    assert done.returncode == 0, done.stderr
    with Recognizer(location) as voices:
        stored = {each.speaker: len(each.recordings) for each in voices.speakers()}
        assert set(stored.values()) == {writers.RECORDINGS}
        assert len(voices.identify(writers.features("x")[0], 10**6).candidates) == len(stored)
    return set(done.stdout.split()), set(stored), done.stderr


def test_200_killed_writers_lose_nothing_acknowledged(location):
    acknowledged, stored, _ = run_writers("killed", location)
    assert acknowledged
    assert acknowledged <= stored


def test_20_writers_and_their_readers_at_once(location):
    acknowledged, stored, _ = run_writers("together", location)
    assert len(acknowledged) == 100
    assert acknowledged == stored


def test_a_file_that_cannot_grow_stays_as_it_was(tmp_path):
    acknowledged, stored, error = run_writers("full", str(tmp_path / "voices.db"))
    assert "disk" in error
    assert acknowledged == stored


def test_a_failure_late_in_a_write_undoes_all_of_it(location, monkeypatch):
    with Recognizer(location, writers.SYSTEM) as voices:
        voices.enroll("a", writers.features("a"))
        before = voices.speakers(), voices.identify(writers.features("x")[0])
        monkeypatch.setattr(Writer, "_sketch", lambda self, *_: self._run("SELECT no_space_left()"))
        for name in "ab":
            with pytest.raises(StoreError, match="no_space_left"):
                voices.enroll(name, writers.features("b"))
        assert (voices.speakers(), voices.identify(writers.features("x")[0])) == before


def test_remove_leaves_no_trace_in_the_files(tmp_path):
    names = [f"person-{number * 37 % 150:03}-x" for number in range(150)]
    path = tmp_path / "store" / "voices.db"
    with (
        Recognizer(path, writers.SYSTEM, keep_audio=True) as voices,
        contextlib.closing(Store(path)) as store,
    ):
        for name in names:
            voices.enroll(name, writers.features(name))
        for name in names[::7]:
            with store.reading() as reader:
                entry, template = (
                    reader.entries(name, with_audio=True)[0],
                    reader.voice(name)["wide"],
                )
            traces = [
                name.encode(),
                entry.recording.statistics.tobytes()[:24],
                entry.audio[200:224],
                template.vector.tobytes()[:24],
                voices.system.sketches([{"wide": template}], "wide")[0][-24:],
            ]
            assert all(trace in path.read_bytes() for trace in traces)
            voices.remove(name)
            left = b"".join(file.read_bytes() for file in path.parent.iterdir())
            assert not any(trace in left for trace in traces)


def test_files_are_for_their_owner_alone(tmp_path):
    previous = os.umask(0)
    try:
        with Recognizer(tmp_path / "new" / "voices.db") as voices:
            voices.enroll("ada", call("ada"))
            voices.export(tmp_path / "new" / "export")
            voices.remove("ada")
    finally:
        os.umask(previous)
    assert not any(
        path.stat().st_mode & 0o077 for path in [tmp_path / "new", *tmp_path.glob("new/*")]
    )


def test_the_stated_version_is_the_last_migration():
    scripts = ScriptDirectory(os.path.join(os.path.dirname(database.__file__), "migrations"))
    assert scripts.get_current_head() == database.VERSION


def test_a_newer_format_is_refused_with_the_remedy(location):
    Recognizer(location, writers.SYSTEM).close()
    with contextlib.closing(Store(location)) as store:
        store.database.query(f"UPDATE {database.VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(StoreError, match="newer Timbrel: upgrade"):
        Recognizer(location)


def test_reading_a_missing_store_creates_none(location, tmp_path):
    for command in (
        ["speakers"],
        ["identify", call("ada")],
        ["remove", "a"],
        ["export", tmp_path / "x"],
    ):
        ran = cli(*command, "--store", location)
        assert ran.status == 2
        assert "there is no store" in ran.err
    assert cli("enroll", "ada", __file__, "--store", location).status == 2
    assert "there is no store" in cli("speakers", "--store", location).err
    assert not list(tmp_path.iterdir())


def test_other_files_are_left_alone(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE notes (text)")
    (tmp_path / "song.opus").write_bytes(call("ada").read_bytes())
    for name, cause in (("other.db", "other program"), ("song.opus", "not a database")):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(StoreError, match=cause):
            Recognizer(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
    with pytest.raises(StoreError, match="folder"):
        Recognizer(tmp_path)


def test_odd_paths_name_the_file_they_seem_to(tmp_path):
    path = tmp_path / "Zoë 100%?#.db"
    assert cli("enroll", "ada", *clips("ada"), "--store", path).status == 0
    assert list(tmp_path.iterdir()) == [path]


def test_errors_hold_no_password(postgres):
    url = sa.make_url(postgres).set(username="nobody", password="hunter2", database="missing")
    plain = url.render_as_string(hide_password=False)
    for text in (
        plain,
        f"{plain}?password=hunter2",
        plain.replace("hunter2", "a@hunter2"),
        plain.replace("postgresql", "mysql"),
        plain.replace("://", ":/"),
        "postgresql://nobody:hunter2",
    ):
        ran = cli("speakers", "--store", text)
        assert ran.status == 2
        assert "hunter2" not in ran.out + ran.err


@pytest.mark.parametrize("system", ["timbrel", "mar+hmm"])
def test_stores_of_format_0001_give_the_same_decisions(system, tmp_path):
    """Never make these files again: they stand for what users already have."""
    path = tmp_path / "voices.db"
    path.write_bytes(lzma.decompress((DATA / f"store-0001-{system}.db.xz").read_bytes()))
    with Recognizer(path) as voices:
        for name, (speaker, score) in json.loads((DATA / "store-0001.json").read_text())[
            system
        ].items():
            decision = voices.identify(call(name))
            assert (decision.speaker, decision.score) == (speaker, pytest.approx(score, abs=0.1))
        assert voices.enroll("ada", call("ada")).speech_seconds > 15
