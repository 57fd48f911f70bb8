# The grid jobs of the nanopore pipeline.
