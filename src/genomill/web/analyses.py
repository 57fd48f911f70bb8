"""Which settings the form offers. It takes no others, so list none that can run a command."""

from dataclasses import dataclass, field
from typing import Any

from genomill.config.stream import BUILT_IN_AGENTS

TRAITS = "variants.association"  # its names are typed into the form, and share their settings
# A user's own agent is a Python file.
CHOICES = {"stream.agents": BUILT_IN_AGENTS}


@dataclass(frozen=True)
class Analysis:
    """Settings are named by their places in config.yaml."""

    title: str
    purpose: str
    takes: str
    inputs: list[str]  # this and `more_inputs` name files
    common: list[str]
    more_inputs: list[str] = field(default_factory=list)
    more: list[str] = field(default_factory=list)
    fixed: dict[str, Any] = field(default_factory=dict)


def _of(section: str, keys: str) -> list[str]:
    return [f"{section}.{key}" for key in keys.split()]


_GENOMES = _of("genomes", "paths sheet")
_FASTA = "Genomes in FASTA files, one in each. Give the files, or a sheet that lists them."
_GENOME_LIMITS = _of("genomes", "min_length max_length skip_damaged")
_RUN, _TRAIT = "dereplicate.main", f"{TRAITS}.NAME"

ANALYSES = {
    "dereplicate": Analysis(
        "Dereplicate genomes",
        "Group similar genomes, and choose the best of each group.",
        _FASTA,
        inputs=_GENOMES,
        common=_of(_RUN, "preset ani min_completeness max_contamination tree export"),
        more_inputs=_of("genomes", "references quality gtdb") + _of(_RUN, "exclude priority"),
        more=_of(_RUN, "representatives min_shared ranking taxa require_rrna")
        + _of("genomes", "per_sequence checks")
        + _GENOME_LIMITS,
        fixed={_RUN: {}},
    ),
    "check": Analysis(
        "Check genomes",
        "Estimate completeness and contamination, and find RNA genes.",
        _FASTA,
        inputs=_GENOMES,
        common=[],
        more_inputs=_of("genomes", "quality proteins"),
        more=["genomes.ssu_identity", *_GENOME_LIMITS],
        fixed={"genomes.checks": ["rrna", "markers", "mimag"], "genomes.report": True},
    ),
    "ani": Analysis(
        "Measure ANI",
        "Find the average nucleotide identity of every pair of genomes.",
        _FASTA,
        inputs=_GENOMES,
        common=_of("ani", "min_ani align"),
        more_inputs=["genomes.references"],
        more=["genomes.per_sequence", *_GENOME_LIMITS],
        fixed={"genomes.checks": [], "ani": {}},
    ),
    "compare": Analysis(
        "Compare metagenomes",
        "Find how alike samples of reads are, and test what sets them apart.",
        "Reads or contigs in FASTQ or FASTA files. Give the files, or a sheet that lists them.",
        inputs=_of("metagenomes", "paths sheet metadata"),
        common=_of("metagenomes", "distances weightings depth"),
        more=_of("metagenomes", "k min_count model strata"),
    ),
    "nanopore": Analysis(
        "Analyse nanopore runs",
        "See the yield, length and quality of reads, and extract them by barcode.",
        "A run's folder, or its FASTQ, BAM, POD5 or FAST5 files or its sequencing summary.",
        inputs=_of("nanopore", "paths sample_sheet"),
        common=_of("nanopore", "extract split only_pass"),
        more_inputs=["nanopore.reference"],
        more=_of(
            "nanopore",
            "min_length max_length min_quality head_crop tail_crop skip_damaged keep_first",
        ),
    ),
    "variants": Analysis(
        "Analyse a cohort's variants",
        "Check quality, find ancestry and relatives, and test traits for association.",
        "VCF, BCF, .bed, .pgen or .bgen files. Traits to test are columns of the annotations.",
        inputs=_of("variants", "paths annotations"),
        # The filters are SQL, which runs where it can reach no file, network or program.
        common=[
            *_of("variants", "filter_samples filter_genotypes filter_variants"),
            TRAITS,
            f"{_TRAIT}.covariates",
        ],
        more_inputs=_of("variants", "variant_annotations genes"),
        more=_of(_TRAIT, "test coding case")
        + _of("variants", "pca.components pca.prune_r2 kinship unrelated")
        + ["variants.export_vcf"],
    ),
    "stream": Analysis(
        "Load a Kafka repository",
        "Add genomes to a shared repository, and analyse all that it holds.",
        _FASTA,
        inputs=[*_GENOMES, "stream.queries"],
        common=_of("stream", "topic agents"),
        more=_GENOME_LIMITS,
        fixed={"genomes.checks": [], "stream": {}},
    ),
}
