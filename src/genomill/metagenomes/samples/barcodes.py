"""Join the many files of a nanopore barcode into one sample."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from genomill.io.discovery import FASTA_SUFFIXES, InputFile, has_suffix
from genomill.io.tables import read_table
from genomill.io.tsv import MISSING
from genomill.metagenomes.samples.copies import copies_among, is_from_sequencer
from genomill.metagenomes.samples.sample import BAM_SUFFIXES, Metagenome, folder_of, stem_of
from genomill.nanopore.naming import AFTER_BARCODE, GUPPY_NAME, MINKNOW_NAME, UNKNOWN

UNCLASSIFIED = "unclassified"
_BARCODE = re.compile(rf"barcode\d+{AFTER_BARCODE}", re.IGNORECASE)
_STATUS_FOLDER = re.compile(r"(?:(?:fastq|bam)_)?(pass|fail)")
_NO_BARCODE = "reads without a barcode"


class _Place(NamedTuple):
    run: str  # the folder above pass and fail
    name: str


def barcode_samples(
    files: Sequence[InputFile],
) -> tuple[list[Metagenome], dict[InputFile, str], list[InputFile]]:
    """The samples, the files that are passed over with the reason, and all other files."""
    homes = {
        folder for folder in map(folder_of, files) if _BARCODE.fullmatch(os.path.basename(folder))
    }
    barcoded = set(map(os.path.dirname, homes))
    kinds: dict[_Place, dict[bool, list[InputFile]]] = defaultdict(dict)
    # Kraken's barcode01_unclassified has a barcode.
    unnamed = {file for file in files if not _BARCODE.search(stem_of(file))}
    demultiplexed = {folder_of(file) for file in files if file not in unnamed}
    unclassified = {file for file in unnamed if stem_of(file).endswith(UNCLASSIFIED)}
    others, passed_over = [], dict[InputFile, str]()
    for file in files:
        if found := _placed(file, homes, barcoded):
            place, has_failed = found
            kinds[place].setdefault(has_failed, []).append(file)
        elif file in unclassified and folder_of(file) in demultiplexed:
            passed_over[file] = _NO_BARCODE
        else:
            others.append(file)
    passed = {place.run for place in kinds if False in kinds[place]}
    named = {place.run for place in kinds if place.name != UNCLASSIFIED}
    samples = []
    for place, by_kind in kinds.items():
        for has_failed, some in by_kind.items():
            if place.name == UNCLASSIFIED and place.run in named:
                passed_over |= dict.fromkeys(some, _NO_BARCODE)
            elif has_failed and place.run in passed:
                passed_over |= dict.fromkeys(some, "reads that failed the basecaller's filter")
            else:
                passed_over |= dict.fromkeys(_twins(some), "BAM beside FASTQ of the same name")
                copies = copies_among([file for file in some if file not in passed_over])
                passed_over |= dict.fromkeys(copies, "reads that the files beside it hold too")
                kept = tuple(file for file in some if file not in passed_over)
                samples.append(Metagenome(place.name, kept))
    return samples, passed_over, others


def _twins(files: Sequence[InputFile]) -> list[InputFile]:
    """The BAM files, if the sequencer wrote both formats. None of them needs opening."""
    written = list(filter(is_from_sequencer, files))
    bams = [file for file in written if has_suffix(file.path, BAM_SUFFIXES)]
    return bams if len(bams) < len(written) else []


def _placed(file: InputFile, homes: set[str], barcoded: set[str]) -> tuple[_Place, bool] | None:
    """Where a file of a nanopore run belongs, and whether its reads failed.

    `homes` are the barcodes' folders, and `barcoded` the folders above them.
    """
    folder, stem = folder_of(file), stem_of(file)
    if os.path.join(folder, stem) in homes:  # after `cat barcode01/* > barcode01.fastq`
        folder = os.path.join(folder, stem)
    above, name = os.path.split(folder)
    if name.isdigit() and _BARCODE.fullmatch(os.path.basename(above)):  # Albacore's barcode01/0
        folder, (above, name) = above, os.path.split(above)
    minknow = MINKNOW_NAME.fullmatch(stem)
    if has_suffix(file.path, FASTA_SUFFIXES):
        return None
    if _BARCODE.fullmatch(name) or (name == UNCLASSIFIED and above in barcoded):
        folder = above
    elif minknow:
        alias = minknow["alias"]
        folder, name = above if name == alias else folder, alias or minknow["flow_cell"]
    elif not GUPPY_NAME.fullmatch(stem):
        return None
    elif _STATUS_FOLDER.fullmatch(name):
        name = os.path.basename(above)
    if status := _STATUS_FOLDER.fullmatch(os.path.basename(folder)):
        return _Place(os.path.dirname(folder), name), status[1] == "fail"
    return _Place(folder, name), bool(minknow and minknow["status"] == "fail")


def extracted_samples(listing: Path) -> list[Metagenome]:
    """From the nanopore pipeline's extracted.tsv: one for each barcode, or run that has none."""
    table = read_table(listing, [["barcode"]])
    rows = [dict(zip(table.header, row, strict=True)) for row in table.rows]
    barcoded = {row["run"] for row in rows if row["barcode"] not in (UNKNOWN, UNCLASSIFIED)}
    # The last stays. A barcode's other files hold the same molecules in another format, or their
    # other strands. But the molecules of duplex reads and their parents are in no other file.
    rows.sort(
        key=lambda row: (
            row["read_type"] == "duplex",
            int(row["bases"]),
            not has_suffix(row["path"], BAM_SUFFIXES),
        )
    )
    named = {}
    for row in rows:
        molecules = row["run"], row["barcode"], row["read_type"].startswith("duplex")
        if row["barcode"] not in (UNKNOWN, UNCLASSIFIED):
            name = row["barcode"] if row["alias"] == MISSING else row["alias"]
            named[molecules] = name, row["path"]
        elif row["run"] not in barcoded:
            named[molecules] = row["run"], row["path"]
    files: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for (run, *_), (name, path) in sorted(named.items()):
        files[run, name][str(listing.parent / path)] = None
    runs = Counter(name for _, name in files)
    return [
        Metagenome(f"{run}/{name}" if runs[name] > 1 else name, tuple(map(InputFile.at, paths)))
        for (run, name), paths in files.items()
    ]
