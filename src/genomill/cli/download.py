from typing import Any

import click

from genomill.cli._oneline import given, run_sections, take_common, workflow_options


@click.command("download", short_help="Download genomes from NCBI.")
@click.argument("taxa", nargs=-1)
@click.option("-a", "--accessions", multiple=True, metavar="LIST", help="One, or a file of them.")
@click.option("--source", multiple=True, metavar="NAME", help="refseq (the default) or genbank.")
@click.option("--level", "levels", multiple=True, help="complete, chromosome, scaffold or contig.")
@click.option("--proteins/--no-proteins", default=None, help="Proteomes too.  [default: yes]")
@click.option("--url", metavar="URL", help="A mirror of NCBI.")
@click.option("--connections", type=int, help="Downloads at once.  [default: 3]")
@click.option("--taxdump", metavar="PATH", help="Use this taxonomy, and download none.")
@workflow_options
def command(taxdump: str | None, **options: Any) -> None:
    """Download the genomes of TAXA (names or taxids) into the store, and list them."""
    common = take_common(options)
    run_sections({"genomes": {"ncbi": given(options), "taxdump": taxdump, "checks": []}}, common)
