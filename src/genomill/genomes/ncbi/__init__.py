"""Genomes and proteomes from RefSeq and GenBank."""
