"""Seeded nanopore runs, written as each generation of sequencer wrote them."""

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import h5py
import numpy as np
from isal import igzip

from genomill.compute.arrays import Array

RUN_START = 1_700_000_040  # a whole minute
SAMPLING_RATE = 4000
_RUN_SECONDS = 48 * 3600
_POOL = 1 << 22  # reads are slices of this many random bases and qualities


@dataclass(frozen=True)
class Read:
    id: str
    run: str
    channel: int
    elapsed: int  # seconds
    barcode: str
    sequence: bytes
    quality: bytes

    @property
    def start_time(self) -> str:
        return datetime.fromtimestamp(RUN_START + self.elapsed, UTC).isoformat()

    def record(self) -> bytes:
        """As MinKNOW writes it."""
        fields = f"runid={self.run} ch={self.channel} start_time={self.start_time}"
        barcode = f" barcode={self.barcode}" if self.barcode else ""
        header = f"@{self.id} {fields} flow_cell_id=FAX00001 sample_id=simulated{barcode}"
        return b"%s\n%s\n+\n%s\n" % (header.encode(), self.sequence, self.quality)


def simulate_reads(
    count: int, seed: int, median_length: int = 3000, channels: int = 512, barcodes: int = 0
) -> Iterator[Read]:
    """Log-normal lengths, uneven channels, and a yield that falls over two days."""
    random = np.random.default_rng(seed)
    run = random.bytes(20).hex()
    size = min(_POOL, max(count, 50) * median_length)
    bases = random.choice(np.frombuffer(b"ACGT", np.uint8), size, p=[0.28, 0.22, 0.22, 0.28])
    # Neighbouring qualities are alike, which decides how well real files compress.
    noise = np.convolve(random.normal(0, 4, size), np.ones(4) / 2, "same")
    weights = np.cumsum(random.gamma(2, size=channels) * (random.random(channels) > 0.1))
    for _ in range(count):
        length = min(int(random.lognormal(np.log(median_length), 0.9)) + 1, size // 2)
        start, level = random.integers(size - length), random.normal(18, 4)
        quality: Array = np.clip(noise[start : start + length] + level, 2, 50).astype(np.uint8)
        yield Read(
            id=str(uuid.UUID(bytes=random.bytes(16), version=4)),
            run=run,
            channel=int(weights.searchsorted(random.random() * weights[-1])) + 1,
            elapsed=int(random.exponential(_RUN_SECONDS / 3)) % _RUN_SECONDS,
            barcode=f"barcode{random.integers(barcodes) + 1:02}" if barcodes else "",
            sequence=bases[start : start + length].tobytes(),
            quality=(quality + 33).tobytes(),
        )


def write_fastq(path: Path, reads: Iterable[Read]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with (igzip.open if path.suffix == ".gz" else open)(path, "wb") as file:
        file.writelines(read.record() for read in reads)
    return path


def write_fast5(
    path: Path, reads: Iterable[Read], single: bool = False, samples: int = 100
) -> Path:
    """Guppy's layout, with so many samples of signal for each read."""
    path.parent.mkdir(parents=True, exist_ok=True)
    signal = (500 + 80 * np.sin(np.arange(samples) // 9 * 2.4)).astype(np.int16)
    with h5py.File(path, "w", locking=False) as file:
        file.attrs["file_version"] = np.bytes_("2.0")
        for number, read in enumerate(reads, 1):
            group = file if single else file.create_group(f"read_{read.id}")
            keys = group.create_group("UniqueGlobalKey") if single else group
            raw = group.create_group(f"Raw/Reads/Read_{number}" if single else "Raw")
            raw.create_dataset("Signal", data=signal, compression="gzip")
            raw.attrs.update(
                read_id=np.bytes_(read.id),
                read_number=number,
                start_time=read.elapsed * SAMPLING_RATE,
                duration=samples,
                start_mux=1,
            )
            keys.create_group("channel_id").attrs.update(
                channel_number=np.bytes_(str(read.channel)),
                digitisation=8192.0,
                offset=6.0,
                range=1440.0,
                sampling_rate=float(SAMPLING_RATE),
            )
            keys.create_group("tracking_id").attrs.update(
                run_id=np.bytes_(read.run), exp_start_time=np.bytes_(str(RUN_START))
            )
            if read.sequence:
                fastq = np.bytes_(read.record())
                group.create_dataset(
                    "Analyses/Basecall_1D_000/BaseCalled_template/Fastq", data=fastq
                )
    return path
