"""What shared file systems, schedulers and large collections demand."""

import sqlite3
from contextlib import closing

import pytest

from genomill.compute import jit
from genomill.config.cluster import ClusterSettings
from genomill.genomes.steps import list_genomes
from genomill.steps.plans import done_files
from genomill.workflow import schedulers
from genomill.workflow.stamps import list_tasks
from tests.in_process import context_in, dereplicated, prepared, write_families


def test_the_catalogue_needs_no_shared_memory(tmp_path):
    """SQLite's write-ahead log does, so it fails on NFS and Lustre."""
    prepared(tmp_path, write_families(tmp_path / "in", [1]))
    with closing(sqlite3.connect(tmp_path / "catalog.sqlite")) as catalog:
        assert catalog.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]
        assert catalog.execute("PRAGMA journal_mode").fetchone() == ("delete",)


def test_two_links_to_one_file_are_one_cluster_of_two(tmp_path):
    (genome,) = write_families(tmp_path / "in", [1])
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "x.fna").symlink_to(genome)
    rows = dereplicated(tmp_path, [tmp_path / "a", tmp_path / "b"]).memberships()
    found = [(row.genome, row.representative, row.distance) for row in rows]
    assert found == [("a/x", "a/x", 0), ("b/x", "a/x", 0)]


def test_jobs_take_batches_of_genomes(tmp_path):
    (tmp_path / "in").mkdir()
    for number in range(2000):
        (tmp_path / f"in/{number}.fna").write_text(">c\nACGT\n")
    context = context_in(tmp_path, genomes={"paths": str(tmp_path / "in"), "checks": []})
    list_genomes(context, list_tasks(context)["genomes"], [], tmp_path / "work/plan.json")
    assert 1 <= len(done_files(tmp_path / "work/plan.json")) <= 20


def test_a_changed_callee_leaves_no_stale_machine_code(tmp_path, monkeypatch):
    monkeypatch.setattr(jit, "_SOURCE_ROOT", tmp_path)
    (tmp_path / "genomill").mkdir()
    (caller := tmp_path / "genomill/caller.py").write_text("from genomill.callee import step\n")
    folders = []
    for source in ("step = 1", "step = 2", "step = 1"):
        (tmp_path / "genomill/callee.py").write_text(source)
        folders.append(jit._cache_folder.__wrapped__(caller))
    assert folders[0] == folders[2] != folders[1]


@pytest.mark.parametrize(
    ("scheduler", "per_slot", "asked"),
    [
        (schedulers.GridEngine, None, "mem_free=1000M"),
        (schedulers.GridEngine, False, "mem_free=4000M"),
        (schedulers.Slurm, None, "--mem 4000M"),
        (schedulers.Slurm, True, "--mem-per-cpu 1000M"),
    ],
)
def test_memory_is_asked_for_by_slot_or_by_job(scheduler, per_slot, asked, monkeypatch):
    words = []
    monkeypatch.setattr(schedulers, "_ask", lambda *command: words.extend(command) or "1")
    job = schedulers.Submission("job", "job.sh", "job.log", threads=4, mem_mb=4000, minutes=1)
    scheduler(ClusterSettings(memory_resource="mem_free", memory_per_slot=per_slot)).submit(job)
    assert asked in " ".join(words)
