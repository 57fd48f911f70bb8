"""The `nanopore` task."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from genomill.config.nanopore import NanoporeSettings
from genomill.errors import SettingsError
from genomill.io.discovery import InputFile
from genomill.nanopore.sources import find_run_files
from genomill.steps.context import Context
from genomill.steps.jobs import Steps
from genomill.steps.tasks import Outcome, Task

TASK = "nanopore"


def tasks(context: Context) -> list[Task]:
    settings = context.settings.nanopore
    assert settings is not None
    files = find_run_files(settings.paths, context.own_folders)
    _refuse_own_results(files, context.settings.results / TASK)
    steps = partial(_steps, files, settings, context)
    states = [(file.path, file.size, file.mtime_ns) for file in files]
    return [Task(TASK, steps, settings.model_dump(mode="json"), inputs=states)]


def _refuse_own_results(files: Sequence[InputFile], folder: Path) -> None:
    """Extracted reads are replaced or removed by the next run, which must not take its input."""
    real = os.path.join(os.path.realpath(folder), "")
    for file in files if folder.exists() else ():
        if file.path.endswith((".fastq", ".fasta")) and os.path.realpath(file.path).startswith(
            real
        ):
            raise SettingsError(
                f"{file.path}: lies among the results that this run replaces; "
                "give `results` (-o) another folder"
            )


def _steps(
    files: Sequence[InputFile], settings: NanoporeSettings, context: Context, key: str
) -> Steps[Outcome]:
    from genomill.nanopore.results import produce

    return produce(files, settings, context, key)
