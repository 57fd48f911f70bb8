"""The `nanopore` section."""

from typing import Literal, Self

from pydantic import Field, model_validator

from genomill.config.base import InputSection


class NanoporeSettings(InputSection):
    """Statistics, plots and reads of nanopore runs: FAST5, POD5, FASTQ, BAM and summaries."""

    extract: list[Literal["fastq", "fasta"]] = []
    """Write the reads in these formats, one file for each run and read type."""
    min_length: int = Field(default=0, ge=0)
    """Shorter reads are not extracted. Statistics always cover every read."""
    max_length: int | None = Field(default=None, ge=1)
    """Longer reads are not extracted."""
    min_quality: float = Field(default=0, ge=0)
    """Reads of a lower mean quality are not extracted."""
    pass_quality: float | None = Field(default=None, ge=0)
    """Where no summary or folder says whether a read passed, it passes from this quality on."""
    flow_cell: Literal["auto", "flongle", "minion", "promethion"] = "auto"
    """The layout of the channel map. No count depends on it."""
    skip_damaged: bool = False
    """List damaged files in excluded.tsv and go on, instead of failing."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.paths:
            raise ValueError("name the run's files or folders with `paths`")
        if self.max_length is not None and self.min_length > self.max_length:
            raise ValueError("`min_length` is above `max_length`")
        if not self.extract and (self.min_length or self.max_length or self.min_quality):
            raise ValueError(
                "`min_length`, `max_length` and `min_quality` filter the extracted reads; "
                "set `extract` (--extract) too"
            )
        return self
