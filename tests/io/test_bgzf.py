import gzip
import random

import pytest

from genomill.io import bgzf
from genomill.io.compressed import BGZF_END, DamagedFileError

TEXT = bytes(random.Random(1).choices(b"ACGT\n", k=300_000)) + random.Random(2).randbytes(150_000)


@pytest.fixture
def blocked(tmp_path):
    """Small blocks, an empty one in the middle as `cat` leaves it, and where each begins."""
    blocks = [bgzf.deflate_blocks(TEXT[at : at + 9000]) for at in range(0, len(TEXT), 9000)]
    blocks = [*blocks[:7], BGZF_END, *blocks[7:], BGZF_END]
    path = tmp_path / "blocked.gz"
    path.write_bytes(b"".join(blocks))
    return path, [sum(map(len, blocks[:count])) for count in range(len(blocks) + 1)]


def test_reads_what_htslib_writes_and_the_reverse(tmp_path):
    pysam = pytest.importorskip("pysam")
    with pysam.BGZFile(str(tmp_path / "theirs.gz"), "wb") as file:
        file.write(TEXT)
    assert b"".join(bgzf.inflate_range(tmp_path / "theirs.gz")) == TEXT
    (tmp_path / "ours.gz").write_bytes(bgzf.deflate_blocks(TEXT) + BGZF_END)
    with pysam.BGZFile(str(tmp_path / "ours.gz")) as file:
        assert file.read() == TEXT
    assert gzip.decompress((tmp_path / "ours.gz").read_bytes()) == TEXT


def test_the_next_boundary_from_any_offset(blocked):
    path, starts = blocked
    near = {start + step for start in starts for step in (-1, 0, 1, 17)}
    for offset in sorted(near & set(range(starts[-1] + 1))):
        assert bgzf.next_boundary(path, offset) == min(s for s in starts if s >= offset)


def test_a_header_inside_stored_data_is_no_boundary(tmp_path):
    noise = random.Random(3).randbytes(4000)
    first = bgzf.deflate_blocks(noise[:2000] + BGZF_END + noise[2000:])
    assert BGZF_END in first
    (tmp_path / "a.gz").write_bytes(first + BGZF_END)
    assert bgzf.next_boundary(tmp_path / "a.gz", 1) == len(first)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("range_bytes", "run_bytes"), [(1000, 1), (70_000, 20_000), (10**9, 10**6)]
)
def test_ranges_add_up_to_the_file(blocked, range_bytes, run_bytes, threads):
    path, _ = blocked
    pieces = [
        piece
        for part in bgzf.block_ranges(path, range_bytes)
        for piece in bgzf.inflate_range(path, part.start, part.stop, threads, run_bytes)
    ]
    assert b"".join(pieces) == TEXT


@pytest.mark.parametrize("place", [0, 12, 16, 17, 200, -8, -4, -3, -1])
@pytest.mark.parametrize("run_bytes", [1, 10**6])
def test_a_changed_byte_is_noticed(blocked, place, run_bytes):
    path, starts = blocked
    data = bytearray(path.read_bytes())
    data[starts[3] + place] ^= 0x20
    path.write_bytes(data)
    with pytest.raises(DamagedFileError, match=r"blocked\.gz: the compressed data is damaged"):
        list(bgzf.inflate_range(path, run_bytes=run_bytes))


@pytest.mark.parametrize("extra", [0, 100])
def test_a_cut_is_noticed_even_between_blocks(blocked, extra):
    path, starts = blocked
    path.write_bytes(path.read_bytes()[: starts[20] + extra])
    with pytest.raises(DamagedFileError, match="cut short"):
        list(bgzf.inflate_range(path, 0, starts[2]))
