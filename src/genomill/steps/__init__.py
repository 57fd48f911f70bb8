"""How a pipeline describes its work. Snakemake runs it; nothing here imports Snakemake."""
