"""A lock that names its owner, so that a killed run's lock needs no clearing by hand."""

import json
import os
import socket
import threading
import uuid
from contextlib import suppress
from pathlib import Path

import psutil

from genomill.errors import GenomillError
from genomill.io.atomic import write_atomically

HEARTBEAT_SECONDS = 5
SILENCE_SECONDS = 60  # after which an owner on another host counts as dead


class Presence:
    """A file in `folder` that tells other processes, on any host, that this one is alive."""

    def __init__(self, folder: Path) -> None:
        self._file = folder.absolute() / f"{uuid.uuid4().hex}.json"
        self._released = threading.Event()
        owner = {
            "host": socket.gethostname(),
            "processes": _process_table(),
            "pid": os.getpid(),
            "started": _start_time(os.getpid()),
        }
        write_atomically(self._file, json.dumps(owner))
        threading.Thread(target=self._beat, daemon=True).start()

    def others(self) -> list[str]:
        """The other live owners in the folder. Files of dead ones are removed."""
        os.utime(self._file)
        now = self._file.stat().st_mtime  # the file server's clock, which all hosts share
        alive = []
        for file in set(self._file.parent.glob("*.json")) - {self._file}:
            with suppress(FileNotFoundError):
                if owner := _live_owner(file, now):
                    alive.append(owner)
                else:
                    file.unlink()
        return alive

    def release(self) -> None:
        self._released.set()
        self._file.unlink(missing_ok=True)

    def _beat(self) -> None:
        while not self._released.wait(HEARTBEAT_SECONDS):
            with suppress(OSError):
                os.utime(self._file)


def lock_project(folder: Path) -> Presence:
    """Announce first and look second: of two runs that start together, at most one goes on."""
    presence = Presence(folder)
    if others := presence.others():
        presence.release()
        raise GenomillError(f"another run is using this folder ({others[0]}); wait for it to end")
    return presence


def _live_owner(file: Path, now: float) -> str | None:
    try:
        owner = json.loads(file.read_bytes())
    except ValueError:  # emptied by a power cut
        return None
    if (owner["host"], owner["processes"]) == (socket.gethostname(), _process_table()):
        alive = _start_time(owner["pid"]) == owner["started"]
    else:
        alive = now - file.stat().st_mtime < SILENCE_SECONDS
    return f"process {owner['pid']} on {owner['host']}" if alive else None


def _process_table() -> str:
    """Containers on one host may number their processes separately."""
    with suppress(OSError):
        return os.readlink("/proc/self/ns/pid")
    return ""


def _start_time(pid: int) -> int | None:
    """Tells a process from a later one of the same number. It is counted from the boot."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE:
            return round((process.create_time() - psutil.boot_time()) * 100)
    return None
