# Cut all pairs into blocks.
checkpoint plan_screening:
    input:
        stamp=project.stamp("ani"),
        collection=WORK / "genomes/collection.json",
    output:
        plan=WORK / "ani/screening/plan.json",
        genomes=WORK / "ani/genomes.json",
    log:
        "logs/plan_screening.log",
    retries: 0
    localrule: True
    params:
        **project.params("ani"),
    run:
        project.step("ani.all_pairs.plan_screening", locals())


# Find the pairs of a block whose sketches have enough in common.
rule screen_pairs:
    input:
        unpack(project.plan_of(checkpoints.plan_screening)),
    output:
        done=WORK / "ani/screening/screen_pairs/{job}.done",
    log:
        "logs/screen_pairs/{job}.log",
    benchmark:
        "logs/screen_pairs/{job}.benchmark.tsv"
    conda:
        ENVIRONMENT
    container:
        project.container
    threads: project.threads
    resources:
        mem_mb=project.mem_mb,
        runtime=project.runtime,
    run:
        project.job("ani.all_pairs.screen_pairs", locals())


# Cut the screened pairs that the store lacks into batches.
checkpoint plan_alignments:
    input:
        screening=WORK / "ani/screening/plan.json",
        blocks=project.jobs_of(checkpoints.plan_screening, "screen_pairs"),
        genomes=WORK / "ani/genomes.json",
    output:
        plan=WORK / "ani/aligning/plan.json",
    log:
        "logs/plan_alignments.log",
    retries: 0
    localrule: True
    run:
        project.step("ani.all_pairs.plan_alignments", locals())


# OrthoANI of some genomes with others, into the store.
rule align_pairs:
    input:
        unpack(project.plan_of(checkpoints.plan_alignments)),
    output:
        done=WORK / "ani/aligning/align_pairs/{job}.done",
    log:
        "logs/align_pairs/{job}.log",
    benchmark:
        "logs/align_pairs/{job}.benchmark.tsv"
    conda:
        ENVIRONMENT
    container:
        project.container
    threads: project.threads
    resources:
        mem_mb=project.mem_mb,
        runtime=project.runtime,
    run:
        project.job("ani.pair_jobs.align_pairs", locals())


# The tables and the report.
rule write_ani:
    input:
        plan=WORK / "ani/aligning/plan.json",
        genomes=WORK / "ani/genomes.json",
        blocks=project.jobs_of(checkpoints.plan_screening, "screen_pairs"),
        batches=project.jobs_of(checkpoints.plan_alignments, "align_pairs"),
    output:
        pairs=report(RESULTS / "ani/pairs.tsv", category="ANI"),
        report=report(RESULTS / "ani/report.html", category="ANI"),
        outcome=WORK / "ani/outcome.json",
    log:
        "logs/write_ani.log",
    benchmark:
        "logs/write_ani.benchmark.tsv"
    conda:
        ENVIRONMENT
    container:
        project.container
    threads: project.threads
    resources:
        mem_mb=project.mem_mb,
        runtime=project.runtime,
    run:
        project.job("ani.all_pairs.write_ani", locals())
