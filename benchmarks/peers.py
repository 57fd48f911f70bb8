"""Find the programs that genomill is checked and timed against. .ci/setup installs them."""

import os
import shutil
from pathlib import Path

PEERS = Path(os.environ.get("GENOMILL_PEERS", Path.home() / ".cache/genomill-peers"))


def find_peer(program: str, environment: str | None = None) -> str | None:
    """A program in the named peer environment; or else in any of them, or on the PATH."""
    if environment:
        return shutil.which(program, path=PEERS / environment / "bin")
    folders = [*map(str, sorted(PEERS.glob("*/bin"))), os.environ["PATH"]]
    return shutil.which(program, path=os.pathsep.join(folders))
