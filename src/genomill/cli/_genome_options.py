"""The options of the commands that read genomes."""

import click

sheet = click.option(
    "--sheet", metavar="FILE", help="A table with the columns name and path, or a list of paths."
)
per_sequence = click.option(
    "--per-sequence",
    is_flag=True,
    default=None,
    help="Each FASTA record is a genome, as of viruses or plasmids.",
)
min_length = click.option(
    "--min-length", type=int, metavar="BP", help="Leave out shorter genomes.  [default: 100000]"
)
max_length = click.option(
    "--max-length", type=int, metavar="BP", help="Leave out longer genomes.  [default: 15000000]"
)
skip_damaged = click.option(
    "--skip-damaged",
    is_flag=True,
    default=None,
    help="Leave out damaged files, instead of stopping.",
)
quality = click.option(
    "--quality",
    multiple=True,
    metavar="PATH",
    help="Use the tables of CheckM2, CheckM or a binner in place of genomill's estimates.",
)
proteins = click.option(
    "--proteins",
    multiple=True,
    metavar="PATH",
    help="Protein FASTA files, to measure how well each genome is annotated.",
)
ssu_identity = click.option(
    "--ssu-identity",
    type=float,
    metavar="PERCENT",
    help="A genome whose 16S genes are less alike is a likely chimera.  [default: 97.5]",
)
gtdb = click.option(
    "--gtdb",
    multiple=True,
    metavar="PATH",
    help="Take lineages from GTDB's tables, or from GTDB-Tk's results.",
)
taxdump = click.option(
    "--taxdump", metavar="PATH", help="NCBI's taxonomy, to look up a sheet's taxids."
)
