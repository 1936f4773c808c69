"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    def required(kind: type[sa.types.TypeEngine], *names: str) -> list[sa.Column]:  # type: ignore[type-arg]
        return [sa.Column(name, kind, nullable=False) for name in names]

    def owner() -> sa.Column[int]:
        speaker = sa.ForeignKey("timbrel_speakers.id", ondelete="CASCADE")
        return sa.Column("speaker_id", sa.Integer, speaker, nullable=False)

    # One row. Every write begins by updating it, which puts writers in a queue on both engines.
    op.create_table(
        "timbrel_state",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        *required(sa.BigInteger, "revision", "removals", "speakers"),
        *required(sa.Text, "system_digest"),
        *required(sa.Boolean, "keep_audio"),
    )
    # One row, apart from the state so that a write does not copy megabytes.
    op.create_table(
        "timbrel_system",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        *required(sa.LargeBinary, "data"),
    )
    op.create_table(
        "timbrel_speakers",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("revision", sa.BigInteger, nullable=False, index=True),  # of its last change
        # Derived from the voiceprints and the calibration, for probes of each bandwidth.
        sa.Column("wide_sketch", sa.LargeBinary),
        sa.Column("narrow_sketch", sa.LargeBinary),
    )
    # Derived from the recordings: one for each bandwidth that a speaker was heard in.
    op.create_table(
        "timbrel_voiceprints",
        owner(),
        *required(sa.Text, "band"),
        *required(sa.LargeBinary, "quality", "template"),
        sa.PrimaryKeyConstraint("speaker_id", "band"),
    )
    op.create_table(
        "timbrel_recordings",
        sa.Column("id", sa.Integer, primary_key=True),
        owner(),
        *required(sa.Text, "digest", "label"),
        *required(sa.LargeBinary, "quality", "statistics"),
        sa.Column("channel", sa.Integer),
        sa.Column("audio", sa.LargeBinary),
        sa.UniqueConstraint("speaker_id", "digest"),
    )
    # The last two are the service's, kept here so that all its processes share them.
    op.create_table(
        "timbrel_tokens",
        sa.Column("role", sa.Text, primary_key=True),
        *required(sa.Text, "digest"),
    )
    op.create_table(
        "timbrel_failures",
        owner(),
        *required(sa.BigInteger, "failures", "until"),  # the end of their period, in Unix seconds
        sa.PrimaryKeyConstraint("speaker_id"),
    )
