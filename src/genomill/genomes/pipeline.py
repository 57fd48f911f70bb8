"""The `genomes` task: prepare the collection and write results/genomes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from genomill.catalog.records import record_genomes
from genomill.config.genomes import GenomeSettings
from genomill.errors import SettingsError, counted
from genomill.genomes.collection import Collection, Excluded, GenomeFile
from genomill.genomes.listing import Listing, list_sources, name_genomes
from genomill.genomes.metrics import ASSEMBLY_METRICS
from genomill.genomes.products import products_for
from genomill.io.tsv import write_tsv
from genomill.steps.context import Context
from genomill.steps.jobs import Steps
from genomill.steps.tasks import Outcome, Task

TASK = "genomes"
_TOPIC_TASK = "stream/fetch"


def tasks(context: Context) -> list[Task]:
    settings = context.settings.genomes
    assert settings is not None
    if settings.topic and context.settings.stream is None:
        raise SettingsError("`genomes.topic` needs a `stream` section that names the brokers")
    listing = list_sources(settings, context)
    steps = partial(_steps, listing, settings, context)
    needs = [_TOPIC_TASK] if settings.topic else []
    return [Task(TASK, steps, settings.model_dump(mode="json"), listing, needs)]


def _steps(
    listing: Listing,
    settings: GenomeSettings,
    context: Context,
    _key: str,
    *fetched: Sequence[GenomeFile],
) -> Steps[Outcome]:
    from genomill.genomes.preparation import prepare

    listed = name_genomes(listing, [genome for some in fetched for genome in some], settings)
    collection = yield from prepare(listed, products_for(context.settings), settings, context)
    collection = replace(collection, excluded=sorted([*collection.excluded, *listing.gone]))
    _record(collection, context)
    folder = context.settings.results / TASK
    rows = (
        (genome.name, genome.path, *map(genome.metrics.get, ASSEMBLY_METRICS), genome.checksum)
        for genome in collection.genomes
    )
    files = [
        write_tsv(folder / "metrics.tsv", ("genome", "path", *ASSEMBLY_METRICS, "checksum"), rows),
        write_tsv(folder / "excluded.tsv", Excluded._fields, collection.excluded),
    ]
    return Outcome(files, _summary(collection, str(files[1])), value=collection)


def _record(collection: Collection, context: Context) -> None:
    columns = ("name", "path", "checksum", "metrics", "annotations")
    with context.catalog.transaction() as connection:
        rows = ({name: getattr(genome, name) for name in columns} for genome in collection.genomes)
        record_genomes(connection, rows)


def _summary(collection: Collection, excluded_table: str) -> list[str]:
    lines = [f"{counted(len(collection.genomes), 'genome')} prepared."]
    if copies := len(collection.genomes) - len({genome.checksum for genome in collection.genomes}):
        lines.append(f"{copies:,} of them repeat another's sequence exactly.")
    if collection.excluded:
        lines.append(f"{len(collection.excluded):,} excluded: see {excluded_table}")
    return lines
