from snakemake.utils import min_version

min_version("9.27")

from genomill.workflow.session import Session

session = Session(workflow, config, checkpoints)


rule all:
    input:
        session.targets,
    localrule: True


include: "rules/steps.smk"
include: "rules/genomes.smk"
include: "rules/dereplicate.smk"
include: "rules/metagenomes.smk"
include: "rules/nanopore.smk"
include: "rules/variants.smk"
include: "rules/stream.smk"


onsuccess:
    session.succeeded()


onerror:
    session.failed()
