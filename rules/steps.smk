# The rules that every pipeline shares. docs/architecture.md explains them.
from genomill.workflow.jobfiles import RUNS, STEP, job_need, job_stem

LOG = "logs/{run}/{task}.{step}"
JOB = job_stem(STEP, "{kind}", "{job}")


wildcard_constraints:
    run=r"[\w-]+",
    task=r"\d+",
    step=r"\d+",
    job=r"\d+",


# Take in a task's last jobs, record them, and plan its next round or write its results.
checkpoint plan:
    input:
        session.step_inputs,
    output:
        touch(f"{STEP}/planned"),
    log:
        f"{LOG}.plan.log",
    retries: 0
    localrule: True
    # It does not run in there. Naming it has it made before the first job is known.
    conda:
        "../envs/genomill.yaml"
    threads: lambda wildcards: session.cores()
    run:
        session.advance(wildcards, log[0])


rule finish:
    input:
        session.last_step,
    output:
        touch(f"{RUNS}/{{run}}/{{task}}.finished"),
    localrule: True


# The pattern of every grid job. A pipeline's rule claims its own jobs by their `kind`.
rule job:
    input:
        call=f"{JOB}.call",
    output:
        result=f"{JOB}.done",
    log:
        f"{LOG}.{{kind}}.{{job}}.log",
    wildcard_constraints:
        kind="job",
    conda:
        "../envs/genomill.yaml"
    threads: job_need("threads")
    resources:
        mem_mb=job_need("mem_mb"),
        runtime=job_need("runtime"),
    script:
        "../scripts/run_job.py"
