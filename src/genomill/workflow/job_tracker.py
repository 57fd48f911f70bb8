"""Submit jobs to a scheduler and follow them, in threads, since it may be slow to answer."""

import os
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue

from genomill.digests import digest_of
from genomill.workflow.schedulers import (
    Listed,
    Scheduler,
    SchedulerBusyError,
    SchedulerError,
    State,
    Status,
    Submission,
)

_LONGEST_OUTAGE_SECONDS = 3600  # after which jobs that could not be submitted fail
_SHORTEST_PAUSE_SECONDS = 0.1


@dataclass
class TrackedJob:
    rule: str
    submission: Submission
    job_id: str | None = None  # until the scheduler has taken it
    outcome: Status | None = None  # set by the tracker
    has_reported_error: bool = False  # set by whoever reads the job's own report
    waiting_since: float | None = None
    missing_since: float | None = None
    is_being_looked_up: bool = False


@dataclass(frozen=True)
class Patience:
    """In seconds."""

    between_listings: float
    for_missing_job: float  # its report of success may show late on a shared file system
    before_explaining_wait: float


def project_suffix(home: Path) -> str:
    """How the names of a project's jobs end."""
    return f".gm{digest_of(os.path.abspath(home))[:8]}"


class JobTracker:
    """Jobs are known by their names, which are unique, and end in a digest of the project."""

    def __init__(
        self, scheduler: Scheduler, patience: Patience, warn: Callable[[str], None], home: Path
    ) -> None:
        self._scheduler, self._patience, self._warn = scheduler, patience, warn
        self._project_suffix = project_suffix(home)
        self._run_suffix = f".{uuid.uuid4().hex[:6]}{self._project_suffix}"
        self._jobs: dict[str, TrackedJob] = {}
        self._to_look_up: SimpleQueue[TrackedJob] = SimpleQueue()
        self._wake, self._submitting = threading.Event(), threading.Lock()
        self._has_started = self._has_stopped = self._is_refused = False
        self._listed_at = time.monotonic()
        self._warned: set[str] = set()
        self._explained_at: dict[tuple[str, str], float] = {}
        self.crash: Exception | None = None  # a thread's error; unseen, it would hang the run

    def job_name(self, label: str) -> str:
        return label + self._run_suffix

    def add(self, job: TrackedJob) -> None:
        self._jobs[job.submission.name] = job
        self._wake.set()
        if not self._has_started:
            self._has_started = True
            for work in (self._submit_and_list, self._look_up_endings):
                threading.Thread(target=self._keep_crash, args=[work], daemon=True).start()

    def forget(self, job: TrackedJob) -> None:
        self._jobs.pop(job.submission.name, None)

    def stop(self) -> None:
        self._has_stopped = True
        self._wake.set()

    def cancel(self) -> None:
        self.stop()
        if self._has_started:
            with self._submitting:
                # By id, in case the queue cannot be listed; then by name, in case an id was lost.
                if known := [job.job_id for job in self._open_jobs() if job.job_id]:
                    self._scheduler.remove(known)
                with suppress(SchedulerError):
                    self._remove(self._live_jobs_of_project(self._scheduler.queue()))

    def _keep_crash(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            self.crash = error

    def _submit_and_list(self) -> None:
        pause = max(self._patience.between_listings, _SHORTEST_PAUSE_SECONDS)
        with suppress(SchedulerError):  # the first submission will report it
            self._review(self._scheduler.queue())
        while not self._has_stopped:
            due = time.monotonic() + pause
            while not self._has_stopped and time.monotonic() < due:
                self._wake.clear()
                self._submit_new_jobs()
                self._wake.wait(due - time.monotonic())
            if self._open_jobs() and not self._has_stopped:
                self._list_queue()

    def _open_jobs(self) -> list[TrackedJob]:
        return [job for job in list(self._jobs.values()) if job.outcome is None]

    def _submit_new_jobs(self) -> None:
        for job in self._open_jobs():
            with self._submitting:
                if job.job_id or self._is_refused or self._has_stopped:
                    continue
                try:
                    job.job_id = self._scheduler.submit(job.submission)
                except SchedulerBusyError as error:
                    # Submit no more until the queue shows whether this job was taken after all.
                    self._is_refused = True
                    self._warn_once(f"Cannot submit a job now, and will try again: {error}")
                except SchedulerError as error:
                    job.outcome = Status(State.FAILED, f"it could not be submitted: {error}")

    def _list_queue(self) -> None:
        try:
            self._review(self._scheduler.queue())
        except SchedulerError as error:  # jobs go on while their scheduler is down
            self._warn_once(f"Cannot list the queue, and will try again: {error}")
            if time.monotonic() - self._listed_at > _LONGEST_OUTAGE_SECONDS:
                for job in self._open_jobs():
                    if job.job_id is None:
                        job.outcome = Status(State.FAILED, f"it could not be submitted: {error}")

    def _review(self, queue: list[Listed]) -> None:
        self._listed_at, self._is_refused = time.monotonic(), False
        of_project = self._live_jobs_of_project(queue)
        # Those of a killed run, which nobody waits for.
        self._remove([job for job in of_project if not job.name.endswith(self._run_suffix)])
        by_name = {listed.name: listed for listed in queue}
        by_id = {listed.job_id: listed for listed in queue}  # a site may rename jobs
        for job in self._open_jobs():
            if listed := by_id.get(job.job_id or "") or by_name.get(job.submission.name):
                self._note_listed(job, listed)
            elif job.job_id:
                self._note_missing(job)

    def _note_listed(self, job: TrackedJob, listed: Listed) -> None:
        job.job_id, job.missing_since, state = listed.job_id, None, listed.status.state
        if state is State.WAITING:
            self._explain_long_wait(job, listed)
        elif state is State.RUNNING:
            job.waiting_since = None
        else:
            if state is State.STUCK:
                self._remove([listed])
            job.outcome = listed.status

    def _explain_long_wait(self, job: TrackedJob, listed: Listed) -> None:
        job.waiting_since = job.waiting_since or self._listed_at
        # Ask once for each rule and cause: Grid Engine tries a whole scheduling run to answer.
        like = job.rule, listed.status.cause
        since = max(job.waiting_since, self._explained_at.get(like, 0))
        if self._listed_at - since >= self._patience.before_explaining_wait:
            self._explained_at[like] = self._listed_at  # the reason may change by the next time
            why = self._scheduler.why_waiting(listed)
            self._warn_once(f"A job of {job.rule} is still waiting in the queue: {why}")

    def _note_missing(self, job: TrackedJob) -> None:
        job.missing_since = job.missing_since or self._listed_at
        if job.has_reported_error:
            job.outcome = Status(State.FAILED, "it ended with an error")
        elif self._listed_at - job.missing_since > self._patience.for_missing_job:
            cause = "it left the queue unfinished; it was deleted or killed"
            job.outcome = Status(State.FAILED, cause)
        elif not job.is_being_looked_up:
            job.is_being_looked_up = True
            self._to_look_up.put(job)

    def _look_up_endings(self) -> None:
        """One at a time, and nothing waits for it: `qacct` reads the site's whole history."""
        while True:
            job = self._to_look_up.get()
            name = job.submission.name
            if job.job_id and name in self._jobs and not self._has_stopped:
                ending = self._scheduler.ending(job.job_id, name)
                if ending and job.outcome is None:
                    job.outcome = ending
            job.is_being_looked_up = False

    def _live_jobs_of_project(self, queue: list[Listed]) -> list[Listed]:
        live = (job for job in queue if not job.status.state.has_ended)
        return [job for job in live if job.name.endswith(self._project_suffix)]

    def _remove(self, jobs: Sequence[Listed]) -> None:
        if jobs:
            self._scheduler.remove([job.job_id for job in jobs])

    def _warn_once(self, message: str) -> None:
        # Messages that differ only in their numbers count as one.
        gist = "".join(letter for letter in message if not letter.isdigit())
        if gist not in self._warned:
            self._warned.add(gist)
            self._warn(message)
