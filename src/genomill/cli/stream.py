from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from genomill.cli import _genome_options as genome_options
from genomill.cli._headings import WithHeadings, heading
from genomill.cli._oneline import given, run_sections, take_common, workflow_options
from genomill.errors import GenomillError, counted

if TYPE_CHECKING:
    from genomill.config.stream import StreamSettings

_CONNECTION = {
    "brokers": ("HOST:PORT", "One or more, with commas.  [default: localhost:9092]"),
    "topic": ("NAME", "The repository.  [default: sequences]"),
    "client_properties": ("FILE", "librdkafka's settings, such as those of TLS and SASL."),
    "partitions": ("N", "For a new repository: how many agents can share the work.  [default: 12]"),
    "timeout_seconds": ("S", "How long to wait for silent brokers.  [default: 30]"),
}
_force = click.option("--force", is_flag=True, help="Replace files that differ.")
_replace = click.option(
    "--replace", is_flag=True, help="Replace other content that has the same name."
)


def _connected(function: Callable[..., None]) -> Callable[..., None]:
    """Add the options that name a repository, and pass them on as `settings`."""

    @wraps(function)
    def with_settings(**options: Any) -> None:
        function(_settings(given({name: options.pop(name) for name in _CONNECTION})), **options)

    decorated: Callable[..., None] = with_settings
    for name, (metavar, text) in reversed(_CONNECTION.items()):
        decorated = click.option(f"--{name.replace('_', '-')}", metavar=metavar, help=text)(
            decorated
        )
    return decorated


@click.group("stream", short_help="Keep genomes in Apache Kafka, and run agents on them.")
def command() -> None:
    """Keep genomes in a Kafka topic, and run agents on them.

    Options that name the repository default to the `stream` section of ./config.yaml.
    """


@command.command(cls=WithHeadings)
@click.argument("paths", nargs=-1)
@heading("Genomes")
@genome_options.sheet
@genome_options.min_length
@genome_options.max_length
@genome_options.skip_damaged
@_replace
@heading("Agents")
@click.option(
    "--agent",
    multiple=True,
    metavar="NAME",
    help="Then run this agent: gc, ani or FILE.py:FUNCTION.",
)
@click.option(
    "--query", multiple=True, metavar="PATH", help="The genomes that the agent ani compares with."
)
@heading("Repository")
@_connected
@workflow_options
def load(
    settings: "StreamSettings",
    agent: Sequence[str],
    query: Sequence[str],
    replace: bool,
    **options: Any,
) -> None:
    """Add the genomes in PATHS, or update them. Nothing is removed."""
    common, genomes = take_common(options), given(options)
    section = {
        "agents": list(agent),
        "queries": list(query),
        "withdraw": False,
        "replace": replace or settings.replace,
    }
    sections = {"stream": settings.model_dump() | section}
    if genomes:
        sections["genomes"] = genomes | {"checks": []}
    elif not query:
        raise click.UsageError("Name the genomes to load.")
    run_sections(sections, common)


@command.command()
@click.argument("paths", nargs=-1, required=True)
@_replace
@_connected
def submit(settings: "StreamSettings", paths: Sequence[str], replace: bool) -> None:
    """Queue FASTA files, to be loaded later.

    `genomill stream agent load` then loads them, however short or long the genomes are.
    """
    from genomill.stream.repository import instructions, ownership
    from genomill.stream.repository.access import open_repository

    files = instructions.named_files(paths)
    with open_repository(settings, create=True) as repository:
        if not (replace or settings.replace):
            standing = instructions.standing_instructions(repository)
            rivals = ownership.find_rivals(files, standing, repository.entries())
            ownership.refuse_clashes(repository.name, ownership.differing(rivals))
        orders = {name: instructions.load_instruction(file) for name, file in files.items()}
        instructions.submit(repository, orders)
    click.echo(f"Submitted {counted(len(files), 'genome')}.", err=True)


@command.command()
@click.argument("names", nargs=-1, required=True)
@_connected
def withdraw(settings: "StreamSettings", names: Sequence[str]) -> None:
    """Remove genomes from the repository."""
    from genomill.stream.running import withdraw_genomes

    withdraw_genomes(settings, names)
    click.echo(f"Withdrew {counted(len(set(names)), 'genome')}.", err=True)


@command.command(cls=WithHeadings)
@click.argument("name")
@click.option("--follow", is_flag=True, help="Keep the results current until interrupted.")
@click.option(
    "--threads",
    type=click.IntRange(1),
    metavar="N",
    default=1,
    help="Threads for load and ani.  [default: 1]",
)
@_connected
def agent(settings: "StreamSettings", name: str, follow: bool, threads: int) -> None:
    """Run an agent here: load, gc, ani or FILE.py:FUNCTION.

    It shares the work with agents of the same NAME elsewhere, and stops when they have done all
    that was waiting at its start.
    """
    import signal

    from genomill.config.stream import agent_name
    from genomill.stream.running import drain_and_check, run_agent

    name = name if ":" in name else name.lower()
    try:
        label = name if name == "load" else agent_name(name)
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it leaves its group
    if not follow:
        count = drain_and_check(settings, name, threads)
        click.echo(f"{label}: did {counted(count, 'genome')} here; the group is done.", err=True)
        return
    click.echo(f"{label}: following; stop it with Ctrl-C.", err=True)
    with suppress(KeyboardInterrupt):
        run_agent(settings, name, follow, threads)


@command.command()
@click.argument("table")
@_connected
def results(settings: "StreamSettings", table: str) -> None:
    """Print an agent's current results.

    TABLE is gc, gc_sequences, ani or the name of your function.
    """
    import sys

    from genomill.io.tsv import print_tsv
    from genomill.stream.agents.ani import AniAgent
    from genomill.stream.agents.status import observe
    from genomill.stream.repository.access import open_repository
    from genomill.stream.tables import tables_of

    if table == "load":
        raise click.UsageError("`genomill stream list` shows what has been loaded.")
    with open_repository(settings) as repository:
        worker = observe(repository, "gc" if table == "gc_sequences" else table)
        progress = worker.progress()
    queries = worker.queries if isinstance(worker, AniAgent) else {}
    print_tsv(sys.stdout, *tables_of(worker.name, progress.done, queries)[table])
    if lacking := len(progress.waiting) + len(progress.failed):
        raise GenomillError(f"the table lacks {counted(lacking, 'genome')}; run the agent")


@command.command("list")
@_connected
def list_genomes(settings: "StreamSettings") -> None:
    """List the genomes in the repository."""
    import sys

    from genomill.io.tsv import print_tsv
    from genomill.stream.repository.access import open_repository
    from genomill.stream.tables import genome_table

    with open_repository(settings) as repository:
        print_tsv(sys.stdout, *genome_table(repository.entries()))


@command.command()
@click.argument("name")
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file."
)
@_force
@_connected
def fetch(settings: "StreamSettings", name: str, output: Path | None, force: bool) -> None:
    """Print one genome as FASTA."""
    import sys

    from genomill.stream.repository.access import open_repository
    from genomill.stream.repository.export import fasta_lines, write_fasta

    with open_repository(settings) as repository:
        genome = repository.genome(name)
    if output:
        write_fasta(genome, output, force)
    else:
        sys.stdout.buffer.writelines(fasta_lines(genome))


@command.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("names", nargs=-1)
@_force
@_connected
def export(settings: "StreamSettings", folder: Path, names: Sequence[str], force: bool) -> None:
    """Write genomes as FASTA files.

    All of them, or those with these NAMES, go into FOLDER as NAME.fna.
    """
    from genomill.stream.repository.access import open_repository
    from genomill.stream.repository.export import export_genomes

    with open_repository(settings) as repository:
        entries = repository.find(names) if names else repository.entries()
        count = export_genomes(repository, entries, folder, force)
    click.echo(f"Wrote {counted(count, 'genome')} into {folder}", err=True)


@command.command()
@click.option("--check", is_flag=True, help="Exit with status 1 unless all are up to date.")
@_connected
def status(settings: "StreamSettings", check: bool) -> None:
    """Show the topics, and whether results are up to date."""
    from genomill.stream.agents.status import describe
    from genomill.stream.repository.access import open_repository

    with open_repository(settings) as repository:
        lines, settled = describe(repository)
    click.echo("\n".join(lines))
    if check and not settled:
        raise SystemExit(1)


def _settings(options: dict[str, Any]) -> "StreamSettings":
    from genomill.config.loading import load_settings, validate_settings
    from genomill.extras import require_extra
    from genomill.workflow import CONFIG_FILE

    require_extra("stream", "confluent_kafka")
    configured = load_settings([CONFIG_FILE]) if CONFIG_FILE.exists() else None
    values = {}
    if configured and configured.stream:
        values = configured.stream.model_dump(exclude_unset=True)
        if not configured.stream.topic and configured.genomes:
            values["topic"] = configured.genomes.topic
    settings = validate_settings({"stream": values | options}, "the command line").stream
    assert settings is not None
    return settings
