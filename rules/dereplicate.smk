import re

RUNS = project.settings.dereplicate
RUN_RESULTS, RUN_WORK = RESULTS / "dereplicate/{run}", WORK / "dereplicate/{run}"
ROUND = RUN_WORK / "rounds/{round}"
ONLY_RUNS = "|".join(map(re.escape, RUNS))


include: "dereplicate_inputs.smk"


# Apply the run's filters, and put its genomes in order, the best first.
rule rank_genomes:
    input:
        stamp=project.stamp("dereplicate/{run}"),
        collection=WORK / "genomes/collection.json",
        earlier=earlier_run,
    output:
        candidates=RUN_WORK / "candidates.json",
        indexes=RUN_WORK / "indexes.json",
        packing=RUN_WORK / "packing.json",
    log:
        "logs/rank_genomes/{run}.log",
    wildcard_constraints:
        run=ONLY_RUNS,
    retries: 0
    localrule: True
    params:
        **project.params("dereplicate/{run}"),
    run:
        project.step("dereplicate.planning.rank_genomes", locals())


# Take in what the last jobs have found, and decide which packs of genomes to compare next.
checkpoint plan_round:
    input:
        unpack(previous_round),
        stamp=project.stamp("dereplicate/{run}"),
        indexes=RUN_WORK / "indexes.json",
        packing=RUN_WORK / "packing.json",
    output:
        plan=ROUND / "plan.json",
    log:
        "logs/plan_round/{run}/{round}.log",
    retries: 0
    localrule: True
    threads: project.cores
    run:
        project.step("dereplicate.planning.plan_round", locals())


# Cluster each of some packs greedily, in rank order.
rule cluster_pack:
    input:
        unpack(project.plan_of(checkpoints.plan_round)),
    output:
        done=ROUND / "cluster_pack/{job}.done",
    log:
        "logs/cluster_pack/{run}/{round}.{job}.log",
    benchmark:
        "logs/cluster_pack/{run}/{round}.{job}.benchmark.tsv"
    conda:
        ENVIRONMENT
    container:
        project.container
    threads: project.threads
    resources:
        mem_mb=project.mem_mb,
        runtime=project.runtime,
    run:
        project.job("dereplicate.packs.join_packs", locals())


# Compare packs with representatives: open genomes with the new ones, and members with all.
rule match_pack:
    input:
        unpack(project.plan_of(checkpoints.plan_round)),
    output:
        done=ROUND / "match_pack/{job}.done",
    log:
        "logs/match_pack/{run}/{round}.{job}.log",
    benchmark:
        "logs/match_pack/{run}/{round}.{job}.benchmark.tsv"
    conda:
        ENVIRONMENT
    container:
        project.container
    threads: project.threads
    resources:
        mem_mb=project.mem_mb,
        runtime=project.runtime,
    run:
        project.job("dereplicate.packs.join_packs", locals())


# Align the pairs that those two have left in doubt, when they are too many for one job.
rule align_postponed_pairs:
    input:
        unpack(project.plan_of(checkpoints.plan_round)),
    output:
        done=ROUND / "align_postponed_pairs/{job}.done",
    log:
        "logs/align_postponed_pairs/{run}/{round}.{job}.log",
    benchmark:
        "logs/align_postponed_pairs/{run}/{round}.{job}.benchmark.tsv"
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


# Measure the distance to their representative of genomes that reached it through others.
rule measure_members:
    input:
        unpack(project.plan_of(checkpoints.plan_round)),
    output:
        done=ROUND / "measure_members/{job}.done",
    log:
        "logs/measure_members/{run}/{round}.{job}.log",
    benchmark:
        "logs/measure_members/{run}/{round}.{job}.benchmark.tsv"
    conda:
        ENVIRONMENT
    container:
        project.container
    threads: project.threads
    resources:
        mem_mb=project.mem_mb,
        runtime=project.runtime,
    run:
        project.job("dereplicate.packs.join_packs", locals())


# All distances between two packs, measured once for a search of the threshold.
rule measure_block:
    input:
        unpack(project.plan_of(checkpoints.plan_round)),
    output:
        done=ROUND / "measure_block/{job}.done",
    log:
        "logs/measure_block/{run}/{round}.{job}.log",
    benchmark:
        "logs/measure_block/{run}/{round}.{job}.benchmark.tsv"
    conda:
        ENVIRONMENT
    container:
        project.container
    threads: project.threads
    resources:
        mem_mb=project.mem_mb,
        runtime=project.runtime,
    run:
        project.job("dereplicate.packs.measure_blocks", locals())


# Write the tables, and record the run in the catalogue.
rule write_clusters:
    input:
        stamp=project.stamp("dereplicate/{run}"),
        candidates=RUN_WORK / "candidates.json",
        last_round=last_round,
    output:
        clusters=report(RUN_RESULTS / "clusters.tsv", category="Dereplication", subcategory="{run}"),
        representatives=report(
            RUN_RESULTS / "representatives.tsv", category="Dereplication", subcategory="{run}"
        ),
        rounds=RUN_RESULTS / "rounds.tsv",
        excluded=RUN_RESULTS / "excluded.tsv",
        changes=RUN_RESULTS / "changes.tsv",
        paths=RUN_RESULTS / "representatives.txt",
        gtdbtk=RUN_RESULTS / "gtdbtk_batch.tsv",
        result=RUN_WORK / "result.json",
        plan=RUN_WORK / "plan.json",
    log:
        "logs/write_clusters/{run}.log",
    wildcard_constraints:
        run=ONLY_RUNS,
    retries: 0
    localrule: True
    run:
        project.step("dereplicate.recording.write_clusters", locals())


# The representatives' sequences, as a folder of links or copies, or as one file.
rule export_representatives:
    input:
        plan=RUN_WORK / "plan.json",
        result=RUN_WORK / "result.json",
        table=RUN_RESULTS / "representatives.tsv",
    output:
        exported=RUN_WORK / "exported.json",
    log:
        "logs/export_representatives/{run}.log",
    benchmark:
        "logs/export_representatives/{run}.benchmark.tsv"
    wildcard_constraints:
        run=ONLY_RUNS,
    conda:
        ENVIRONMENT
    container:
        project.container
    threads: project.threads
    resources:
        mem_mb=project.mem_mb,
        runtime=project.runtime,
    run:
        project.job("dereplicate.exports.export_representatives", locals())


# The maximum-likelihood tree of the representatives.
rule infer_tree:
    input:
        plan=RUN_WORK / "plan.json",
        result=RUN_WORK / "result.json",
    output:
        newick=RUN_RESULTS / "tree.nwk",
        alignment=RUN_RESULTS / "supermatrix.fasta",
        itol_phyla=RUN_RESULTS / "itol_phyla.txt",
        itol_members=RUN_RESULTS / "itol_members.txt",
        phylogeny=RUN_WORK / "tree.json",
    log:
        "logs/infer_tree/{run}.log",
    benchmark:
        "logs/infer_tree/{run}.benchmark.tsv"
    wildcard_constraints:
        run=ONLY_RUNS,
    conda:
        ENVIRONMENT
    container:
        project.container
    threads: project.threads
    resources:
        mem_mb=project.mem_mb,
        runtime=project.runtime,
    run:
        project.job("dereplicate.tree.inference.infer_tree", locals())


# The report, and the lines that sum the run up.
rule report_dereplication:
    input:
        plan=RUN_WORK / "plan.json",
        result=RUN_WORK / "result.json",
        indexes=RUN_WORK / "indexes.json",
        tree=if_asked("tree", RUN_WORK / "tree.json"),
        exported=if_asked("export", RUN_WORK / "exported.json"),
    output:
        report=report(RUN_RESULTS / "report.html", category="Dereplication", subcategory="{run}"),
        outcome=RUN_WORK / "outcome.json",
    log:
        "logs/report_dereplication/{run}.log",
    benchmark:
        "logs/report_dereplication/{run}.benchmark.tsv"
    wildcard_constraints:
        run=ONLY_RUNS,
    conda:
        ENVIRONMENT
    container:
        project.container
    threads: project.threads
    resources:
        mem_mb=project.mem_mb,
        runtime=project.runtime,
    run:
        project.job("dereplicate.report.report_dereplication", locals())
