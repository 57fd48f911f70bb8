"""A plan lists the jobs that a checkpoint has decided on, and what each of them needs.

Beside `plan.json` is a folder for each rule with many jobs. There `NAME.json` says what one job is
to do, and the job writes `NAME.done`.
"""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

import xxhash

from genomill.io.atomic import write_atomically
from genomill.steps.files import as_json, load, save

Work = TypeVar("Work")


@dataclass(frozen=True)
class Job:
    rule: str
    work: Any  # a dataclass that says what to do; None for a rule that has one job, as a report's
    cpu_seconds: float  # an estimate, which sets the time limit
    mem_mb: int  # beyond what the interpreter itself needs
    threads: int = 1  # the most that it can use
    reads_inputs: bool = False  # so its cost is a guess, and it never runs on a login node


@dataclass(frozen=True)
class PlannedJob:
    rule: str
    name: str | None  # the NAME of NAME.json and NAME.done; None for a rule with one job
    cpu_seconds: float
    mem_mb: int
    threads: int
    reads_inputs: bool


@dataclass(frozen=True)
class Plan:
    made: datetime  # no two plans are alike, so Snakemake never takes a new one for unchanged
    jobs: list[PlannedJob]


def write_plan(plan: Path, jobs: Sequence[Job]) -> None:
    """Write a checkpoint's output, and remove the files of the jobs that it planned before."""
    for folder in {path.parent for path in plan.parent.glob("*/[0-9]*-*.json")}:
        shutil.rmtree(folder, ignore_errors=True)
    planned = []
    for number, job in enumerate(jobs):
        name = None
        if job.work is not None:
            text = as_json(job.work)
            # With the digest, a job that outlives a killed run cannot pass for one of this plan.
            name = f"{number}-{xxhash.xxh3_64_hexdigest(text)}"
            write_atomically(plan.parent / job.rule / f"{name}.json", text + b"\n")
        needs = round(float(job.cpu_seconds), 3), int(job.mem_mb), int(job.threads)
        planned.append(PlannedJob(job.rule, name, *needs, job.reads_inputs))
    save(plan, Plan(datetime.now(UTC), planned))


def done_file(plan: Path, rule: str, name: str) -> Path:
    return plan.parent / rule / f"{name}.done"


def done_files(plan: Path, *rules: str) -> list[Path]:
    """The outputs of the plan's jobs, or of these rules' jobs, in the order of the plan."""
    jobs = load(plan, Plan).jobs
    return [
        done_file(plan, job.rule, job.name)
        for job in jobs
        if job.name and (job.rule in rules or not rules)
    ]


def work_of(done: Path, kind: type[Work]) -> Work:
    """What the job that writes `done` is to do."""
    return load(done.with_suffix(".json"), kind)
