import pytest

from tests.in_process import write_families


@pytest.fixture
def genomes(project):
    return write_families(project.folder / "in", [3, 1], divergence=(0.02, 0.03))


def test_two_files_give_one_row(project, genomes):
    header, row = (line.split("\t") for line in project.genomill("ani", *genomes[:2]).splitlines())
    assert header[:5] == ["a", "b", "ani", "aligned_a", "aligned_b"]
    assert row[:2] == ["family001_001", "family001_002"]
    assert 94 < float(row[2]) < 96.2
    assert "absent.fa: cannot be read" in project.fails("ani", genomes[0], "absent.fa")
    assert "Add --all-pairs" in project.fails("ani", *genomes[:2], "-o", "out")


def test_all_pairs_are_fanned_out_stored_and_drawn(project, genomes, open_report):
    sections = {"genomes": {"paths": ["in"], "checks": []}, "ani": None}
    project.configure(**sections, jobs={"inline_seconds": 0, "seconds": 0.001})
    assert project.genomill("run", "--verbose").count("rule align_pairs:") > 1
    pairs, matrix = project.table("ani/pairs.tsv"), project.table("ani/matrix.tsv")
    assert len(pairs) == 3
    assert matrix[3]["family001_001"] == "NA"
    assert [row[row["genome"]] for row in matrix] == ["100"] * 4
    assert matrix[0]["family001_002"] == matrix[1]["family001_001"] == pairs[0]["ani"]
    alone = project.genomill("ani", *genomes[:2]).splitlines()[1]
    assert alone.split("\t") == list(pairs[0].values())

    write_families(project.folder / "in" / "new", [2], seed=3)
    assert "Aligning 1 new pair" in project.genomill("ani", "in")
    assert (
        open_report(project.results / "ani/report.html").locator(".heatmaplayer image").count() == 1
    )


def test_too_few_genomes_are_refused_with_the_cure(project, genomes):
    (project.folder / "phage.fa").write_text(">phage\n" + "ACGT" * 1000)
    message = project.fails("ani", genomes[0], "phage.fa", "--all-pairs")
    assert "has 1; results/genomes/excluded.tsv says why" in message
    assert [row["genome"] for row in project.table("genomes/excluded.tsv")] == ["phage"]


def test_estimates_above_a_floor(project, genomes):
    write_families(project.folder / "in" / "close", [2], seed=3, divergence=(0.004, 0.006))
    project.genomill("ani", "in", "--align", "never", "--min-ani", "98")
    [row] = project.table("ani/pairs.tsv")
    assert (float(row["ani"]), row["note"]) == (
        pytest.approx(99, abs=0.4),
        "estimated from sketches",
    )
    assert not (project.folder / "store" / "pairs").exists()


def test_queries_meet_only_the_references(project, genomes):
    (project.folder / "new").mkdir()
    for path in genomes[1:]:
        path.rename(project.folder / "new" / path.name)
    project.genomill("ani", "new", "--references", "in")
    pairs, nearest = project.table("ani/pairs.tsv"), project.table("ani/nearest.tsv")
    expected = [("family001_002", "family001_001"), ("family001_003", "family001_001")]
    assert [(row["a"], row["b"]) for row in pairs] == expected
    found = [(row["query"], row["reference"]) for row in nearest]
    assert found == [*expected, ("family002_001", "NA")]
    assert nearest[0]["ani"] == pairs[0]["ani"]


def test_a_query_that_is_a_reference_is_its_own_nearest(project, genomes):
    (project.folder / "in/twin.fna").write_bytes(genomes[0].read_bytes())
    project.genomill("ani", genomes[0], "--references", "in")
    [row] = project.table("ani/nearest.tsv")
    assert list(row.values())[:3] == ["family001_001", "family001_001", "100"]
    others = [row["b"] for row in project.table("ani/pairs.tsv")]
    assert others == ["family001_001", "family001_002", "family001_003", "twin"]


def test_references_from_a_glob_name_their_lineage(project, genomes):
    lineage = "d__Bacteria;p__P;c__C;o__O;f__F;g__G;s__G one"
    (project.folder / "tax.tsv").write_text(f"family001_002\t{lineage}\n")
    project.genomill("ani", genomes[0], "--references", genomes[3], genomes[1], "--gtdb", "tax.tsv")
    [row] = project.table("ani/nearest.tsv")
    assert row["reference"] == "family001_002"
    assert row["lineage"].endswith("G one")


def test_commands_on_the_same_genomes_keep_each_others_checks(project, genomes):
    def files():
        return {file.name for file in (project.results / "genomes").iterdir()}

    project.genomill("check", "in")
    names, metrics = files(), project.table("genomes/metrics.tsv")
    assert {"report.html", "ssu.fasta"} <= names
    for command in ("dereplicate", "ani"):
        project.genomill(command, "in")
        assert files() == names
        assert project.table("genomes/metrics.tsv")[0].items() >= metrics[0].items()
    project.genomill("ani", *genomes[:3])
    assert "ssu.fasta" not in files()
