"""What the pipelines remember and look up. Every function works inside a caller's transaction."""

import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from genomill import __version__
from genomill.catalog.models import Base, File, Genome, Membership, Run, Sample
from genomill.digests import digest_of
from genomill.io.discovery import InputFile


def known_checksums(
    connection: sa.Connection, kind: str, files: Iterable[InputFile]
) -> dict[InputFile, str]:
    """The checksums of those files that have not changed since they were last read as `kind`."""
    query = sa.select(File.path, File.size, File.mtime_ns, File.checksum).where(File.kind == kind)
    known = {tuple(state): checksum for *state, checksum in connection.execute(query)}
    states = {file: (os.path.abspath(file.path), file.size, file.mtime_ns) for file in files}
    return {file: known[state] for file, state in states.items() if state in known}


def remember_checksums(
    connection: sa.Connection, kind: str, checksums: Mapping[InputFile, str]
) -> None:
    rows = [
        {
            "key": digest_of(kind, path := os.path.abspath(file.path)),
            "kind": kind,
            "path": path,
            "size": file.size,
            "mtime_ns": file.mtime_ns,
            "checksum": checksum,
        }
        for file, checksum in checksums.items()
    ]
    _replace(connection, File, rows)


def record_genomes(connection: sa.Connection, genomes: Iterable[Mapping[str, Any]]) -> None:
    """Add or update genomes, each given by the columns of `Genome` but its key."""
    rows = [
        {**genome, "path": (path := os.path.abspath(genome["path"])), "key": digest_of(path)}
        for genome in genomes
    ]
    _replace(connection, Genome, rows)


def recorded_genomes(connection: sa.Connection) -> Sequence[sa.Row[Any]]:
    """Every genome so far, by name."""
    return sorted(connection.execute(sa.select(Genome)), key=lambda row: (row.name, row.path))


def previous_run(
    connection: sa.Connection, pipeline: str, name: str, results: Path, other_than: str = ""
) -> Any:
    """The latest run of this name into `results` whose key is not `other_than`, or None."""
    query = sa.select(Run).where(Run.series == _series(pipeline, name, results))
    latest = query.where(Run.key != other_than).order_by(Run.id.desc()).limit(1)
    return connection.execute(latest).first()


def record_run(
    connection: sa.Connection,
    *,
    pipeline: str,
    name: str,
    results: Path,
    key: str,
    settings: Mapping[str, Any],
    summary: Mapping[str, Any],
    samples: Iterable[tuple[str, Mapping[str, Any]]] = (),
    memberships: Iterable[Mapping[str, Any]] = (),
) -> None:
    """Record a finished run, unless it merely repeats the previous one."""
    previous = previous_run(connection, pipeline, name, results)
    if previous is not None and previous.key == key:
        return
    inserted = connection.execute(
        sa.insert(Run).values(
            pipeline=pipeline,
            name=name,
            results=os.path.abspath(results),
            series=_series(pipeline, name, results),
            key=key,
            version=__version__,
            finished=datetime.now(UTC).replace(tzinfo=None, microsecond=0),
            settings=settings,
            summary=_without_nan(summary),
        )
    )
    run = {"run_id": inserted.lastrowid}
    sample_rows = [
        run | {"position": position, "name": sample, "metrics": _without_nan(metrics)}
        for position, (sample, metrics) in enumerate(samples)
    ]
    _insert(connection, Sample, sample_rows)
    _insert(connection, Membership, [run | _without_nan(row) for row in memberships])


def memberships_of(connection: sa.Connection, run_id: int) -> Sequence[Mapping[Any, Any]]:
    """The genomes of a dereplication run, best first."""
    query = sa.select(Membership).where(Membership.run_id == run_id).order_by(Membership.rank)
    return connection.execute(query).mappings().all()


def _series(pipeline: str, name: str, results: Path) -> str:
    return digest_of(pipeline, name, os.path.abspath(results))


def _without_nan(values: Mapping[str, Any]) -> dict[str, Any]:
    # Neither JSON nor MySQL has NaN.
    return {name: None if value != value else value for name, value in values.items()}


def _insert(connection: sa.Connection, model: type[Base], rows: list[dict[str, Any]]) -> None:
    if rows:
        connection.execute(sa.insert(model), rows)


def _replace(
    connection: sa.Connection, model: type[File | Genome], rows: list[dict[str, Any]]
) -> None:
    """In key order, and with no DELETE, whose gap locks would deadlock two projects on MySQL."""
    if not rows:
        return
    others = [name for name in rows[0] if name != "key"]
    statement: sa.Insert
    if connection.dialect.name == "sqlite":
        statement = sa.insert(model).prefix_with("OR REPLACE")
    else:
        insert = mysql.insert(model)
        statement = insert.on_duplicate_key_update({name: insert.inserted[name] for name in others})
    connection.execute(statement, sorted(rows, key=lambda row: row["key"]))
