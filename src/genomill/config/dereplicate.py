"""One named run of the `dereplicate` section."""

from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from genomill.config.base import Section

# Below 70% identity, k-mers shared by descent drown in those shared by chance.
MAX_ANI_DISTANCE = 0.3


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
}
PRESETS: dict[str, dict[str, Any]] = {
    "species": {"distance": "ani"},
    "strain": {"distance": "ani", "threshold": 0.005},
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
    """A named run. Any key overrides the preset."""

    preset: Literal["species", "strain", "tqmd"] = "species"
    """The starting point for the keys below."""
    distance: Literal["ani", "mash", "jaccard", "igf"] = "ani"
    """`ani` and `mash` are estimated from sketches; `jaccard` and `igf` count every k-mer."""
    threshold: float = Field(default=0.05, gt=0, le=1)
    """Genomes closer than this merge. Always a distance: 95% ANI is 0.05."""
    representatives: int | None = Field(default=None, ge=1)
    """In place of `threshold`: search for one that leaves at most this many."""
    min_shared: float = Field(default=0.5, gt=0, le=1)
    """For `ani`: the share of the smaller genome that must be common to both."""
    align: Literal["near", "all", "never"] = "near"
    """For `ani`: align pairs near the threshold, also every pair that merges, or none."""
    k: int = Field(default=17, ge=1, le=31)
    """The k-mer length: 17 for `ani`, 21 for `mash`, 12 for `jaccard` and `igf`."""
    canonical: bool = True
    """Count a k-mer and its reverse complement as one."""
    mode: Literal["strict", "loose"] = "strict"
    """Compare a genome with each cluster's representative, or with all of its members."""
    closing: bool = True
    """Give the result of one greedy pass, whatever the packs. Off: independent packs, as TQMD."""
    pack_size: int = Field(default=2000, ge=2)
    """Genomes compared all against all in one job: 200 for `jaccard` and `igf`."""
    packing: Literal["random", "similarity"] = "random"
    """Without closing: how genomes are dealt into packs."""
    seed: int = Field(default=0, ge=0)
    """For random packing."""
    max_rounds: int = Field(default=20, ge=1)
    """Without closing: stop after this many rounds."""
    max_representatives: int | None = Field(default=None, ge=1)
    """Without closing: stop once no more than this many genomes are left."""
    min_clustering_ratio: float = Field(default=0.01, ge=0, le=1)
    """Without closing: stop when a round removes less than this share of its genomes."""
    ranking: Literal["default", "tqmd"] = "default"
    """Which genome represents a cluster: an absolute score, or TQMD's sum of ranks."""
    include: list[str] = []
    """Use only these genomes: names, accessions, or files that list them."""
    exclude: list[str] = []
    """Leave these genomes out."""
    priority: list[str] = []
    """Rank these genomes above all others."""
    export: Literal["link", "copy"] | None = None
    """Put the representatives' files into a folder beside the tables."""

    @model_validator(mode="before")
    @classmethod
    def _fill_from_preset(cls, given: Any) -> Any:
        if given is not None and not isinstance(given, dict):
            return given
        given = {key: value for key, value in (given or {}).items() if value is not None}
        if "threshold" in given and "representatives" in given:
            raise ValueError("give `threshold` or `representatives`, not both")
        preset = PRESETS.get(str(given.get("preset", "species")).lower(), {})
        distance = _DISTANCES.get(str((preset | given).get("distance")).lower())
        return (vars(distance) if distance else {}) | preset | given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.distance == "ani" and self.k < 14:
            raise ValueError("`ani` needs k of 14 or more: shorter k-mers match by chance")
        if self.distance == "ani" and self.threshold > MAX_ANI_DISTANCE:
            raise ValueError(
                f"`threshold` is a distance, at most {MAX_ANI_DISTANCE} for `ani`: "
                "for 95% ANI write 0.05"
            )
        if self.distance == "mash" and self.k < 9:
            raise ValueError("`mash` needs k of 9 or more: there are too few shorter k-mers")
        return self
