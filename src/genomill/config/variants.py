"""The `variants` section."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from genomill.config.base import InputSection, Label, Section


class PcaSettings(Section):
    """Principal components of the autosomal variants that pass the filters."""

    components: int = Field(default=10, ge=0, le=100)
    """How many. 0 turns the analysis off."""
    variants: str | None = None
    """SQL that narrows the variants for this analysis alone, such as `MAF > 0.05`."""
    prune_r2: float | None = Field(default=None, gt=0, lt=1)
    """Prune variants in linkage disequilibrium, so that no two within the window exceed this r²."""
    prune_window: int = Field(default=500_000, ge=1, le=100_000_000)
    """The window of the pruning, in bases."""


class KinshipSettings(Section):
    """KING kinship from the autosomal variants that pass the filters. `kinship: {}` turns it on."""

    min_kinship: float = Field(default=0.0442, le=0.5)
    """Pairs below this are not listed. The default takes relatives up to the third degree."""


class TraitSettings(Section):
    """An association test of one trait. The intercept is always added."""

    column: str | None = None
    """The trait's column in the annotations, if that is not NAME."""
    covariates: list[str] = []
    """Annotations, sample QC columns and PC1, PC2, ... Columns of text are categories."""
    categorical: list[str] = []
    """Further covariates, taken as categories even if they are numbers."""
    test: Literal["auto", "linear", "logistic", "firth"] = "auto"
    """By default logistic for cases and controls, else linear."""
    coding: Literal["auto", "plink", "quantitative"] = "auto"
    """`plink`: -9 is missing, in covariates too, and so is 0 beside controls (1) and cases (2)."""
    case: str | None = None
    """The value that marks a case, for two values in a spelling of your own."""
    missing: list[str] = []
    """Further values of the trait that mean 'not known', such as -999."""


class VariantSettings(InputSection):
    """A cohort in VCF or BCF files: one, or several with the same samples."""

    annotations: list[Path] = []
    """Tables about samples. The first column is the sample."""
    variant_annotations: list[Path] = []
    """Tables about variants, matched by `contig`, `position`, `ref` and `alt`, or by `id`."""
    filter_samples: list[str] = []
    """SQL conditions over sample QC and annotations. A sample must meet them all."""
    filter_genotypes: list[str] = []
    """SQL conditions over `DP`, `GQ`, `AB` and the like. Other genotypes become missing."""
    filter_variants: list[str] = []
    """SQL conditions over variant QC, which follows the two filters above, and annotations."""
    non_autosomes: list[str] = ["X", "Y", "XY", "W", "Z", "M", "MT"]
    """Contigs that PCA and kinship leave out, with or without `chr` and in any letter case."""
    pca: PcaSettings = Field(default_factory=PcaSettings)
    kinship: KinshipSettings | None = None
    association: dict[Label, TraitSettings] = {}
    queries: dict[Label, str] = {}
    """Named SELECT statements over the filtered `samples`, `variants` and `genotypes`."""
    export_vcf: bool = False
    """Write what passes the filters to filtered.vcf.gz."""

    @field_validator("pca", "kinship", mode="before")
    @classmethod
    def _as_a_switch(cls, given: Any, info: ValidationInfo) -> Any:
        off = {"components": 0} if info.field_name == "pca" else None
        switch: dict[str, Any] = {"true": {}, "yes": {}, "false": off, "no": off}
        return switch.get(str(given).lower(), given)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.paths:
            raise ValueError("name the VCF or BCF files with `paths`")
        return self
