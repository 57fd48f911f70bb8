"""How time and memory grow with a repository: python -m benchmarks.stream_scale.

Genomes beyond the generated ones are links to them under other names, which the topic stores
apart. It takes a byte of disk a base: 3.6 GB for 1,000 of the standard genomes.
"""

import os
from itertools import cycle, islice
from pathlib import Path

from benchmarks import harness
from benchmarks.genome_sets import standard_collection, write_genomes
from benchmarks.harness import CORES, GENOMILL, Timing, time_in
from benchmarks.stream import broker, delete_topics, stream
from genomill.config.stream import StreamSettings
from genomill.genomes.simulate import simulate_families

SHORT_LENGTH = 120_000


def short_genomes(data: Path) -> Path:
    families = simulate_families([10] * 10, SHORT_LENGTH, seed=3)
    return harness.generated(data / "genomes-short", lambda folder: write_genomes(folder, families))


def timings(settings: StreamSettings, files: list[Path], count: int) -> dict[str, Timing]:
    with harness.empty_folder() as folder:
        (folder / "genomes").mkdir()
        for number, file in enumerate(islice(cycle(files), count)):
            (folder / f"genomes/g{number}.fna.gz").symlink_to(file)
        section = f"{{brokers: '{settings.brokers[0]}', topic: {settings.topic}}}"
        (folder / "config.yaml").write_text(f"stream: {section}\n")
        commands = {
            "load": stream(settings, "load", "genomes", f"--cores={CORES}"),
            "gc": stream(settings, "agent", "gc"),
            "tables and report": [GENOMILL, "run", f"--cores={CORES}"],
            "fetch one": stream(settings, "fetch", "g0", "-o", "g0.fna"),
        }
        found = {}
        for name, command in commands.items():
            os.sync()
            found[name] = time_in(folder, command)
        assert len((folder / "results/stream/gc.tsv").read_text().splitlines()) == count + 1
    delete_topics(settings)
    return found


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--genomes", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--short", action="store_true", help=f"genomes of {SHORT_LENGTH:,} bp")
    options = parser.parse_args()
    source = (
        short_genomes(options.data) if options.short else standard_collection(options.data, 1000)
    )
    files = sorted(source.glob("*.gz"))
    with broker() as exported:
        for count in (0, *options.genomes):  # the first compiles kernels and warms the broker
            settings = StreamSettings(brokers=[exported["KAFKA_BOOTSTRAP"]], topic=f"of-{count}-")
            for name, timing in timings(settings, files, count or 10).items():
                if count:
                    each = f"{1000 * timing.seconds / count:.2f} ms a genome"
                    figures = f"{timing.seconds:.1f} s, {each}, {timing.peak_mb:.0f} MB"
                    print(f"{count:,} genomes, {name}: {figures}", flush=True)


if __name__ == "__main__":
    main()
