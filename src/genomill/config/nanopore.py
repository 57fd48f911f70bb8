"""The `nanopore` section."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from genomill.config.base import InputSection


class NanoporeSettings(InputSection):
    """Statistics, plots and reads of nanopore runs: FAST5, POD5, FASTQ, BAM and summaries."""

    sample_sheet: Path | None = None
    """A table that names the barcodes: MinKNOW's, or any with the columns `barcode` and `alias`."""
    reference: Path | None = None
    """The FASTA file that CRAM files were aligned to."""
    extract: list[Literal["fastq", "fastq.gz", "fasta", "fasta.gz", "bam"]] = []
    """Write the reads in these formats, one file for each run and read type. BAM is unaligned."""
    split: Literal["barcode"] | None = None
    """Extract each barcode into a folder of its own. Without `extract`, as `fastq.gz`."""
    only_pass: bool = False
    """Failed reads are not extracted."""
    head_crop: int = Field(default=0, ge=0)
    """Cut this many bases off the start of each extracted read."""
    tail_crop: int = Field(default=0, ge=0)
    """Cut this many bases off the end of each. The limits on length apply to what is left."""
    min_length: int = Field(default=0, ge=0)
    """Shorter reads are not extracted. Statistics always cover every read."""
    max_length: int | None = Field(default=None, ge=1)
    """Longer reads are not extracted."""
    min_quality: float = Field(default=0, ge=0)
    """Reads of a lower mean quality are not extracted."""
    pass_quality: float | None = Field(default=None, ge=0)
    """If no summary or folder says which reads passed, those of at least this quality did."""
    flow_cell: Literal["auto", "flongle", "minion", "promethion"] = "auto"
    """The layout of the channel map. No count depends on it."""
    skip_damaged: bool = False
    """List damaged files in excluded.tsv and go on, instead of failing."""
    keep_first: bool = False
    """If one file has two basecalls of a read and names no models, count the first and go on."""

    @model_validator(mode="before")
    @classmethod
    def _split_extracts(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("split") and not given.get("extract"):
            return given | {"extract": ["fastq.gz"]}
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.paths:
            raise ValueError("name the run's files or folders with `paths`")
        if self.max_length is not None and self.min_length > self.max_length:
            raise ValueError("`min_length` is above `max_length`")
        filters = ("min_length", "max_length", "min_quality", "only_pass", "head_crop", "tail_crop")
        if not self.extract and (used := [name for name in filters if getattr(self, name)]):
            raise ValueError(
                f"`{used[0]}` applies to the extracted reads; set `extract` (--extract) too"
            )
        return self
