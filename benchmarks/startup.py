"""How long the smallest runs take: python -m benchmarks.startup."""

import shutil
import sys
from importlib import import_module
from pathlib import Path

import yaml

from benchmarks import harness
from benchmarks.harness import CORES, GENOMILL, time_in, verdict
from genomill.workflow import workflow_folder

RUNS = {  # the sections of each run
    "dereplicate": ("genomes", "dereplicate"),
    "metagenomes": ("metagenomes",),
    "nanopore": ("nanopore",),
    "variants": ("variants",),
}
SNAKEMAKE = [Path(sys.executable).with_name("snakemake"), "-s", workflow_folder() / "Snakefile"]


def forget_results(folder: Path) -> None:
    for name in ("results", "store"):
        shutil.rmtree(folder / name, ignore_errors=True)
    (folder / "catalog.sqlite").unlink(missing_ok=True)


def main() -> None:
    harness.arguments(__doc__).parse_args()
    verdict(
        "--help, seconds",
        harness.measure("--help", [GENOMILL, "--help"], repeats=5).seconds,
        most=0.3,
    )
    for name, sections in RUNS.items():
        with harness.empty_folder() as folder:
            config = {
                section: import_module(f"genomill.{section}.example").write_example(folder)
                for section in sections
            }
            (folder / "config.yaml").write_text(yaml.safe_dump(config))
            own_cache = ["env", f"XDG_CACHE_HOME={folder}/cache"]
            first = time_in(folder, [*own_cache, GENOMILL, "run", f"--cores={CORES}"])
            verdict(f"{name}, first run with compiling, seconds", first.seconds, most=30)
            for way, start in (("genomill", [GENOMILL, "run"]), ("snakemake", SNAKEMAKE)):
                forget_results(folder)
                run = [*own_cache, *start, f"--cores={CORES}"]
                verdict(f"{name}, tiny run by {way}, seconds", time_in(folder, run).seconds, most=5)
                verdict(f"{name}, nothing to do, seconds", time_in(folder, run).seconds, most=2)


if __name__ == "__main__":
    main()
