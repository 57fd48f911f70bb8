from typing import Any

import click

from genomill.cli._oneline import given, run_sections, take_common, workflow_options


@click.command("nanopore", short_help="Statistics, plots and reads of nanopore runs.")
@click.argument("paths", nargs=-1, required=True)
@click.option("--extract", multiple=True, metavar="fastq|fasta", help="Write the reads out too.")
@click.option("--min-length", type=int, help="Extract no shorter reads.")
@click.option("--max-length", type=int, help="Extract no longer reads.")
@click.option("--min-quality", type=float, help="Extract no reads of a lower mean quality.")
@click.option("--pass-quality", type=float, help="Where no file says so, reads pass from here on.")
@click.option("--flow-cell", metavar="NAME", help="flongle, minion or promethion.  [default: auto]")
@click.option("--skip-damaged", is_flag=True, default=None, help="Exclude damaged files and go on.")
@workflow_options
def command(**options: Any) -> None:
    """Analyse the runs in PATHS: FAST5, POD5, FASTQ, BAM and sequencing summaries.

    PATHS are files, folders and globs. A read that several files hold is counted once.
    """
    common = take_common(options)
    run_sections({"nanopore": given(options)}, common)
