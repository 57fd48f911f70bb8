from typing import Any

import click

from genomill.cli import _genome_options as genome_options
from genomill.cli._headings import heading
from genomill.cli._inputs import TakesExpandedGlobs
from genomill.cli._oneline import given, run_sections, take_common, workflow_options


@click.command(
    "check",
    cls=TakesExpandedGlobs,
    short_help="Estimate the completeness and contamination of genomes.",
)
@click.argument("paths", nargs=-1)
@heading("Genomes")
@genome_options.sheet
@genome_options.min_length
@genome_options.max_length
@genome_options.skip_damaged
@heading("Quality")
@genome_options.quality
@genome_options.proteins
@genome_options.ssu_identity
@heading("Taxonomy")
@genome_options.gtdb
@genome_options.taxdump
@workflow_options
def command(**options: Any) -> None:
    """Estimate each genome's completeness and contamination, and find its RNA genes.

    PATHS are FASTA files, one for each bacterial or archaeal genome, or folders of them.
    """
    common, genomes = take_common(options), given(options)
    if not genomes.keys() & {"paths", "sheet"}:
        raise click.UsageError("Name the genomes: PATHS or --sheet.")
    section = genomes | {"checks": ["rrna", "markers", "mimag"], "report": True}
    run_sections({"genomes": section}, common)
