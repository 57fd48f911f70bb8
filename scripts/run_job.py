from genomill.workflow.jobfiles import run_job

run_job(snakemake.input.call, snakemake.output.result, snakemake.log[0], snakemake.threads)
