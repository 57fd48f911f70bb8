"""The catalogue's contents as tables."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import sqlalchemy as sa

from genomill.catalog.models import Run, Sample
from genomill.catalog.records import memberships_of, recorded_genomes
from genomill.errors import GenomillError

Rows = tuple[list[str], list[list[Any]]]  # a header and its rows


def genomes(connection: sa.Connection) -> Rows:
    rows = recorded_genomes(connection)
    fixed = ((row.name, row.path, row.checksum) for row in rows)
    return _widened(["genome", "path", "checksum"], fixed, [row.annotations for row in rows])


def metrics(connection: sa.Connection) -> Rows:
    rows = recorded_genomes(connection)
    fixed = ((row.name, row.path) for row in rows)
    return _widened(["genome", "path"], fixed, [row.metrics for row in rows])


def runs(connection: sa.Connection) -> Rows:
    header = ["run", "pipeline", "name", "finished", "version", "results", "summary", "settings"]
    return header, [
        [
            *(row.id, row.pipeline, row.name, f"{row.finished.isoformat()}Z", row.version),
            *(row.results, _pairs(row.summary), _pairs(row.settings)),
        ]
        for row in connection.execute(sa.select(Run).order_by(Run.id))
    ]


def clusters(connection: sa.Connection, run: str | None = None) -> Rows:
    """Of the latest dereplication with this name, or else of the one with this number."""
    query = sa.select(Run.id, Run.name).where(Run.pipeline == "dereplicate").order_by(Run.id.desc())
    past = connection.execute(query).all()
    found = [row.id for row in past if run in (None, row.name)]
    found += [row.id for row in past if str(row.id) == run]
    if not found:
        which = f" {run!r}" if run else ""
        raise GenomillError(f"the catalogue has no dereplication run{which}; see `catalog runs`")
    header = ["genome", "representative", "distance", "rank", "checksum"]
    return header, [[row[name] for name in header] for row in memberships_of(connection, found[0])]


def samples(connection: sa.Connection, run: int | None = None) -> Rows:
    latest = sa.select(sa.func.max(Run.id)).group_by(Run.series)
    query = sa.select(Run.id, Run.pipeline, Sample.name, Sample.metrics).join(Sample)
    query = query.where(Run.id.in_(latest) if run is None else Run.id == run)
    rows = connection.execute(query.order_by(Run.id, Sample.position)).all()
    if run is not None and not rows:
        raise GenomillError(f"the catalogue has no samples of run {run}; see `catalog runs`")
    fixed = ((row.name, row.pipeline, row.id) for row in rows)
    return _widened(["sample", "pipeline", "run"], fixed, [row.metrics for row in rows])


def _widened(
    header: list[str], fixed: Iterable[Iterable[Any]], extras: list[Mapping[str, Any]]
) -> Rows:
    """Fixed columns, and then one for each key that any row has."""
    keys = list(dict.fromkeys(key for extra in extras for key in extra if key not in header))
    rows = [[*first, *map(extra.get, keys)] for first, extra in zip(fixed, extras, strict=True)]
    return header + keys, rows


def _pairs(values: Mapping[str, Any]) -> str:
    return "; ".join(
        f"{key}={value if isinstance(value, str) else json.dumps(value)}"
        for key, value in values.items()
    )
