"""Call a rule's function, here or as a process of its own: python -m genomill.workflow.job CALL.

Every job imports this module, so it stays light.
"""

import errno
import importlib
import inspect
import json
import os
import resource
import signal
import sys
import time
import traceback
from collections.abc import Mapping
from contextlib import redirect_stderr, suppress
from dataclasses import asdict, dataclass
from datetime import timedelta
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any, NoReturn

from genomill import __version__
from genomill.compute.process import tune_process
from genomill.errors import GenomillError, SettingsError, explain
from genomill.io.atomic import last_checks, write_atomically
from genomill.steps.progress import logging_to, note
from genomill.workflow.cleanup import leave

CAUSE_PREFIX = "Failed: "  # begins the cause, at the end of a failed step's log
STORE_CHANGED = "store-changed"  # a file in the work folder: plans must be made again
STORE_DAMAGED = "store-damaged"  # there too: the next run looks for further damage first
_REFUSED = b"Refused with status "  # begins the output of a job that has met a user's mistake


@dataclass(frozen=True)
class Call:
    """A function of the package, and what a rule offers it. It takes what its parameters name."""

    function: str  # such as "genomes.preparation.prepare_genomes"
    inputs: dict[str, str | list[str]]
    outputs: dict[str, str | list[str]]
    values: dict[str, Any]  # the wildcards, and `threads`
    log: str
    work: str
    benchmark: str | None = None  # a file to write, where no Snakemake measures the job
    is_watched: bool = False  # it runs on the machine of the user, who sees its progress
    version: str = __version__

    def run(self, **offered: Any) -> None:
        """`offered` are functions that give further arguments. A failure is also logged."""
        started = time.monotonic()
        with logging_to(Path(self.log)):
            note(f"{time.strftime('%Y-%m-%d %H:%M:%S')} genomill {__version__}: {self.function}")
            try:
                self._call(offered)
            except BaseException as error:
                self._note_failure(error)
                raise
            note(f"Finished in {time.monotonic() - started:.2f} s")

    def command(self) -> list[str]:
        """The arguments of a Python that runs this call."""
        file = write_atomically(Path(self.log).with_suffix(".json"), json.dumps(asdict(self)))
        return ["-P", "-m", __spec__.name, str(file)]

    def _call(self, offered: Mapping[str, Any]) -> None:
        if self.version != __version__:
            versions = f"has genomill {__version__}, and the run has {self.version}"
            raise GenomillError(f"the job's container {versions}; build the container again")
        for path in _flat(self.inputs):
            _raise_if_refused(path)
        module, _, name = f"genomill.{self.function}".rpartition(".")
        function = getattr(importlib.import_module(module), name)
        files = {
            name: list(map(Path, paths)) if isinstance(paths, list) else Path(paths)
            for name, paths in (self.inputs | self.outputs).items()
        }
        known, wanted = self.values | files, inspect.signature(function).parameters
        arguments = {name: known[name] for name in wanted if name in known}
        function(**arguments | {name: offered[name]() for name in wanted if name in offered})

    def _note_failure(self, error: BaseException) -> None:
        from genomill.store.files import DamagedStoreError

        if isinstance(error, DamagedStoreError | FileNotFoundError):
            with suppress(OSError):
                Path(self.work, STORE_CHANGED).touch()
                if isinstance(error, DamagedStoreError):
                    Path(self.work, STORE_DAMAGED).touch()
        note(f"{traceback.format_exc()}{CAUSE_PREFIX}{cause_of(error)}")


def cause_of(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "it ran out of memory"
    return explain(error) or f"{error!r}\nThis is a fault in genomill."


def main(call_file: str, patience: str = "0") -> NoReturn:
    """Run the call in this file and exit. NFS may hide new files for `patience` seconds."""
    # Snakemake sets this to the threads, and OpenBLAS's last digits vary with it.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    tune_process()
    started = time.monotonic()
    deadline = started + float(patience)
    _wait_for([Path(call_file)], deadline)
    call = Call(**json.loads(Path(call_file).read_bytes()))
    _wait_for(_flat(call.inputs), deadline)
    if call.is_watched:  # the main process ends it so, and it should leave no half-written file
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(plan := call.inputs.get("plan"), str):
        last_checks.append(partial(_refuse_if_replanned, plan, _time_of(plan)))
    with redirect_stderr(sys.stderr if call.is_watched else StringIO()):  # it is all in the log
        status = _status_of(call)
    if call.benchmark and status == 0:
        write_atomically(Path(call.benchmark), _benchmark_table(time.monotonic() - started))
    leave(status)


def _refuse_if_replanned(plan: str, time_at_start: int | None) -> None:
    """A job may outlive a killed run, and must not replace the results of the next."""
    if _time_of(plan) != time_at_start:
        raise InterruptedError(errno.ECANCELED, "a later run has replaced this job's plan", plan)


def _time_of(path: str) -> int | None:
    try:
        with open(path, "rb") as file:  # opening makes NFS ask its server
            return os.fstat(file.fileno()).st_mtime_ns
    except FileNotFoundError:
        return None


def _benchmark_table(seconds: float) -> str:
    """Snakemake's columns, in its units. It writes NA too, for what it has not measured."""
    own, children = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    cpu_seconds = own.ru_utime + own.ru_stime + children.ru_utime + children.ru_stime
    row = {
        "s": f"{seconds:.2f}",
        "h:m:s": str(timedelta(seconds=int(seconds))),
        "max_rss": f"{max(own.ru_maxrss, children.ru_maxrss) / 1024:.2f}",
        **dict.fromkeys(("max_vms", "max_uss", "max_pss"), "NA"),
        "io_in": f"{(own.ru_inblock + children.ru_inblock) / 2048:.2f}",  # blocks of 512 bytes
        "io_out": f"{(own.ru_oublock + children.ru_oublock) / 2048:.2f}",
        "mean_load": f"{100 * cpu_seconds / seconds:.2f}",
        "cpu_time": f"{cpu_seconds:.2f}",
    }
    return "".join("\t".join(line) + "\n" for line in (row, row.values()))


def _status_of(call: Call) -> int:
    try:
        call.run()
    except GenomillError as error:
        if "done" not in call.outputs:
            return 1
        # No retry could help, so the job ends well, and the step that reads its output fails.
        refusal = _REFUSED + f"{error.exit_status}\n{error}".encode()
        write_atomically(Path(str(call.outputs["done"])), refusal)
    except (Exception, KeyboardInterrupt):
        return 1
    return 0


def _raise_if_refused(path: Path) -> None:
    if path.suffix != ".done":
        return
    with open(path, "rb") as file:
        if file.read(len(_REFUSED)) != _REFUSED:
            return
        status, _, message = file.read().decode().partition("\n")
    path.unlink()  # so that the next run tries the job again
    raise (SettingsError if int(status) == SettingsError.exit_status else GenomillError)(message)


def _flat(files: Mapping[str, str | list[str]]) -> list[Path]:
    return [
        Path(path) for one in files.values() for path in ([one] if isinstance(one, str) else one)
    ]


def _wait_for(files: list[Path], deadline: float) -> None:
    while not all(map(os.path.exists, files)) and time.monotonic() < deadline:
        time.sleep(0.5)


if __name__ == "__main__":
    main(*sys.argv[1:])
