"""The `nanopore` section."""

from genomill.config.base import InputSection


class NanoporeSettings(InputSection):
    """The `nanopore` section."""
