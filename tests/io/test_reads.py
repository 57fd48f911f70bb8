import bz2
import codecs
import gzip
import lzma
import random
import re

import pytest

from genomill.io.compressed import DamagedFileError, zstd
from genomill.io.reads import BUFFER_BYTES, read_blocks

BUFFERS = [1, 7, 512, BUFFER_BYTES]


def parse(path, content, *limits):
    path.write_bytes(content)
    records = []
    for block in read_blocks(path, *limits):
        assert block.records_before == len(records)
        records += [
            (block.header(row), block.sequence(row), block.quality(row))
            for row in range(len(block))
        ]
    return records


def random_records(seed, fastq, count=40):
    generator = random.Random(seed)
    records = []
    for number in range(count):
        length = generator.choice([0, 1, 63, 64, 65, 150, 1000])
        bases = bytes(generator.choices(b"ACGT" * 9 + b"acgtNnRyU", k=length))
        scores = bytes(generator.choices(b"@@++>!I~", k=length))
        records.append((b"r%d @+>\tch=1" % number, bases, scores if fastq else None))
    return records


def render(records, newline=b"\n", width=10**9, between=b""):
    def wrap(field):
        return [field[i : i + width] for i in range(0, len(field), width)] or [b""]

    text = b""
    for header, bases, scores in records:
        lines = [(b">" if scores is None else b"@") + header, *wrap(bases)]
        if scores is not None:
            lines += [b"+", *wrap(scores)]
        text += newline.join(lines) + newline + between
    return text


@pytest.mark.parametrize("buffer", BUFFERS)
@pytest.mark.parametrize("fastq", [True, False])
@pytest.mark.parametrize(
    "layout",
    [{}, {"newline": b"\r\n"}, {"newline": b"\r"}, {"width": 60}, {"between": b"\n \n"}],
    ids=str,
)
def test_every_layout_gives_the_same_records(tmp_path, buffer, fastq, layout):
    records = random_records(1, fastq)
    assert parse(tmp_path / "reads", render(records, **layout), buffer) == records


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd.compress])
def test_compressed_members_are_joined(tmp_path, compress):
    records = random_records(2, True)
    text = codecs.BOM_UTF8 + render(records)
    assert parse(tmp_path / "reads", compress(text[:999]) + compress(text[999:])) == records


@pytest.mark.parametrize("buffer", BUFFERS)
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (b"", []),
        (b"\n\r\n", []),
        (b"@a\nAC\n+a\nII", [(b"a", b"AC", b"II")]),
        (b"@a\n\n+\n", [(b"a", b"", b"")]),
        (b"@a\n+\n@b\nA.\n+\n@I\n", [(b"a", b"", b""), (b"b", b"A.", b"@I")]),
        (b"\n>a\nAC GT \n\nA>b\n", [(b"a", b"ACGTA", None), (b"b", b"", None)]),
        (b">\n" * 99, [(b"", b"", None)] * 99),
    ],
)
def test_edges(tmp_path, buffer, text, expected):
    assert parse(tmp_path / "reads", text, buffer) == expected


@pytest.mark.parametrize("buffer", BUFFERS)
@pytest.mark.parametrize(
    ("tail", "cause"),
    [
        (b"@b", "cut short"),
        (b"@b\nACGT\n", "cut short"),
        (b"@b\nACGT\n+\n", "cut short"),
        (b"@b\nACGT\n+\nIII", "cut short"),
        (b"@b\nACGT\n+\nII\n@c\nA\n+\nI\n", "differ in length"),
        (b"@b\nACGT\n+\nIIIII\n", "differ in length"),
        (b"@b\nACGT\n+\nII\0I\n", "not a quality score"),
        (b"@b\nAC!T\n+\nIIII\n", "'!', which is not a nucleotide"),
        (b"@b\nACGT\n@c\nA\n+\nI\n", "no '\\+' line"),
        (b">b\nACGT\n", "begins with '>'"),
        (b"\0" * 70, "begins with"),
    ],
)
def test_a_fault_names_the_file_and_the_record(tmp_path, buffer, tail, cause):
    with pytest.raises(DamagedFileError, match=f"bad.fq: record 3: .*{cause}"):
        parse(tmp_path / "bad.fq", b"@a\nA\n+\nI\n" * 2 + tail, buffer)


@pytest.mark.parametrize(
    ("text", "cause"),
    [(b"<html>", "not FASTQ or FASTA"), (b">a\nMKLE\n", "protein"), (b">a", "cut short")],
)
def test_other_content_is_refused(tmp_path, text, cause):
    with pytest.raises(DamagedFileError, match=f"record 1: .*{cause}"):
        parse(tmp_path / "bad.fa", text)


def test_a_cut_archive_names_the_last_good_record(tmp_path):
    packed = gzip.compress(render(random_records(3, True, 4000)), 1)
    with pytest.raises(DamagedFileError, match=r"cut\.gz: .*cut short, after record [\d,]{3}"):
        parse(tmp_path / "cut.gz", packed[:-100])


def test_a_record_may_outgrow_the_buffer_but_not_the_limit(tmp_path):
    records = [(b"short", b"A", None), (b"chromosome", b"ACGTN" * 400_000, None)]
    text = render(records, width=80)
    assert parse(tmp_path / "long.fa", text) == records
    with pytest.raises(DamagedFileError, match="record 2: longer than the limit of 1,000,000"):
        parse(tmp_path / "long.fa", text, 4096, 1_000_000)


@pytest.mark.parametrize("fastq", [True, False])
def test_mangled_files_are_read_alike_at_every_buffer_size(tmp_path, fastq):
    def outcome(text, buffer):
        try:
            return parse(tmp_path / "fuzz", text, buffer)
        except DamagedFileError as error:
            return str(error)

    generator = random.Random(4)
    for seed in range(300):
        text = bytearray(render(random_records(seed, fastq, 3), width=generator.choice([60, 9999])))
        for _ in range(generator.randint(1, 3)):
            place = generator.randrange(len(text) + 1)
            span = generator.choice([0, 1, 1, 70, 9999])
            text[place : place + span] = generator.choices(b"@+>\n\r A\0\xff", k=seed % 3)
        found = outcome(text, BUFFER_BYTES)
        assert outcome(text, generator.randint(1, 200)) == found
        for _, bases, scores in found if isinstance(found, list) else []:
            assert re.fullmatch(rb"[A-Za-z.]*", bases)
            assert scores is None or re.fullmatch(rb"[!-~]{%d}" % len(bases), scores)


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd.compress])
@pytest.mark.parametrize("place", [0, 14])
def test_a_damaged_later_member_is_not_taken_for_the_end(tmp_path, compress, place):
    member = compress(render(random_records(1, True, 20)))
    damaged = bytearray(member)
    damaged[place] ^= 0xFF
    with pytest.raises(DamagedFileError, match="compressed"):
        parse(tmp_path / "reads", member + damaged + member)
