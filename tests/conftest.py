import os
import uuid
from unittest import mock

import pytest
import sqlalchemy as sa
from helpers import CAMPPLUS, EXAMPLES, SHARED, need
from hypothesis import settings
from threadpoolctl import threadpool_limits

from timbrel import Recognizer

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _one_thread():
    """As in the command's process, so that scores agree with its own to the last digit."""
    with threadpool_limits(1):
        yield


@pytest.fixture(autouse=True)
def _no_real_store(monkeypatch, tmp_path):
    monkeypatch.setenv("TIMBREL_STORE", str(tmp_path / "default.db"))


@pytest.fixture(scope="session")
def speech():
    need((SHARED / "speech").is_dir(), "real speech is not at ../shared/speech")
    return SHARED / "speech"


@pytest.fixture(scope="session")
def small_corpus(speech, tmp_path_factory):
    """12 real speakers, 4 clips each to enrol and 3 to test, and 2 strangers."""
    folder = tmp_path_factory.mktemp("corpus")
    for part, speakers, clips in (("enroll", 12, 4), ("test", 12, 3), ("strangers", 2, 2)):
        for speaker in sorted((speech / "dev" / part).iterdir())[:speakers]:
            (folder / part / speaker.name).mkdir(parents=True)
            for clip in sorted(speaker.iterdir())[:clips]:
                (folder / part / speaker.name / clip.name).symlink_to(clip)
    return folder


@pytest.fixture(scope="session", autouse=True)
def _campplus_from_a_file():
    with mock.patch.dict(os.environ, TIMBREL_CAMPPLUS=str(CAMPPLUS)):
        yield


@pytest.fixture
def postgres():
    server = os.environ.get("TIMBREL_TEST_POSTGRES")
    need(server, "TIMBREL_TEST_POSTGRES does not name a PostgreSQL server")
    url, name = sa.make_url(server), f"timbrel_{uuid.uuid4().hex}"
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT"
    )
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        yield url.set(database=name).render_as_string(hide_password=False)
        connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
    engine.dispose()


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """Where a store can be made, on each engine."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres")
    return str(tmp_path / "voices.db")


@pytest.fixture
def voices():
    """The default store and system, with the three example voices enrolled."""
    with Recognizer() as recognizer:
        for folder in sorted((EXAMPLES / "voices").iterdir()):
            recognizer.enroll(folder.name, sorted(folder.iterdir()))
        yield recognizer
