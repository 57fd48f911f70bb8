"""Files, genomes, runs, memberships and samples."""

from functools import partial

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None

column = partial(sa.Column, nullable=False)
# MySQL commits each table at once, so a killed first run may have left some behind.
table = partial(op.create_table, if_not_exists=True, mysql_charset="utf8mb4")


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
        column("metrics", sa.JSON),
        column("annotations", sa.JSON),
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
        column("settings", sa.JSON),
        column("summary", sa.JSON),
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
        column("metrics", sa.JSON),
    )
