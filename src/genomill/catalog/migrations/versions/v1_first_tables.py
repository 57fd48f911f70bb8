"""Files, genomes, runs, memberships and samples."""

from functools import partial

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.mysql import LONGTEXT

revision = "1"
down_revision = None

JSON_TEXT = sa.Text().with_variant(LONGTEXT(), "mysql", "mariadb")
column = partial(sa.Column, nullable=False)
# MySQL commits each table at once, so a killed first run may have left some behind.
table = partial(
    op.create_table,
    if_not_exists=True,
    mysql_charset="utf8mb4",
    mysql_engine="InnoDB",
    mariadb_charset="utf8mb4",
    mariadb_engine="InnoDB",
)


def upgrade() -> None:
    table(
        "files",
        column("key", sa.String(32), primary_key=True),
        column("kind", sa.String(16)),
        column("path", sa.Text),
        column("size", sa.BigInteger),
        column("mtime_ns", sa.BigInteger),
        column("checksum", sa.String(32)),
    )
    table(
        "genomes",
        column("key", sa.String(32), primary_key=True),
        column("name", sa.Text),
        column("path", sa.Text),
        column("checksum", sa.String(32)),
        column("metrics", JSON_TEXT),
        column("annotations", JSON_TEXT),
    )
    table(
        "runs",
        column("id", sa.Integer, primary_key=True),
        column("pipeline", sa.String(32)),
        column("name", sa.Text),
        column("results", sa.Text),
        column("series", sa.String(32)),
        column("key", sa.String(32)),
        column("version", sa.String(32)),
        column("finished", sa.DateTime),
        column("settings", JSON_TEXT),
        column("summary", JSON_TEXT),
    )
    table(
        "memberships",
        column("run_id", sa.Integer, sa.ForeignKey("runs.id"), primary_key=True),
        column("rank", sa.Integer, primary_key=True, autoincrement=False),
        column("genome", sa.Text),
        column("checksum", sa.String(32)),
        column("representative", sa.Text),
        column("distance", sa.Double, nullable=True),
    )
    table(
        "samples",
        column("run_id", sa.Integer, sa.ForeignKey("runs.id"), primary_key=True),
        column("position", sa.Integer, primary_key=True, autoincrement=False),
        column("name", sa.Text),
        column("metrics", JSON_TEXT),
    )
