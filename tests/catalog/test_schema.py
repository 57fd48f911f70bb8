import sqlite3

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from pydantic import SecretStr

from genomill.catalog.database import FORMAT_VERSION, Catalog
from genomill.catalog.models import Base
from genomill.errors import GenomillError


def test_the_migrations_build_the_models_as_a_new_catalogue_has_them(tmp_path):
    with sqlite3.connect(tmp_path / "migrated") as database:  # only an empty one is spared Alembic
        database.execute("CREATE TABLE other (x)")
    schemas = []
    for name in ("migrated", "new"):
        with Catalog(SecretStr(f"sqlite:///{tmp_path}/{name}")).transaction() as connection:
            connection.exec_driver_sql("DROP TABLE IF EXISTS other")
            migrated = MigrationContext.configure(connection)
            assert compare_metadata(migrated, Base.metadata) == []
            assert migrated.get_current_revision() == str(FORMAT_VERSION)
            schemas.append(set(connection.exec_driver_sql("SELECT name, sql FROM sqlite_master")))
    assert schemas[0] == schemas[1]


def test_a_newer_catalogue_is_refused(tmp_path):
    with sqlite3.connect(tmp_path / "c.sqlite") as database:
        database.execute("CREATE TABLE alembic_version AS SELECT '99' AS version_num")
    catalog = Catalog(SecretStr(f"sqlite:///{tmp_path}/c.sqlite"))
    with (
        pytest.raises(GenomillError, match=f"version 99.*version {FORMAT_VERSION}"),
        catalog.transaction(),
    ):
        pass
