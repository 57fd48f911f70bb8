"""Say why a run failed, and keep Snakemake's own account of it out of the way."""

import logging
import traceback
from pathlib import Path

from snakemake_interface_logger_plugins.common import LogEvent

from genomill.errors import GenomillError, explain


class Failures(logging.Filter):
    """Collects what went wrong. As a filter on Snakemake's logger it also sees failed jobs."""

    def __init__(self, brief: bool) -> None:
        """`brief` hides Snakemake's routine messages."""
        super().__init__()
        self._brief = brief
        self._step_messages: list[str] = []
        self._failed_jobs: dict[str, str] = {}  # log -> rule
        self.exit_status = 1
        self.show_progress = False

    def step_failed(self, task: str, error: BaseException, log: Path) -> None:
        if (message := explain(error)) is None:
            log.write_text("".join(traceback.format_exception(error)))
            message = f"{task} failed: {error!r}\nThis is a fault in genomill. Log: {log}"
        elif not isinstance(error, GenomillError):
            message = f"{task} failed: {message}"
        self.exit_status = getattr(error, "exit_status", 1)
        self._step_messages.append(message)

    def messages(self) -> list[str]:
        messages = list(dict.fromkeys(self._step_messages))
        for log, rule in self._failed_jobs.items():
            lines = Path(log).read_text(errors="replace").splitlines() if Path(log).exists() else []
            cause = lines[-1] if lines else "it was killed, perhaps for its memory or run time"
            messages.append(f"the job {rule} failed: {cause}\nLog: {log}")
        return messages

    def filter(self, record: logging.LogRecord) -> bool:
        event = getattr(record, "event", None)
        if event == LogEvent.JOB_ERROR and not self._step_messages:
            for log in getattr(record, "log", [])[:1]:
                self._failed_jobs[log.split(" ")[0]] = getattr(record, "rule_name", "")
        if record.levelno >= logging.ERROR:
            return not (self._step_messages or (self._brief and self._failed_jobs))
        if event == LogEvent.PROGRESS and self.show_progress:
            return True
        return not self._brief or record.levelno >= logging.WARNING
