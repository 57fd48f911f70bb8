"""A cohort of 2,000 samples by 40,000 variants with GT, AD, DP, GQ and PL, from VCF to results.

Each program imports it, runs sample and variant QC, finds 10 PCs, and regresses a trait on every
variant with those PCs. plink2 reads the genotypes only.
"""

import shutil
import sys
from pathlib import Path

from benchmarks.harness import CORES, GENOMILL, arguments, generated, measure, peer, verdict
from genomill.io.bgzf import deflate_blocks, inflate_range
from genomill.io.compressed import BGZF_END
from genomill.variants.simulate import Simulation

SAMPLES, VARIANTS, COMPONENTS = 2000, 40_000, 10
MEMORY_MB = 2000


def genomill(vcf: Path, table: Path, *options: str) -> list[str | Path]:
    pcs = ",".join(f"PC{number + 1}" for number in range(COMPONENTS))
    analysis = ["--annotations", table, "--trait", "height", "--covariates", pcs]
    return [GENOMILL, "variants", vcf, *analysis, f"--cores={CORES}", *options]


def plink2(vcf: Path, table: Path) -> list[list[str | Path]]:
    program = [peer("plink2"), "--threads", str(CORES), "--out", "cohort"]
    stored = [*program, "--pfile", "cohort"]
    trait = ["--pheno", table, "--pheno-name", "height", "--covar", "cohort.eigenvec"]
    return [
        [*program, "--vcf", vcf, "--make-pgen"],
        [*stored, "--freq", "--missing", "--hardy", "midp", "--sample-counts"],
        [*stored, "--pca", str(COMPONENTS)],
        [*stored, "--glm", "omit-ref", "hide-covar", *trait],
    ]


def hail(vcf: Path, table: Path) -> list[str | Path]:
    script = Path(__file__).with_name("variants_in_hail.py")
    return [peer("python", "hail"), script, vcf, table, str(COMPONENTS), str(CORES)]


def write_for_plink(table: Path, folder: Path) -> None:
    (folder / "samples.tsv").write_text(table.read_text().replace("sample", "#IID", 1))


def write_tenfold(vcf: Path, folder: Path) -> None:
    """Each line's genotypes at ten sites: simulating them all would take minutes."""
    larger, variant, rest = Simulation(SAMPLES, 10 * VARIANTS), 0, b""
    with open(folder / "cohort.vcf.gz", "wb") as file:
        file.write(deflate_blocks(larger.header()))
        for piece in inflate_range(vcf):
            *lines, rest = (rest + piece).split(b"\n")
            for line in (line for line in lines if not line.startswith(b"#")):
                genotypes = deflate_blocks(b"\t" + line.split(b"\t", 8)[8] + b"\n")
                for copy in range(variant, variant + 10):
                    file.write(deflate_blocks(larger.site(copy)) + genotypes)
                variant += 10
        file.write(BGZF_END)


def main() -> None:
    parser = arguments(__doc__)
    steps = ["genomill", "filters", "plink2", "hail", "tenfold"]
    parser.add_argument("--only", nargs="+", choices=steps, default=steps, help="what to time")
    options = parser.parse_args()
    name = f"variants-{SAMPLES}x{VARIANTS}"
    data = generated(options.data / name, Simulation(SAMPLES, VARIANTS).write)
    vcf, table = data / "cohort.vcf.gz", data / "samples.tsv"
    small = generated(options.data / "variants-small", Simulation(100, 500).write)
    tiny = genomill(small / vcf.name, small / table.name, "--filter-samples", "gq_mean > 20")
    measure("genomill, 100 samples by 500 variants, compiling if need be", tiny)
    measure("genomill, 100 samples by 500 variants", tiny, repeats=options.repeats)
    ours = None
    if "genomill" in options.only:
        ours = measure("genomill", genomill(vcf, table), repeats=options.repeats)
        verdict("peak memory in MB", ours.peak_mb, most=MEMORY_MB)
    if "filters" in options.only:
        more = ["--filter-samples", "gq_mean >= 20", "--filter-genotypes", "DP >= 10 AND GQ >= 20"]
        more += [
            "--filter-variants",
            "MAF > 0.01",
            "--prune-r2=0.2",
            "--kinship",
            "--trait=disease",
        ]
        label = "genomill with three filters, pruning, kinship and a logistic trait as well"
        measure(label, genomill(vcf, table, *more))
    if "plink2" in options.only:
        folder = generated(options.data / f"{name}-plink", lambda f: write_for_plink(table, f))
        theirs = measure("plink2", *plink2(vcf, folder / table.name), repeats=options.repeats)
        if ours:
            verdict("times as fast as plink2", theirs.seconds / ours.seconds, least=1)
    if "hail" in options.only:
        theirs = measure("Hail", hail(vcf, table))
        if ours:
            verdict("times as fast as Hail", theirs.seconds / ours.seconds, least=10)
    if "tenfold" in options.only:
        if shutil.disk_usage(options.data).free < 25 * vcf.stat().st_size:
            sys.exit("ten times the variants need about 12 GB of free disk")
        folder = generated(options.data / f"{name}-tenfold", lambda f: write_tenfold(vcf, f))
        larger = measure("genomill, ten times the variants", genomill(folder / vcf.name, table))
        verdict("peak memory in MB at ten times the variants", larger.peak_mb, most=MEMORY_MB)


if __name__ == "__main__":
    main()
