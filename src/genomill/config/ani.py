"""The `ani` section."""

from pydantic import Field

from genomill.config.base import Section


class AniSettings(Section):
    """OrthoANI of all pairs of the `genomes` section."""

    max_genomes: int = Field(default=2000, ge=1)
    """A larger collection is refused: 2,000 genomes are 2 million pairs, some 40 CPU hours."""
