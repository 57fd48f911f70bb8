"""The `variants` section."""

from genomill.config.base import InputSection


class VariantSettings(InputSection):
    """The `variants` section."""
