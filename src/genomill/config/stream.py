"""The `stream` section."""

from genomill.config.base import Section


class StreamSettings(Section):
    """The `stream` section."""
