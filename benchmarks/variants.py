"""Cohorts from VCF to results, beside plink2 and Hail.

The main one has 2,000 samples by 40,000 variants with GT, AD, DP, GQ and PL. Each program imports
it, runs sample and variant QC, finds 10 PCs, and regresses a trait on every variant with those
PCs. plink2 reads the genotypes only. `--shapes` does the same, once, for cohorts of other shapes,
and `--formats 2000 40000` for other formats. `--mixed 10000 100000` times the mixed model
beside BOLT-LMM and GEMMA, and `--growth 25000 100000` each long step beside its plan.
"""

import re
import shutil
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import yaml

from benchmarks import cohorts
from benchmarks.harness import (
    CORES,
    GENOMILL,
    Command,
    arguments,
    empty_folder,
    generated,
    measure,
    peer,
    time_in,
    verdict,
)
from genomill.steps.files import load
from genomill.steps.plans import Plan
from genomill.variants.simulate import Simulation
from genomill.workflow import workflow_folder

SAMPLES, VARIANTS, COMPONENTS = 2000, 40_000, 10
PCS = [f"PC{number + 1}" for number in range(COMPONENTS)]
MEMORY_MB = 2000
GROWTH_VARIANTS = 10_000
STEPS = ["genomill", "plink2", "filters", "interfaces", "hail", "tenfold", "bolt", "gemma"]
FILTERS = ["--filter-samples", "gq_mean >= 20", "--filter-genotypes", "DP >= 10 AND GQ >= 20"]
FILTERS += ["--filter-variants", "MAF > 0.01", "--prune-r2=0.2", "--kinship", "--trait=disease"]
NOTEBOOK = f"""
import sys
from genomill.variants import Cohort
cohort = Cohort.from_vcf(sys.argv[1], threads={CORES}).sample_qc().variant_qc()
cohort = cohort.annotate_samples(sys.argv[2]).annotate_samples(cohort.pca({COMPONENTS}).scores)
cohort.samples(), cohort.variants(), cohort.association("height", {PCS})
"""


@dataclass(frozen=True)
class Analysis:
    vcf: Path
    table: Path
    traits: Sequence[str] = ("height",)
    components: int = COMPONENTS
    is_wide: bool = False  # with kinship; plink2 then approximates the PCs, as its manual advises

    @classmethod
    def of(cls, folder: Path) -> "Analysis":
        return cls(folder / "cohort.vcf.gz", folder / "samples.tsv")

    def genomill(self, *options: str) -> Command:
        model = ["--trait", ",".join(self.traits), "--covariates", ",".join(PCS[: self.components])]
        more = [f"--pca={self.components}", *["--kinship"] * self.is_wide, *options]
        return [GENOMILL, "variants", self.vcf, "-a", self.table, *model, f"--cores={CORES}", *more]

    def plink2(self) -> list[Command]:
        table = self.table.with_suffix(".plink")
        table.write_text(self.table.read_text().replace("sample", "#IID", 1))
        program = [peer("plink2"), "--threads", str(CORES), "--out", "cohort"]
        stored = [*program, "--pfile", "cohort"]
        traits = ["--pheno", table, "--pheno-name", *self.traits, "--covar", "cohort.eigenvec"]
        source = "--bcf" if self.vcf.suffix == ".bcf" else "--vcf"
        imports = {
            ".bed": [[*program, "--bfile", self.vcf.with_suffix(""), "--make-pgen"]],
            ".pgen": [],  # its own format
            ".bgen": [[*program, "--bgen", self.vcf, "ref-first", "--make-pgen"]],
        }.get(self.vcf.suffix, [[*program, source, self.vcf, "--make-pgen"]])
        if not imports:
            stored[-1] = str(self.vcf.with_suffix(""))
        return [
            *imports,
            [*stored, "--freq", "--missing", "--hardy", "midp", "--sample-counts"],
            [*stored, "--bad-freqs", "--pca", str(self.components), *["approx"] * self.is_wide],
            [*stored, "--glm", "omit-ref", "hide-covar", *traits],
            *[[*stored, "--make-king-table", "--king-table-filter", "0.0442"]] * self.is_wide,
        ]

    def hail(self) -> Command:
        script = Path(__file__).with_name("variants_in_hail.py")
        return [peer("python", "hail"), script, self.vcf, self.table, str(COMPONENTS), str(CORES)]


def simulated(data: Path, samples: int, variants: int) -> Analysis:
    name = f"variants-{samples}x{variants}"
    return Analysis.of(generated(data / name, Simulation(samples, variants).write))


def calls_only(data: Path, samples: int, variants: int, **kind: bool) -> Analysis:
    write = partial(cohorts.write_calls, samples, variants, **kind)
    return Analysis.of(generated(data / f"variants-{samples}x{variants}-calls", write))


def converted(form: str, samples: int, variants: int, data: Path) -> Analysis:
    source, (write, file) = simulated(data, samples, variants), FORMATS[form]
    folder = generated(data / f"variants-{samples}x{variants}-{form}", partial(write, source.vcf))
    return replace(source, vcf=folder / file)


def siblings(data: Path, samples: int, variants: int) -> Analysis:
    write = partial(cohorts.write_siblings, samples, variants)
    folder = generated(data / f"variants-siblings-{samples}x{variants}", write)
    return Analysis(folder / "cohort.bed", folder / "samples.tsv")


FORMATS: dict[str, tuple[Callable[[Path, Path], None], str]] = {
    "files": (cohorts.write_scattered, ""),
    "gzip": (cohorts.write_gzip, "cohort.vcf.gz"),
    "bcf": (cohorts.write_bcf, "cohort.bcf"),
    **{
        form: (partial(cohorts.write_by_plink2, form), f"cohort.{form}")
        for form in ("bed", "pgen", "bgen")
    },
}
SHAPES: dict[str, Callable[[Path], Analysis]] = {
    "wide": lambda data: replace(calls_only(data, 20_000, 10_000), is_wide=True),
    "phased": lambda data: calls_only(data, 2504, 100_000, rare=True, phased=True),
    "long": lambda data: replace(simulated(data, 12, 2_000_000), components=2),
    **{form: partial(converted, form, 1000, 20_000) for form in ("files", "gzip")},
    "rare": lambda data: replace(calls_only(data, 4000, 10_000, rare=True), traits=["disease"]),
    "traits": lambda data: replace(calls_only(data, 2000, 50_000), traits=cohorts.TRAITS),
}


def side_by_side(name: str, analysis: Analysis, options: Namespace, least: int = 1) -> float | None:
    """genomill's seconds, if it was to be timed."""
    ours = None
    if "genomill" in options.only:
        ours = measure(f"{name}, genomill", analysis.genomill(), repeats=options.repeats)
        verdict("peak memory in MB", ours.peak_mb, most=MEMORY_MB)
    if "plink2" in options.only and analysis.vcf.is_file():  # plink2 imports one file only
        theirs = measure(f"{name}, plink2", *analysis.plink2(), repeats=options.repeats)
        if ours:
            verdict("times as fast as plink2", theirs.seconds / ours.seconds, least=least)
    return ours.seconds if ours else None


def time_interfaces(analysis: Analysis) -> None:
    measure("the Python API", [sys.executable, "-c", NOTEBOOK, analysis.vcf, analysis.table])
    section = {"paths": [str(analysis.vcf)], "annotations": str(analysis.table)}
    snakemake = [Path(GENOMILL).with_name("snakemake"), "-s", workflow_folder() / "Snakefile"]
    with empty_folder() as folder:
        for label, traits in (("snakemake", ["height"]), ("one more trait", ["height", "age"])):
            association = {trait: {"covariates": list(PCS)} for trait in traits}
            config = {"variants": section | {"association": association}}
            (folder / "config.yaml").write_text(yaml.safe_dump(config))
            print(f"{label}: {time_in(folder, [*snakemake, f'--cores={CORES}'])}")


def time_mixed_model(cohort: Analysis, only: Sequence[str]) -> None:
    """From a .bed file of sibling pairs to the tests. GEMMA leaves no chromosome out."""
    given = [GENOMILL, "variants", cohort.vcf, "-a", cohort.table, "--trait=height", "--pca=0"]
    ours = measure("the mixed model, genomill", [*given, f"--cores={CORES}"])
    verdict("peak memory in MB", ours.peak_mb, most=4000)
    stem, times = cohort.vcf.with_suffix(""), []
    if "bolt" in only:
        bolt = [peer("bolt"), f"--bfile={stem}", "--phenoUseFam", "--lmmInfOnly"]
        # Debian's build is slower on two threads than on one.
        times.append(measure("BOLT-LMM", [*bolt, "--statsFile=stats", "--numThreads=1"]))
    if "gemma" in only:
        gemma, matrix = [peer("gemma"), "-bfile", stem], "output/result.sXX.txt"
        times.append(measure("GEMMA", [*gemma, "-gk", "2"], [*gemma, "-lmm", "1", "-k", matrix]))
    if times:
        fastest = min(timing.seconds for timing in times)
        verdict("times as fast as the fastest of those", fastest / ours.seconds, least=2)


def time_growth(cohort: Analysis, label: str) -> None:
    """PCs and the mixed model of sibling pairs, and each step that takes a second or more."""
    with empty_folder() as folder:
        print(f"{label}: {time_in(folder, cohort.genomill())}")
        planned = Counter[str]()
        for plan in folder.glob("results/.work/**/plan.json"):
            for job in load(plan, Plan).jobs:
                planned[job.rule] += job.cpu_seconds / job.threads
        for rule, expected in planned.items():
            logs = [*folder.glob(f"**/{rule}.log"), *folder.glob(f"**/{rule}/*.log")]
            texts = "".join(log.read_text(encoding="utf-8") for log in logs)
            if (seconds := sum(map(float, re.findall(r"Finished in (\S+) s", texts)))) >= 1:
                print(f"  {rule}: {seconds:.1f} s, planned {expected:.1f} s")


def time_tenfold(analysis: Analysis, data: Path) -> None:
    if shutil.disk_usage(data).free < 25 * analysis.vcf.stat().st_size:
        sys.exit("ten times the variants need about 12 GB of free disk")
    write = partial(cohorts.write_tenfold, analysis.vcf, Simulation(SAMPLES, 10 * VARIANTS))
    vcf = generated(data / f"variants-{SAMPLES}x{VARIANTS}-tenfold", write) / analysis.vcf.name
    larger = measure("genomill, ten times the variants", replace(analysis, vcf=vcf).genomill())
    verdict("peak memory in MB at ten times the variants", larger.peak_mb, most=MEMORY_MB)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=STEPS, default=STEPS, help="what to time")
    parser.add_argument("--shapes", nargs="*", choices=SHAPES, help="these, or all, in its place")
    size = {"nargs": 2, "type": int, "metavar": ("SAMPLES", "VARIANTS")}
    parser.add_argument("--formats", **size, help="BCF, .bed, .pgen and BGEN in its place")
    parser.add_argument("--mixed", **size, help="the mixed model in its place")
    parser.add_argument("--growth", nargs="+", type=int, metavar="SAMPLES", help="likewise")
    parser.set_defaults(repeats=None)
    options = parser.parse_args()
    options.repeats = options.repeats or (3 if options.shapes is None else 1)
    tiny = simulated(options.data, 100, 500).genomill("--filter-samples", "gq_mean > 20")
    measure("genomill, 100 samples by 500 variants, compiling if need be", tiny)
    if options.mixed:
        time_mixed_model(siblings(options.data, *options.mixed), options.only)
        return
    if options.growth:
        for samples in options.growth:
            time_growth(siblings(options.data, samples, GROWTH_VARIANTS), f"{samples:,} samples")
        return
    if options.formats:
        for form in ("bcf", "bed", "pgen", "bgen"):
            side_by_side(form, converted(form, *options.formats, options.data), options)
        return
    if options.shapes is not None:
        small = replace(calls_only(options.data, 7000, 200, rare=True), is_wide=True)
        measure("the same for more kernels", replace(small, traits=["disease"]).genomill())
        for name in options.shapes or SHAPES:
            side_by_side(name, SHAPES[name](options.data), options)
        return
    measure("genomill, 100 samples by 500 variants", tiny, repeats=options.repeats)
    analysis = simulated(options.data, SAMPLES, VARIANTS)
    ours = side_by_side("main", analysis, options, least=2)
    if "filters" in options.only:
        label = "genomill with three filters, pruning, kinship and a logistic trait as well"
        measure(label, analysis.genomill(*FILTERS))
    if "interfaces" in options.only:
        time_interfaces(analysis)
    if "hail" in options.only:
        theirs = measure("Hail", analysis.hail())
        if ours:
            verdict("times as fast as Hail", theirs.seconds / ours, least=10)
    if "tenfold" in options.only:
        time_tenfold(analysis, options.data)


if __name__ == "__main__":
    main()
