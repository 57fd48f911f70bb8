"""The `genomes` section."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from genomill.config.base import InputSection


class GenomeSettings(InputSection):
    """The genome collection, which is prepared once for every run that uses it."""

    sheet: Path | None = None
    """A table with the columns `name` and `path`; other columns are metadata."""
    catalog: bool = False
    """Also take every genome that the catalogue has recorded so far."""
    topic: str | None = None
    """Also take the genomes in this Kafka topic, from the brokers of the `stream` section."""
    checks: list[str] = Field(default=[], max_length=0)
    """Quality checks to run on each genome."""
    min_length: int = Field(default=100_000, ge=1)
    """Shorter genomes are excluded. Length is `total_length`: contigs of 500 bp and more."""
    max_length: int = Field(default=15_000_000, ge=1, le=1_000_000_000)
    """Longer genomes are excluded."""
    skip_damaged: bool = False
    """List damaged files in excluded.tsv and go on, instead of failing."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not (self.paths or self.sheet or self.catalog or self.topic):
            raise ValueError("name the genomes with `paths`, `sheet`, `topic` or `catalog: true`")
        if self.min_length > self.max_length:
            raise ValueError("`min_length` is above `max_length`")
        return self
