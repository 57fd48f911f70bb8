HAS_OWN_PCS = not COHORT.pca.project_onto


# In a large cohort, look for relatives among a share of the pairs of samples.
rule screen_samples:
    input:
        unpack(project.plan_of(checkpoints.plan_analysis)),
        analysis=COHORT_WORK / "analysis.json",
        measured=COHORT_WORK / "measured.json",
        filtered=COHORT_WORK / "filtered.json",
    output:
        done=COHORT_WORK / "screen_samples/{job}.done",
    log:
        "logs/screen_samples/{job}.log",
    benchmark:
        "logs/screen_samples/{job}.benchmark.tsv"
    conda:
        ENVIRONMENT
    container:
        project.container
    threads: project.threads
    resources:
        mem_mb=project.mem_mb,
        runtime=project.runtime,
    run:
        project.job("variants.jobs.ancestry.screen_samples", locals())


# Look for relatives among a few thousand common variants, or gather those shares.
rule find_relatives:
    input:
        plan=COHORT_WORK / "plan.json",
        analysis=COHORT_WORK / "analysis.json",
        measured=COHORT_WORK / "measured.json",
        filtered=COHORT_WORK / "filtered.json",
        shares=project.jobs_of(checkpoints.plan_analysis, "screen_samples", likely=[]),
    output:
        relatives=COHORT_WORK / "relatives.npz",
    log:
        "logs/find_relatives.log",
    benchmark:
        "logs/find_relatives.benchmark.tsv"
    conda:
        ENVIRONMENT
    container:
        project.container
    threads: project.threads
    resources:
        mem_mb=project.mem_mb,
        runtime=project.runtime,
    run:
        project.job("variants.jobs.ancestry.find_relatives", locals())


# Thin out variants in linkage disequilibrium on some contigs.
rule prune_variants:
    input:
        unpack(project.plan_of(checkpoints.plan_analysis)),
        analysis=COHORT_WORK / "analysis.json",
        filtered=COHORT_WORK / "filtered.json",
        relatives=COHORT_WORK / "relatives.npz",
    output:
        done=COHORT_WORK / "prune_variants/{job}.done",
    log:
        "logs/prune_variants/{job}.log",
    benchmark:
        "logs/prune_variants/{job}.benchmark.tsv"
    conda:
        ENVIRONMENT
    container:
        project.container
    threads: project.threads
    resources:
        mem_mb=project.mem_mb,
        runtime=project.runtime,
    run:
        project.job("variants.jobs.ancestry.prune_variants", locals())


# The PCA's pass over a share of the variants.
rule project_genotypes:
    input:
        unpack(project.plan_of(checkpoints.plan_analysis)),
        analysis=COHORT_WORK / "analysis.json",
        filtered=COHORT_WORK / "filtered.json",
        relatives=COHORT_WORK / "relatives.npz",
        pruned=(
            project.jobs_of(checkpoints.plan_analysis, "prune_variants")
            if COHORT.pca.prune_r2
            else []
        ),
    output:
        done=COHORT_WORK / "project_genotypes/{job}.done",
    log:
        "logs/project_genotypes/{job}.log",
    benchmark:
        "logs/project_genotypes/{job}.benchmark.tsv"
    conda:
        ENVIRONMENT
    container:
        project.container
    threads: project.threads
    resources:
        mem_mb=project.mem_mb,
        runtime=project.runtime,
    run:
        project.job("variants.jobs.ancestry.project_genotypes", locals())


# Find the principal components.
rule solve_pca:
    input:
        plan=COHORT_WORK / "plan.json",
        analysis=COHORT_WORK / "analysis.json",
        filtered=COHORT_WORK / "filtered.json",
        relatives=COHORT_WORK / "relatives.npz",
        passes=(
            project.jobs_of(checkpoints.plan_analysis, "project_genotypes") if HAS_OWN_PCS else []
        ),
    output:
        scores=report(COHORT_RESULTS / "pca.tsv", category="Variants"),
        tables=[COHORT_RESULTS / "pca_variance.tsv", COHORT_RESULTS / "pca_loadings.tsv"]
        * HAS_OWN_PCS,
        pca=COHORT_WORK / "pca.json",
    log:
        "logs/solve_pca.log",
    benchmark:
        "logs/solve_pca.benchmark.tsv"
    conda:
        ENVIRONMENT
    container:
        project.container
    threads: project.threads
    resources:
        mem_mb=project.mem_mb,
        runtime=project.runtime,
    run:
        project.job("variants.jobs.ancestry.solve_pca", locals())


# KING kinship for some tiles of the pairs of samples.
rule relate_samples:
    input:
        unpack(project.plan_of(checkpoints.plan_analysis)),
        analysis=COHORT_WORK / "analysis.json",
        filtered=COHORT_WORK / "filtered.json",
        relatives=COHORT_WORK / "relatives.npz",
    output:
        done=COHORT_WORK / "relate_samples/{job}.done",
    log:
        "logs/relate_samples/{job}.log",
    benchmark:
        "logs/relate_samples/{job}.benchmark.tsv"
    conda:
        ENVIRONMENT
    container:
        project.container
    threads: project.threads
    resources:
        mem_mb=project.mem_mb,
        runtime=project.runtime,
    run:
        project.job("variants.jobs.ancestry.relate_samples", locals())


# Gather the related pairs.
rule list_kinship:
    input:
        plan=COHORT_WORK / "plan.json",
        analysis=COHORT_WORK / "analysis.json",
        filtered=COHORT_WORK / "filtered.json",
        tiles=project.jobs_of(checkpoints.plan_analysis, "relate_samples"),
    output:
        table=COHORT_RESULTS / "kinship.tsv",
        pairs=COHORT_WORK / "kinship.json",
    log:
        "logs/list_kinship.log",
    benchmark:
        "logs/list_kinship.benchmark.tsv"
    conda:
        ENVIRONMENT
    container:
        project.container
    threads: project.threads
    resources:
        mem_mb=project.mem_mb,
        runtime=project.runtime,
    run:
        project.job("variants.jobs.ancestry.list_kinship", locals())


# The cohort as the tests, the queries and `Cohort.open` get it.
rule assemble_cohort:
    input:
        plan=COHORT_WORK / "plan.json",
        analysis=COHORT_WORK / "analysis.json",
        filtered=COHORT_WORK / "filtered.json",
        relatives=COHORT_WORK / "relatives.npz",
        pca=[COHORT_WORK / "pca.json"] * bool(COHORT.pca.components),
        pairs=[COHORT_WORK / "kinship.json"] * bool(COHORT.kinship),
    output:
        tested=[COHORT_RESULTS / "tested_samples.tsv"]
        * bool(COHORT.filter_after_pca or COHORT.unrelated),
        pointer=COHORT_RESULTS / "cohort.json",
        analysed=COHORT_WORK / "analysed.json",
        outcome=COHORT_WORK / "outcome.json",
    log:
        "logs/assemble_cohort.log",
    benchmark:
        "logs/assemble_cohort.benchmark.tsv"
    conda:
        ENVIRONMENT
    container:
        project.container
    threads: project.threads
    resources:
        mem_mb=project.mem_mb,
        runtime=project.runtime,
    run:
        project.job("variants.jobs.ancestry.assemble_cohort", locals())
