"""Catalogues of other versions, on SQLite, MariaDB and MySQL."""

import sqlite3
import tarfile
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from pydantic import SecretStr

from genomill.catalog import exports, records
from genomill.catalog.database import FORMAT_VERSION, Catalog
from genomill.catalog.models import GENOME_LABELS, GENOME_METRICS, metadata
from genomill.errors import GenomillError
from genomill.genomes.metrics import LABELS, LEADING_METRICS, MEASURED
from genomill.io.tsv import write_tsv
from tests.catalog.support import die_while_opening
from tests.support import ROOT, read_tsv

pytestmark = pytest.mark.xdist_group("mariadb")
SHEET = {"Site": "gut 🧬", "depth": "007", "empty": ""}


@pytest.fixture
def released(url, tmp_path):
    """Puts the catalogue that format 1's own code wrote at `url`. Gives its exports' folder."""
    with tarfile.open(ROOT / "tests/store/released/format-1.tar.xz") as archive:
        archive.extractall(tmp_path / "old", filter="data")
    with closing(sqlite3.connect(tmp_path / "old/catalog.sqlite")) as old:
        # That project had no sheet, and no table of its own metrics.
        old.execute(
            "UPDATE genomes SET metrics = json_set(metrics, '$.read_depth', 7.5), "
            "annotations = json_object(?, ?, ?, ?, ?, ?)",
            [text for pair in SHEET.items() for text in pair],
        )
        old.commit()
        if url.startswith("sqlite"):
            (tmp_path / "old/catalog.sqlite").rename(tmp_path / "c.sqlite")
        else:
            copy_to_server(old, url)
    return tmp_path / "old/exports"


def copy_to_server(old, url):
    options = {"poolclass": sa.NullPool, "connect_args": {"charset": "utf8mb4"}}
    with sa.create_engine(url, **options).begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "genomill.catalog:migrations")
        command.upgrade(config, "1")
        for table in ("files", "genomes", "runs", "memberships", "samples"):
            rows = old.execute(f"SELECT * FROM {table}").fetchall()
            marks = ", ".join(["%s"] * len(rows[0]))
            connection.exec_driver_sql(f"INSERT INTO {table} VALUES ({marks})", rows)


def assert_exports_hold(connection, folder):
    """All that an earlier version exported into `folder`. A later one may add columns."""
    for name in ("genomes", "metrics", "runs", "clusters", "samples"):
        now = write_tsv(folder / "now.tsv", *getattr(exports, name)(connection))
        old = read_tsv(folder / f"{name}.tsv")
        assert [{column: row[column] for column in old[0]} for row in read_tsv(now)] == old


@pytest.mark.parametrize(
    "killed_at",
    [
        None,
        "INSERT INTO genome_values",
        "UPDATE samples",
        "UPDATE alembic_version",
        "ALTER TABLE genomes ADD COLUMN has_5s",  # on MySQL, this leaves format 2
    ],
)
def test_format_1_is_migrated_whole(killed_at, released, url):
    if killed_at:
        die_while_opening(url, f"^{killed_at}")
    with Catalog(SecretStr(url)).transaction() as connection:
        migrated = MigrationContext.configure(connection)
        assert compare_metadata(migrated, metadata) == []
        assert migrated.get_current_revision() == str(FORMAT_VERSION)
        assert_exports_hold(connection, released)
        genome = records.recorded_genomes(connection)[0]
        assert (genome.metrics["read_depth"], [*genome.annotations.items()]) == (
            7.5,
            [*SHEET.items()],
        )
        query = "SELECT name FROM genomes WHERE n50 > 10000 AND gc_percent > 45.1"
        assert connection.scalars(sa.text(query)).all() == ["family001_002"]
        query = "SELECT count(*) FROM samples WHERE call_rate > 0.5"
        assert connection.scalar(sa.text(query)) == 8


def test_format_2_is_migrated_whole(tmp_path):
    """Commit 09e48e3 opened format 1's catalogue, added a genome and a run, and exported it."""
    with tarfile.open(ROOT / "tests/catalog/released/format-2.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with closing(sqlite3.connect(tmp_path / "catalog.sqlite")) as old:
        assert old.execute("SELECT * FROM alembic_version").fetchall() == [("2",)]
    with Catalog(SecretStr(f"sqlite:///{tmp_path}/catalog.sqlite")).transaction() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        assert_exports_hold(connection, tmp_path / "exports")


def test_the_metrics_that_genomill_measures_have_columns():
    assert {*LEADING_METRICS, *MEASURED} <= GENOME_METRICS.keys()
    assert set(LABELS) == GENOME_LABELS.keys()


def test_a_newer_catalogue_is_refused(tmp_path):
    with sqlite3.connect(tmp_path / "c.sqlite") as database:
        database.execute("CREATE TABLE alembic_version AS SELECT '99' AS version_num")
    catalog = Catalog(SecretStr(f"sqlite:///{tmp_path}/c.sqlite"))
    with (
        pytest.raises(GenomillError, match=f"version 99.*version {FORMAT_VERSION}"),
        catalog.transaction(),
    ):
        pass
