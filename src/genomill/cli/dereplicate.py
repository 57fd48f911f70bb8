from typing import Any

import click

from genomill.cli import _genome_options as genome_options
from genomill.cli._earlier import with_earlier_checks
from genomill.cli._headings import heading
from genomill.cli._inputs import TakesExpandedGlobs
from genomill.cli._oneline import given, run_sections, take_common, workflow_options

_GENOME_OPTIONS = (
    "paths", "sheet", "proteins", "quality", "gtdb", "taxdump", "checks", "ssu_identity",
    "min_length", "max_length", "skip_damaged", "per_sequence", "references",
)  # fmt: skip
_NCBI_OPTIONS = {"taxa": "ncbi", "source": "ncbi_source", "url": "ncbi_url"}


@click.command(
    "dereplicate",
    cls=TakesExpandedGlobs,
    short_help="Keep the best genome of each species or strain.",
)
@click.argument("paths", nargs=-1)
@heading("Genomes")
@genome_options.sheet
@genome_options.per_sequence
@click.option(
    "--references",
    multiple=True,
    metavar="PATH",
    help="Known genomes, or an earlier run's results, which all stay representatives.",
)
@click.option(
    "--ncbi", multiple=True, metavar="TAXON", help="Download this taxon's genomes from NCBI."
)
@click.option("--ncbi-source", metavar="NAME", help="refseq or genbank.  [default: refseq]")
@click.option("--ncbi-url", metavar="URL", help="Download from this mirror of NCBI.")
@genome_options.skip_damaged
@heading("Which genomes merge")
@click.option(
    "--preset",
    metavar="NAME",
    help="species (above 95% ANI; the default), strain (99.5%), broad (across phyla), "
    "miuvig (viruses) or tqmd.",
)
@click.option("--ani", type=float, metavar="PERCENT", help="Merge genomes above this ANI.")
@click.option(
    "-t",
    "--threshold",
    type=float,
    metavar="DISTANCE",
    help="The same as a distance: 0.05 is 95% ANI.",
)
@click.option(
    "-r",
    "--representatives",
    type=int,
    metavar="N",
    help="Merge until at most this many genomes are left.",
)
@click.option(
    "--min-shared",
    type=float,
    metavar="FRACTION",
    help="How much of the smaller genome must align.  [default: 0.5; for miuvig 0.85]",
)
@heading("Quality")
@genome_options.quality
@click.option(
    "--min-completeness", type=float, metavar="PERCENT", help="Leave out less complete genomes."
)
@click.option(
    "--max-contamination",
    type=float,
    metavar="PERCENT",
    help="Leave out more contaminated genomes.",
)
@click.option(
    "--require-rrna",
    is_flag=True,
    default=None,
    help="Leave out genomes without a full-length 16S gene.",
)
@click.option(
    "--exclude-chimeras",
    is_flag=True,
    default=None,
    help="Leave out genomes whose 16S genes are unlike each other.",
)
@genome_options.ssu_identity
@click.option(
    "--checks",
    multiple=True,
    metavar="NAMES",
    help="rrna (16S genes), markers (completeness and contamination), mimag (23S, 5S and tRNA "
    "genes).  [default: rrna,markers]",
)
@click.option("--no-checks", is_flag=True, help="Skip the checks, to save time.")
@heading("Other filters")
@genome_options.min_length
@genome_options.max_length
@click.option(
    "--include",
    multiple=True,
    metavar="LIST",
    help="Use only these genomes: a name, or a file of names.",
)
@click.option("--exclude", multiple=True, metavar="LIST", help="Leave these genomes out.")
@heading("Taxonomy")
@genome_options.gtdb
@genome_options.taxdump
@click.option(
    "--taxon", "taxa", multiple=True, metavar="NAME", help="Use only the genomes of this taxon."
)
@click.option(
    "--exclude-taxon", "exclude_taxa", multiple=True, metavar="NAME", help="Leave this taxon out."
)
@heading("Which genome represents a cluster")
@click.option(
    "--priority",
    multiple=True,
    metavar="LIST",
    help="Prefer these genomes: a name, or a file of names.",
)
@click.option(
    "--ranking",
    metavar="FORMULA",
    help="The score: default, drep, tqmd, or such as 'completeness - 5*contamination'.",
)
@genome_options.proteins
@heading("Results")
@click.option(
    "--name",
    default="main",
    show_default=True,
    metavar="NAME",
    help="Write to results/dereplicate/NAME.",
)
@click.option(
    "--export",
    metavar="link|copy|fasta",
    help="Put the representatives into a folder, or into one FASTA file.",
)
@click.option("--tree", is_flag=True, default=None, help="Infer a tree of the representatives.")
@heading("Method (the preset sets these; see docs/reference/dereplicate.md)")
@click.option("--distance", metavar="NAME", help="ani, mash, jaccard, igf, markers or sequence.")
@click.option(
    "--align",
    metavar="WHICH",
    help="Which pairs to align for their ANI: near (the threshold), all or never.",
)
@click.option(
    "-k", "--k", type=int, metavar="N", help="The length of the k-mers that are compared."
)
@click.option(
    "--canonical/--no-canonical",
    default=None,
    help="Count a k-mer and its reverse complement as one.",
)
@click.option(
    "--mode",
    metavar="NAME",
    help="A genome must be near a cluster's representative (strict), or any member (loose).",
)
@click.option(
    "--pack-size", type=int, metavar="N", help="Compare packs of this many genomes all against all."
)
@click.option(
    "--closing/--no-closing",
    default=None,
    help="Also compare between packs, so that no two representatives are alike.",
)
@click.option(
    "--packing",
    metavar="NAME",
    help="With --no-closing, how to fill the packs: taxonomic, random or similarity.",
)
@click.option("--seed", type=int, metavar="N", help="The seed for random packing.")
@click.option(
    "--split-by",
    metavar="RANK",
    help="First cluster each taxon of this rank, such as phylum, by itself.",
)
@click.option(
    "--split-threshold", type=float, metavar="DISTANCE", help="The threshold within those taxa."
)
@workflow_options
def command(name: str, no_checks: bool, **options: Any) -> None:
    """Group similar genomes into clusters, and keep the best of each as its representative.

    PATHS are FASTA files, one for each genome, or folders of them. By default one genome is kept
    for each species: those above 95% average nucleotide identity (ANI) are merged.
    """
    common, run = take_common(options), given(options)
    genomes = {key: run.pop(key) for key in _GENOME_OPTIONS if key in run}
    ncbi = {key: run.pop(option) for key, option in _NCBI_OPTIONS.items() if option in run}
    if not (genomes.keys() & {"paths", "sheet", "references"} or "taxa" in ncbi):
        raise click.UsageError("Name the genomes: PATHS, --sheet or --ncbi.")
    if no_checks and "checks" in genomes:
        raise click.UsageError("Give --checks or --no-checks, not both.")
    genomes |= {"ncbi": ncbi} if ncbi else {}
    if no_checks or "checks" in genomes:
        genomes["checks"] = " ".join(genomes.get("checks", ())).replace(",", " ").split()
    elif not genomes.get("per_sequence"):  # there, checks would change the ranking
        genomes = with_earlier_checks(genomes, common)
    run_sections({"genomes": genomes, "dereplicate": {name: run}}, common)
