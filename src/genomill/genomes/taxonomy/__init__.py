"""Lineages: from a sheet, from GTDB tables, or from NCBI taxids and a taxdump."""
