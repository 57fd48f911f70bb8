from typing import Any

import click

from genomill.cli import _genome_options as genome_options
from genomill.cli._earlier import with_earlier_checks
from genomill.cli._headings import heading
from genomill.cli._inputs import TakesExpandedGlobs
from genomill.cli._oneline import given, run_sections, take_common, workflow_options


@click.command(
    "ani", cls=TakesExpandedGlobs, short_help="Measure the average nucleotide identity of genomes."
)
@click.argument("paths", nargs=-1)
@heading("Genomes")
@genome_options.sheet
@genome_options.per_sequence
@genome_options.min_length
@genome_options.max_length
@genome_options.skip_damaged
@heading("Which pairs")
@click.option(
    "--references",
    multiple=True,
    metavar="PATH",
    help="Compare PATHS only with these genomes, or with an earlier run's representatives.",
)
@click.option(
    "--min-ani", type=float, metavar="PERCENT", help="Leave out more distant pairs.  [default: 80]"
)
@click.option(
    "--align",
    type=click.Choice(["all", "never"]),
    help="With `never`, pairs get quick estimates in place of alignments.  [default: all]",
)
@click.option("--all-pairs", is_flag=True, help="Write the tables and report even for two files.")
@heading("Taxonomy")
@genome_options.gtdb
@genome_options.taxdump
@workflow_options
def command(all_pairs: bool, **options: Any) -> None:
    """Measure the average nucleotide identity (OrthoANI) of the genomes in PATHS.

    For two FASTA files, it is printed. For a folder or more files, all pairs go to results/ani.
    """
    import glob
    import os

    ani = given({key: options.pop(key) for key in ("min_ani", "align")})
    common, genomes = take_common(options), given(options)
    paths = genomes.get("paths", ())
    files = [p for p in paths if os.path.isfile(p) or not (os.path.isdir(p) or glob.has_magic(p))]
    has_many = "sheet" in genomes or (paths and {"per_sequence", "references"} & genomes.keys())
    if len(paths) == len(files) == 2 and not all_pairs and not has_many:
        if common["results"] or common["profile"] or common["dry_run"] or ani:
            raise click.UsageError(
                "One pair is aligned here and printed. "
                "Add --all-pairs to use --min-ani, --align, --results, --profile or --dry-run."
            )
        _print_pair(files[0], files[1], common["cores"] or 2, genomes.get("max_length", 0))
    elif len(paths) > len(files) or len(files) >= 2 or has_many:
        genomes = with_earlier_checks(genomes | {"checks": []}, common)
        run_sections({"genomes": genomes, "ani": ani}, common)
    else:
        raise click.UsageError("Name two genome files, or a folder of genomes.")


def _print_pair(a: str, b: str, threads: int, max_length: int) -> None:
    import os
    import sys

    from genomill.ani.orthoani import ani_of_files
    from genomill.ani.result import COLUMNS, as_row
    from genomill.io.discovery import FASTA_SUFFIXES, distinct_names, without_suffixes
    from genomill.io.tsv import print_tsv

    names = [without_suffixes(os.path.basename(path), FASTA_SUFFIXES) for path in (a, b)]
    if os.path.abspath(a) != os.path.abspath(b):
        names = distinct_names([a, b], names)
    pair = ani_of_files(a, b, threads, max_length)
    print_tsv(sys.stdout, COLUMNS, [as_row(names[0], names[1], pair)])
