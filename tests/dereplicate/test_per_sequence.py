"""Each record a genome, and MIUViG's rule."""

import gzip

import numpy as np
import pytest

from benchmarks.viruses import blast_overlaps, local_overlap, read_codes, simulated, write_records
from genomill.ani.local import local_ani
from genomill.ani.stored import stored_pairs
from genomill.catalog.records import recorded_genomes
from genomill.config.loading import validate_settings
from genomill.errors import GenomillError
from genomill.genomes.simulate import mutate, random_genome
from genomill.io import multifasta
from genomill.io.fasta import RECORD_END, UNKNOWN, Sequences
from genomill.store.methods import LOCAL_PAIRS
from tests.in_process import dereplicated, prepared, representatives_by_genome
from tests.real_genomes import genome_path
from tests.support import peer, read_tsv

RECORDS = {"per_sequence": True}


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def overlap(query, target):
    return local_overlap(*(np.append(one, np.uint8(RECORD_END)) for one in (query, target)))


def clusters(tmp_path, records, **run):
    file = write_records(tmp_path / "all.fna", records)
    return representatives_by_genome(dereplicated(tmp_path, [file], RECORDS, **run))


def test_identity_and_coverage_are_blasts(tmp_path):
    """On pieces of two real strains, and on generated relatives with indels and other modules."""
    records = simulated(40, seed=3, lengths=(1500, 20_000))
    one, other = (
        max(read_codes(genome_path(name)).values(), key=len)
        for name in ("GCF_000005845.2_ASM584v2_genomic", "GCF_003697165.2")
    )
    other = np.concatenate([other[:-1], 3 - other[-2::-1]])
    for middle in range(100_000, 4_000_000, 150_000):
        if (place := other.tobytes().find(one[middle : middle + 20].tobytes())) > 6000:
            records[f"a:{middle}"] = one[middle - 5000 : middle + 5000]
            records[f"b:{middle}"] = other[place - 6000 : place + 6000]
    file = write_records(tmp_path / "all.fna", records)
    theirs = {
        pair: one for pair, one in blast_overlaps(file, peer("blastn")).items() if one.covered > 0.5
    }
    assert sum(":" in query for query, _ in theirs) >= 5
    assert len(theirs) > 25
    for (query, target), expected in theirs.items():
        found = overlap(records[query], records[target])
        assert found.identity == pytest.approx(expected.identity, abs=0.003)
        assert found.covered == pytest.approx(expected.covered, abs=0.02)


def test_unknown_bases_are_neither_differences_nor_evidence(rng):
    genome = random_genome(rng, 10_000)
    masked = genome.copy()
    masked[2000:4000] = masked[5000:9000:50] = UNKNOWN
    assert overlap(masked, genome) == overlap(masked[1:], masked) == (1, 1)
    assert overlap(genome, masked) == (1, pytest.approx(0.792))
    assert np.isnan(overlap(genome, random_genome(rng, 10_000)).identity)


@pytest.mark.parametrize("turned", [False, True])
def test_each_sequence_has_its_own_covered_share(turned, rng):
    long = random_genome(rng, 10_000)
    short = np.concatenate([long[1000:3000], long[2000:4000], random_genome(rng, 1000)])
    long[9000:] = UNKNOWN
    pair = [long, 3 - short[::-1] if turned else short]
    a, b = (Sequences(np.append(one, np.uint8(RECORD_END)), np.array([len(one)])) for one in pair)
    found = local_ani(a, b)
    assert found == local_ani(b, a).swapped()
    assert [found.aligned_a, found.aligned_b] == pytest.approx([3 / 9, 4 / 5], abs=0.002)


def test_any_codes_give_shares(rng):
    """Short records, unknown bases and runs of one letter, which meet the ends of the arrays."""
    for _ in range(300):
        target = rng.integers(0, rng.integers(1, 5), rng.integers(0, 300), np.uint8)
        query = target[rng.integers(40) :].copy()
        for codes in (query, target):
            changed = rng.random(len(codes)) < 0.02
            codes[changed] = rng.integers(0, RECORD_END + 1, changed.sum())
        identity, covered = overlap(query, target)
        assert 0 <= covered <= 1
        assert 0 < identity <= 1 if covered else np.isnan(identity)


def test_tandem_repeats_align_in_little_time(rng):
    repeats = np.tile(random_genome(rng, 7), 30_000)
    found = overlap(mutate(rng, repeats, 0.01), repeats)
    assert found == (pytest.approx(0.99, abs=0.003), pytest.approx(1, abs=0.01))


@pytest.mark.parametrize("length", [1000, 20_000])
def test_95_percent_over_85_percent_of_the_shorter(length, rng, tmp_path):
    genome = random_genome(rng, length)

    def shares(share):
        own = random_genome(rng, round(0.9 * length * (1 - share)))
        return np.append(genome[: round(0.9 * length * share)], own)

    relatives = {
        "96": mutate(rng, genome, 0.04)[1:],
        "turned": 3 - np.roll(genome, length // 3)[:0:-1],
        "piece": genome[length // 4 : -length // 5],
        "94": mutate(rng, genome, 0.06)[1:],
    }
    apart = {"94": "94"}
    assert (
        clusters(tmp_path, {"a": genome} | relatives)
        == dict.fromkeys(["a", *relatives], "a") | apart
    )
    found = clusters(tmp_path, {"a": genome, "87": shares(0.87), "83": shares(0.83)})
    assert found == {"a": "a", "87": "a", "83": "83"}


@pytest.mark.parametrize("ranking", ["total_length", "-total_length", "gc_percent"])
def test_the_screen_and_the_packs_change_nothing(ranking, tmp_path):
    records = simulated(80, seed=5, lengths=(1700, 6000))
    file = write_records(tmp_path / "all.fna", records)
    result = dereplicated(tmp_path, [file], RECORDS, ranking=ranking, pack_size=15)
    kept = []
    for genome in result.ranked:
        pairs = (
            sorted((genome, one), key=lambda one: (len(records[one.name]), one.checksum))
            for one in kept
        )
        found = (overlap(records[a.name], records[b.name]) for a, b in pairs)
        if not any(one.identity > 0.95 and one.covered >= 0.85 for one in found):
            kept.append(genome)
    assert list(result.representatives) == kept
    assert len(kept) < 70


def test_the_shortest_sequences_meet_their_relatives_and_no_others(rng, tmp_path):
    """A long sequence shares a k-mer with one short one in forty, by chance."""
    records = {f"long{number}": random_genome(rng, 400_000) for number in range(10)}
    for number in range(200):
        short = records[f"long{number % 10}"][number * 1000 :][:520]
        records[f"short{number}"] = np.append(mutate(rng, short, 0.04), random_genome(rng, 80))
    result = dereplicated(tmp_path, [write_records(tmp_path / "all.fna", records)], RECORDS)
    shorts = [one for one in result.ranked if one.name.startswith("short")]
    longs = [one for one in result.ranked if one not in shorts]
    pairs = stored_pairs(tmp_path / "store", LOCAL_PAIRS)
    met = [
        (short.name[-1], long.name[-1])
        for short in shorts
        for long in longs
        if pairs.get(tuple(sorted((short.checksum, long.checksum))))
    ]
    assert sum(a == b for a, b in met) == 200
    assert len(met) <= 212


def test_a_concatemer_does_not_represent(rng, tmp_path):
    genome = random_genome(rng, 8000)
    records = {"once": genome, "twice": np.tile(genome, 2), "ring": np.append(genome, genome[:77])}
    result = dereplicated(tmp_path, [write_records(tmp_path / "a.fna", records)], RECORDS)
    assert [
        (one.name, one.metrics["terminal_repeat"], one.metrics["genome_copies"])
        for one in result.ranked
    ] == [("ring", 77, 1), ("once", 0, 1), ("twice", 8000, 2)]
    # The shorter is aligned in full, so a concatemer joins its monomer.
    assert len(result.representatives) == 1


@pytest.mark.parametrize(
    "run", [{"preset": "species"}, {"distance": "mash"}, {"representatives": 2}]
)
def test_other_methods_take_records_too(run, rng, tmp_path):
    a, b = random_genome(rng, 120_000), random_genome(rng, 110_000)
    found = clusters(tmp_path, {"a": a, "b": b, "a2": mutate(rng, a, 0.04)[5000:]}, **run)
    assert found == {"a": "a", "a2": "a", "b": "b"}


@pytest.mark.parametrize("block", [16, 1 << 20])
def test_records_are_read_as_files_are(block, monkeypatch, tmp_path):
    monkeypatch.setattr(multifasta, "BLOCK_BYTES", block)
    texts = {"x|1": "ACGTRN" * 100, "007": "acgu" * 200, "short": "ACGT", "none": ""}
    whole = "".join(f">{name} a > b\r\n{text}\r\n\r\n" for name, text in texts.items())
    (tmp_path / "all.fa.gz").write_bytes(gzip.compress(f"\ufeff{whole}".encode()))
    for name, text in texts.items():
        (tmp_path / f"{name}.fa").write_text(f">c\n{text}\n")
    records, context = prepared(tmp_path, [tmp_path / "all.fa.gz"], **RECORDS)
    with context.catalog.transaction() as connection:
        assert [row.record for row in recorded_genomes(connection)] == ["007", "x|1"]
    files, _ = prepared(tmp_path, [f"{tmp_path}/*.fa"], min_length=500)
    assert [(one.name, one.checksum) for one in records.genomes] == [
        (one.name, one.checksum) for one in files.genomes
    ]
    assert [row[::2] for row in records.excluded] == [row[::2] for row in files.excluded]
    (tmp_path / "bad.fa").write_text(f"{whole}>p\nMKVLE\n")
    with pytest.raises(GenomillError, match=r"bad\.fa: line 14 holds 'L'"):
        prepared(tmp_path, [tmp_path / "bad.fa"], **RECORDS)


@pytest.mark.parametrize(
    ("text", "message"),
    [(">a 1\nAC\n>a 2\nAC\n", "more than one record has the id a"), (">\nAC\n", "1 has no id")],
)
def test_records_need_ids_of_their_own(text, message, tmp_path):
    (tmp_path / "all.fa").write_text(text)
    with pytest.raises(GenomillError, match=rf"all\.fa: .*{message}"):
        prepared(tmp_path, [tmp_path / "all.fa"], **RECORDS)


def test_checkvs_rows_go_to_each_samples_contigs(rng, tmp_path):
    for sample, completeness in (("A", 40), ("B", 90)):
        (tmp_path / sample / "checkv").mkdir(parents=True)
        records = {name: random_genome(rng, 2000) for name in ("k141_1", f"only{sample}")}
        write_records(tmp_path / sample / "viruses.fna", records)
        rows = f"k141_1\t2000\t{completeness}\nonly{sample}\t2000\tNA\n"
        table = tmp_path / sample / "checkv/quality_summary.tsv"
        table.write_text(f"contig_id\tcontig_length\tcompleteness\n{rows}")
    genomes = RECORDS | {"quality": f"{tmp_path}/*/checkv"}
    result = dereplicated(tmp_path, [tmp_path / "A", tmp_path / "B"], genomes, min_completeness=50)
    assert [genome.name for genome in result.ranked] == ["B/viruses/k141_1"]
    assert sum("completeness is unknown" in reason for *_, reason in result.excluded) == 2


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"dereplicate": {"a": {"min_completeness": 50}}}, "need a `quality` table"),
        ({"dereplicate": {"a": {"threshold": 0.95}}}, "at most 0.15"),
        ({"stream": {"brokers": "b:9092"}}, "loads whole files"),
    ],
)
def test_settings_that_do_not_suit_records(sections, message):
    with pytest.raises(GenomillError, match=message):
        validate_settings({"genomes": RECORDS | {"paths": ["a"]}, **sections}, "test")


def test_the_command_exports_records_and_reads_a_file_once(rng, project):
    a, b = random_genome(rng, 3000), random_genome(rng, 2000)
    file = write_records(project.folder / "all.fna", {"a": a, "a2": a[100:], "b": b})
    file.write_bytes(text := file.read_bytes().replace(b">b\n", b">b a phage\nryk"))
    output = project.genomill("dereplicate", "all.fna", "--per-sequence", "--export", "copy")
    assert "2 representatives of 3" in output
    member = read_tsv(project.results / "dereplicate/main/clusters.tsv")[1]
    shares = [float(member[f"aligned_{one}"]) for one in ("genome", "representative")]
    assert (member["genome"], shares) == ("a2", [1, pytest.approx(29 / 30)])
    exported = project.results / "dereplicate/main/representatives.fna.gz"
    assert (
        gzip.decompress(exported.read_bytes())
        == text[: text.index(b">a2")] + text[text.index(b">b") :]
    )
    project.genomill("store", "free")
    output = project.genomill("dereplicate", "all.fna", "--per-sequence", "--min-length", 2500)
    assert "1 representative of 2" in output
    assert "Reading" not in output
