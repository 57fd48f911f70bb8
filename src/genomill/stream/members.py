"""Loaders and agents as jobs. Each joins its consumer group, which shares out the work."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from genomill.ani.aligner import MB_PER_MBP, SECONDS_PER_MBP
from genomill.config.stream import StreamSettings
from genomill.steps.context import Context
from genomill.steps.files import save
from genomill.steps.plans import Job, work_of
from genomill.stream import costs
from genomill.stream.agents.ani import HELD_BASES, AniAgent
from genomill.stream.agents.worker import Worker
from genomill.stream.repository.messages import IndexEntry
from genomill.stream.running import run_agent


@dataclass(frozen=True)
class GroupMember:
    settings: StreamSettings
    agent: str


def join_group(done: Path, threads: int) -> None:
    """The job. It saves how many genomes this member did."""
    member = work_of(done, GroupMember)
    save(done, run_agent(member.settings, member.agent, threads=threads))


def member_jobs(whole: Job, most: int, context: Context) -> list[Job]:
    """Split the job `whole` among as many members of the group as its work is worth."""
    slots = context.cluster_jobs or max(context.cores // whole.threads, 1)
    worthwhile = min(context.job_count(whole.cpu_seconds, whole.threads), slots)
    count = max(min(whole.work.settings.workers or worthwhile, most), 1)
    return [replace(whole, cpu_seconds=whole.cpu_seconds / count)] * count


def agent_job(worker: Worker, member: GroupMember, due: Sequence[IndexEntry], threads: int) -> Job:
    """One job for all of an agent's work."""
    mbp = sum(entry.bases for entry in due) / 1e6
    if not isinstance(worker, AniAgent):
        rate = costs.GC_SECONDS_PER_MBP if member.agent == "gc" else costs.OWN_SECONDS_PER_MBP
        return Job("run_agent", member, rate * mbp, costs.reader_mb(due, 1))
    queries = [entry.bases for entry in worker.queries.values()]
    seconds = SECONDS_PER_MBP * (len(queries) * mbp + len(due) * sum(queries) / 1e6)
    largest = max([0, *queries, *(entry.bases for entry in due)])
    indexed = min(sum(queries), HELD_BASES) + (2 * threads + 1) * largest
    mem_mb = costs.reader_mb(due, threads) + 64 * threads + MB_PER_MBP * indexed // 10**6
    return Job("run_agent", member, seconds, mem_mb, threads)
