"""Time whole commands side by side, and print the figures beside their targets."""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import genomill
from benchmarks.peers import find_peer

GENOMILL = str(Path(sys.executable).with_name("genomill"))
CORES = 2
# As pip does. Under $PYTHONDONTWRITEBYTECODE, a checkout would be compiled by every process.
compileall.compile_dir(genomill.__path__[0], quiet=1)

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    peak_mb: float  # of the largest single process
    disk_mb: float  # left behind in the working folder

    def __str__(self) -> str:
        return (
            f"{self.seconds:.2f} s, {self.cpu_seconds:.2f} CPU s, "
            f"{self.peak_mb:,.0f} MB of memory, {self.disk_mb:,.1f} MB on disk"
        )


def arguments(description: str | None) -> argparse.ArgumentParser:
    """The options that every benchmark takes."""
    parser = argparse.ArgumentParser(description=description)
    default = Path(tempfile.gettempdir(), "genomill-benchmarks")
    parser.add_argument("--data", type=Path, default=default, help="where inputs are generated")
    parser.add_argument("--repeats", type=int, default=3, help="of each command; the median counts")
    return parser


def peer(program: str, environment: str | None = None) -> str:
    return find_peer(program, environment) or sys.exit(f"{program} is not installed; see .ci/setup")


def generated(folder: Path, generate: Callable[[Path], object]) -> Path:
    """`folder`, filled by `generate` unless an earlier benchmark has done so."""
    done = folder / ".complete"
    if not done.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        generate(folder)
        done.touch()
    return folder.absolute()


@contextmanager
def empty_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="genomill-run-") as folder:
        yield Path(folder)


def time_in(folder: Path, *commands: Command) -> Timing:
    """Run the commands one after another in `folder`. Any failure ends the benchmark."""
    seconds = cpu_seconds = peak_mb = 0.0
    for command in commands:
        with (
            tempfile.TemporaryFile() as output,
            tempfile.NamedTemporaryFile("r", encoding="utf-8") as usage,
        ):
            # GNU time, since a child of this process would inherit its peak memory.
            timed = ["/usr/bin/time", "-f", "%U %S %M", "-o", usage.name, *command]
            started = time.perf_counter()
            failed = subprocess.call(timed, cwd=folder, stdout=output, stderr=output)
            seconds += time.perf_counter() - started
            if failed:
                output.seek(0)
                sys.exit(f"{command[0]} failed:\n{output.read()[-2000:].decode(errors='replace')}")
            user, system, peak_kib = map(float, usage.read().split())
        cpu_seconds += user + system
        peak_mb = max(peak_mb, peak_kib * 1024 / 1e6)
    return Timing(seconds, cpu_seconds, peak_mb, bytes_under(folder) / 1e6)


def measure(label: str, *commands: Command, repeats: int = 1) -> Timing:
    """The median of `repeats` runs, each in an empty folder. It is printed as well."""
    timings = []
    for _ in range(repeats):
        os.sync()  # so that the last run's writing does not slow this one
        with empty_folder() as folder:
            timings.append(time_in(folder, *commands))
    median = sorted(timings, key=lambda timing: timing.seconds)[repeats // 2]
    print(f"{label}: {median}", flush=True)
    return median


def read_into_cache(files: Iterable[Path]) -> None:
    """So that no program waits for the disk where another does not."""
    for path in files:
        with open(path, "rb", buffering=0) as file:
            while file.read(1 << 20):
                pass


def bytes_under(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*") if not path.is_dir())


def verdict(what: str, value: float, *, least: float = 0, most: float = float("inf")) -> None:
    target = f"at least {least:g}" if least else f"at most {most:g}"
    print(f"{'met   ' if least <= value <= most else 'MISSED'} {what}: {value:.3g} ({target})")
