from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

_output = click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file."
)


@click.group("catalog", short_help="List the genomes, samples and runs recorded so far.")
def command() -> None:
    """Print tables from the catalogue of ./config.yaml, $GENOMILL_DATABASE or ./catalog.sqlite."""


@command.command()
@_output
def genomes(output: Path | None) -> None:
    """Every genome recorded so far."""
    _show(output, lambda exports, connection: exports.genomes(connection))


@command.command()
@_output
def metrics(output: Path | None) -> None:
    """The metrics of every genome."""
    _show(output, lambda exports, connection: exports.metrics(connection))


@command.command()
@_output
def runs(output: Path | None) -> None:
    """Past runs, oldest first."""
    _show(output, lambda exports, connection: exports.runs(connection))


@command.command()
@click.argument("run", required=False)
@_output
def clusters(run: str | None, output: Path | None) -> None:
    """The clusters of a dereplication. RUN is its name or number; by default the latest."""
    _show(output, lambda exports, connection: exports.clusters(connection, run))


@command.command()
@click.argument("run", type=int, required=False)
@_output
def samples(run: int | None, output: Path | None) -> None:
    """Samples and their metrics. RUN is a run's number; by default each pipeline's latest."""
    _show(output, lambda exports, connection: exports.samples(connection, run))


def _show(output: Path | None, table: Callable[[Any, Any], tuple[list[str], list[Any]]]) -> None:
    import sys

    from genomill.catalog import exports
    from genomill.catalog.database import Catalog
    from genomill.config.loading import load_settings
    from genomill.errors import GenomillError
    from genomill.io.tsv import print_tsv, write_tsv
    from genomill.workflow import CONFIG_FILE

    settings = load_settings([CONFIG_FILE] * CONFIG_FILE.exists())
    catalog = Catalog(settings.database, settings.home)
    if catalog.is_absent:  # the folder may have become read-only since its last run
        catalog = Catalog(settings.database)
    if catalog.is_absent:
        raise GenomillError(f"{catalog}: no catalogue here yet; it is made by the first run")
    with catalog.transaction() as connection:
        header, rows = table(exports, connection)
    if output:
        write_tsv(output, header, rows)
    else:
        print_tsv(sys.stdout, header, rows)
