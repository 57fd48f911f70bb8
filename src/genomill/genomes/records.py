"""With `per_sequence`, each record of a file is a genome. The store lists each file's records."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
import xxhash

from genomill.compute.arrays import Array
from genomill.errors import GenomillError, some_of
from genomill.genomes.columns import Genome
from genomill.store.shards import Blob

Record = tuple[str, str]  # its id and checksum


def pack_records(records: Iterable[Record]) -> tuple[str, Array]:
    """The checksum that stands for their file, and what the store keeps under it."""
    text = "".join(f"{name}\t{checksum}\n" for name, checksum in records).encode()
    return xxhash.xxh3_128_hexdigest(text), np.frombuffer(text, np.uint8)


def unpack_records(blob: Blob) -> list[Record]:
    lines = blob.read(np.uint8).tobytes().decode().split("\n")[:-1]
    return [(line[:-33], line[-32:]) for line in lines]


def id_problem(records: Sequence[Record]) -> str:
    """Why the ids of one file's records cannot name them, if they cannot."""
    counts = Counter(name for name, _ in records)
    if "" in counts:
        return f"record {[name for name, _ in records].index('') + 1:,} has no id"
    repeated = [name for name, count in counts.items() if count > 1]
    return f"more than one record has the id {some_of(repeated)}" if repeated else ""


def name_records(files: Mapping[str, Sequence[Record]]) -> dict[str, list[str]]:
    """By their ids; and by the file's name too where several files have that id."""
    uses = Counter(name for records in files.values() for name, _ in records)
    names = {
        file: [f"{file}/{name}" if uses[name] > 1 else name for name, _ in records]
        for file, records in files.items()
    }
    uses = Counter(name for own in names.values() for name in own)
    if repeated := [name for name, count in uses.items() if count > 1]:
        raise GenomillError(f"more than one record would be named {some_of(repeated)}")
    return names


def record_texts(genomes: Sequence[Genome]) -> Iterator[tuple[Genome, bytes]]:
    """Each of these records as its file has it, in the files' order."""
    from genomill.io.multifasta import record_blocks

    wanted = {(genome.path, genome.record, genome.checksum): genome for genome in genomes}
    for path in sorted({genome.path for genome in genomes}):
        for block in record_blocks(path, sys.maxsize):
            cuts = pairwise([*(start for _, start in block.headers()), len(block.text)])
            for (name, sequences), (start, end) in zip(block.records(), cuts, strict=True):
                if genome := wanted.pop((path, name, sequences.checksum), None):
                    yield genome, block.text[start:end].rstrip() + b"\n"
    for path, _, _ in wanted:
        raise GenomillError(f"{path}: changed during the run; run again")
