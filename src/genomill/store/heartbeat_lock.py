"""Files that name a live process, so that a killed one's lock needs no clearing by hand."""

import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from genomill.io.atomic import write_atomically

HEARTBEAT_SECONDS = 5
SILENCE_SECONDS = 60  # after which an owner that cannot be looked up counts as dead


class HeartbeatLock:
    """A file in `folder` that tells other processes, on any host, that this one is alive.

    Announce first and look second: of two processes that start together, one sees the other.
    """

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

    def now(self) -> float:
        """The time on the file server, whose clock all hosts share."""
        os.utime(self._file)
        return self._file.stat().st_mtime

    def others(self, tell: Callable[[str], None], folder: Path | None = None) -> list[str]:
        """The other live owners in this folder or another. Files of dead ones are removed."""
        alive = []
        for file in sorted(set((folder or self._file.parent).absolute().glob("*.json"))):
            with suppress(FileNotFoundError):
                if file == self._file:
                    continue
                if owner := self._live_owner(file, tell):
                    alive.append(owner)
                else:
                    with suppress(PermissionError):
                        file.unlink()
        return alive

    def release(self) -> None:
        self._released.set()
        with suppress(OSError):
            self._file.unlink()

    def _beat(self) -> None:
        while not self._released.wait(HEARTBEAT_SECONDS):
            with suppress(OSError):
                os.utime(self._file)

    def _live_owner(self, file: Path, tell: Callable[[str], None]) -> str | None:
        try:
            owner = json.loads(file.read_bytes())
        except ValueError:  # emptied by a power cut
            return None
        except PermissionError:  # another user's
            owner = {"host": "another account", "processes": None, "pid": "?"}
        name = f"process {owner['pid']} on {owner['host']}"
        if (owner["host"], owner["processes"]) == (socket.gethostname(), _process_table()):
            started = _start_time(owner["pid"])
            return name if started is not None and abs(started - owner["started"]) < 2 else None
        first = _last_beat(file)
        if self.now() - first < SILENCE_SECONDS:
            tell(f"Waiting up to {SILENCE_SECONDS} s for a sign of life from {name}")
        while self.now() - first < SILENCE_SECONDS:
            time.sleep(0.2)
            if _last_beat(file) != first:
                return name
        return None


def _last_beat(file: Path) -> float:
    with suppress(PermissionError):
        file.open("rb").close()  # makes NFS ask the server
    return file.stat().st_mtime


def _process_table() -> str:
    """Equal for processes that see the same pids: the same user, container and boot."""
    parts = [str(os.getuid())]
    with suppress(OSError):
        parts.append(os.readlink("/proc/self/ns/pid"))
        parts.append(Path("/proc/sys/kernel/random/boot_id").read_text("utf-8").strip())
    return " ".join(parts)


def _start_time(pid: int) -> float | None:
    """Tells a process from a later one of the same number: seconds since the boot."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE:
            return process.create_time() - psutil.boot_time()
    return None
