"""How runs, their files and damaged files are named."""

import re
from collections.abc import Sequence
from typing import NoReturn

from genomill.digests import digest_of
from genomill.errors import GenomillError, counted

TASK = "nanopore"
UNKNOWN = "unknown"
EMPTY = "empty: it holds no reads"
# MinKNOW's and Dorado's files: FLOWCELL_pass_ALIAS_PROTOCOL_RUN_7. The alias may be a barcode or
# absent. Without a filter on quality there is no status, and older names lack the protocol's id.
MINKNOW_NAME = re.compile(
    r"(?P<flow_cell>[A-Z]{3}\d+|UNKNOWN)_"
    r"(?:(?P<status>pass|fail|skip)_|(?=.*(?:[0-9a-f]{8}_){2}\d))(?:(?:duplex|simplex)_)?+"
    r"(?:(?P<alias>.*?)_)??(?:[0-9a-f]{8}_){1,2}\d+(?=$|\.)"
)
GUPPY_NAME = re.compile(r"(?:fastq|bam)_runid_[0-9a-f]+(?:_\d+)+")
# What may follow the barcode in its folder's name: barcode01_liver, but not barcode01-12.
AFTER_BARCODE = r"(?:[_-](?!(?:(?:to|and)[_-]?)?(?:barcode\d|\d\d?(?![^_-]))).+)?"
_SAFE_FOLDER = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")
_OWN_FILE = re.compile(r"\.(tsv|html|fast[aq]|gz|bam|[0-9a-f]{12}|)$", re.IGNORECASE)
_MOST_NAMED = 50


def folder_of(name: str, noun: str = "run") -> str:
    """A name that could be taken for a path, a result's file or another name gets a digest."""
    if not name or (
        _SAFE_FOLDER.fullmatch(name) and name != UNKNOWN and not _OWN_FILE.search(name)
    ):
        return name or UNKNOWN
    return f"{noun}_{re.sub('[^A-Za-z0-9]+', '_', name)[:40]}.{digest_of(name)[:12]}"


def refuse_damaged(damaged: Sequence[tuple[str, str]], consequence: str) -> NoReturn:
    """`damaged` has paths and causes."""
    lines = [f"{counted(len(damaged), 'damaged nanopore file')}; {consequence}:"]
    lines += [f"  {path}: {cause}" for path, cause in damaged[:_MOST_NAMED]]
    lines += ["  ..."] * (len(damaged) > _MOST_NAMED)
    cure = "Mend or remove them, or set `skip_damaged: true` (--skip-damaged)."
    raise GenomillError("\n".join([*lines, cure]))
