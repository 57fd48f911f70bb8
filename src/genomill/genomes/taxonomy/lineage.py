"""A lineage is a name, or "", for each of RANKS."""

import re
from collections.abc import Mapping
from functools import lru_cache

from genomill.io.tables import column_key, is_missing

RANKS = ("domain", "phylum", "class", "order", "family", "genus", "species")
LINEAGE_COLUMNS = (
    "lineage", "taxonomy", "classification", "gtdb_taxonomy", "gtdb_classification",
    "gtdb_lineage", "gtdbtk_classification", "gtdb_tk_classification", "classification_gtdbtk",
)  # fmt: skip
Lineage = tuple[str, ...]
UNCLASSIFIED: Lineage = ("",) * len(RANKS)

_AS_TEXT = ";".join(f"{rank[0]}__{{}}" for rank in RANKS)
_PREFIXED = re.compile(r"([a-z])__(.*)")
# GTDB-Tk writes "Unclassified Bacteria" for a genome with too few markers to be placed.
_DOMAIN_ALONE = re.compile(r"(?:unclassified[ _])?(bacteria|archaea)", re.IGNORECASE)
# What NCBI's full lineages have between the ranks: clades, and kingdoms such as Bacillati.
_UNRANKED = re.compile(r"root|cellular organisms|.* (group|complex|incertae sedis)|[A-Z]\w+ati")


def rank_place(rank: str) -> int | None:
    """A rank's index in RANKS. NCBI called the domain a superkingdom until March 2025."""
    rank = "domain" if rank == "superkingdom" else rank
    return RANKS.index(rank) if rank in RANKS else None


@lru_cache(maxsize=100_000)
def parse_lineage(text: str) -> Lineage:
    """Read `d__Bacteria;p__Bacillota`, or names from the domain downwards. Else ValueError."""
    names = list(map(str.strip, text.strip("; ").replace("|", ";").split(";")))
    names[0] = _domain(names[0])
    if prefixed := dict(filter(None, map(_prefixed, names))):
        prefixed.setdefault("d", prefixed.get("k", ""))  # as Greengenes and CheckM write it
        return tuple([prefixed.get(rank[0], "") for rank in RANKS])
    names = [_named(name) for name in names if not _UNRANKED.fullmatch(name)] or [""]
    is_domain = names[0].capitalize() in ("Bacteria", "Archaea", "Eukaryota", "Viruses", "")
    if not is_domain or len(names) > len(RANKS) + 1:  # the last may be a strain
        raise ValueError(
            f"cannot tell the ranks in the lineage {text!r}; give seven names from the domain "
            "downwards, or mark them as in d__Bacteria;p__Bacillota"
        )
    return (*names, *UNCLASSIFIED)[: len(RANKS)]


def lineage_in(annotations: Mapping[str, str]) -> Lineage:
    """The lineage in a sheet's row: in a column of lineages, or in columns named after ranks."""
    cells = {column_key(column): text for column, text in annotations.items()}
    texts = filter(None, map(cells.get, LINEAGE_COLUMNS))
    # A column `lineage` may also hold a strain's type, such as L4.2, which is no taxonomy.
    stated = [
        text for text in texts if re.search(r"[;|]|__", text) or _DOMAIN_ALONE.fullmatch(text)
    ]
    if stated:
        # CheckM's and metaWRAP's `lineage` is coarser than a classification beside it.
        return parse_lineage(max(stated, key=lambda text: ";" in text))
    cells["domain"] = _domain(cells.get("domain", cells.get("superkingdom", "")))
    return tuple(_named(without_prefix(cells.get(rank, ""))) for rank in RANKS)


def lineage_text(lineage: Lineage) -> str | None:
    return _AS_TEXT.format(*lineage) if any(lineage) else None


def without_prefix(name: str) -> str:
    return match[2] if (match := _PREFIXED.fullmatch(name)) else name


@lru_cache(maxsize=100_000)  # lineages differ mostly in their last name
def _prefixed(name: str) -> tuple[str, str] | None:
    """The letter of its rank and the name itself, if it is written as p__Bacillota."""
    return (match[1], _named(match[2])) if (match := _PREFIXED.fullmatch(name)) else None


def _domain(name: str) -> str:
    return match[1].capitalize() if (match := _DOMAIN_ALONE.fullmatch(name)) else name


def _named(name: str) -> str:
    return "" if is_missing(name) or name.lower().startswith(("unclassified", "unknown")) else name
