"""The columns that the store has about each variant."""

import pyarrow as pa

ALLELE_TYPES = (
    *("transition", "transversion", "insertion", "deletion"),
    *("mnp", "complex", "symbolic", "unknown"),
)
# Texts with few different values. As codes they are read several times as quickly.
CODED = ("contig", "ref", "alt", "filters", "allele_type")
SCHEMA = pa.schema(
    {
        "contig": pa.string(),
        "position": pa.int64(),
        "id": pa.string(),
        "ref": pa.string(),
        "alt": pa.string(),
        "qual": pa.float64(),
        "filters": pa.string(),
        "info": pa.large_string(),
        "allele_type": pa.string(),
        "a_index": pa.int32(),
        "was_split": pa.bool_(),
    }
)
