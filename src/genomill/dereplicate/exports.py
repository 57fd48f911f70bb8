"""A run's representatives as the next tool takes them: lists, a folder, or one FASTA file."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from genomill.dereplicate.result import Dereplication
from genomill.errors import GenomillError
from genomill.genomes.columns import Genome, Genomes
from genomill.genomes.records import record_texts
from genomill.io.atomic import atomic_path, write_atomically
from genomill.io.discovery import FASTA_SUFFIXES, without_suffixes
from genomill.steps.files import load, save
from genomill.steps.progress import counting

_SEPARATOR = "~"  # between genome and contig, as CoverM's --separator expects it
_CHARACTERS_A_BASE = 4  # more than any file has, with its headers and line ends


def write_lists(genomes: Genomes, folder: Path) -> None:
    """representatives.txt, and GTDB-Tk's --batchfile, whose ids may not hold any of ()[],;= /"""
    if any(genomes.records):  # these have no files of their own
        genomes = genomes[:0]
    paths = list(map(os.path.abspath, genomes.paths))
    write_atomically(folder / "representatives.txt", "".join(f"{path}\n" for path in paths))
    ids = (quote(name, safe="+#@") for name in genomes.names)
    rows = (f"{path}\t{name}\n" for path, name in zip(paths, ids, strict=True))
    write_atomically(folder / "gtdbtk_batch.tsv", "".join(rows))


def export_representatives(result: Path, table: Path, exported: Path) -> None:
    """The job of the setting `export`. Its files lie beside `table`, and are named like it."""
    found = load(result, Dereplication)
    if found.settings.export == "fasta" or any(found.ranked.records):
        files = _write_fasta(found.representatives, table)
    else:
        files = _fill_folder(found, table.with_suffix(""))
    save(exported, files, list[Path])


def _write_fasta(genomes: Sequence[Genome], table: Path) -> list[Path]:
    """All contigs as GENOME~CONTIG, and inStrain's table of the genome that each belongs to.

    A record that is a genome keeps its header.
    """
    from isal import igzip

    from genomill.io.records import read_records

    fasta, bins, rows = table.with_suffix(".fna.gz"), table.with_suffix(".stb"), []
    with (
        atomic_path(fasta) as temporary,
        open(temporary, "wb") as file,
        igzip.IGzipFile("", "wb", fileobj=file, mtime=0) as out,
    ):
        for genome, text in record_texts([genome for genome in genomes if genome.record]):
            name = _for_mappers(genome.name)
            out.write(text.replace(genome.record.encode(), name.encode(), 1))
            rows.append(f"{name}\t{name}\n")
        genomes = [genome for genome in genomes if not genome.record]
        for genome in counting(genomes, len(genomes), "genomes exported"):
            name, length = _for_mappers(genome.name), genome.metrics["total_length_0bp"]
            uses, written = Counter[str](), 0
            for record in read_records(genome.path, (64 << 20) + _CHARACTERS_A_BASE * length):
                uses[contig := _for_mappers(record.name)] += 1
                contig += f"{_SEPARATOR}{uses[contig]}" * (uses[contig] > 1)
                if record.letters:
                    out.write(f">{name}{_SEPARATOR}{contig}\n{record.letters}\n".encode())
                    rows.append(f"{name}{_SEPARATOR}{contig}\t{name}\n")
                    written += len(record.letters)
            if written != length:
                raise GenomillError(f"{genome.path}: changed during the run; run again")
    return [fasta, write_atomically(bins, "".join(rows))]


def _for_mappers(name: str) -> str:
    """Percent-encoded where SAM forbids a character in a reference's name."""
    return quote(name, safe="/+#|:").replace(_SEPARATOR, "%7E")


def _fill_folder(result: Dereplication, folder: Path) -> list[Path]:
    targets: dict[str, Path] = {}
    for rank, genome in zip(result.clustering.representatives, result.representatives, strict=True):
        file_name = _file_name(genome)
        while file_name.casefold() in targets:
            file_name = f"{rank + 1}_{file_name}"
        target = targets[file_name.casefold()] = folder / file_name
        with atomic_path(target) as temporary:
            if result.settings.export == "copy":
                shutil.copyfile(genome.path, temporary)
            else:
                temporary.symlink_to(_link_to(Path(genome.path).resolve(), folder.resolve()))
    return list(targets.values())


def _link_to(source: Path, folder: Path) -> str | Path:
    """Relative where both lie in the project, so that the link survives its move."""
    move_together = source.is_relative_to(Path.cwd()) and folder.is_relative_to(Path.cwd())
    return os.path.relpath(source, folder) if move_together else source


def _file_name(genome: Genome) -> str:
    original = os.path.basename(genome.path)
    suffixes = original.removeprefix(without_suffixes(original, FASTA_SUFFIXES))
    stem = re.sub(r"^\.|[/\\\x00-\x1f]", "_", genome.name.removesuffix(suffixes))
    return stem.encode()[:200].decode(errors="ignore") + suffixes
