"""Nanopore runs: statistics, plots, reads and signal, from FAST5 to POD5 and BAM."""
