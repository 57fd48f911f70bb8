"""One run at a time in a project. A killed run's lock needs no clearing by hand."""

import shutil
from pathlib import Path

from genomill.errors import GenomillError
from genomill.io.atomic import PARTIAL_SUFFIX
from genomill.steps.progress import say
from genomill.store.presence import Presence
from genomill.workflow import WORK
from genomill.workflow.cleanup import at_end
from genomill.workflow.jobfiles import RUNS

_PARTIAL = "." + "[0-9a-f]" * 32 + PARTIAL_SUFFIX


def lock_project(results: Path) -> None:
    """Hold this folder until the run ends, and clear away what a killed run has left."""
    was_killed = any((WORK / "lock").glob("*.json"))
    presence = Presence(WORK / "lock")
    at_end(presence.release)
    if others := presence.others(say):
        raise GenomillError(f"another run is using this folder ({others[0]}); wait for it to end")
    shutil.rmtree(RUNS, ignore_errors=True)
    at_end(lambda: shutil.rmtree(RUNS, ignore_errors=True))
    if was_killed:
        for partial in [*results.rglob(_PARTIAL)]:
            if partial.is_file() or partial.is_symlink():
                partial.unlink(missing_ok=True)
