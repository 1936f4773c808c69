"""The tables as they are today. A change here needs a migration and a new VERSION."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

VERSION = "0001"
# Prefixed, like every table, so that a store can share a PostgreSQL database.
VERSION_TABLE = "timbrel_version"

metadata = MetaData()

# One row. Every write begins by updating it, which puts writers in a queue on both engines.
state = Table(
    "timbrel_state",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("revision", BigInteger, nullable=False),
    Column("removals", BigInteger, nullable=False),
    Column("system_digest", Text, nullable=False),
    Column("fingerprint", Text, nullable=False),
    Column("keep_audio", Boolean, nullable=False),
)

# One row, apart from `state` so that a write does not copy megabytes.
system = Table(
    "timbrel_system",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("data", LargeBinary, nullable=False),
)

speakers = Table(
    "timbrel_speakers",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("revision", BigInteger, nullable=False, index=True),  # of its last change
)

# Derived from the recordings: one for each bandwidth that a speaker was heard in.
voiceprints = Table(
    "timbrel_voiceprints",
    metadata,
    Column("speaker_id", ForeignKey(speakers.c.id, ondelete="CASCADE"), primary_key=True),
    Column("band", Text, primary_key=True),
    Column("quality", LargeBinary, nullable=False),
    Column("template", LargeBinary, nullable=False),
)

recordings = Table(
    "timbrel_recordings",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("speaker_id", ForeignKey(speakers.c.id, ondelete="CASCADE"), nullable=False),
    Column("digest", Text, nullable=False),
    Column("label", Text, nullable=False),
    Column("quality", LargeBinary, nullable=False),
    Column("statistics", LargeBinary, nullable=False),
    Column("channel", Integer),
    Column("audio", LargeBinary),
    UniqueConstraint("speaker_id", "digest"),
)
