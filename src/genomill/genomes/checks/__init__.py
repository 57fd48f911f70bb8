"""The quality checks: 16S genes and single-copy marker proteins, found with profile HMMs."""
