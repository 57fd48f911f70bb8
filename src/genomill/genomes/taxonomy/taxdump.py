"""NCBI's taxonomy, from the folder or archive of a taxdump."""

import tarfile
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import IO, Any

from genomill.errors import GenomillError, SettingsError
from genomill.genomes.taxonomy.lineage import RANKS, Lineage, rank_place
from genomill.io.compressed import open_input
from genomill.io.discovery import InputFile

BACTERIA, ARCHAEA = 2, 2157
_LARGEST_TAXID = 100_000_000
_MEMBERS = ("nodes.dmp", "names.dmp", "merged.dmp")
# The lower, the more a name is trusted to mean its taxon.
_NAME_CLASSES = {
    b"scientific name": 0,
    b"synonym": 1,
    b"equivalent name": 1,
    b"genbank synonym": 1,
    b"blast name": 2,
    b"genbank common name": 2,
}


def taxdump_files(source: Path) -> list[InputFile]:
    if not source.is_dir():
        return [InputFile.at(str(source))]
    return [InputFile.at(str(file)) for name in _MEMBERS for file in _in_folder(source, name)]


class Taxdump:
    """It holds the tree. The millions of names are read again for each question."""

    def __init__(self, source: Path) -> None:
        self._source = source
        self._parents: list[int] = []  # by taxid; 0 where there is none
        self._ranks: dict[int, int] = {}  # the places in RANKS, but for the many species
        self._is_species = bytearray()
        with self._rows("nodes.dmp", 3) as rows:
            for taxid, parent, rank, *_ in rows:
                self._add(int(taxid), int(parent), rank.removesuffix(b"\t|").decode())
        with self._rows("merged.dmp", 1, optional=True) as rows:
            self._merged = {int(old): int(new.strip(b"\t|")) for old, new in rows}

    def ancestry(self, taxid: int) -> list[int]:
        """The taxon under its current id, and all above it. Empty for one that is unknown."""
        taxid, found = self._merged.get(taxid, taxid), []
        while 0 < taxid < len(self._parents) and self._parents[taxid] and taxid not in found:
            found.append(taxid)
            taxid = self._parents[taxid]
        return found

    def lineages(self, taxids: Collection[int]) -> dict[int, Lineage]:
        ranked = {taxid: self._ranked(taxid) for taxid in taxids}
        names = self.ranked_names(
            {above for places in ranked.values() for above in places.values()}
        )
        return {
            taxid: tuple(names.get(places.get(place, 0), "") for place in range(len(RANKS)))
            for taxid, places in ranked.items()
        }

    def ranked_names(self, taxids: Iterable[int]) -> dict[int, str]:
        """The scientific names of those that have one of RANKS."""
        wanted = {b"%d" % taxid for taxid in taxids if taxid in self._ranked(taxid).values()}
        with self._rows("names.dmp", 3) as rows:
            return {
                int(taxid): name.decode(errors="replace")
                for taxid, name, _, kind in rows
                if taxid in wanted and kind.startswith(b"scientific name")
            }

    def find(self, taxa: Collection[str]) -> dict[str, int]:
        """The current taxids of those names, synonyms and taxids that are known."""
        keys = {taxon: " ".join(taxon.split()).encode().lower() for taxon in taxa}
        fits: dict[bytes, set[tuple[int, int]]] = defaultdict(set)
        wanted = set(keys.values())
        with self._rows("names.dmp", 3) as rows:
            for taxid, name, _, kind in rows:
                if (key := name.lower()) in wanted and kind[:-2] in _NAME_CLASSES:
                    fits[key].add((_NAME_CLASSES[kind[:-2]], int(taxid)))
        for key in filter(bytes.isdigit, wanted):
            fits[key] = {(0, taxid) for taxid in self.ancestry(int(key[:18]))[:1]}
        return {taxon: self._best(taxon, fits[key]) for taxon, key in keys.items() if fits[key]}

    def _best(self, taxon: str, fits: set[tuple[int, int]]) -> int:
        # Bacillus and even Bacteria are stick insects too.
        ordered = sorted(
            (not {BACTERIA, ARCHAEA} & set(self.ancestry(taxid)), trust, taxid)
            for trust, taxid in fits
        )
        if len(best := [str(fit[2]) for fit in ordered if fit[:2] == ordered[0][:2]]) > 1:
            raise SettingsError(f"{taxon!r} names several taxa; give a taxid: {', '.join(best)}")
        return ordered[0][2]

    def _ranked(self, taxid: int) -> dict[int, int]:
        places = {}
        for above in self.ancestry(taxid):
            if self._is_species[above] or above in self._ranks:
                places[self._ranks.get(above, len(RANKS) - 1)] = above
        return places

    def _add(self, taxid: int, parent: int, rank: str) -> None:
        if taxid >= len(self._parents) or taxid < 0:
            if not 0 <= taxid <= _LARGEST_TAXID:
                raise ValueError
            more = taxid + 100_000 - len(self._parents)
            self._parents += [0] * more
            self._is_species += bytes(more)
        self._parents[taxid] = parent
        if rank == "species":
            self._is_species[taxid] = True
        elif (place := rank_place(rank)) is not None:
            self._ranks[taxid] = place

    @contextmanager
    def _rows(self, name: str, cuts: int, optional: bool = False) -> Iterator[Any]:
        try:
            with _member(self._source, name) as stream:
                if stream is None and not optional:
                    raise GenomillError(f"{self._source}: not a taxdump: it has no {name}")
                lines = filter(None, map(bytes.rstrip, stream or ()))
                yield (line.split(b"\t|\t", cuts) for line in lines)
        except (ValueError, tarfile.TarError, zipfile.BadZipFile):
            raise GenomillError(f"{self._source}: cannot read {name} of this taxdump") from None


def _in_folder(folder: Path, name: str) -> list[Path]:
    return [file for file in (folder / name, folder / f"{name}.gz") if file.exists()][:1]


@contextmanager
def _member(source: Path, name: str) -> Iterator[IO[bytes] | Any]:
    if source.is_dir():
        if files := _in_folder(source, name):
            with open_input(files[0]) as stream:
                yield stream
            return
    elif source.suffix.lower() == ".zip":
        with zipfile.ZipFile(source) as archive:
            for path in archive.namelist():
                if Path(path).name == name:
                    yield BufferedReader(archive.open(path))
                    return
    else:
        with open_input(source) as stream, tarfile.open(fileobj=stream, mode="r:") as tar:
            for member in tar:
                if Path(member.name).name == name:
                    yield tar.extractfile(member)
                    return
    yield None
