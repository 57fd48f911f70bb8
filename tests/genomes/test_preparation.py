import gzip
import os
import shutil

import pytest

from genomill.errors import GenomillError
from genomill.io import fasta
from tests.caps import capped_genomill, refused
from tests.in_process import prepared, write_families


@pytest.fixture
def folder(tmp_path):
    write_families(tmp_path / "in", [2, 1])
    return tmp_path / "in"


@pytest.fixture
def reads(monkeypatch):
    """The names of the files that are opened as genomes."""
    opened, real = [], fasta.open_input
    monkeypatch.setattr(
        fasta, "open_input", lambda path: opened.append(os.path.basename(path)) or real(path)
    )
    return opened


def test_files_past_the_limits_are_excluded_quickly(folder, project):
    endless = {"line": b"A" * 2**20, "header": b"x" * 2**20, "blank": b"\n" * 2**20}
    for name, block in endless.items():
        start = b">c" if name == "header" else b">c\n"
        (folder / f"{name}.fa.gz").write_bytes(gzip.compress(start) + gzip.compress(block) * 8000)
    (folder / "records.fa.gz").write_bytes(gzip.compress(b">\nA\n" * 2**20, 1) * 15)
    capped_genomill(project, "dereplicate", folder, "--no-checks", "--cores=1", seconds=30)
    reasons = {row["genome"]: row["reason"] for row in project.table("genomes/excluded.tsv")}
    too_much = "too long: over 67,108,864 bytes of text; see max_length"
    assert reasons == dict.fromkeys(endless, too_much) | {
        "records": "too long: over 1,048,576 records; see max_length"
    }
    pair = folder / "records.fa.gz", folder / "line.fa.gz"
    assert "records.fa.gz: holds over 1,048,576 records" in refused(project, "ani", *pair)


def shards(tmp_path):
    return sorted((tmp_path / "store").rglob("*.h5"))


def test_only_unknown_files_are_read(tmp_path, folder, reads):
    prepared(tmp_path, [folder])
    assert len(reads) == 3
    reads.clear()
    prepared(tmp_path, [folder], {"threshold": 0.01})
    assert reads == []
    write_families(folder / "more", [1], seed=9)
    collection, _ = prepared(tmp_path, [folder])
    assert (reads, len(collection.genomes)) == (["family001_001.fna"], 4)


def test_a_renamed_or_recompressed_file_is_not_stored_again(tmp_path, folder):
    first, _ = prepared(tmp_path, [folder])
    before, original = shards(tmp_path), folder / "family001_001.fna"
    (folder / "new.fa.gz").write_bytes(gzip.compress(original.read_bytes().lower()))
    original.unlink()
    second, _ = prepared(tmp_path, [folder])
    assert second.genomes[-1].checksum == first.genomes[0].checksum
    assert shards(tmp_path) == before


def test_identical_copies_are_all_listed(tmp_path, folder):
    shutil.copytree(folder, folder / "again")
    collection, _ = prepared(tmp_path, [folder])
    assert len({genome.name for genome in collection.genomes}) == 6
    assert [len(blobs) for blobs in collection.blobs.values()] == [3] * len(collection.blobs)


def test_empty_and_out_of_range_genomes_are_excluded(tmp_path, folder, reads):
    (folder / "empty.fa").touch()
    (folder / "gaps.fa").write_text(">c\n" + "N" * 110_000)
    (folder / "short.fa").write_text(">c\n" + "A" * 99_999)
    (folder / "long.fa").write_text(">c\n" + "A" * 130_001)
    (folder / "huge.fa.gz").write_bytes(gzip.compress(b">c\n") + gzip.compress(b"A" * 2**24, 1) * 9)
    collection, _ = prepared(tmp_path, [folder], max_length=130_000)
    assert len(collection.genomes) == 3
    assert {row.genome: row.reason.split(":")[0] for row in collection.excluded} == {
        "empty": "empty",
        "gaps": "empty",
        "huge": "too long",
        "long": "too long",
        "short": "too short",
    }
    reads.clear()
    widened, _ = prepared(tmp_path, [folder], max_length=130_000, min_length=99_999)
    assert "short" in [genome.name for genome in widened.genomes]
    assert "long.fa" not in reads


def test_all_damaged_files_are_named_and_the_other_work_is_kept(tmp_path, folder, reads):
    whole = gzip.compress((folder / "family001_001.fna").read_bytes())
    (folder / "cut.fa.gz").write_bytes(whole[:-2000])
    (folder / "protein.fa").write_text(">p\nMKVLEE\n")
    with pytest.raises(
        GenomillError, match=r"(?s)cut\.fa\.gz: .*cut short.*protein\.fa: .*protein"
    ):
        prepared(tmp_path, [folder])
    reads.clear()
    collection, _ = prepared(tmp_path, [folder], skip_damaged=True)
    assert sorted(reads) == ["cut.fa.gz", "protein.fa"]
    assert [row.reason[:8] for row in collection.excluded] == ["damaged:"] * 2


def test_a_cut_shard_is_made_again(tmp_path, folder):
    first, _ = prepared(tmp_path, [folder])
    for shard in shards(tmp_path):
        os.truncate(shard, shard.stat().st_size // 2)
    assert list(prepared(tmp_path, [folder])[0].genomes) == list(first.genomes)
