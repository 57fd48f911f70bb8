"""Several projects and commands may load one topic. None may remove another's genome."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from genomill.errors import GenomillError, counted
from genomill.io.discovery import InputFile
from genomill.stream.repository.instructions import WITHDRAWAL, owner_in
from genomill.stream.repository.messages import IndexEntry, decode


class Rival(NamedTuple):
    """What the repository has under the name that `file` is to get."""

    file: InputFile
    path: str  # where it was loaded from, if that is known
    digest: str | None  # None while it is only queued


def held_by_others(
    standing: Mapping[str, bytes], entries: Mapping[str, IndexEntry], owner: str | None
) -> set[str]:
    """The names in use that are not this owner's alone."""
    free = {n for n, i in standing.items() if i == WITHDRAWAL or (owner and owner_in(i) == owner)}
    return {*standing, *entries} - free


def find_rivals(
    files: Mapping[str, InputFile],
    standing: Mapping[str, bytes],
    entries: Mapping[str, IndexEntry],
    owner: str | None = None,
) -> dict[str, Rival]:
    """Where these files would replace what others have loaded from another path."""
    rivals = {}
    for name in sorted(held_by_others(standing, entries, owner) & files.keys()):
        path = str(decode(standing.get(name, b"")).get("path", ""))
        if path != os.path.abspath(files[name].path):
            rivals[name] = Rival(
                files[name], path, entries[name].digest if name in entries else None
            )
    return rivals


def differing(rivals: Mapping[str, Rival]) -> dict[str, Rival]:
    """Those whose content is not the file's."""
    from genomill.stream.repository.chunking import read_genome

    found = {}
    for name, rival in rivals.items():
        digest = rival.digest
        if digest is None:
            with suppress(GenomillError, ValueError):  # a loader could not load it either
                digest = read_genome(name, InputFile.at(rival.path)).digest
        if digest and digest != read_genome(name, rival.file).digest:
            found[name] = rival
    return found


def refuse_clashes(topic: str, clashes: Mapping[str, Rival]) -> None:
    if clashes:
        lines = [
            f"  {name}: {rival.file.path} differs from {rival.path or 'the stored genome'}"
            for name, rival in clashes.items()
        ]
        head = f"the topic {topic} has other content under {counted(len(lines), 'name')}:"
        cure = "Rename yours, or replace the stored ones with --replace or `stream.replace: true`."
        raise GenomillError("\n".join([head, *lines[:20], cure]))
