from typing import Any

import click

from genomill.cli._headings import WithHeadings, heading
from genomill.cli._oneline import given, run_sections, take_common, workflow_options


@click.command(
    "nanopore", cls=WithHeadings, short_help="Report on nanopore runs, and extract their reads."
)
@click.argument("paths", nargs=-1, required=True)
@heading("Input")
@click.option(
    "--sample-sheet",
    metavar="FILE",
    help="A table that gives each barcode a sample's name (alias).",
)
@click.option("--reference", metavar="FASTA", help="The reference that CRAM files were aligned to.")
@click.option(
    "--pass-quality",
    type=float,
    metavar="Q",
    help="If no file says which reads passed, those of at least this quality did.",
)
@click.option(
    "--flow-cell",
    metavar="NAME",
    help="The layout of the channel map: flongle, minion or promethion.  [default: auto]",
)
@click.option(
    "--skip-damaged",
    is_flag=True,
    default=None,
    help="Leave out damaged files, instead of stopping.",
)
@click.option(
    "--keep-first",
    is_flag=True,
    default=None,
    help="Of two basecalls of a read in one file, count the first, instead of stopping.",
)
@heading("Extracting reads (the statistics always cover every read)")
@click.option(
    "--extract",
    multiple=True,
    metavar="FORMAT",
    help="Write the reads as fastq, fastq.gz, fasta, fasta.gz or bam.",
)
@click.option("--split", metavar="barcode", help="Write each barcode into a folder of its own.")
@click.option("--only-pass", is_flag=True, default=None, help="Leave out failed reads.")
@click.option("--min-length", type=int, metavar="BP", help="Leave out shorter reads.")
@click.option("--max-length", type=int, metavar="BP", help="Leave out longer reads.")
@click.option(
    "--min-quality", type=float, metavar="Q", help="Leave out reads of a lower mean quality."
)
@click.option(
    "--head-crop", type=int, metavar="BP", help="Cut this many bases off each read's start."
)
@click.option(
    "--tail-crop", type=int, metavar="BP", help="Cut this many bases off each read's end."
)
@workflow_options
def command(**options: Any) -> None:
    """Report the yield, read lengths and quality of nanopore runs.

    PATHS are FASTQ, BAM, SAM, CRAM, POD5 and FAST5 files and sequencing summaries, or folders of
    them. A read that several files hold is counted once.
    """
    common = take_common(options)
    run_sections({"nanopore": given(options)}, common)
