"""The `metagenomes` section."""

from genomill.config.base import InputSection


class MetagenomeSettings(InputSection):
    """The `metagenomes` section."""
