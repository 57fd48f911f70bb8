# Identify new or changed files by their content.
use rule job as checksum_cohort with:
    wildcard_constraints:
        kind="checksum_cohort",


# Parse sections of VCF or BCF files into the store.
use rule job as import_variants with:
    wildcard_constraints:
        kind="import_variants",


# Sample and variant QC for some parts of the store.
use rule job as measure_cohort with:
    wildcard_constraints:
        kind="measure_cohort",


# Put a SQL condition to every genotype of some parts.
use rule job as filter_genotypes with:
    wildcard_constraints:
        kind="filter_genotypes",


# Thin out variants in linkage disequilibrium on some contigs.
use rule job as prune_variants with:
    wildcard_constraints:
        kind="prune_variants",


# One pass of the PCA over a group of parts.
use rule job as project_genotypes with:
    wildcard_constraints:
        kind="project_genotypes",


# KING kinship for one tile of the pairs of samples.
use rule job as relate_samples with:
    wildcard_constraints:
        kind="relate_samples",


# Regress one trait on each variant of some parts.
use rule job as test_variants with:
    wildcard_constraints:
        kind="test_variants",


# Write one table of all variants, and bin it for the report.
use rule job as report_variants with:
    wildcard_constraints:
        kind="report_variants",


# Write the filtered cohort as VCF.
use rule job as export_variants with:
    wildcard_constraints:
        kind="export_variants",
