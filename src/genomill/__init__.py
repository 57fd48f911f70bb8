"""Comparative genomics at cluster scale."""

__version__ = "0.2.0"
