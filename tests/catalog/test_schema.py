import sqlite3

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from pydantic import SecretStr

from genomill.catalog.database import FORMAT_VERSION, Catalog
from genomill.catalog.models import Base
from genomill.errors import GenomillError


def test_the_migrations_build_the_models(tmp_path):
    with Catalog(SecretStr(f"sqlite:///{tmp_path}/c.sqlite")).transaction() as connection:
        migrated = MigrationContext.configure(connection)
        assert compare_metadata(migrated, Base.metadata) == []
        assert migrated.get_current_revision() == str(FORMAT_VERSION)


def test_a_newer_catalogue_is_refused(tmp_path):
    with sqlite3.connect(tmp_path / "c.sqlite") as database:
        database.execute("CREATE TABLE alembic_version AS SELECT '99' AS version_num")
    catalog = Catalog(SecretStr(f"sqlite:///{tmp_path}/c.sqlite"))
    with (
        pytest.raises(GenomillError, match=f"version 99.*version {FORMAT_VERSION}"),
        catalog.transaction(),
    ):
        pass
