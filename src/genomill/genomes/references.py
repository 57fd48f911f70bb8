"""The genomes that `references` names: files, or the representatives of an earlier run."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from genomill.errors import GenomillError, SettingsError, some_of
from genomill.genomes.collection import GenomeFile
from genomill.io.discovery import (
    FASTA_SUFFIXES,
    InputFile,
    distinct_names,
    find_genome_files,
    without_suffixes,
)
from genomill.io.tables import UserTable, is_missing, read_table, read_text

_TABLE = "representatives.tsv"
# From a run's own folder, or from one above it up to its project.
_TABLE_PLACES = (_TABLE, f"dereplicate/*/{_TABLE}", f"results/dereplicate/*/{_TABLE}")


def list_references(
    paths: Sequence[str], skip: Iterable[Path]
) -> tuple[list[GenomeFile], list[InputFile]]:
    """Each once, under a name of its own; and the tables that list them."""
    tables = {path: _table_of_run(Path(path).expanduser()) for path in paths}
    genomes = [genome for table in tables.values() if table for genome in _representatives(table)]
    genomes += [
        GenomeFile(
            without_suffixes(os.path.basename(file.path), FASTA_SUFFIXES),
            file,
            {},
            is_reference=True,
        )
        for file in find_genome_files([path for path in paths if not tables[path]], skip)
    ]
    genomes = list({os.path.abspath(one.file.path): one for one in reversed(genomes)}.values())
    names = distinct_names([one.file.path for one in genomes], [one.name for one in genomes])
    return [
        genome if name == genome.name else genome._replace(name=name)
        for genome, name in zip(genomes, names, strict=True)
    ], [InputFile.at(str(table)) for table in tables.values() if table]


def _table_of_run(path: Path) -> Path | None:
    if path.name == _TABLE and path.is_file():
        return path
    for pattern in _TABLE_PLACES if path.is_dir() else ():
        if len(found := sorted(path.glob(pattern))) > 1:
            runs = some_of([str(table.parent) for table in found])
            raise SettingsError(f"{path}: holds several runs; name one of {runs}")
        if found:
            return found[0]
    return None


def _representatives(path: Path) -> list[GenomeFile]:
    """With the lineage, cluster and quality that the run gave them."""
    table = read_table(path, [["genome"], ["path"]])
    rows: dict[str, dict[str, str]] = {name: {} for name in _names(table)}
    _fill(rows, table, ("path", "lineage", "cluster"))
    if len({row.get("path") for row in rows.values()}) < len(rows):
        raise GenomillError(
            f"{path}: these are records of one file; name that run's exported "
            "representatives.fna.gz instead"
        )
    if (clusters := path.with_name("clusters.tsv")).is_file():
        _fill(rows, read_table(clusters, [["genome"]]), ("completeness", "contamination"))
    listed = path.with_suffix(".txt")
    absolute = read_text(listed).splitlines() if listed.is_file() else []
    if len(absolute) != len(rows):
        absolute = [""] * len(rows)
    return [
        GenomeFile(name, _file_of(name, file, row.pop("path", ""), path), row, None, {}, True)
        for (name, row), file in zip(rows.items(), absolute, strict=True)
    ]


def _file_of(name: str, absolute: str, stated: str, table: Path) -> InputFile:
    with suppress(GenomillError):
        return InputFile.at(absolute)
    # A relative path starts at that run's project, which may have moved with its results.
    guesses = [absolute, *(str(folder / stated) for folder in Path(os.path.abspath(table)).parents)]
    for file in filter(os.path.isfile, guesses):
        return InputFile.at(file)
    raise GenomillError(
        f"{table}: the file of {name}, {stated}, is gone; name a folder with the "
        "representatives instead, such as that run's export"
    )


def _names(table: UserTable) -> list[str]:
    return table.texts(table.find("genome") or 0)


def _fill(rows: dict[str, dict[str, str]], table: UserTable, columns: Sequence[str]) -> None:
    """Give the rows of these genomes what the table has in these columns."""
    names = _names(table)
    for column in columns:
        if (place := table.find(column)) is not None:
            for name, cell in zip(names, table.texts(place), strict=True):
                if name in rows and not is_missing(cell):
                    rows[name][column] = cell
