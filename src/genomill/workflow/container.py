"""Let jobs in a container see the run's files. Snakemake binds only the working folder."""

import os
from collections.abc import Iterable
from pathlib import Path

from genomill.errors import SettingsError
from genomill.workflow.overlap import link_chain

_OF_THE_IMAGE = {"etc", "opt", "usr", "var"}  # binding one of these whole would hide the image's


def prepare_container(image: str, paths: Iterable[str | Path]) -> None:
    """Jobs inherit the variables that this sets, which add to a user's own."""
    if "://" not in image and not os.path.exists(image):
        raise SettingsError(f"cluster.container: {image} does not exist; build it, or name another")
    folders = folders_to_bind(paths)
    own = next(filter(None, map(os.getenv, ("APPTAINER_BIND", "SINGULARITY_BIND"))), None)
    binds = ",".join([own, *folders] if own else folders)
    os.environ.update(APPTAINER_BIND=binds, SINGULARITY_BIND=binds)


def folders_to_bind(paths: Iterable[str | Path]) -> list[str]:
    """A few folders that hold all these paths and the targets of their links."""
    groups: dict[tuple[str, ...], set[str]] = {}
    for path in paths:
        for step in {os.path.realpath(path), *map(os.path.abspath, link_chain(str(path)))}:
            top = tuple(step.split(os.sep, 3)[1:3])
            groups.setdefault(top if top[0] in _OF_THE_IMAGE else top[:1], set()).add(step)
    return sorted(_bindable(Path(os.path.commonpath(group))) for group in groups.values())


def _bindable(path: Path) -> str:
    """It must exist, and the list of binds has no way to quote its separators."""
    usable = (
        folder
        for folder in (path, *path.parents)
        if folder.is_dir() and not {",", ":"} & set(str(folder))
    )
    return str(next(usable))
