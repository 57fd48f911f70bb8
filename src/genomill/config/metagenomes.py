"""The `metagenomes` section."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from genomill.config.base import InputSection

Distance = Literal["cosine", "bray-curtis", "bray-curtis-relative", "jensen-shannon", "jaccard"]
Weighting = Literal["logarithmic", "natural", "boolean"]


class MetagenomeSettings(InputSection):
    """Samples of reads or contigs, compared all against all on every k-mer."""

    sheet: Path | None = None
    """A table with the columns `sample` and `path`, one row a file; other columns are metadata."""
    k: int = Field(default=21, ge=1, le=31)
    """The k-mer length."""
    min_count: int = Field(default=1, ge=1, le=1_000_000_000)
    """A sample's k-mers that occur less often are ignored. 2 suits deep samples."""
    distances: list[Distance] = Field(default=["cosine"], min_length=1)
    """Each is computed with each weighting, and `jaccard` always with `boolean` too."""
    weightings: list[Weighting] = Field(default=["logarithmic"], min_length=1)
    """What a count of f weighs: 1 + log10 f, f, or 1."""
    cutoff: float | None = Field(default=None, ge=0, le=1)
    """The report's network links samples up to this distance. By default, three links a sample."""
    memory_mb: int = Field(default=4000, ge=600)
    """The memory that one job may use, in megabytes. Beyond it, counts spill to $TMPDIR."""

    @field_validator("distances", "weightings")
    @classmethod
    def _without_repeats(cls, names: list[str]) -> list[str]:
        return list(dict.fromkeys(names))

    @model_validator(mode="after")
    def _has_input(self) -> Self:
        if not (self.paths or self.sheet):
            raise ValueError("name the samples with `paths` or `sheet`")
        return self
