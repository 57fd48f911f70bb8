"""A stored product may change only together with its folder's name, which holds its version.

Each function below computes one product from a fixed input. A new method needs such a function.
"""

import hashlib
import json

import h5py
import numpy as np
import pytest

from genomill.ani.local import local_ani
from genomill.ani.orthoani import ani_of_files
from genomill.genomes import products
from genomill.genomes.checks.findings import ContentFindings, MarkerFindings, RrnaFindings
from genomill.genomes.proteomes import count_proteins
from genomill.genomes.records import pack_records
from genomill.io.discovery import InputFile
from genomill.io.fasta import read_fasta
from genomill.io.multifasta import record_blocks
from genomill.metagenomes.counting import CountingUnit, count_parts
from genomill.metagenomes.reading import store_bases
from genomill.nanopore.rows import ROW
from genomill.store import methods
from genomill.stream.agents.gc import gc_content
from genomill.stream.repository.chunking import read_genome
from tests.nanopore.support import analysed
from tests.real_genomes import genome_path
from tests.support import shared_data

EXAMPLES = {}


def stores(method, version, digest):
    """Record the digest of what the function gives under this version of the method."""
    return lambda compute: EXAMPLES.setdefault(method, (compute, version, digest))


def noise(seed, size):
    """The same bytes everywhere, which numpy does not promise of its random numbers."""
    return np.frombuffer(hashlib.shake_128(seed.encode()).digest(size), np.uint8)


def dna(seed, size):
    return bytes(np.frombuffer(b"ACGT", np.uint8)[noise(seed, size) % 4])


def write_genome(path, mutated_of_256=0, seed="changes"):
    """With a repeat, a gap, other unknown letters, lower case and short contigs."""
    bases = np.frombuffer(dna("genome", 60_000) + dna("genome", 3_000), np.uint8)
    others = np.frombuffer(dna(seed, len(bases)), np.uint8)
    text = bytes(np.where(noise(seed + "?", len(bases)) < mutated_of_256, others, bases))
    skip = mutated_of_256  # a deletion, which also shifts the fragments
    contigs = [
        text[:9_000] + text[9_000 + skip : 20_000] + b"N" * 300 + text[20_300:30_000],
        text[30_000:45_000].lower() + b"RYKM" + text[45_004:61_500],
        text[61_500:62_700],
        text[62_700:],
    ]
    path.write_bytes(b"".join(b">c%d\n%s\n" % each for each in enumerate(contigs)))
    return path


def of_genome(folder, *some):
    sequences = read_fasta(write_genome(folder / "a.fna"))
    return [product.compute(sequences) for product in some]


def of_real_genome(product):
    """H. influenzae has six 16S genes, and one marker twice."""
    return product.compute(read_fasta(genome_path("GCA_000027305")))


@stores("ASSEMBLY", 0, "6c7bf697a1f1")
def assembly(folder):
    """With the checksum, since a new version of this product has every file read again."""
    return of_genome(folder, products.Assembly()), read_fasta(folder / "a.fna").checksum


@stores("BITMAP", 2, "f73217f15bbd")
def bitmaps(folder):
    return of_genome(folder, products.Bitmap(8, False), products.Bitmap(12, True))


@stores("KMER_SET", 0, "f6d7a60fa01e")
def kmer_sets(folder):
    return of_genome(folder, products.KmerSet(14, False), products.KmerSet(31, True))


@stores("SKETCH", 0, "9ff7c8e2dbe1")
def sketches(folder):
    return of_genome(folder, products.Sketch(17, True), products.Sketch(21, False))


@stores("FLANKED_SKETCH", 1, "27dddd5f624b")
def flanked_sketches(folder):
    return of_genome(folder, products.FlankedSketch(17, True), products.FlankedSketch(21, False))


@stores("DENSE_SKETCH", 1, "eccf081b9d4a")
def dense_sketch(folder):
    return of_genome(folder, products.DenseSketch(15, True))


@stores("BASES", 1, "8adee668d9c7")
def bases(folder):
    return of_genome(folder, products.Bases())


@stores("REPEATS", 1, "78f70472e3f6")
def repeats(folder):
    (folder / "twice.fna").write_bytes(b">a\n" + dna("virus", 3000) * 2)
    return products.Repeats().compute(read_fasta(folder / "twice.fna"))


@stores("RECORD_LIST", 1, "72179c318e51")
def record_list(folder):
    blocks = record_blocks(write_genome(folder / "a.fna"), 1 << 20)
    return pack_records(
        (name, record.checksum) for block in blocks for name, record in block.records()
    )


@stores("SIGNATURE", 0, "a086747e092f")
def signature(folder):
    return of_genome(folder, products.Signature())


@stores("RRNA", 3, "ff99916d36eb")
def rrna(folder):
    return RrnaFindings.unpack(of_real_genome(products.RrnaGenes()))  # zlib's bytes vary


@stores("MIMAG_GENES", 1, "f8461a769b07")
def mimag_genes(folder):
    return of_real_genome(products.MimagGenes())


@stores("MARKERS", 4, "3a8bf2d6965b")
def markers(folder):
    return MarkerFindings.unpack(of_real_genome(products.MarkerGenes()))


@stores("CONTENT", 3, "f28ab2a3482f")
def content(folder):
    draft = read_fasta(genome_path("TARA_PON_MAG_00084"))
    return ContentFindings.unpack(products.Content().compute(draft))


@stores("MARKER_ALIGNMENT", 2, "8b3285c1510e")
def marker_alignment(folder):
    return of_real_genome(products.MarkerProteins())


@stores("PROTEOME", 1, "f668215fd8e5")
def proteome(folder):
    headers = ["a enolase [E. coli]", "b Putative kinase", "c # 1 # 90 # 1", "d unknown", "e"]
    (folder / "a.faa").write_text("".join(f">{header}\nMSK\n" for header in headers))
    return count_proteins(str(folder / "a.faa"))


@stores("ALIGNED_PAIRS", 3, "c7e83f6b47f0")
def aligned_pairs(folder):
    a = write_genome(folder / "a.fna")
    return [ani_of_files(a, write_genome(folder / "b.fna", share)) for share in (0, 3, 17, 70)]


@stores("LOCAL_PAIRS", 1, "11dc17f83e64")
def local_pairs(folder):
    a = read_fasta(write_genome(folder / "a.fna"))
    return [local_ani(a, read_fasta(write_genome(folder / "b.fna", share))) for share in (0, 3, 70)]


@stores("KMER_COUNTS", 0, "200f5d216e7e")
def kmer_counts(folder):
    files = [(InputFile.at(str(write_genome(folder / "a.fna"))), None)]
    for k in (11, 21, 31):
        assert count_parts([CountingUnit(files, folder / f"{k}.h5")], k, 500) == []
    # `segments` only says where HDF5 has put them.
    return [datasets(path) | {"segments": None} for path in sorted(folder.glob("*.h5"))]


@stores("READ_TOTALS", 1, "f74c31c33322")
def read_totals(folder):
    store_bases(InputFile.at(str(write_genome(folder / "a.fna"))), folder / "totals.h5")
    return datasets(folder / "totals.h5")


@stores("READ_INDEX", 4, "7658b87838bc")
def read_indexes(folder):
    """One real file of each format."""
    names = [
        "basecalled/reads-mixed-timestamp.fastq",
        "basecalled/dorado_nanopore_100reads.bam",
        "fast5/multi_fast5_zip.fast5",
        "pod5/multigroup.pod5",
        "summary/nanotest_sequencing_summary.txt",
    ]
    analysed(folder, *(shared_data("nanopore", name) for name in names))
    found = []
    for path in methods.READ_INDEX.folder(folder / "store").glob("*.h5"):
        stored = datasets(path)
        about = json.loads(stored.pop("about").tobytes()) | {"members": None}  # paths and times
        rows = np.sort(stored.pop("rows").view(ROW).ravel())
        found.append(json.dumps(plain([about, rows, stored])))
    return sorted(found)


@stores("IMPORTED_COHORT", 3, "737d596a65ee")
def imported_cohort(folder):
    """As it is read back, since zstd's bytes vary. test_released.py holds the layout."""
    from tests.variants.support import cohort_of, line

    lines = [
        line(5, "A", "C", "GT:AD:DP:GQ", "0/1:3,4:7:50", "1|1:0,9:9:20", "./.:.:.:."),
        line(9, "AT", "A,ATT", "GT:DP:PL", "1/2:8:9,8,7,6,0,5", "0/.:300:.", "0/0", info="DB"),
        line(7, "G", "T,*", "GT", "0", "2", "0/1/1", contig="X"),
    ]
    cohort = cohort_of(folder, lines)
    return [cohort.query(f"FROM {table}").to_csv() for table in ("variants", "genotypes")]


def three_populations(folder):
    from tests.variants.support import cohort_from_counts

    shares = np.repeat(noise("alleles", 900).reshape(300, 3), 8, axis=1)
    counts = (noise("calls", 14_400).reshape(2, 300, 24) < shares).sum(axis=0)
    counts[noise("missing", 7_200).reshape(300, 24) < 5] = -1
    return cohort_from_counts(folder, counts)


@stores("LD_PRUNING", 1, "5a353b44a840")
def ld_pruning(folder):
    return three_populations(folder).ld_prune(0.3, 20).variants()["position"].tolist()


@stores("PCA", 2, "8848e669de08")
def principal_components(folder):
    pca = three_populations(folder).pca(2)
    return [table.to_csv(float_format="%.2f") for table in (pca.scores, pca.variance)]


@stores("KINSHIP", 1, "72da3827b64c")
def kinship(folder):
    return three_populations(folder).kinship(0.01).to_dict("list")


@stores("GC_CONTENT", 1, "942c0a818b10")
def gc_results(folder):
    return gc_content(read_genome("a", InputFile.at(str(write_genome(folder / "a.fna")))))


def datasets(path):
    with h5py.File(path) as file:
        file.visit((names := []).append)
        return {name: file[name][:] for name in names if isinstance(file[name], h5py.Dataset)}


def plain(value):
    """Floats keep six digits, since the later ones depend on the processor."""
    if isinstance(value, np.ndarray | np.generic):
        return [str(value.dtype), plain(value.tolist())]
    if isinstance(value, dict):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, float) and not value.is_integer():
        return f"{value:.6g}"
    return value.hex() if isinstance(value, bytes) else value


@pytest.mark.parametrize("name", methods.ALL)
def test_a_product_changes_only_with_its_version(name, tmp_path):
    assert name in EXAMPLES, f"Add a function to this file that computes an example of {name}."
    compute, recorded_version, recorded_digest = EXAMPLES[name]
    version = methods.ALL[name].version
    text = json.dumps(plain(compute(tmp_path)), sort_keys=True)
    digest = hashlib.sha256(text.encode()).hexdigest()[:12]
    if version != recorded_version:
        pytest.fail(f'Record the new version here: @stores("{name}", {version}, "{digest}")')
    assert digest == recorded_digest, (
        f"{name} gives other bytes than stores hold for version {version}. If that is meant, "
        f"raise it to {version + 1} in src/genomill/store/methods.py, and record it in this file: "
        f'@stores("{name}", {version + 1}, "{digest}")'
    )


def test_each_parameter_and_version_has_a_folder_of_its_own(tmp_path):
    method = methods.Method("genomes/sketch-k{k}-v{version}", 0)
    assert method.folder(tmp_path, k=17) == tmp_path / "genomes/sketch-k17"
    assert method._replace(version=10).folder(tmp_path, k=9) == tmp_path / "genomes/sketch-k9-v10"
    with pytest.raises(AssertionError):
        method.folder(tmp_path, k=17, scale=200)  # which the name would not tell
