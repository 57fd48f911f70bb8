"""What a catalogue in a file needs besides: a lock where its file system has none, and a cure."""

import fcntl
import random
import shlex
import sqlite3
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from genomill.errors import GenomillError


def has_locks(database: Path) -> bool:
    """Lustre without `flock` and NFS without its lock service refuse SQLite's locks."""
    # Not tried on the database: closing a file ends all of this process's locks on it.
    with suppress(OSError), tempfile.TemporaryFile(dir=database.parent) as probe:
        try:
            fcntl.lockf(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True


@contextmanager
def own_lock(database: Path, most_seconds: float) -> Iterator[None]:
    """One process at a time, on any host. A killed one's lock clears itself."""
    from genomill.store.heartbeat_lock import HeartbeatLock

    deadline = time.monotonic() + most_seconds
    while True:
        lock = HeartbeatLock(database.with_name(f".{database.name}.lock"))
        try:
            if not (others := lock.others(lambda news: print(news, file=sys.stderr))):
                yield
                return
        finally:
            lock.release()
        if time.monotonic() > deadline:
            raise GenomillError(f"the catalogue {database}: {others[0]} is still using it")
        time.sleep(random.uniform(0.05, 0.5))  # at random, or two would collide again


def cure_for(error: BaseException | None, database: str) -> str:
    """What to add to the message, if the error means that the file is damaged."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # the higher bits give details
    if code not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return ""
    file, aside = shlex.quote(database), shlex.quote(f"{database}.damaged")
    return (
        f". The file is damaged. Restore a copy, or move it aside (mv {file} {aside}) and run "
        "again. The store and the results stay; inputs are read once more, and the record of "
        "earlier runs and their genomes begins anew."
    )
