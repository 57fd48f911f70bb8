"""The catalogue's contents as tables."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from genomill.catalog.models import (
    GENOME_LABELS,
    GENOME_METRICS,
    GENOME_RANKS,
    RUN_VALUES,
    RUNS,
    SAMPLE_METRICS,
    SAMPLE_VALUES,
    SAMPLES,
)
from genomill.catalog.records import memberships_of, recorded_genomes
from genomill.catalog.rows import value_in
from genomill.errors import GenomillError

Rows = tuple[list[str], list[list[Any]]]  # a header and its rows


def genomes(connection: sa.Connection) -> Rows:
    rows = recorded_genomes(connection)
    fixed = ((row.name, row.path, row.checksum) for row in rows)
    return _widened(["genome", "path", "checksum"], fixed, [row.annotations for row in rows])


def metrics(connection: sa.Connection) -> Rows:
    rows = recorded_genomes(connection)
    fixed = ((row.name, row.path) for row in rows)
    empty = dict.fromkeys(GENOME_METRICS | GENOME_LABELS)
    values = [
        empty
        | row.labels
        | {rank: name or None for rank, name in zip(GENOME_RANKS, row.lineage, strict=True)}
        | row.metrics
        for row in rows
    ]
    return _widened(["genome", "path"], fixed, values)


def runs(connection: sa.Connection) -> Rows:
    header = ["run", "pipeline", "name", "finished", "version", "results", "summary", "settings"]
    pairs = defaultdict(list)
    for value in connection.execute(RUN_VALUES.select().order_by(*RUN_VALUES.primary_key)):
        text = "null" if value.text is None else value.text
        pairs[value.run_id, value.source].append(f"{value.name}={text}")
    return header, [
        [
            *(row.id, row.pipeline, row.name, f"{row.finished.isoformat()}Z", row.version),
            *(row.results, *("; ".join(pairs[row.id, source]) for source in header[-2:])),
        ]
        for row in connection.execute(RUNS.select().order_by(RUNS.c.id))
    ]


def clusters(connection: sa.Connection, run: str | None = None) -> Rows:
    """Of the latest dereplication with this name, or else of the one with this number."""
    query = RUNS.select().where(RUNS.c.pipeline == "dereplicate").order_by(RUNS.c.id.desc())
    past = connection.execute(query).all()
    found = [row.id for row in past if run in (None, row.name)]
    found += [row.id for row in past if str(row.id) == run]
    if not found:
        which = f" {run!r}" if run else ""
        raise GenomillError(f"the catalogue has no dereplication run{which}; see `catalog runs`")
    header = ["genome", "representative", "distance", "rank", "checksum"]
    return header, [
        [getattr(row, name) for name in header] for row in memberships_of(connection, found[0])
    ]


def samples(connection: sa.Connection, run: int | None = None) -> Rows:
    latest = sa.select(sa.func.max(RUNS.c.id)).group_by(RUNS.c.series)
    chosen = RUNS.c.id.in_(latest) if run is None else RUNS.c.id == run
    query = sa.select(RUNS.c.pipeline, SAMPLES).join_from(RUNS, SAMPLES).where(chosen)
    rows = connection.execute(query.order_by(*SAMPLES.primary_key)).mappings().all()
    if run is not None and not rows:
        raise GenomillError(f"the catalogue has no samples of run {run}; see `catalog runs`")
    metrics = {
        (row["run_id"], row["position"]): {
            name: row[name] for name in SAMPLE_METRICS.get(row["pipeline"], ())
        }
        for row in rows
    }
    others = SAMPLE_VALUES.select().join(RUNS).where(chosen).order_by(*SAMPLE_VALUES.primary_key)
    for value in connection.execute(others):
        metrics[value.run_id, value.position][value.name] = value_in(value)
    fixed = ((row["name"], row["pipeline"], row["run_id"]) for row in rows)
    return _widened(["sample", "pipeline", "run"], fixed, list(metrics.values()))


def _widened(
    header: list[str], fixed: Iterable[Iterable[Any]], extras: Sequence[Mapping[str, Any]]
) -> Rows:
    """Fixed columns, and then one for each key that any row has."""
    keys = list(dict.fromkeys(key for extra in extras for key in extra if key not in header))
    rows = [[*first, *map(extra.get, keys)] for first, extra in zip(fixed, extras, strict=True)]
    return header + keys, rows
