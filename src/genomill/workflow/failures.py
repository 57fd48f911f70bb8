"""Say why a run failed, and keep Snakemake's own account of it out of the way."""

import logging
import os
import re
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from snakemake_interface_logger_plugins.common import LogEvent

from genomill.compute.threads import interrupted
from genomill.errors import GenomillError
from genomill.steps.progress import Meter, say
from genomill.workflow.cleanup import after_a_while
from genomill.workflow.job import CAUSE_PREFIX, cause_of

INTERRUPTED = 130  # the shell's status for Ctrl-C
# Snakemake's words around a failed job. Any error that is not listed here is always shown.
_AROUND_A_JOB = ("RuleException", "Removing output files of failed job")
_AT_THE_END = ("Exiting because a job execution failed", "WorkflowError:\nAt least one job did not")
_WORTH_SEEING = ("Creating conda environment", "Will exit after finishing")
_MOST_JOBS_TOLD = 5
_PATIENCE_SECONDS = 10


class _FailedJob(NamedTuple):
    rule: str
    cause: str
    logs: list[str]

    @property
    def gist(self) -> tuple[str, str]:
        """The same for jobs that failed in the same way: it has no job numbers or checksums."""
        return self.rule, re.sub(r"\[job \d+\]|[0-9a-f]{32}", "", self.cause)


class Failures:
    """Collects what went wrong, from the steps and from Snakemake's log."""

    def __init__(self, brief: bool) -> None:
        """`brief` hides Snakemake's routine messages from the terminal; its log file has them."""
        self._brief = brief
        self._step_messages: dict[int, str] = {}
        self._failed_jobs: dict[int, _FailedJob] = {}
        self._exceptions: dict[int | None, str] = {}  # the last of each thread
        self._not_retried: set[int] = set()
        self._said: set[object] = set()
        self.exit_status = 1
        self.meters: dict[str, Meter] = {}  # of the rules that have many jobs under way
        self.is_stopping = False  # Snakemake has begun to cancel its jobs

    def watch(self, logger: logging.Logger) -> None:
        logging.raiseExceptions = False  # a log on a full disk would bury the cause in tracebacks
        logger.addFilter(self._note)
        for handler in logger.handlers:
            if handler.name == "DefaultStreamHandler":
                handler.addFilter(self._is_shown)

    def step_failed(self, rule: str, job: int, error: BaseException, log: Path) -> None:
        """For a rule's function that has failed in the main process."""
        message = cause_of(error)
        if not isinstance(error, GenomillError):
            message = f"{rule} failed: {message}"
        if log.exists():  # the disk may be full
            message += f"\nRule: {rule}. Log: {log}"
        self.exit_status = getattr(error, "exit_status", 1)
        self._step_messages[job] = message

    def tell(self) -> None:
        if interrupted.is_set():
            self.exit_status = INTERRUPTED
            self._say_once("Interrupted. The same command goes on from here.")
            return
        for message in self._messages():
            self._say_once(f"Error: {message}")

    def _say_once(self, message: str, gist: object = None) -> None:
        if (gist or message) not in self._said:
            self._said.add(gist or message)
            say(message)

    def _messages(self) -> list[str]:
        """One for each failed step, and for each different way in which jobs failed."""
        alike: dict[tuple[str, str], list[_FailedJob]] = {}
        for job in list(self._failed_jobs.values()):
            alike.setdefault(job.gist, []).append(job)
        messages = list(dict.fromkeys(self._step_messages.values()))
        for first, *others in list(alike.values())[:_MOST_JOBS_TOLD]:
            lines = [f"the job {first.rule} failed: {first.cause}"]
            lines += [f"{len(others):,} more failed in the same way."] * bool(others)
            messages.append("\n".join(lines + [f"Log: {log}" for log in first.logs]))
        return messages

    def _note(self, record: Any) -> bool:
        event, text = getattr(record, "event", None), str(record.msg)
        if event == LogEvent.JOB_ERROR:
            if record.jobid not in self._step_messages:
                self._failed_jobs[record.jobid] = self._failed_job(record)
            self._not_retried.add(record.jobid)
            after_a_while(_PATIENCE_SECONDS, partial(self._tell_of_waiting, record.jobid))
        elif event == LogEvent.JOB_FINISHED:
            self._failed_jobs.pop(record.job_id, None)
            self._step_messages.pop(record.job_id, None)
            if meter := self.meters.get(text.rpartition("Rule: ")[2].removesuffix(")")):
                meter.advance()
        elif text.startswith("Terminating processes on user request"):
            self.is_stopping = True
        elif text.startswith("RuleException"):
            self._exceptions[record.thread] = text
        elif retried := re.match(r"Trying to restart job (\d+)", text):
            self._tell_of_retry(int(retried[1]))
        return True

    def _tell_of_retry(self, number: int) -> None:
        """The job stays on record until it succeeds, in case another ends the run first."""
        self._not_retried.discard(number)
        if self._brief and (job := self._failed_jobs.get(number)):
            message = f"Trying a job of {job.rule} again, with more memory and time: {job.cause}"
            self._say_once(message, job.gist)

    def _tell_of_waiting(self, number: int) -> None:
        """Snakemake lets the other jobs end first, which can take hours."""
        if number in self._not_retried and not interrupted.is_set():
            causes = "".join(f"{message}\n" for message in self._messages()[:1])
            waiting = "The run has failed, and is waiting for its other jobs. Ctrl-C ends them."
            self._say_once(causes + waiting, waiting)

    def _failed_job(self, record: Any) -> _FailedJob:
        logs = [log.split(" ")[0] for log in record.log if log]
        logs = [log for log in logs if os.path.isfile(log) and os.path.getsize(log)]
        texts = [Path(log).read_text(encoding="utf-8", errors="replace") for log in logs]
        own = [
            text.rpartition(f"\n{CAUSE_PREFIX}")[2] for text in texts if f"\n{CAUSE_PREFIX}" in text
        ]
        exception = self._exceptions.pop(record.thread, "")
        if own:
            cause = own[0]
        elif re.search(r"SIGKILL|exit status 137", exception):
            cause = "it was killed, perhaps for its memory"
        else:
            ending = re.search(r"died with .*|returned non-zero .*", exception)
            cause = record.rule_msg or (f"it {ending[0]}" if ending else exception)
        return _FailedJob(record.rule_name, cause.strip(), logs)

    def _is_shown(self, record: Any) -> bool:
        event, text = getattr(record, "event", None), str(record.msg)
        if interrupted.is_set() and "KeyboardInterrupt" in text:
            return False  # Snakemake reports a Ctrl-C in an input function as its error
        if text.startswith(_AT_THE_END):
            return not (self._step_messages or self._failed_jobs or interrupted.is_set())
        if event == LogEvent.JOB_ERROR:
            return not self._brief and record.jobid not in self._step_messages
        if text.startswith(_AROUND_A_JOB):
            return not (self._brief or self._step_messages)
        if not self._brief or record.levelno >= logging.WARNING:
            return True
        return text.startswith(_WORTH_SEEING)
