"""The `cluster` section."""

from genomill.config.base import Section


class ClusterSettings(Section):
    """The `cluster` section."""
