"""Prepared genomes, as columns: a million then need no million objects, and load in a moment."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, overload
from urllib.parse import quote

import numpy as np

from genomill.compute.arrays import Array
from genomill.genomes.metrics import Metrics, metric_values
from genomill.genomes.taxonomy.lineage import UNCLASSIFIED, Lineage, lineage_text
from genomill.steps.arrays import Packed

_IN_IDENTIFIERS = "/+=#@"
_ROWS_AT_A_TIME = 1000


@dataclass(frozen=True, slots=True)
class Genome:
    """One row of `Genomes`. Making it takes some microseconds, so loops over all take columns."""

    name: str
    path: str
    checksum: str  # of the sequence alone: not of names, letter case, line ends or compression
    metrics: Metrics
    annotations: dict[str, str] = field(default_factory=dict)
    lineage: Lineage = UNCLASSIFIED
    record: str = ""  # its id, if it is one record of its file
    is_reference: bool = False  # then it stays a representative
    labels: dict[str, str] = field(default_factory=dict)  # what it has of LABELS

    @property
    def phylum(self) -> str:
        return self.lineage[1]

    @property
    def identifier(self) -> str:
        """Its name for FASTA, where a blank would end it."""
        return quote(self.name, safe=_IN_IDENTIFIERS)


@dataclass(frozen=True, eq=False)
class Genomes(Sequence[Genome]):
    """The fields of `Genome`, each for all genomes. A missing number is NaN."""

    names: list[str]
    paths: list[str]
    checksums: list[str]
    records: list[str]
    is_reference: Packed
    metrics: dict[str, Packed]
    sheet_values: dict[str, Packed] = field(default_factory=dict)  # annotations that are numbers
    # These are by name, since often no genome has any. They may cover further genomes.
    annotations: dict[str, dict[str, str]] = field(default_factory=dict)
    lineages: dict[str, Lineage] = field(default_factory=dict)
    # A genome's own and all above it, if its lineage is a taxdump's.
    taxids: dict[str, frozenset[int]] = field(default_factory=dict)
    labels: dict[str, dict[str, str]] = field(default_factory=dict)  # by label, and then by name

    @classmethod
    def of(cls, genomes: Sequence[Genome]) -> Self:
        labels = {label for one in genomes for label in one.labels}
        return cls(
            [one.name for one in genomes],
            [one.path for one in genomes],
            [one.checksum for one in genomes],
            [one.record for one in genomes],
            np.array([one.is_reference for one in genomes], bool),
            as_columns([one.metrics for one in genomes]),
            annotations={one.name: one.annotations for one in genomes if one.annotations},
            lineages={one.name: one.lineage for one in genomes if any(one.lineage)},
            labels={
                label: {one.name: one.labels[label] for one in genomes if label in one.labels}
                for label in labels
            },
        )

    def __len__(self) -> int:
        return len(self.names)

    @overload
    def __getitem__(self, place: int) -> Genome: ...

    @overload
    def __getitem__(self, place: slice) -> Self: ...

    def __getitem__(self, place: int | slice) -> Genome | Self:
        if isinstance(place, slice):
            return self.take(np.arange(*place.indices(len(self))))
        return next(self.take(np.array([place]))._rows())

    def __iter__(self) -> Iterator[Genome]:
        for start in range(0, len(self), _ROWS_AT_A_TIME):
            yield from self[start : start + _ROWS_AT_A_TIME]._rows()

    def take(self, which: Array) -> Self:
        """Those at these places, or those that a mask chooses."""
        rows = np.flatnonzero(which) if which.dtype == bool else which
        places = rows.tolist()
        return replace(
            self,
            names=[self.names[place] for place in places],
            paths=[self.paths[place] for place in places],
            checksums=[self.checksums[place] for place in places],
            records=[self.records[place] for place in places],
            is_reference=self.is_reference[rows],
            metrics={name: values[rows] for name, values in self.metrics.items()},
            sheet_values={name: values[rows] for name, values in self.sheet_values.items()},
        )

    def metric(self, name: str) -> Array:
        return self.metrics[name] if name in self.metrics else np.full(len(self), np.nan)

    def label(self, name: str) -> list[str | None]:
        return list(map(self.labels.get(name, {}).get, self.names))

    def column(self, by_name: Mapping[str, float]) -> Array:
        """These values in the genomes' order."""
        return np.array([by_name.get(name, np.nan) for name in self.names], float)

    def lineage_of_each(self) -> list[Lineage]:
        return [self.lineages.get(name, UNCLASSIFIED) for name in self.names]

    def lineage_texts(self) -> list[str | None]:
        return list(map(lineage_text, self.lineage_of_each()))

    def _rows(self) -> Iterator[Genome]:
        values = [metric_values(name, column) for name, column in self.metrics.items()]
        texts = self.names, self.paths, self.checksums, self.records
        for name, path, checksum, record, is_reference, *own in zip(
            *texts, self.is_reference.tolist(), *values, strict=True
        ):
            labels = {label: known[name] for label, known in self.labels.items() if name in known}
            described = self.annotations.get(name, {}), self.lineages.get(name, UNCLASSIFIED)
            metrics = dict(zip(self.metrics, own, strict=True))
            yield Genome(name, path, checksum, metrics, *described, record, is_reference, labels)


def as_columns(rows: Iterable[Mapping[str, Any]]) -> dict[str, Array]:
    """The metrics of each genome, as an array for each metric."""
    rows = list(rows)
    names = dict.fromkeys(name for own in dict.fromkeys(map(tuple, rows)) for name in own)
    return {name: np.array([row.get(name) for row in rows], float) for name in names}


def first_known(*columns: Array) -> Array:
    """For each genome, the first of these that is not NaN."""
    values, *others = columns
    for other in others:
        values = np.where(np.isnan(values), other, values)
    return values
