"""The method behind each product in the store, and the folder that its results are kept in.

A folder's name holds the method's version and all its parameters. So a changed method starts an
empty folder, and nothing reads the old one. Raise a version whenever the same input would give
other bytes; tests/store/test_methods.py fails until you do.
"""

import re
from pathlib import Path
from typing import NamedTuple

_PARAMETER = re.compile(r"{(\w+)}")


class Method(NamedTuple):
    name: str  # of its folder, with {version} and each parameter in braces
    version: int  # 0 is what release 0.2.0 stored without a number, and so has none in its name

    def folder(self, store: Path, **parameters: object) -> Path:
        assert {"version", *parameters} == set(_PARAMETER.findall(self.name))
        return store / self.name.format(version=self.version, **parameters).removesuffix("-v0")

    def has_outdated(self, folder: str) -> bool:
        """Whether this folder, named from the top of the store, is of another of its versions."""
        pattern = _PARAMETER.sub(
            r"(?P<\1>\\w+)", self.name.replace("-v{version}", "(-v{version})?")
        )
        found = re.fullmatch(pattern, folder)
        return found is not None and (found["version"] or "0") != str(self.version)


# A genome's lengths and base composition.
ASSEMBLY = Method("genomes/assembly-v{version}", 0)

# A genome's k-mers: all as bits, all as hashes, a sample of them, and a sample of that sample.
BITMAP = Method("genomes/bitmap-k{k}-{strands}-v{version}", 2)
KMER_SET = Method("genomes/kmerset-k{k}-{strands}-v{version}", 0)
SKETCH = Method("genomes/sketch-k{k}-{strands}-v{version}", 0)
FLANKED_SKETCH = Method("genomes/flanked-k{k}-{strands}-v{version}", 1)
SIGNATURE = Method("genomes/signature-v{version}", 0)

# For viruses and plasmids: the ids and checksums of a file's records; and of a genome its bases,
# a dense sample of its k-mers, and how it repeats itself.
RECORD_LIST = Method("genomes/records-v{version}", 1)
BASES = Method("genomes/bases-v{version}", 1)
DENSE_SKETCH = Method("genomes/densesketch-k{k}-{strands}-v{version}", 1)
REPEATS = Method("genomes/repeats-v{version}", 1)

# What the checks find. `models` is a digest of their model files.
RRNA = Method("genomes/rrna-v{version}-{models}", 3)
MIMAG_GENES = Method("genomes/mimag-v{version}-{models}", 1)
MARKERS = Method("genomes/markers-v{version}-{models}", 4)
CONTENT = Method("genomes/content-v{version}-{models}", 3)
MARKER_ALIGNMENT = Method("genomes/alignment-v{version}-{models}", 2)

# The counts of described proteins in a proteome.
PROTEOME = Method("genomes/annotation-v{version}", 1)

# The alignments of two genomes: in fragments, and for the `sequence` distance.
ALIGNED_PAIRS = Method("pairs/orthoani-v{version}", 3)
LOCAL_PAIRS = Method("pairs/local-v{version}", 1)

# The k-mer counts of a metagenome.
KMER_COUNTS = Method("metagenomes/counts-k{k}-v{version}", 0)

# The bases in a file of reads, which a subsample of it needs first.
READ_TOTALS = Method("metagenomes/totals-v{version}", 1)

# A row for each read of some nanopore files, whatever their format.
READ_INDEX = Method("nanopore/surveys-{version}", 4)

# The sites and genotypes of one imported file. Cohort.open still reads those of earlier versions.
IMPORTED_COHORT = Method("variants/{checksum}.v{version}", 3)

# The long steps on a cohort's calls. Their settings are in the names of the files.
LD_PRUNING = Method("variants/pruning-v{version}", 1)
PCA = Method("variants/pca-v{version}", 2)
KINSHIP = Method("variants/kinship-v{version}", 1)

# The results of the GC agent lie in Kafka, where each carries this version.
GC_CONTENT = Method("{version}", 1)

ALL = {name: method for name, method in globals().items() if isinstance(method, Method)}
