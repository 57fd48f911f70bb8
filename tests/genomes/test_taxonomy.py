import gzip
import shutil
from pathlib import Path

import pytest

from genomill.errors import GenomillError
from genomill.genomes.collection import Collection
from genomill.genomes.columns import Genome, Genomes
from genomill.genomes.taxonomy.assignment import genomes_of, with_lineages
from genomill.genomes.taxonomy.lineage import UNCLASSIFIED, lineage_in
from genomill.genomes.taxonomy.taxdump import Taxdump
from tests.caps import capped_python
from tests.real_genomes import genome_rows
from tests.support import shared_data

READ_TAXDUMP = """
from pathlib import Path
from genomill.genomes.taxonomy.taxdump import Taxdump
print(Taxdump(Path())"""
SUBTILIS = (
    "Bacteria",
    "Bacillota",
    "Bacilli",
    "Bacillales",
    "Bacillaceae",
    "Bacillus",
    "B. subtilis",
)


def collection_of(annotations, gtdb=(), taxdump=None):
    genomes = [Genome(name, f"{name}.fna", "", {}, row) for name, row in annotations.items()]
    return with_lineages(Collection(Genomes.of(genomes), [], {}), gtdb, taxdump)


def write_taxdump(folder, *taxa):
    """Each is a taxid, its parent, its rank and its names: the scientific one first."""
    nodes = [f"{taxid}\t|\t{parent}\t|\t{rank}\t|\n" for taxid, parent, rank, *_ in taxa]
    names = [
        f"{taxid}\t|\t{name}\t|\t\t|\t{'synonym' if place else 'scientific name'}\t|\n"
        for taxid, _, _, *own in taxa
        for place, name in enumerate(own)
    ]
    (folder / "nodes.dmp").write_text("".join(nodes))
    (folder / "names.dmp").write_text("".join(names))
    return folder


@pytest.mark.parametrize("form", ["folder", "gztar", "zip"])
def test_a_taxdump_gives_the_known_lineages(form, tmp_path):
    source = shared_data("ncbi", "taxdump_genomes_2024-09")
    if form != "folder":
        source = tmp_path / shutil.make_archive(tmp_path / "dump", form, source)
    rows = {name: row for name, row in genome_rows().items() if row["taxid"]}
    collection, _ = collection_of(
        {n: {"TaxID": row["taxid"]} for n, row in rows.items()}, (), source
    )
    for genome in collection.genomes:
        assert ";".join(genome.lineage).rstrip(";") == rows[genome.name]["lineage"].rstrip(";")


def test_new_ranks_merged_ids_and_synonyms():
    folder = shared_data("ncbi", "taxdump_2025-05_excerpt")
    tree = Taxdump(folder)
    assert tree.lineages([1280])[1280][:3] == ("Bacteria", "Firmicutes", "Bacilli")
    found = tree.find(["low g+c  Firmicutes", "Terrabacteria group", "Nothing"])
    assert list(found.values()) == [1239, 1783272]
    merged = [line.split()[:3:2] for line in (folder / "merged.dmp").read_text().splitlines()]
    for old, new in merged:
        assert tree.ancestry(int(old)) == tree.ancestry(int(new)) != []
    assert tree.find([merged[0][0]]) == {merged[0][0]: int(merged[0][1])}


def test_taxa_are_found_by_name_synonym_clade_and_taxid():
    annotations = {
        "by taxid": {"taxid": "1280.0"},
        "by sheet": {"lineage": "Bacteria;Firmicutes", "taxid": "562"},
        "deleted": {"taxid": "99999999"},
        "other": {"Phylum": "p__Chlamydiota"},
    }
    collection, notes = collection_of(
        annotations, (), shared_data("ncbi", "taxdump_2025-05_excerpt")
    )
    assert "lacks the taxid of deleted" in notes[1]
    assert genomes_of(
        ["clostridial firmicutes", "1239", "Terrabacteria group", "p__chlamydiota"], collection
    ) == {
        "clostridial firmicutes": {"by taxid", "by sheet"},
        "1239": {"by taxid", "by sheet"},
        "Terrabacteria group": {"by taxid"},
        "p__chlamydiota": {"other"},
    }
    with pytest.raises(GenomillError, match="did you mean 'Firmicutes'"):
        genomes_of(["Firmikutes"], collection)
    with pytest.raises(GenomillError, match="no genome has a lineage"):
        genomes_of(["Firmicutes"], collection_of({"a": {}})[0])


def test_a_name_means_the_prokaryote_or_is_refused(tmp_path):
    top = [
        (1, 1, "no rank", "root"),
        (2, 1, "domain", "Bacteria"),
        (2759, 1, "domain", "Eukaryota"),
    ]
    genera = [(55087, 2759, "genus", "Bacillus"), (1386, 1239, "genus", "Bacillus", "Twice")]
    top += [(1783272, 2, "kingdom", "Bacillati"), (1239, 1783272, "phylum", "Bacillota")]
    tree = Taxdump(write_taxdump(tmp_path, *top, *genera, (7, 2, "genus", "Other", "Twice")))
    assert tree.lineages([1386])[1386] == ("Bacteria", "Bacillota", "", "", "", "Bacillus", "")
    assert tree.find(["Bacillus"]) == {"Bacillus": 1386}
    with pytest.raises(GenomillError, match="give a taxid: 7, 1386"):
        tree.find(["Twice"])


def test_damaged_taxdumps_are_named(tmp_path):
    with pytest.raises(GenomillError, match=r"has no nodes\.dmp"):
        Taxdump(shared_data("ncbi", "new_taxdump_excerpt.tar.gz"))
    assert Taxdump(write_taxdump(tmp_path, (5, 6, "genus"), (6, 5, "class"))).ancestry(5) == [5, 6]
    for taxid in ("x", -1, 10**12):
        with pytest.raises(GenomillError, match=r"cannot read nodes\.dmp"):
            Taxdump(write_taxdump(tmp_path, (taxid, 1, "genus")))
    (tmp_path / "page.tar.gz").write_bytes(gzip.compress(b"<html>"))
    with pytest.raises(GenomillError, match=r"page\.tar\.gz: cannot read"):
        Taxdump(tmp_path / "page.tar.gz")


def test_hashed_taxids_cost_no_memory(tmp_path):
    write_taxdump(
        tmp_path, (4_000_000_000, 99_000_000, "genus", "G"), (99_000_000, 1, "domain", "D")
    )
    printed = capped_python(f"{READ_TAXDUMP}.lineages([4_000_000_000]))", tmp_path, mb=200)
    assert "('D', '', '', '', '', 'G', '')" in printed


@pytest.mark.parametrize(
    ("block", "message"),
    [
        (b"x" * 2**20, "over 1,048,576 bytes in a line"),
        (b"\n" * 2**20, "over 20,000,000 lines"),
        (b"1\t|\t1\t|\tgenus\t|\t" + b"x" * 2**19 + b"\n", "over 1,073,741,824 bytes"),
    ],
    ids=["line", "lines", "bytes"],
)
def test_a_taxdump_past_a_limit_is_refused_quickly(block, message, tmp_path):
    (tmp_path / "nodes.dmp.gz").write_bytes(gzip.compress(block) * 8000)
    assert f"nodes.dmp holds {message}" in capped_python(
        f"{READ_TAXDUMP})", tmp_path, status=1, mb=200, seconds=10
    )


def test_a_cut_endless_or_corrupt_taxdump_is_named(tmp_path):
    tree = Taxdump(write_taxdump(tmp_path, *((taxid + 1, taxid, "clade") for taxid in range(999))))
    with pytest.raises(GenomillError, match="over 200 levels"):
        tree.ancestry(999)
    archive = Path(shutil.make_archive(tmp_path / "zipped/dump", "zip", tmp_path, "nodes.dmp"))
    archive.write_bytes((whole := archive.read_bytes())[:39] + b"\xff" * 20 + whole[59:])
    with pytest.raises(GenomillError, match=r"cannot read nodes\.dmp"):
        Taxdump(archive)
    (tmp_path / "nodes.dmp").write_text("1\t|\t1\t|\tno rank\t|\n2\t|\t1\t|\tgen")
    with pytest.raises(GenomillError, match=r"nodes\.dmp is cut short"):
        Taxdump(tmp_path)


@pytest.mark.parametrize(
    "row",
    [
        {"lineage": ";".join(SUBTILIS)},
        {
            "Taxonomy": "; ".join(
                ["cellular organisms", "Bacteria", "Bacillati", *SUBTILIS[1:], "168"]
            )
        },
        {"classification": ";".join(map("{}__{}".format, "dpcofgs", SUBTILIS))},
        {"lineage": "|".join(map("{}__{}".format, "kpcofgs", SUBTILIS))},
        dict(
            zip(
                ["Superkingdom", "Phylum", "Class", "Order", "Family", "Genus", "Species"],
                SUBTILIS,
                strict=True,
            )
        ),
    ],
)
def test_lineages_as_sheets_have_them(row):
    assert lineage_in(row) == SUBTILIS


def test_what_is_no_lineage():
    assert lineage_in({"lineage": "L4.2", "phylum": "NA", "genus": "unclassified"}) == UNCLASSIFIED
    with pytest.raises(GenomillError, match="row for a: cannot tell the ranks"):
        collection_of({"a": {"lineage": "Bacillota;Bacilli"}})


@pytest.mark.parametrize(
    ("table", "name", "phylum"),
    [
        ("ar122_taxonomy_r89.tsv.gz", "GCF_000979745.1_gtlEnvA5udCFS_genomic", "Halobacterota"),
        ("bac120_taxonomy_r89_n10k.tsv.gz", "GCA_900040965.2", "Firmicutes"),
        ("ar122_metadata_r89_n10.tsv", "GCA_003019385.1", "Crenarchaeota"),
        ("gtdb_bac_metadata.tsv.gz", "GCA_900554275.1", "Bacillota"),
        ("gtdbtk_bac_summary.tsv", "Bacteroides_coprocola", "Bacteroidota"),
    ],
)
def test_gtdb_tables(table, name, phylum):
    collection, _ = collection_of(
        {name: {}, "GCF_000000001.1": {}}, [shared_data("ncbi", "gtdb", table)]
    )
    assert [genome.phylum for genome in collection.genomes] == [phylum, ""]


@pytest.mark.parametrize(
    "text",
    [
        "accession\tgtdb_taxonomy\tsize\r{0}\t{1}\t5\r",
        "{0}\t{1}\r",
        "{0};{1}\n",
        "other\td__Archaea\n{0}\tBacteria;Bacillota\n",
        "\ufeff{0},{1}\r\n",
        '"{0}";"{1}"\n',
    ],
)
def test_gtdb_tables_as_spreadsheets_save_them(text, tmp_path):
    row = "RS_GCF_000000001.1", "d__Bacteria;p__Bacillota"
    (tmp_path / "gtdb.csv").write_bytes(text.format(*row).encode())
    collection, _ = collection_of({"GCF_000000001.1": {}}, [tmp_path / "gtdb.csv"])
    assert collection.genomes[0].lineage[:2] == ("Bacteria", "Bacillota")
