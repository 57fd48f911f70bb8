"""A results folder holds nothing outdated, loses nothing, and has one writer."""

import shutil

import pytest

from genomill.nanopore.simulate import simulate_reads, write_fastq
from tests.cluster.support import GENOMES, ROUNDS, Running, local_tables, small_project

EXPORTING = {"preset": "tqmd", "k": 11, "threshold": 0.01}


def outdated_tables():
    return {f"outdated/{name}": content for name, content in local_tables().items()}


def test_a_failed_rerun_leaves_no_final_table_and_loses_none(tmp_path):
    project = small_project(tmp_path)
    project.genomill("run")
    index, stored = project.results / "index.html", set(tmp_path.glob("store/genomes/*/*"))
    (cut := tmp_path / "genomes/cut.fna.gz").write_bytes(b"\x1f\x8b\x08")
    project.genomill("run", "--dry-run")
    assert project.tables() == local_tables()
    for _ in range(2):
        assert "dereplicate/main are in results/outdated" in project.fails("run")
        assert project.tables() == outdated_tables()
    assert "dereplicate/main (unfinished)" in index.read_text()
    assert "clusters.tsv" not in index.read_text()
    project.genomill("store", "free")
    assert set(tmp_path.glob("store/genomes/*/*")) == stored

    cut.unlink()
    project.genomill("run")
    assert project.tables() == local_tables()
    assert not (project.results / "outdated").exists()
    assert "(unfinished)" not in index.read_text()


def test_only_the_failed_task_goes_and_a_changed_file_is_kept(tmp_path):
    project = small_project(tmp_path)
    project.genomill("run")
    (project.results / "dereplicate/main/rounds.tsv").write_text("my notes")
    (project.results / "dereplicate/main/mine.txt").touch()
    project.configure(genomes=GENOMES, dereplicate={"main": ROUNDS["main"] | {"taxa": ["None"]}})
    project.fails("run")
    assert {name.split("/")[0] for name in project.tables()} == {"genomes", "outdated"}
    assert not (project.results / "outdated/genomes").exists()

    project.configure(genomes=GENOMES, dereplicate=ROUNDS)
    assert "results/outdated/dereplicate/main/rounds.tsv" in project.genomill("run")
    kept = {"outdated/dereplicate/main/rounds.tsv": b"my notes"}
    assert project.tables() == local_tables() | kept
    assert (project.results / "dereplicate/main/mine.txt").exists()


def test_a_rerun_holds_its_results_against_other_projects_until_it_is_killed(tmp_path):
    first = small_project(tmp_path / "first")
    second = small_project(tmp_path / "second", results=str(first.results))
    first.genomill("run")
    shutil.rmtree(first.folder / "store")
    with Running(first, "genomill", "run", "--forceall") as run:
        run.wait_for("Reading")
        with run.paused():
            refusal = f"using the results folder {first.results} (process {run.process.pid}"
            assert refusal in second.fails("run")
            run.process.kill()
    assert first.tables() == outdated_tables()
    second.genomill("run")
    assert first.tables() == local_tables()
    assert not (first.results / ".lock").exists()


@pytest.mark.parametrize("export", ["copy", "link"])
def test_results_that_have_become_inputs_are_not_removed(tmp_path, export):
    def is_refused(**source):
        project.configure(genomes={"checks": [], **source}, dereplicate=runs)
        return "lies among the results of dereplicate/main" in project.fails("run")

    runs = {"main": EXPORTING | {"export": export}}
    project = small_project(tmp_path, dereplicate=runs)
    project.genomill("run")
    exported = project.results / "dereplicate/main/representatives"
    files = sorted(exported.iterdir())
    (tmp_path / "chosen.fna").symlink_to(files[0])
    runs["main"]["threshold"] = 0.6
    assert is_refused(paths=str(exported))
    assert is_refused(paths="chosen.fna")
    (tmp_path / "results/.work").rename(tmp_path / "work")  # as if its run had been killed
    assert is_refused(paths=str(exported))
    (tmp_path / "work").rename(tmp_path / "results/.work")
    assert sorted(exported.iterdir()) == files

    runs["main"]["priority"] = f"{exported}.tsv"
    assert is_refused(paths="genomes")
    del runs["main"]["priority"]
    project.configure(genomes=GENOMES, dereplicate=runs)
    project.genomill("run")
    assert len(list(exported.iterdir())) < len(files)


def test_extracted_reads_may_be_the_input_of_other_tasks_only(project):
    write_fastq(project.folder / "a.fastq", simulate_reads(3, 1, 200))
    project.genomill("nanopore", "a.fastq", "--extract", "fastq")
    (extracted,) = project.results.glob("nanopore/*/template.fastq")
    content = extracted.read_bytes()
    assert "its own input" in project.fails("nanopore", extracted, "--extract", "fastq")

    (project.folder / "a.fastq").write_text("@cut short\nAC")
    genomes = {"paths": str(extracted), "checks": [], "skip_damaged": True}
    project.configure(nanopore={"paths": "a.fastq"}, genomes=genomes)
    project.fails("run")
    assert (project.results / "outdated/nanopore/summary.tsv").exists()
    assert extracted.read_bytes() == content
    shutil.rmtree(project.results / "outdated")
    assert "its own input" in project.fails("nanopore", extracted)


def test_a_result_stays_for_a_task_that_reads_it_and_is_up_to_date(tmp_path):
    def configure(**main):
        runs = {"main": ROUNDS["main"] | main, "next": ROUNDS["main"] | {"include": str(chosen)}}
        project.configure(genomes=GENOMES, dereplicate=runs)

    project = small_project(tmp_path)
    chosen = project.results / "dereplicate/main/representatives.tsv"
    project.genomill("run")
    configure()
    project.genomill("run")
    configure(taxa=["None"])
    project.fails("run")
    assert (project.results / "outdated/dereplicate/main/clusters.tsv").exists()
    configure()
    project.genomill("run")  # it would be refused without its list


def test_an_edited_result_is_made_again_and_kept(tmp_path):
    project = small_project(tmp_path)
    project.genomill("run")
    (project.results / "dereplicate/main/rounds.tsv").write_text("my notes")
    assert "write_clusters" in project.genomill("run", "--dry-run")
    project.genomill("run")
    assert project.tables() == local_tables() | {
        "outdated/dereplicate/main/rounds.tsv": b"my notes"
    }


def test_a_failed_rerun_of_one_file_loses_no_table(tmp_path):
    project, target = small_project(tmp_path), "dereplicate/main/clusters.tsv"
    for more in ({"threshold": 0.01}, {}):
        project.configure(genomes=GENOMES, dereplicate={"main": ROUNDS["main"] | more})
        project.genomill("run", f"results/{target}")
    project.configure(genomes=GENOMES, dereplicate={"main": ROUNDS["main"] | {"taxa": ["None"]}})
    project.fails("run", f"results/{target}")
    assert target not in project.tables()
    assert project.tables()[f"outdated/{target}"] == local_tables()[target]


def test_runs_that_finish_no_task_still_know_their_files(tmp_path):
    """Each run here asks for one file, as a user's own workflow would."""

    def run(target, **main):
        project.configure(genomes=GENOMES, dereplicate={"main": EXPORTING | main})
        return project.genomill("run", f"results/dereplicate/main/{target}")

    project = small_project(tmp_path)
    folder = project.results / "dereplicate/main"
    run("report.html", export="link")
    assert len(list(folder.glob("representatives/*"))) == 12
    (folder / "clusters.tsv").write_text("my notes")
    assert "outdated/dereplicate/main/clusters.tsv" in run("clusters.tsv", export="link")
    assert len(project.table("dereplicate/main/clusters.tsv")) == 12
    assert (project.results / "outdated/dereplicate/main/clusters.tsv").read_text() == "my notes"

    run("representatives.stb", export="fasta", threshold=0.6)
    assert not (folder / "representatives").exists()
    assert len({line.split()[1] for line in (folder / "representatives.stb").open()}) == 2
    assert "Nothing to do" in run("representatives.stb", export="fasta", threshold=0.6)
    assert "write-protected" not in project.genomill("run", "--delete-all-output")
    assert list(folder.glob("*")) == []


def test_a_task_that_has_changed_and_not_run_is_not_called_current(tmp_path):
    project = small_project(tmp_path)
    assert "2 representatives" in project.genomill("run")
    (tmp_path / "genomes/family002_001.fna").unlink()
    assert "representatives" not in project.genomill("run", "results/genomes/metrics.tsv")
    assert "dereplicate/main (outdated)" in (project.results / "index.html").read_text()
