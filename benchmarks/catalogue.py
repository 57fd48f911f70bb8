"""Recording 100,000 genomes in the catalogue at $GENOMILL_DATABASE: python -m benchmarks.catalogue.

It adds made-up genomes, so give it an empty database. On a MySQL server it also times SQLAlchemy's
own upsert, which mysqlclient sends row by row.
"""

import os
import time
from contextlib import nullcontext
from unittest import mock

import numpy as np
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from benchmarks import harness
from genomill.catalog import records
from genomill.catalog.database import URL_VARIABLE, Catalog
from genomill.catalog.models import GENOME_METRICS
from genomill.io.discovery import InputFile


def upsert_by_sqlalchemy(
    connection: sa.Connection, table: sa.Table, rows: list[tuple], replace=False, columns=()
) -> None:
    if not rows:
        return
    names, statement = columns or table.columns.keys(), mysql.insert(table)
    statement = statement.on_duplicate_key_update({one: statement.inserted[one] for one in names})
    connection.execute(statement, [dict(zip(names, row, strict=True)) for row in sorted(rows)])


def record(folder: str, count: int) -> tuple[float, float]:
    """The seconds that it takes, and the CPU seconds of this process."""
    files = {
        InputFile(f"/{folder}/{number}.fna", 1, 1): f"{number:032x}" for number in range(count)
    }
    paths = [file.path for file in files]
    texts = {"name": paths, "path": paths, "checksum": list(files.values())}
    metrics = dict.fromkeys(GENOME_METRICS, np.ones(count))
    started, cpu = time.perf_counter(), time.process_time()
    with Catalog().transaction() as connection:
        records.remember_checksums(connection, "genome", files)
        records.record_genomes(connection, texts, metrics, [{}] * count)
    return time.perf_counter() - started, time.process_time() - cpu


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--genomes", type=int, default=100_000)
    count = parser.parse_args().genomes
    ways = {"genomill": nullcontext()}
    if not os.environ[URL_VARIABLE].startswith("sqlite"):
        ways["SQLAlchemy's upsert"] = mock.patch.object(records, "insert", upsert_by_sqlalchemy)
    for name, way in ways.items():
        with way:
            for which in ("new", "known"):
                seconds, cpu = record(name, count)
                print(
                    f"{name}, {count:,} {which} genomes: {seconds:.1f} s, {cpu:.1f} s of CPU here"
                )


if __name__ == "__main__":
    main()
