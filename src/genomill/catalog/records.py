"""What the pipelines remember and look up. Every function works inside a caller's transaction."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from genomill import __version__
from genomill.catalog.models import (
    ALL_SAMPLE_METRICS,
    FILES,
    GENOME_LABELS,
    GENOME_METRICS,
    GENOME_RANKS,
    GENOME_VALUES,
    GENOMES,
    MEMBERSHIPS,
    RUN_VALUES,
    RUNS,
    SAMPLE_METRICS,
    SAMPLE_VALUES,
    SAMPLES,
)
from genomill.catalog.rows import Row, cells, finite_or_none, insert, named_rows, value_in
from genomill.compute.arrays import Array
from genomill.digests import digest_of
from genomill.io.discovery import InputFile

_KEYS_A_STATEMENT = 900  # older SQLite takes 999 parameters
_GENOMES_AT_A_TIME = 20_000  # as rows they take a kilobyte each


class RecordedGenome(NamedTuple):
    name: str
    path: str
    checksum: str
    metrics: dict[str, Any]
    annotations: dict[str, str]  # the sheet's other columns
    labels: dict[str, str]
    lineage: tuple[str, ...]
    record: str  # its id, if it is one record of its file


class Membership(NamedTuple):
    """A genome's cluster in a dereplication run."""

    rank: int
    genome: str
    checksum: str
    representative: str
    distance: float | None


def known_checksums(
    connection: sa.Connection, kind: str, files: Iterable[InputFile]
) -> dict[InputFile, str]:
    """The checksums of those files that have not changed since they were last read as `kind`."""
    query = sa.select(*FILES.c["path", "size", "mtime_ns", "checksum"]).where(FILES.c.kind == kind)
    known = {tuple(state): checksum for *state, checksum in connection.execute(query)}
    states = {file: (os.path.abspath(file.path), file.size, file.mtime_ns) for file in files}
    return {file: known[state] for file, state in states.items() if state in known}


def remember_checksums(
    connection: sa.Connection, kind: str, checksums: Mapping[InputFile, str]
) -> None:
    rows = []
    for file, checksum in checksums.items():
        path = os.path.abspath(file.path)
        rows.append((digest_of(kind, path), kind, path, file.size, file.mtime_ns, checksum))
    # In key order, or two projects on one server would deadlock.
    insert(connection, FILES, sorted(rows), replace=True)


def record_genomes(
    connection: sa.Connection,
    texts: Mapping[str, Sequence[str | None]],
    metrics: Mapping[str, Array],
    annotations: Sequence[Mapping[str, str]],
) -> None:
    """Add or update genomes, given as columns. A missing metric is NaN.

    `texts` has name, path and checksum, and may have record, labels and ranks.
    """
    absolute = cache(os.path.abspath)
    paths = [absolute(path) for path in texts["path"]]
    records = texts.get("record") or [None] * len(paths)
    keys = [
        digest_of(path, record) if record else digest_of(path)
        for path, record in zip(paths, records, strict=True)
    ]
    texts = {"key": keys, **texts, "path": paths}
    own = {name: values for name, values in metrics.items() if name in GENOME_METRICS}
    order = sorted(range(len(keys)), key=keys.__getitem__)  # as in `remember_checksums`
    for start in range(0, len(order), _GENOMES_AT_A_TIME):
        some = order[start : start + _GENOMES_AT_A_TIME]
        columns = [[column[place] or None for place in some] for column in texts.values()]
        columns += [finite_or_none(values[some]) for values in own.values()]
        rows = list(zip(*columns, strict=True))
        insert(connection, GENOMES, rows, replace=True, columns=[*texts, *own])
    # Only now, since the rows above keep other projects off these genomes.
    owner = GENOME_VALUES.c.genome_key
    outdated = sorted(set(connection.scalars(sa.select(owner).distinct())).intersection(keys))
    for start in range(0, len(outdated), _KEYS_A_STATEMENT):
        stale = outdated[start : start + _KEYS_A_STATEMENT]
        connection.execute(GENOME_VALUES.delete().where(owner.in_(stale)))
    others, rows = {name: metrics[name].tolist() for name in sorted(metrics.keys() - own)}, []
    for place in order if others or any(annotations) else ():
        values = ((name, column[place]) for name, column in others.items())
        rows += named_rows((keys[place], "metric"), (one for one in values if not np.isnan(one[1])))
        rows += named_rows((keys[place], "sheet"), annotations[place].items())
    insert(connection, GENOME_VALUES, rows)


def recorded_genomes(connection: sa.Connection) -> Sequence[RecordedGenome]:
    """Every genome so far, by name."""
    metrics: dict[str, dict[str, Any]] = defaultdict(dict)
    annotations: dict[str, dict[str, str]] = defaultdict(dict)
    for value in connection.execute(GENOME_VALUES.select().order_by(*GENOME_VALUES.primary_key)):
        if value.source == "sheet":
            annotations[value.genome_key][value.name] = value.text
        else:
            metrics[value.genome_key][value.name] = value_in(value)

    def known(names: Iterable[str], values: Iterable[Any]) -> dict[str, Any]:
        pairs = zip(names, values, strict=False)
        return {name: value for name, value in pairs if value is not None}

    genomes = [
        RecordedGenome(
            name,
            path,
            checksum,
            known(GENOME_METRICS, rest) | metrics.get(key, {}),
            annotations.get(key, {}),
            known(GENOME_LABELS, rest[len(GENOME_METRICS) :]),
            tuple(rank or "" for rank in rest[-len(GENOME_RANKS) :]),
            record or "",
        )
        for key, name, path, checksum, record, *rest in connection.execute(GENOMES.select())
    ]
    return sorted(genomes, key=itemgetter(0, 1))


def previous_run(
    connection: sa.Connection, pipeline: str, name: str, results: Path, other_than: str = ""
) -> Any:
    """The latest run of this name into `results` whose key is not `other_than`, or None."""
    query = RUNS.select().where(RUNS.c.series == _series(pipeline, name, results))
    latest = query.where(RUNS.c.key != other_than).order_by(RUNS.c.id.desc()).limit(1)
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
    memberships: Iterable[Membership] = (),
) -> None:
    """Record a finished run, unless it merely repeats the previous one."""
    previous = previous_run(connection, pipeline, name, results)
    if previous is not None and previous.key == key:
        return
    inserted = connection.execute(
        RUNS.insert().values(
            pipeline=pipeline,
            name=name,
            results=os.path.abspath(results),
            series=_series(pipeline, name, results),
            key=key,
            version=__version__,
            finished=datetime.now(UTC).replace(tzinfo=None, microsecond=0),
        )
    )
    run = inserted.lastrowid
    stated = named_rows((run, "settings"), settings.items())
    insert(connection, RUN_VALUES, [*stated, *named_rows((run, "summary"), summary.items())])
    own = SAMPLE_METRICS.get(pipeline, {})
    rows, values = [], list[Row]()
    for position, (sample, metrics) in enumerate(samples):
        in_columns = {key: value for key, value in metrics.items() if key in own}
        rows.append((run, position, sample, *cells(in_columns, ALL_SAMPLE_METRICS)))
        values += named_rows((run, position), (one for one in metrics.items() if one[0] not in own))
    insert(connection, SAMPLES, rows)
    insert(connection, SAMPLE_VALUES, values)
    insert(connection, MEMBERSHIPS, [(run, *row) for row in memberships])


def memberships_of(connection: sa.Connection, run_id: int) -> list[Membership]:
    """The genomes of a dereplication run, best first."""
    query = MEMBERSHIPS.select().where(MEMBERSHIPS.c.run_id == run_id).order_by(MEMBERSHIPS.c.rank)
    return [Membership(*row[1:]) for row in connection.execute(query)]


def _series(pipeline: str, name: str, results: Path) -> str:
    return digest_of(pipeline, name, os.path.abspath(results))
