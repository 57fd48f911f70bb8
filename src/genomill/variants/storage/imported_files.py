"""The folder in the store that holds one imported file. docs/reference/variants.md describes it."""

import json
from collections import Counter
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from genomill.digests import digest_of
from genomill.errors import GenomillError
from genomill.io.atomic import write_atomically
from genomill.store.files import DAMAGED_SUFFIX, DamagedStoreError, set_aside
from genomill.store.methods import IMPORTED_COHORT
from genomill.variants.storage.calls import MATRICES
from genomill.variants.storage.header import VcfHeader
from genomill.variants.storage.site_table import CODED

FORMAT_VERSION = 3  # of the files' layout. What is read into them has the version IMPORTED_COHORT.


@dataclass(frozen=True)
class StoredPart:
    """A run of variants: a table of their sites, and a file of their genotypes."""

    name: str
    rows: int
    checksum: str  # of the table's file


@dataclass
class SectionContents:
    """What a section of the input gave, or several of them together."""

    parts: list[StoredPart] = field(default_factory=list)
    contigs: list[str] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)  # the FORMAT fields that were found
    counts: Counter[str] = field(default_factory=Counter)

    def add(self, other: "SectionContents") -> None:
        self.parts += other.parts
        self.contigs += other.contigs
        self.keys = sorted({*self.keys, *other.keys})
        self.counts.update(other.counts)


@dataclass(frozen=True)
class StoredFile:
    folder: Path

    @classmethod
    def of(cls, store: Path, checksum: str) -> "StoredFile":
        return cls(IMPORTED_COHORT.folder(store, checksum=checksum))

    @property
    def n_matrices(self) -> int:
        """Version 1 has no dosages."""
        return len(MATRICES) - (self.folder.suffix == ".v1")

    def sites_path(self, part: str) -> Path:
        return self.folder / "variants" / f"{part}.parquet"

    def genotypes_path(self, part: str) -> Path:
        return self.folder / "genotypes" / f"{part}.planes"

    def write_header(self, header: VcfHeader, n_sections: int) -> None:
        names = pa.table({"sample": pa.array(header.samples, pa.string())})
        _write_parquet(self.folder / "samples.parquet", names)
        values = {each.name: getattr(header, each.name) for each in fields(header)}  # not copied
        self._write_record("header", {"sections": n_sections, "header": values})

    def write_sites(self, name: str, table: pa.Table) -> StoredPart:
        for path in (self.sites_path(name), self.genotypes_path(name)):
            Path(f"{path}{DAMAGED_SUFFIX}").unlink(missing_ok=True)
        return StoredPart(name, len(table), _write_parquet(self.sites_path(name), table))

    def read_sites(self, part: StoredPart, columns: list[str], coded: bool = False) -> pa.Table:
        """With `coded`, the columns of CODED come as Arrow's dictionary arrays."""
        path = self.sites_path(part.name)
        data = path.read_bytes() if path.exists() else b""
        if xxhash.xxh3_128_hexdigest(data) != part.checksum:
            raise set_aside(path)
        file = pq.ParquetFile(pa.BufferReader(data), read_dictionary=CODED if coded else None)
        return file.read(columns, use_threads=False)

    def write_section(self, number: int, contents: SectionContents) -> None:
        parts = [asdict(part) for part in contents.parts]
        self._write_record(f"sections/{number:05d}", vars(contents) | {"parts": parts})

    def section(self, number: int) -> SectionContents | None:
        """What a section gave, if all of that is still there."""
        if (record := self._read_record(f"sections/{number:05d}")) is None:
            return None
        parts = [StoredPart(**part) for part in record["parts"]]
        for part in parts:
            if not (
                self.sites_path(part.name).exists() and self.genotypes_path(part.name).exists()
            ):
                return None
        return SectionContents(parts, record["contigs"], record["keys"], Counter(record["counts"]))

    def load(self) -> tuple[VcfHeader, SectionContents] | None:
        """The header and contents, if the file has been imported whole."""
        if (record := self._read_record("header")) is None:
            return None
        whole = SectionContents()
        for number in range(record["sections"]):
            if (contents := self.section(number)) is None:
                return None
            whole.add(contents)
        return VcfHeader(**record["header"]), whole

    def load_whole(self) -> tuple[VcfHeader, SectionContents]:
        if (loaded := self.load()) is None:
            raise DamagedStoreError(f"{self.folder}: incomplete; run again to rebuild it")
        return loaded

    def _write_record(self, name: str, content: dict[str, Any]) -> None:
        record = {
            "format_version": FORMAT_VERSION,
            "checksum": digest_of(content),
            "content": content,
        }
        write_atomically(self.folder / f"{name}.json", json.dumps(record))

    def _read_record(self, name: str) -> Any:
        path = self.folder / f"{name}.json"
        try:
            record = json.loads(path.read_bytes())
            # In a folder of our version, another number can only be damage.
            is_ours = self.folder.suffix == f".v{IMPORTED_COHORT.version}"
            if not is_ours and record["format_version"] > FORMAT_VERSION:
                raise GenomillError(
                    f"{path}: has format version {record['format_version']}, and this genomill "
                    f"reads up to version {FORMAT_VERSION}; upgrade genomill"
                )
            if digest_of(record["content"]) == record["checksum"]:
                return record["content"]
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, TypeError):
            pass
        set_aside(path)
        return None


def _write_parquet(path: Path, table: pa.Table) -> str:
    sink = pa.BufferOutputStream()
    pq.write_table(
        table,
        sink,
        compression="zstd",
        use_dictionary=[*CODED, "a_index"],
        column_encoding={"position": "DELTA_BINARY_PACKED"},
        write_statistics=["contig", "position"],
    )
    data = sink.getvalue().to_pybytes()
    write_atomically(path, data)
    return xxhash.xxh3_128_hexdigest(data)
