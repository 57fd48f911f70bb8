"""`genomill nanopore` beside Sequali, NanoPlot, poretools, seqkit, samtools and ont_fast5_api."""

import sys
from functools import partial
from pathlib import Path

from benchmarks import harness, nanopore_data
from benchmarks.harness import (
    CORES,
    GENOMILL,
    Command,
    Timing,
    arguments,
    empty_folder,
    generated,
    peer,
    time_in,
    verdict,
)

# No command-line program extracts basecalls from multi-read files; this is the makers' way.
_FAST5_API = """
import sys
from pathlib import Path
from ont_fast5_api.fast5_interface import get_fast5_file
with open("reads.fastq", "w") as out:
    for path in sorted(Path(sys.argv[1]).glob("*.fast5")):
        with get_fast5_file(str(path), "r") as file:
            for read in file.get_reads():
                latest = read.get_latest_analysis("Basecall_1D")
                out.write(read.get_analysis_dataset(latest, "BaseCalled_template/Fastq"))
"""
_WITHOUT_SECTIONS = """
from genomill.compute.process import tune_process
tune_process()
import genomill.cli, genomill.io.sections
genomill.io.sections.LEAST_BYTES = 1 << 60
{}
genomill.cli.main()
"""
_WITH_RAPIDGZIP = """
import sys
sys.path.append({!r})
import genomill.io.ahead, rapidgzip
genomill.io.ahead.open_ahead = lambda path, threads: rapidgzip.RapidgzipFile(path, threads)
"""


def measure(label: str, data: Path, command: Command, repeats: int = 1) -> Timing:
    harness.read_into_cache(data.iterdir() if data.is_dir() else [data])
    return harness.measure(label, command, repeats=repeats)


def ours(label: str, path: Path, repeats: int, *options: str) -> Timing:
    command = [GENOMILL, "nanopore", path, f"--cores={CORES}", *options]
    return measure(f"genomill {' '.join(options)}".strip() + f", {label}", path, command, repeats)


def sequali(label: str, path: Path) -> Timing:
    command = [peer("sequali", "sequali"), f"--threads={CORES}", path]
    return measure(f"Sequali, {label}", path, command)


def _nanoplot(label: str, option: str, path: Path) -> Timing:
    command = [peer("NanoPlot", "nanoplot"), f"--threads={CORES}", "--no_static", option, path]
    return measure(f"NanoPlot, {label}", path, command)


def fastq(folder: Path, repeats: int, gbp: float) -> None:
    label, path = f"{gbp:g} Gbp of gzipped FASTQ", folder / "reads.fastq.gz"
    timing = ours(label, path, repeats)
    verdict("times as fast as Sequali", sequali(label, path).seconds / timing.seconds, least=2)
    verdict("MB of memory", timing.peak_mb, most=1000)


def inflating(folder: Path, repeats: int, gbp: float) -> None:
    """The whole command with each way to inflate one gzip stream."""
    label, path = f"{gbp:g} Gbp of gzipped FASTQ", folder / "reads.fastq.gz"
    (library,) = Path(peer("rapidgzip", "rapidgzip")).parents[1].glob("lib/*/site-packages")
    rapidgzip = _WITHOUT_SECTIONS.format(_WITH_RAPIDGZIP.format(str(library)))
    whole = ["nanopore", f"--cores={CORES}"]  # one job, which runs in the main process
    commands = {
        "in sections": [GENOMILL, *whole],
        "in one go": [sys.executable, "-c", _WITHOUT_SECTIONS.format(""), *whole],
        "with rapidgzip": [sys.executable, "-c", rapidgzip, *whole],
    }
    for name, command in commands.items():
        measure(f"{name}, {label}", path, [*command, path], repeats)


def run_folder(folder: Path, repeats: int, gbp: float) -> None:
    """Sequali takes one file, so it gets them joined, and the joining is not timed."""
    label = f"{gbp:g} Gbp in 20 gzipped files"
    timing = ours(label, folder, repeats)
    with empty_folder() as home:
        with open(joined := home / "reads.fastq.gz", "wb") as file:
            file.writelines(path.read_bytes() for path in sorted(folder.glob("*.gz")))
        verdict(
            "times as fast as Sequali", sequali(label, joined).seconds / timing.seconds, least=2
        )


def split(folder: Path, repeats: int, gbp: float) -> None:
    """Into a gzipped FASTQ file for each barcode. seqkit holds all reads in memory."""
    (path,) = folder.glob("reads.*")
    label = f"{gbp:g} Gbp with 96 barcodes in {path.name}"
    timing = ours(label, path, repeats, "--split", "barcode", "--extract", "fastq.gz")
    pipe = f'{peer("seqkit")} split -j {CORES} -i --id-regexp "(barcode[0-9]+)" -e .gz -O out'
    if path.suffix == ".bam":
        pipe = f'{peer("samtools")} fastq -@ {CORES} -T RG,ch,st,BC,MM,ML "$0" | {pipe}'
    else:
        pipe += ' "$0"'
    other = measure(f"seqkit split, {label}", path, ["bash", "-o", "pipefail", "-c", pipe, path])
    verdict("times as fast as the pipe", other.seconds / timing.seconds, least=2)


def nanoplot(folder: Path, repeats: int, gbp: float) -> None:
    label, path = f"{gbp:g} Gbp of gzipped FASTQ", folder / "reads.fastq.gz"
    timing = ours(label, path, repeats)
    other = _nanoplot(label, "--fastq_rich", path)
    verdict("times as fast as NanoPlot", other.seconds / timing.seconds, least=8)


def short(folder: Path, repeats: int, count: int) -> None:
    label, path = f"{count:,} short reads in gzipped FASTQ", folder / "reads.fastq.gz"
    timing = ours(label, path, repeats)
    print(f"       times as fast as Sequali: {sequali(label, path).seconds / timing.seconds:.3g}")


def summary(folder: Path, repeats: int, count: int) -> None:
    label, path = f"a summary of {count:,} reads", folder / "sequencing_summary.txt"
    timing = ours(label, path, repeats)
    other = _nanoplot(label, "--summary", path)
    print(f"       times as fast as NanoPlot: {other.seconds / timing.seconds:.3g}")


def packing(folder: Path, repeats: int, count: int) -> None:
    label = f"{count:,} single-read FAST5 files"
    command = [GENOMILL, "import", folder, "-o", "packed", f"--cores={CORES}"]
    timing = measure(f"genomill import, {label}", folder, command, repeats)
    program = peer("single_to_multi_fast5", "ont-fast5-api")
    command = [program, "-i", folder, "-s", "packed", "-t", str(CORES)]
    other = measure(f"single_to_multi_fast5, which verifies nothing, {label}", folder, command)
    print(f"       times as fast as single_to_multi_fast5: {other.seconds / timing.seconds:.3g}")


def bam(folder: Path, repeats: int, gbp: float) -> None:
    label, path = f"{gbp:g} Gbp of unaligned BAM", folder / "reads.bam"
    timing = ours(label, path, repeats)
    verdict("times as fast as Sequali", sequali(label, path).seconds / timing.seconds, least=2)


def samtools(folder: Path, repeats: int, gbp: float) -> None:
    label, path = f"{gbp:g} Gbp of unaligned BAM", folder / "reads.bam"
    timing = ours(label, path, repeats)
    command = [peer("samtools"), "stats", f"-@{CORES}", path]
    other = measure(f"samtools stats, {label}", path, command)
    verdict("times as fast as samtools stats", other.seconds / timing.seconds, least=2)


def single(folder: Path, repeats: int, count: int) -> None:
    label, poretools = f"{count:,} single-read FAST5 files", peer("poretools", "poretools")
    for action, options in (("stats", ()), ("fastq", ("--extract", "fastq"))):
        timing = ours(label, folder, repeats, *options)
        other = measure(f"poretools {action}, {label}", folder, [poretools, action, folder])
        verdict(f"times as fast as poretools {action}", other.seconds / timing.seconds, least=3)


def multi(folder: Path, repeats: int, count: int) -> None:
    label = f"{count:,} reads in multi-read FAST5"
    timing = ours(label, folder, repeats, "--extract", "fastq")
    command = [peer("python", "ont-fast5-api"), "-c", _FAST5_API, folder]
    other = measure(f"ont_fast5_api, {label}", folder, command)
    print(f"       times as fast as ont_fast5_api: {other.seconds / timing.seconds:.3g}")


_CASES = {
    "fastq": (fastq, nanopore_data.gzipped_fastq, 2),
    "inflating": (inflating, nanopore_data.gzipped_fastq, 2),
    "folder": (run_folder, nanopore_data.twenty_files, 2),
    "split": (split, nanopore_data.barcoded_fastq, 0.5),
    "split-bam": (split, nanopore_data.barcoded_bam, 0.5),
    "nanoplot": (nanoplot, nanopore_data.gzipped_fastq, 2),
    "short": (short, nanopore_data.short_fastq, 1_500_000),
    "summary": (summary, nanopore_data.sequencing_summary, 2_000_000),
    "import": (packing, nanopore_data.whole_single_read_fast5, 8000),
    "bam": (bam, nanopore_data.unaligned_bam, 2),
    "samtools": (samtools, nanopore_data.unaligned_bam, 2),
    "single": (single, nanopore_data.single_read_fast5, 30_000),
    "multi": (multi, nanopore_data.multi_read_fast5, 80_000),
}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=_CASES, default=list(_CASES))
    parser.add_argument("--scale", type=float, default=1, help="inputs this many times as large")
    parser.add_argument("--generate", action="store_true", help="only write the inputs")
    options = parser.parse_args()
    if not options.generate:
        _compile_kernels()
    for name in options.only:
        compare, generate, size = _CASES[name]
        size *= options.scale
        size = int(size) if size == int(size) else size
        home = options.data / f"nanopore-{generate.__name__}-{size}"
        folder = generated(home, partial(_generate, generate, size))
        if not options.generate:
            compare(folder, options.repeats, size)


def _compile_kernels() -> None:
    with empty_folder() as folder:
        nanopore_data.unaligned_bam(folder, 1e-4)
        nanopore_data.gzipped_fastq(folder, 1e-4)
        time_in(folder, [GENOMILL, "nanopore", ".", "--extract", "fastq.gz"])


def _generate(generate, size: float, folder: Path) -> None:
    generate(folder, size)


if __name__ == "__main__":
    main()
