"""One named run of the `dereplicate` section."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import (
    Field,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from genomill.config.base import Label, Section
from genomill.config.formulas import NAMED_RANKINGS, as_formula, parse_formula

# Below 70% identity, k-mers shared by descent drown in those shared by chance.
MAX_ANI_DISTANCE = 0.3
MAX_SEQUENCE_DISTANCE = 0.15  # further apart, megablast's seeds begin to miss


@dataclass(frozen=True)
class _Distance:
    """What suits a distance when a run does not say."""

    threshold: float
    k: int
    pack_size: int


_DISTANCES = {
    "ani": _Distance(threshold=0.05, k=17, pack_size=2000),
    "mash": _Distance(threshold=0.05, k=21, pack_size=2000),
    "jaccard": _Distance(threshold=0.84, k=12, pack_size=200),
    "igf": _Distance(threshold=0.66, k=12, pack_size=200),
    "markers": _Distance(threshold=0.3, k=17, pack_size=2000),
    "sequence": _Distance(threshold=0.05, k=15, pack_size=4000),
}
PRESETS: dict[str, dict[str, Any]] = {
    "species": {"distance": "ani"},
    "strain": {"distance": "ani", "threshold": 0.005},
    "broad": {"distance": "markers"},
    "miuvig": {
        "distance": "sequence",
        "min_shared": 0.85,
        "ranking": "log10(called_length) - 2*log10(genome_copies)",
    },
    "tqmd": {
        "distance": "jaccard",
        "canonical": False,
        "mode": "loose",
        "closing": False,
        "ranking": "tqmd",
        "pack_size": 200,
    },
}


class RunSettings(Section):
    """A dereplication, under a name of your choice. The defaults are those of `species`."""

    preset: Literal["species", "strain", "broad", "tqmd", "miuvig"] = "species"
    """Sets the keys below, unless you give them. `species` merges genomes above 95% ANI, `strain`
    above 99.5%, and `broad` samples across phyla. With `per_sequence` the default is `miuvig`, for
    viruses.
    """
    distance: Literal["ani", "mash", "jaccard", "igf", "markers", "sequence"] = "ani"
    """How genomes are compared: see [distances](reference/dereplicate.md#distances)."""
    threshold: float = Field(default=0.05, gt=0, le=1)
    """Genomes merge if their distance is below this. As a distance, 95% ANI is 0.05."""
    ani: float | None = Field(default=None, exclude=True)
    """In place of `threshold`: the ANI in percent above which genomes merge, such as 95."""
    representatives: int | None = Field(default=None, ge=1)
    """In place of `threshold`: merge until at most this many genomes are left."""
    min_shared: float = Field(default=0.5, gt=0, le=1)
    """The fraction of the smaller genome that must align for two to merge. With the distance `ani`,
    less will do if both are incomplete. It also applies to `sequence`.
    """
    align: Literal["near", "all", "never"] = "near"
    """Which pairs are aligned for their ANI: those whose quick estimate is `near` the threshold,
    `all` that may merge, or none.
    """
    k: int = Field(default=17, ge=1, le=31)
    """The length of the k-mers that are compared: by default 17 for the distance `ani`, 21 for
    `mash`, 15 for `sequence`, else 12.
    """
    canonical: bool = True
    """Count a k-mer and its reverse complement as one."""
    mode: Literal["strict", "loose"] = "strict"
    """To join a cluster, a genome must be near its representative (`strict`), or near any of its
    members (`loose`).
    """
    closing: bool = True
    """Also compare between packs (see `pack_size`), so that no two representatives are within the
    threshold. TQMD does not.
    """
    pack_size: int = Field(default=2000, ge=2)
    """Genomes are compared all against all in packs of this many. By default 200 for `jaccard` and
    `igf`, and 4000 for `sequence`.
    """
    packing: Literal["taxonomic", "random", "similarity"] = "taxonomic"
    """With `closing: false`, which genomes share a pack. Without lineages, `taxonomic` is random.
    """
    seed: int = Field(default=0, ge=0)
    """The seed for random packing."""
    max_rounds: int = Field(default=20, ge=1)
    """With `closing: false`, stop after this many rounds of packs."""
    max_representatives: int | None = Field(default=None, ge=1)
    """With `closing: false`, stop once no more than this many genomes are left."""
    min_clustering_ratio: float = Field(default=0.01, ge=0, le=1)
    """With `closing: false`, stop when a round removes less than this fraction of its genomes."""
    split_by: Literal["domain", "phylum", "class", "order", "family", "genus", "species"] | None = (
        None
    )
    """First cluster each taxon of this rank by itself, as in TQMD's indirect strategy."""
    split_threshold: float | None = Field(default=None, gt=0, le=1)
    """The threshold within those taxa; by default the run's own."""
    ranking: str = "default"
    """The score by which a cluster's representative is chosen: `default`, `tqmd`, `drep`, or a
    [formula](ranking.md#write-your-own-score).
    """
    from_run: Label | None = None
    """Use only the representatives of this other run."""
    taxa: list[str] = []
    """Use only the genomes of these taxa: names, or with a taxdump also synonyms and taxids."""
    exclude_taxa: list[str] = []
    """Leave the genomes of these taxa out."""
    require_rrna: bool = False
    """Leave out genomes without a full-length 16S gene."""
    exclude_chimeras: bool = False
    """Leave out genomes whose 16S genes are less alike than `genomes.ssu_identity`."""
    min_completeness: float | None = Field(default=None, ge=0, le=100)
    """Leave out genomes that are less complete than this, in percent."""
    max_contamination: float | None = Field(default=None, ge=0)
    """Leave out genomes that are more contaminated than this, in percent."""
    min_markers: int = Field(default=6, ge=1, le=39)
    """The distance `markers` and the tree use 39 proteins. They leave out a genome that has fewer
    of them than this.
    """
    include: list[str] = []
    """Use only these genomes: names, accessions, or files that list them."""
    exclude: list[str] = []
    """Leave these genomes out."""
    priority: list[str] = []
    """Prefer these genomes as representatives."""
    export: Literal["link", "copy", "fasta"] | None = None
    """Put the representatives into a folder, or with `fasta` into one file for read mapping."""
    tree: bool = False
    """Infer a maximum-likelihood tree of the representatives. It needs the extra `tree`."""

    @property
    def is_an_ani(self) -> bool:
        """Whether the distance is 1 - ANI, or an estimate of it."""
        return self.distance not in ("jaccard", "igf", "markers")

    @property
    def limits_quality(self) -> bool:
        return bool(self.min_completeness) or self.max_contamination is not None

    @property
    def needed_checks(self) -> list[str]:
        """These run even if `genomes.checks` does not list them."""
        limited = self.limits_quality and self.distance != "sequence"  # viruses have no markers
        needs = {
            "rrna": self.require_rrna or self.exclude_chimeras,
            "markers": self.distance == "markers" or self.tree or limited,
        }
        return [check for check, needed in needs.items() if needed]

    @model_serializer(mode="wrap")
    def _without_unused_threshold(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        values: dict[str, Any] = dump(self)
        if self.representatives:
            values.pop("threshold", None)
        return values

    @field_validator("ranking", mode="before")
    @classmethod
    def _is_a_formula(cls, given: Any) -> Any:
        formula = as_formula(given) if isinstance(given, dict) else str(given).strip().lower()
        if formula not in NAMED_RANKINGS:
            parse_formula(formula)
        return formula

    @model_validator(mode="before")
    @classmethod
    def _fill_from_preset(cls, given: Any) -> Any:
        if given is not None and not isinstance(given, dict):
            return given
        given = {key: value for key, value in (given or {}).items() if value is not None}
        if (
            len(ways := [key for key in ("threshold", "ani", "representatives") if key in given])
            > 1
        ):
            raise ValueError(f"give `{ways[0]}` or `{ways[1]}`, not both")
        if "ani" in given:
            given["threshold"] = _distance_of(given["ani"])
        preset = PRESETS.get(str(given.get("preset", "species")).lower(), {})
        distance = _DISTANCES.get(str((preset | given).get("distance")).lower())
        return (vars(distance) if distance else {}) | preset | given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.distance == "ani" and self.k < 14:
            raise ValueError("`ani` needs k of 14 or more: shorter k-mers match by chance")
        if (
            self.distance == "ani"
            and max(self.threshold, self.split_threshold or 0) > MAX_ANI_DISTANCE
        ):
            raise ValueError(
                f"`threshold` is a distance, at most {MAX_ANI_DISTANCE} for `ani`: "
                "for 95% ANI write 0.05"
            )
        if 0 < (self.min_completeness or 0) < 1:
            raise ValueError("`min_completeness` is in percent: write 90, not 0.9")
        if self.ani and not self.is_an_ani:
            raise ValueError(f"the distance `{self.distance}` is no ANI; give its `threshold`")
        if self.distance == "sequence":
            if max(self.threshold, self.split_threshold or 0) > MAX_SEQUENCE_DISTANCE:
                raise ValueError(
                    f"`threshold` is a distance, at most {MAX_SEQUENCE_DISTANCE} for `sequence`: "
                    "for 95% ANI write 0.05"
                )
            if not (self.canonical and 13 <= self.k <= 21):
                raise ValueError("`sequence` needs canonical k-mers, with k from 13 to 21")
        if self.distance == "mash" and self.k < 9:
            raise ValueError("`mash` needs k of 9 or more: there are too few shorter k-mers")
        if self.split_threshold and not self.split_by:
            raise ValueError("`split_threshold` needs `split_by`, such as phylum")
        return self


def _distance_of(ani: Any) -> float:
    least = 100 * (1 - MAX_ANI_DISTANCE)
    with suppress(ValueError):
        if least <= (percent := float(str(ani))) < 100:
            return round(1 - percent / 100, 10)
    raise ValueError(f"`ani` is in percent, from {least:g} to under 100, such as 95")
