"""The catalogue: genomes, samples and past runs in SQL. Only the main process opens it."""
