"""Name the libraries of files that state no run, and tell two basecalls of one run apart.

Both go by paths, less the words with which MinKNOW sorts one library's reads, such as `pass`.
"""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from genomill.io.discovery import distinct_names, without_suffixes
from genomill.nanopore.formats import SUFFIXES
from genomill.nanopore.rows import MOST_LABELS
from genomill.steps.progress import say

_SORTING = re.compile(r"(?<![^_.-])(pass|fail|barcode\d+|unclassified)(?![^_.-])", re.IGNORECASE)
_FORMAT = re.compile(r"(?<![^_.-])(fastq|bam|(sequencing|barcoding)_summary.*|\d+$)(?![^_.-])")
_SORTING_FOLDER = re.compile(r"((fastq|bam)_)?(pass|fail)|barcode\d+|unclassified", re.IGNORECASE)
_CHUNK = re.compile(r"(.+)_(\d+)")
_SEPARATORS = re.compile(r"([_.-])[_.-]+")

Branch = tuple[tuple[str, ...], int, str]  # a folder, a place in _SHORTENINGS, and a name in it


def _stem(file_name: str) -> str:
    return without_suffixes(file_name, (*SUFFIXES, ".txt", ".tsv", ".csv"))


def _without(words: re.Pattern[str], name: str) -> str:
    return _SEPARATORS.sub(r"\1", words.sub("", name)).strip("_.-")


# Ways to take names for the same, the boldest first.
_SHORTENINGS: Sequence[Callable[[str], str]] = (
    lambda name: _without(_FORMAT, _without(_SORTING, _stem(name))),
    lambda name: _without(_SORTING, name),
    lambda name: name,
)


def library_names(paths: Sequence[str]) -> list[str]:
    """For each of these files, whose reads state no run. `paths` are absolute."""
    stems = [os.path.join(os.path.dirname(path), _stem(os.path.basename(path))) for path in paths]
    chunks = [_CHUNK.fullmatch(stem) for stem in stems]
    series = {chunk[1] for chunk in chunks if chunk and not int(chunk[2])}  # counted from 0
    homes = [
        _home(Path(chunk[1] if chunk and chunk[1] in series else stem))
        for stem, chunk in zip(stems, chunks, strict=True)
    ]
    if len(set(homes)) > MOST_LABELS["run"] // 2:
        say(f"{len(set(homes)):,} files name no run, too many to report apart: pooling each folder")
        homes = [home.parent for home in homes]
    distinct = sorted(set(homes))
    names = distinct_names(list(map(str, distinct)), [home.name for home in distinct])
    named = dict(zip(distinct, names, strict=True))
    return [named[home] for home in homes]


def _home(stem: Path) -> Path:
    """The folder above pass, fail and barcodes, or else the file itself."""
    nearest = [stem, *stem.parents][:3]
    sorting = [path for path in nearest if _SORTING_FOLDER.fullmatch(path.name)]
    return sorting[-1].parent if sorting else stem


def basecall_names(paths: Sequence[str], rivals: Iterable[tuple[int, int]]) -> list[str]:
    """For each file, the name of its basecall, or '' if it belongs to none in particular.

    `rivals` are places in `paths` of two files that call a read differently.
    """
    parts = [Path(path).parts for path in paths]
    branches = {branch for one, other in rivals for branch in _parting(parts[one], parts[other])}
    found = [_deepest(some, branches) for some in parts]
    names = _branch_names(sorted(set(filter(None, found))))
    return [names[branch] if branch else "" for branch in found]


def _parting(one: tuple[str, ...], other: tuple[str, ...]) -> list[Branch]:
    depth = next(n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    level = next(
        n for n, short in enumerate(_SHORTENINGS) if short(one[depth]) != short(other[depth])
    )
    return [(one[:depth], level, _SHORTENINGS[level](parts[depth])) for parts in (one, other)]


def _deepest(parts: tuple[str, ...], branches: set[Branch]) -> Branch | None:
    candidates = (
        (parts[:depth], level, _SHORTENINGS[level](parts[depth]))
        for depth in reversed(range(len(parts)))
        for level in reversed(range(len(_SHORTENINGS)))
    )
    return next((branch for branch in candidates if branch in branches), None)


def _branch_names(branches: Sequence[Branch]) -> Mapping[Branch, str]:
    homes = [Path(*folder, name) for folder, _, name in branches]
    names = distinct_names(list(map(str, homes)), [_stem(home.name) for home in homes])
    uses = Counter(names)
    return {
        branch: name if uses[name] == 1 else f"{name}_{number}"
        for number, (branch, name) in enumerate(zip(branches, names, strict=True), 1)
    }
