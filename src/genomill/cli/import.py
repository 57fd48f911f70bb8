# ruff: noqa: N999 (a command is named after its module)
from pathlib import Path

import click

from genomill.cli._headings import WithHeadings
from genomill.errors import counted


@click.command(
    "import", cls=WithHeadings, short_help="Pack single-read FAST5 files, or sort them by run."
)
@click.argument("paths", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="A new or empty folder.",
)
@click.option(
    "--as",
    "form",
    type=click.Choice(("packed", "copies", "links", "tar"), case_sensitive=False),
    default="packed",
    show_default=True,
    help="Multi-read files, the files themselves, or an archive for each run.",
)
@click.option(
    "--reads-per-file",
    type=click.IntRange(1),
    default=4000,
    show_default=True,
    metavar="N",
    help="The size of a packed file.",
)
@click.option("--skip-damaged", is_flag=True, help="Leave damaged files out and go on.")
@click.option(
    "-c",
    "--cores",
    type=click.IntRange(1),
    metavar="N",
    help="Use this many cores.  [default: all]",
)
def command(
    paths: tuple[str, ...],
    output: Path,
    form: str,
    reads_per_file: int,
    skip_damaged: bool,
    cores: int | None,
) -> None:
    """Sort the FAST5 files in PATHS into a folder for each run, packing single-read ones.

    Every copy is read back and compared with its original, which is left as it is.
    """
    import os

    from genomill.nanopore.signal.importing import import_files

    cores = cores or len(os.sched_getaffinity(0))
    rows = import_files(paths, output, form, reads_per_file, skip_damaged, cores)
    done = [row for row in rows if row.target]
    made = counted(
        len({row.target for row in done}), "link" if form == "links" else "verified file"
    )
    runs = counted(len({row.run for row in done}), "run")
    left_out = f"; {len(rows) - len(done):,} damaged or empty" if len(done) < len(rows) else ""
    click.echo(
        f"{counted(len({row.path for row in done}), 'file')} of {runs} became {made}{left_out}: "
        f"see {output / 'imported.tsv'}",
        err=True,
    )
