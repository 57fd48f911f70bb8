"""A genome collection: finding its files, and preparing their metrics and indexes."""
