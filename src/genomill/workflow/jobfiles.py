"""A job on disk: what the main process writes, and what a compute node reads.

Every job imports this module. Keep it light.
"""

import json
import math
import os
import pickle
import traceback
from collections.abc import Callable
from contextlib import redirect_stderr, suppress
from pathlib import Path
from typing import Any, NoReturn

from genomill.compute.process import tune_process
from genomill.errors import GenomillError, explain
from genomill.io.atomic import write_atomically
from genomill.steps.jobs import Job
from genomill.workflow import WORK
from genomill.workflow.cleanup import leave

# Each run has folders of its own, so a job that outlives a killed run disturbs no later one.
RUNS = WORK / "runs"
STEP = f"{RUNS}/{{run}}/{{task}}.{{step}}"
CAUSE_PREFIX = "Failed: "  # begins the last line of a failed job's log
_INTERPRETER_MB = 700  # ours with numba loaded, and Snakemake's where the job needs one


def job_stem(step: str | Path, rule: str, number: int | str) -> str:
    """A job's files are this with .call, .json (its needs) and .done (its result)."""
    return f"{step}/{rule}.{number}"


def write_job(stem: str, job: Job[Any], kept: Path | None) -> None:
    """`kept` is where the job leaves a second copy of its result."""
    seconds = job.cpu_seconds / job.threads
    needs = {
        "threads": job.threads,
        "mem_mb": _INTERPRETER_MB + job.mem_mb,
        "runtime": 10 + math.ceil(5 * seconds / 60),  # minutes; shared disks can be slow
    }
    write_atomically(Path(f"{stem}.json"), json.dumps(needs))
    write_atomically(Path(f"{stem}.call"), pickle.dumps((job.call, kept)))


def job_need(name: str) -> Callable[..., int]:
    """A rule's threads, mem_mb or runtime. Memory and time double with each attempt."""

    def need(wildcards: Any, input: Any, attempt: int) -> int:
        stated: int = json.loads(Path(input.call).with_suffix(".json").read_bytes())[name]
        return stated if name == "threads" else stated << (attempt - 1)

    return need


def run_job(call_file: str, result_file: str, log_file: str, threads: int) -> NoReturn:
    """Run a job and exit. A user's mistake is its result, not a failure: no retry could help."""
    # Snakemake sets this to `threads`, and OpenBLAS's last digits vary with it.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    tune_process()
    with open(log_file, "a", encoding="utf-8") as log, redirect_stderr(log):
        try:
            write_atomically(Path(result_file), _result_of(call_file, threads))
        except (Exception, KeyboardInterrupt) as error:
            cause = "it ran out of memory" if isinstance(error, MemoryError) else explain(error)
            report = f"{traceback.format_exc()}{CAUSE_PREFIX}{cause or repr(error)}\n"
            with suppress(OSError):  # the disk may be full
                log.write(report)
                log.flush()
            os._exit(1)  # other threads may still be at work
    leave(0)


def _result_of(call_file: str, threads: int) -> bytes:
    call, kept = pickle.loads(Path(call_file).read_bytes())
    try:
        result = pickle.dumps(call(threads=threads))
    except GenomillError as error:
        return pickle.dumps(error)
    if kept is not None:
        write_atomically(kept, result)
    return result


def read_result(path: str | Path) -> Any:
    result = pickle.loads(Path(path).read_bytes())
    if isinstance(result, GenomillError):
        raise result
    return result
