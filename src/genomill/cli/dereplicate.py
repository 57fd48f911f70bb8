from typing import Any

import click

from genomill.cli._oneline import given, run_sections, take_common, workflow_options

_GENOME_OPTIONS = ("paths", "sheet", "checks", "min_length", "max_length", "skip_damaged")


@click.command("dereplicate", short_help="Choose representative genomes.")
@click.argument("paths", nargs=-1)
@click.option("--sheet", metavar="FILE", help="A table of names and paths.")
@click.option("--preset", metavar="NAME", help="species (the default), strain or tqmd.")
@click.option("--distance", metavar="NAME", help="ani, mash, jaccard or igf.")
@click.option("-t", "--threshold", type=float, help="Closer genomes merge: 0.05 is 95% ANI.")
@click.option("-r", "--representatives", type=int, help="Find a threshold that leaves this many.")
@click.option("--min-shared", type=float, help="For ani: the least share of the smaller genome.")
@click.option("--align", metavar="WHICH", help="For ani: near (the threshold), all or never.")
@click.option("-k", "--k", type=int, help="The k-mer length.")
@click.option("--canonical/--no-canonical", default=None, help="Treat both strands alike.")
@click.option("--mode", metavar="NAME", help="strict or loose.")
@click.option("--closing/--no-closing", default=None, help="Make the result independent of packs.")
@click.option("--pack-size", type=int, help="Genomes compared all against all in a job.")
@click.option("--packing", metavar="NAME", help="random or similarity.")
@click.option("--seed", type=int, help="For random packing.")
@click.option("--ranking", metavar="NAME", help="default or tqmd.")
@click.option("--include", multiple=True, metavar="LIST", help="Use only these: a file or a name.")
@click.option("--exclude", multiple=True, metavar="LIST", help="Leave these out.")
@click.option("--priority", multiple=True, metavar="LIST", help="Prefer these as representatives.")
@click.option("--export", metavar="link|copy", help="Put the representatives into a folder.")
@click.option("--min-length", type=int, help="Exclude shorter genomes.  [default: 100000]")
@click.option("--max-length", type=int, help="Exclude longer genomes.  [default: 15000000]")
@click.option("--skip-damaged", is_flag=True, default=None, help="Exclude damaged files and go on.")
@click.option("--name", default="main", show_default=True, help="The run's name in the results.")
@workflow_options
def command(name: str, **options: Any) -> None:
    """Choose representatives among the genomes in PATHS: files, folders and globs."""
    common, run = take_common(options), given(options)
    genomes = {key: run.pop(key) for key in _GENOME_OPTIONS if key in run}
    if not genomes.keys() & {"paths", "sheet"}:
        raise click.UsageError("Name the genomes: PATHS or --sheet.")
    run_sections({"genomes": genomes, "dereplicate": {name: run}}, common)
