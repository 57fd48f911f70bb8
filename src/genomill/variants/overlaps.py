"""Refuse files that repeat each other, such as chr1.vcf beside chr1.vcf.gz."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from genomill.errors import GenomillError
from genomill.variants.stored import Part, StoredFile

_PROBES = 100


def check_overlaps(files: Mapping[str, StoredFile]) -> None:
    """Whether all of the first variants of one file are in another. `files` is by path."""
    contents = {path: file.load_whole()[1] for path, file in files.items()}
    uses = Counter(contig for found in contents.values() for contig in set(found.contigs))
    suspects = [path for path, found in contents.items() if any(uses[c] > 1 for c in found.contigs)]
    probes, owners = {}, defaultdict(list)
    for path in suspects:
        probes[path] = _variants(files[path], contents[path].parts[0])[:_PROBES].unique()
        for variant in probes[path].to_pylist():
            owners[variant].append(path)
    wanted = pa.array(list(owners), pa.string())
    for path in suspects:
        found: set[str] = set()
        for part in contents[path].parts:
            variants = _variants(files[path], part)
            found.update(variants.filter(pc.is_in(variants, wanted)).to_pylist())
        shared = Counter(owner for variant in sorted(found) for owner in owners[variant])
        for other, count in shared.items():
            if other != path and count == len(probes[other]):
                raise GenomillError(
                    f"{other}: its first variants, from {probes[other][0]} on, are also in {path} "
                    "and would count twice; give only one of the files, or cut out the overlap"
                )


def _variants(file: StoredFile, part: Part) -> pa.Array:
    table = file.read_sites(part, ["contig", "position", "ref", "alt"])
    texts = [column.cast(pa.string()) for column in table.columns]
    return pc.binary_join_element_wise(*texts, ":").combine_chunks()
