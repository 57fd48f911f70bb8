"""The commands of Grid Engine and Slurm."""

import math
import os
import pwd
import re
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple, Protocol
from xml.etree import ElementTree

from genomill.errors import GenomillError

if TYPE_CHECKING:
    from genomill.config.cluster import ClusterSettings

_COMMAND_SECONDS = 120
# h_vmem limits address space, of which libraries and threads reserve far more than they touch.
_UNTOUCHED_MB, _UNTOUCHED_MB_A_THREAD = 1500, 150
_SLURM_ENDS = {
    "BOOT_FAIL": "its node did not start",
    "CANCELLED": "it was cancelled",
    "DEADLINE": "it missed its deadline",
    "FAILED": "it ended with an error",
    "NODE_FAIL": "its node failed",
    "OUT_OF_MEMORY": "it ran out of memory",
    "PREEMPTED": "it was preempted",
    "TIMEOUT": "it ran out of time",
}
# Slurm accepts such jobs, and then lets them wait for ever.
_SLURM_NEVER_STARTS = re.compile(
    r"PartitionTimeLimit|MaxMemPerLimit|BadConstraints|Invalid(Account|QOS)|(Account|QOS)NotAllowed"
    r"|(QOS|Assoc)M\w+PerJob(Limit)?"
)
# Slurm holds a job after a node has failed to launch it. Later versions write "_" for blanks.
# A hold by the user or an administrator is meant, and is waited out.
_SLURM_HELD_AFTER_FAILURE = re.compile(r".*requeued[ _]held|JobHoldMaxRequeue")


class SchedulerError(GenomillError):
    """A scheduler's command is missing, gave no answer, or refused."""


@dataclass(frozen=True)
class Submission:
    name: str
    script: str
    log: str
    threads: int
    mem_mb: int
    minutes: int


class State(Enum):
    ACTIVE = auto()
    STUCK = auto()  # in the queue, but it will never run
    SUCCEEDED = auto()
    FAILED = auto()


class Status(NamedTuple):
    state: State
    cause: str = ""
    name: str = ""


class Scheduler(Protocol):
    def submit(self, job: Submission, site: "ClusterSettings") -> str:
        """The new job's id."""

    def queue(self) -> dict[str, Status]:
        """The user's jobs by id, in one request."""

    def ending(self, job_id: str) -> Status | None:
        """What became of a job that has left the queue, if the site keeps accounts."""

    def remove(self, job_ids: Sequence[str]) -> None: ...


class GridEngine:
    def submit(self, job: Submission, site: "ClusterSettings") -> str:
        limits = f"h_rt={60 * job.minutes}"
        is_address_space = site.memory_resource in ("h_vmem", "s_vmem")
        if site.memory_resource:
            untouched = _UNTOUCHED_MB + _UNTOUCHED_MB_A_THREAD * job.threads
            mem_mb = _capped(job.mem_mb + is_address_space * untouched, site.max_memory_mb)
            slots = 1 if site.memory_per_slot is False else job.threads
            limits += f",{site.memory_resource}={math.ceil(mem_mb / slots)}M"
        # Refuse what no queue could ever run. The check knows no load values, such as mem_free.
        check = "e" if is_address_space or not site.memory_resource else "n"
        answer = _ask(
            *("qsub", "-terse", "-cwd", "-V", "-b", "n", "-S", "/bin/sh", "-w", check),
            *("-N", job.name, "-j", "y", "-o", job.log, "-l", limits),
            *(("-pe", site.parallel_environment, str(job.threads)) if job.threads > 1 else ()),
            *_site_options(site, {"-q": site.queue, "-A": site.account, "-P": site.project}),
            job.script,
        )
        return _job_id(answer)

    def queue(self) -> dict[str, Status]:
        try:
            listing = ElementTree.fromstring(_ask("qstat", "-xml", "-u", _user()))
        except ElementTree.ParseError as error:
            raise SchedulerError(f"qstat: {error}") from None
        if listing.tag != "job_info":  # it reports some errors as XML, with status 0
            raise SchedulerError(f"qstat: {' '.join(''.join(listing.itertext()).split())}")
        jobs = {}
        for job in listing.iter("job_list"):
            job_id, name = job.findtext("JB_job_number", ""), job.findtext("JB_name", "")
            if "E" in job.findtext("state", ""):
                jobs[job_id] = Status(State.STUCK, self._error_reason(job_id), name)
            else:
                jobs[job_id] = Status(State.ACTIVE, name=name)
        return jobs

    def ending(self, job_id: str) -> Status | None:
        try:
            account = _ask("qacct", "-j", job_id)
        except SchedulerError:
            return None
        fields = dict(re.findall(r"^(\w+) +(.*?) *$", account, re.MULTILINE))
        if not {"failed", "exit_status"} <= fields.keys():
            return None
        failed, status = " ".join(fields["failed"].split()), fields["exit_status"].split()[0]
        if failed == status == "0":
            return Status(State.SUCCEEDED)
        if failed == "0":
            return Status(State.FAILED, f"it ended with status {status}")
        killed = "it was killed, by qdel or at a limit" if int(status) > 128 else "it failed"
        return Status(State.FAILED, f"{killed} ({failed})")

    def remove(self, job_ids: Sequence[str]) -> None:
        _ask("qdel", *job_ids)

    def _error_reason(self, job_id: str) -> str:
        with suppress(SchedulerError):
            if reason := re.search(r"^error reason.*?:\s+(.*)", _ask("qstat", "-j", job_id), re.M):
                return f"it could not start: {reason[1]}"
        return "it could not start"


class Slurm:
    def submit(self, job: Submission, site: "ClusterSettings") -> str:
        mem_mb = _capped(job.mem_mb, site.max_memory_mb)
        per_slot = f"--mem-per-cpu={math.ceil(mem_mb / job.threads)}M"
        answer = _ask(
            *("sbatch", "--parsable", "--export=ALL", "--nodes=1", "--ntasks=1"),
            *(f"--job-name={job.name}", f"--output={job.log}", f"--time={job.minutes}"),
            f"--cpus-per-task={job.threads}",
            per_slot if site.memory_per_slot else f"--mem={mem_mb}M",
            *_site_options(site, {"--partition": site.queue, "--account": site.account}),
            job.script,
        )
        return _job_id(answer)

    def queue(self) -> dict[str, Status]:
        listing = _ask(
            *("squeue", "--all", "--noheader", "--states=all", "--format=%i|%T|%r|%j"),
            f"--user={_user()}",
        )
        rows = (line.split("|", 3) for line in listing.splitlines() if line.count("|") >= 3)
        return {job_id: _slurm_status(state, reason, name) for job_id, state, reason, name in rows}

    def ending(self, job_id: str) -> Status | None:
        with suppress(SchedulerError):
            account = _ask("sacct", "-nXP", "--format=State", f"--jobs={job_id}").split()
            if account and (status := _slurm_status(account[0])).state is not State.ACTIVE:
                return status
        return None

    def remove(self, job_ids: Sequence[str]) -> None:
        _ask("scancel", *job_ids)


SCHEDULERS: dict[str, Scheduler] = {"sge": GridEngine(), "slurm": Slurm()}


def _slurm_status(state: str, reason: str = "", name: str = "") -> Status:
    if state == "COMPLETED":
        return Status(State.SUCCEEDED, name=name)
    if state in _SLURM_ENDS:
        return Status(State.FAILED, f"{_SLURM_ENDS[state]} ({state})", name)
    if state == "PENDING" and _SLURM_NEVER_STARTS.fullmatch(reason):
        return Status(State.STUCK, f"it can never start ({reason}); see `cluster` settings", name)
    if state == "SPECIAL_EXIT" or (
        state in ("PENDING", "REQUEUE_HOLD") and _SLURM_HELD_AFTER_FAILURE.fullmatch(reason)
    ):
        return Status(State.STUCK, f"Slurm holds it after a failure ({reason})", name)
    return Status(State.ACTIVE, name=name)


def _user() -> str:
    # Not $USER, which `su` leaves as it was: every job would seem to have left the queue.
    return pwd.getpwuid(os.getuid()).pw_name


def _capped(value: int, most: int | None) -> int:
    return min(value, most or value)


def _site_options(site: "ClusterSettings", named: dict[str, str | None]) -> list[str]:
    words = [word for option, value in named.items() if value for word in (option, value)]
    return words + site.options


def _job_id(answer: str) -> str:
    """Sites print notices before it, and Slurm may add its cluster's name."""
    if not (ids := re.findall(r"^(\d+)(?:;\S+)?\s*$", answer, re.MULTILINE)):
        raise SchedulerError(f"no job number in the answer {answer.strip()!r}")
    return str(ids[-1])


def _ask(*command: str) -> str:
    # A user's own defaults for squeue would hide jobs.
    environment = {name: value for name, value in os.environ.items() if "SQUEUE_" not in name}
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            env=environment,
            timeout=_COMMAND_SECONDS,
        )
    except FileNotFoundError:
        raise SchedulerError(f"{command[0]} is not installed here; use a submit host") from None
    except subprocess.TimeoutExpired:
        raise SchedulerError(f"{command[0]} gave no answer in {_COMMAND_SECONDS} s") from None
    if done.returncode:
        said = " ".join((done.stderr or done.stdout).split())
        raise SchedulerError(said if said.startswith(command[0]) else f"{command[0]}: {said}")
    return done.stdout
