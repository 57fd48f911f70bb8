"""Connect to the catalogue and bring its tables up to date."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from pydantic import SecretStr
from sqlalchemy.exc import ArgumentError, DBAPIError

from genomill.errors import GenomillError, SettingsError

FORMAT_VERSION = 1  # the newest revision in migrations/versions
URL_VARIABLE = "GENOMILL_DATABASE"
DEFAULT_FILE = Path("catalog.sqlite")


class Catalog:
    """The database of a project. Nothing is opened until the first transaction."""

    def __init__(self, url: SecretStr | None = None) -> None:
        text = url.get_secret_value() if url else os.environ.get(URL_VARIABLE)
        try:
            self._url = (
                sa.make_url(text) if text else sa.URL.create("sqlite", database=str(DEFAULT_FILE))
            )
        except (ArgumentError, ValueError):
            raise SettingsError(
                "database: not a SQLAlchemy URL, such as mysql://user:password@host/name"
            ) from None
        self._engine: sa.Engine | None = None
        self._turn = threading.RLock()

    def __str__(self) -> str:
        """Names the database without its credentials."""
        url = self._url
        host = f"{url.host}:{url.port}" if url.port else url.host
        return f"{url.get_backend_name()}://{host}/{url.database}" if host else str(url.database)

    @property
    def is_absent(self) -> bool:
        """Whether this is a SQLite file that does not exist yet."""
        return self._url.get_backend_name() == "sqlite" and not Path(str(self)).exists()

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """All of the block is recorded, or none of it."""
        try:
            with self._turn, self._connect().begin() as connection:
                yield connection
        except DBAPIError as error:
            raise GenomillError(f"the catalogue {self}: {error.orig}") from None

    def _connect(self) -> sa.Engine:
        if self._engine is None:
            # Hours may pass between two transactions, so no connection is kept.
            engine = sa.create_engine(self._url, poolclass=sa.NullPool)
            with engine.begin() as connection:
                self._migrate(connection)
            self._engine = engine
        return self._engine

    def _migrate(self, connection: sa.Connection) -> None:
        version = 0
        if sa.inspect(connection).has_table("alembic_version"):
            version = int(
                connection.scalar(sa.text("SELECT version_num FROM alembic_version")) or 0
            )
        if version > FORMAT_VERSION:
            raise GenomillError(
                f"the catalogue {self} has format version {version}, and this genomill reads up "
                f"to version {FORMAT_VERSION}; upgrade genomill"
            )
        if version < FORMAT_VERSION:
            from alembic import command
            from alembic.config import Config

            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", "genomill.catalog:migrations")
            command.upgrade(config, "head")
