"""The local rules: they size the jobs, read the traits and record the run."""

import shutil
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from genomill.catalog import records
from genomill.config.variants import TraitSettings, VariantSettings
from genomill.digests import digest_of
from genomill.errors import SettingsError, some_of
from genomill.io.tables import column_key
from genomill.steps.context import Context
from genomill.steps.files import load, save
from genomill.steps.plans import Job, write_plan
from genomill.steps.progress import say
from genomill.steps.tasks import Outcome, Task
from genomill.variants.analysis import is_mixed
from genomill.variants.jobs.files import CohortAnalysis, JobShare, PlannedTrait, findings_of
from genomill.variants.jobs.importing import finish_import
from genomill.variants.names import TASK
from genomill.variants.pipeline import cohort_settings
from genomill.variants.query.sql import MEMORY_MB, mentioned
from genomill.variants.readers.intervals import read_intervals
from genomill.variants.statistics import genes, kinship, pca, relatives
from genomill.variants.statistics.association import EXACT_BATCH_ROWS
from genomill.variants.statistics.cholesky import BAND_ROWS
from genomill.variants.statistics.eigen import BASIS_MB
from genomill.variants.statistics.gram import MOST_BATCH_CELLS
from genomill.variants.statistics.relationship import MOST_FOLDS, is_dense
from genomill.variants.statistics.traits import Trait, find_column, read_trait
from genomill.variants.storage.calls import MATRICES
from genomill.variants.storage.chromosomes import PLINK_NUMBERS, chromosome_name
from genomill.variants.storage.dataset import Dataset
from genomill.variants.storage.snapshots import load_dataset
from genomill.variants.storage.workspace import Workspace, cost_of

_TEST_NS = {"linear": 4, "logistic": 50, "firth": 300}
_PCA_PASSES = 120  # of the eigensolver, when the later components are noise
_FIT_NS = 16  # for each marker's genotype, in a round of the mixed model
_MERGE_NS = 10  # for each value of batches that are merged
_DESIGN = {"covariates", "categorical", "condition"}


@dataclass(frozen=True)
class _Sizes:
    """Makes the jobs for a cohort. Its size before the filters is enough to go by."""

    context: Context
    dataset: Dataset

    def passing(self, cell_ns: float) -> float:
        """The CPU seconds of one pass over the genotypes."""
        return cost_of(self.dataset.views, cell_ns)

    def one(self, rule: str, seconds: float = 0, mem_mb: float = 0) -> Job:
        """Any job reads the sites, and holds the samples' columns and a number for each variant."""
        n, m = self.dataset.n_samples, self.dataset.n_variants
        mem_mb += 300 + n * 2e-3 + m * 1e-4
        return Job(rule, None, seconds + n * 1e-5 + m * 5e-7, int(mem_mb), self.context.job_threads)

    def shared(
        self, rule: str, seconds: float, thread_mb: float, most: int, traits: Sequence[str] = ()
    ) -> list[Job]:
        count = max(min(self.context.job_count(seconds), most), 1)
        job = self.one(rule, seconds / count, thread_mb * self.context.job_threads)
        return [replace(job, work=JobShare(n, count, list(traits))) for n in range(count)]


def plan_analysis(
    context: Context,
    known: Path,
    checksums: list[Path],
    imports: list[Path],
    plan: Path,
    analysis: Path,
) -> None:
    stored = finish_import(context, known, checksums, imports)
    shutil.rmtree(plan.parent / "data", ignore_errors=True)
    folder = plan.parent / "data" / uuid.uuid4().hex
    settings = cohort_settings(_settings(context))
    imported = {path: file.folder for path, file in stored.items()}
    save(analysis, CohortAnalysis(settings, context.settings.store, imported, folder))
    sizes = _Sizes(context, Dataset.open(list(dict.fromkeys(stored.values())), Workspace(folder)))
    write_plan(plan, [*_quality_jobs(sizes, settings), *_ancestry_jobs(sizes, settings)])


def _quality_jobs(sizes: _Sizes, settings: VariantSettings) -> Iterable[Job]:
    dataset, parts = sizes.dataset, len(sizes.dataset.views)
    tables = (*settings.annotations, *settings.variant_annotations)
    table_mb, tally_mb = (
        sum(path.stat().st_size for path in tables) / 1e6,
        200 + dataset.n_samples / 500,
    )
    batches = [view for view in dataset.views if view.stored_samples < dataset.n_samples]
    matrices = 1 + sum(name[:2] in dataset.keys for name in MATRICES[1:])
    merging = cost_of(batches, _MERGE_NS * matrices)
    yield sizes.one("join_cohort", merging, 300 * sizes.context.job_threads)
    yield from sizes.shared("measure_cohort", sizes.passing(5), tally_mb, parts)
    yield sizes.one("filter_samples", table_mb / 2, 40 * table_mb)
    if count := len(settings.filter_genotypes):
        yield from sizes.shared("filter_genotypes", sizes.passing(20 * count), 300, parts)
    # Whether PLINK's numbers are sex chromosomes is not known yet.
    others = {*map(chromosome_name, settings.non_autosomes), *PLINK_NUMBERS}
    may_be_sex_linked = not others.isdisjoint(map(chromosome_name, dataset.contigs))
    if settings.filter_samples or settings.filter_genotypes or may_be_sex_linked:
        yield from sizes.shared("measure_variants", sizes.passing(5), tally_mb, parts)
    yield sizes.one("filter_variants", dataset.n_variants * 5e-7 * len(settings.filter_variants))
    yield sizes.one("report_variants", dataset.n_variants * 2e-6)


def _ancestry_jobs(sizes: _Sizes, settings: VariantSettings) -> Iterable[Job]:
    dataset, threads = sizes.dataset, sizes.context.job_threads
    n, m = dataset.n_samples, dataset.n_variants
    side = -(-n // kinship.TILE_SAMPLES)
    tiles, tile_mb = side * (side + 1) // 2, min(n, kinship.TILE_SAMPLES) ** 2 / 1e4
    yield from _screening_jobs(sizes, tiles, tile_mb)
    if settings.pca.project_onto:
        yield sizes.one(
            "solve_pca", sizes.passing(8), 40 * settings.pca.project_onto.stat().st_size / 1e6
        )
    elif count := settings.pca.components:
        if settings.pca.prune_r2:
            yield from sizes.shared("prune_variants", sizes.passing(20), 300, len(dataset.contigs))
        is_wide = n > pca.MOST_SAMPLES_IN_ONE_PASS
        # Without its relatives, a somewhat wider cohort may yet get a sample-by-sample matrix.
        may_be_narrow = n <= pca.MOST_SAMPLES_IN_ONE_PASS * (3 if settings.pca.unrelated else 1)
        side = min(n, pca.MOST_SAMPLES_IN_ONE_PASS) * may_be_narrow
        matrix_mb = side * side * 8e-6
        thread_mb = 200 + n * 2e-3 + matrix_mb / threads
        seconds = sizes.passing(
            max(pca.first_pass_ns(n), pca.first_pass_ns(side) * side / max(n, 1))
        )
        groups = min(pca.group_count(seconds), len(dataset.views))
        yield from sizes.shared("project_genotypes", seconds, thread_mb, groups)
        products = _PCA_PASSES * n * (m if is_wide else n) * (count + 6) / 16e9
        basis_mb = min(BASIS_MB, n * count / 2e3)
        seconds = products + sizes.passing(3)
        vectors_mb = n * (count + 20) * 8e-6 * (3 * threads + 6) + 2 * basis_mb
        yield sizes.one("solve_pca", seconds, 2 * matrix_mb + vectors_mb + 50 * threads)
    if settings.kinship:
        seconds = m * (n * n / 600 + 2 * n * tiles) / 1e9
        yield from sizes.shared("relate_samples", seconds, 50 + tile_mb / threads, tiles)
        yield sizes.one("list_kinship", 0, min(n * n / 2, kinship.MAX_PAIRS) * 1e-4)
    yield sizes.one("assemble_cohort")


def _screening_jobs(sizes: _Sizes, tiles: int, tile_mb: float) -> Iterable[Job]:
    """Each reads all the calls, so the pairs are shared out only if they take longer than that."""
    n, m = sizes.dataset.n_samples, min(sizes.dataset.n_variants, relatives.SCREEN_VARIANTS)
    reading, comparing = sizes.passing(2) + m * n * 10e-9, m * n * n / 600e9
    count = min(sizes.context.job_count(comparing), tiles, int(comparing / max(reading, 1e-3)))
    mem_mb = n * m * 1e-6 + tile_mb
    if count > 1:
        job = sizes.one("screen_samples", reading + comparing / count, mem_mb)
        yield from (replace(job, work=JobShare(number, count)) for number in range(count))
    yield sizes.one("find_relatives", (reading + comparing) * (count <= 1), mem_mb)


def read_traits(context: Context, annotated: Path, traits: Path) -> None:
    settings, dataset = _settings(context), load_dataset(annotated, Workspace(traits.parent))
    pcs = [f"PC{number + 1}" for number in range(settings.pca.components)]
    given = set(map(column_key, dataset.samples.column_names))
    coming = dict.fromkeys([*pcs, *relatives.COLUMNS], pa.nulls(dataset.n_samples))
    with_pcs = dataset.with_sample_columns(pa.table(coming))
    if settings.genes:
        read_intervals(settings.genes)
    for name, trait in settings.association.items():
        columns = [*trait.covariates, *trait.categorical]
        for column, pc_name in product(columns, pcs):
            if column_key(column) == column_key(pc_name) and column_key(column) in given:
                raise SettingsError(
                    f"association {name}: {column} is both an annotation and a computed component; "
                    "rename the column, or use it by setting `pca: {components: 0}` (--pca 0)"
                )
        for column in columns:
            find_column(with_pcs, column, f"association {name}")
    read = {name: read_trait(dataset, name, trait) for name, trait in settings.association.items()}
    save(traits, read, dict[str, Trait])


def plan_tests(
    context: Context,
    cohort_analysis: Path,
    analysed: Path,
    related: Path,
    traits: list[Path],
    plan: Path,
    analysis: Path,
) -> None:
    """A trait's results lie in a folder named after all that they depend on, and so are kept."""
    settings, common = _settings(context), load(cohort_analysis, CohortAnalysis)
    dataset, made = load_dataset(analysed, Workspace(common.folder)), analysed.stat().st_mtime_ns
    read, sizes = load(traits[0], dict[str, Trait]) if traits else {}, _Sizes(context, dataset)
    found = relatives.Relatives.load(related)
    planned = {
        name: PlannedTrait(
            common.folder / "traits" / digest_of(made, name, trait.model_dump()),
            is_binary=read[name].test != "linear",
            is_mixed=is_mixed(dataset, read[name], trait, found),
        )
        for name, trait in settings.association.items()
    }
    for folder in set(common.folder.glob("traits/*")) - {one.folder for one in planned.values()}:
        shutil.rmtree(folder, ignore_errors=True)
    save(analysis, replace(common, settings=settings, traits=planned))
    passes: dict[object, list[str]] = {}
    for name, trait in planned.items():
        if not (dataset.views and trait.results(dataset).covers(dataset.views)):
            design = settings.association[name].model_dump_json(include=_DESIGN)
            passes.setdefault(trait if trait.is_binary or trait.is_mixed else design, []).append(
                name
            )
    is_exact = found.is_clonal and any(trait.is_mixed for trait in planned.values())
    jobs = list(_result_jobs(sizes, settings, is_exact))
    for names in passes.values():
        k = _n_covariates(dataset, settings.association[names[0]])
        if planned[names[0]].is_mixed:
            jobs += _mixed_jobs(sizes, names[0], read[names[0]], k, found)
        else:
            jobs += _test_jobs(sizes, names, read[names[0]], k)
    if passes:
        say(f"Testing {some_of([name for names in passes.values() for name in names])}")
    write_plan(plan, jobs)


def _mixed_jobs(
    sizes: _Sizes, name: str, trait: Trait, k: int, found: relatives.Relatives
) -> list[Job]:
    n, m = min(len(trait.values), sizes.dataset.n_samples), len(found.markers)
    folds = 1 if found.kind == "haploid" else 1 + min(len(sizes.dataset.contigs), MOST_FOLDS)
    is_binary, views = trait.test != "linear", len(sizes.dataset.views)
    # Each fold's product costs as much as a thousand markers do. X and Y may be fitted apart.
    sexed = len(set(sizes.dataset.chromosomes.sex_linked.values()))
    fits = (4 if is_binary else 1) * (1 + sexed)
    seconds = fits * n * (m + 1000 * folds) * _FIT_NS / 1e9
    mem_mb, thread_mb = n * (4e-3 * sizes.context.job_threads + 0.01), 300 + n * 2e-3
    mem_mb += n * k * 8e-6 * (2 * folds if is_binary else 2)  # each fold weighs the covariates
    cell_ns = 40.0 if is_binary else 10.0
    threads, is_held = sizes.context.job_threads, is_dense(n, found.is_clonal)
    if is_held:
        seconds, mem_mb = fits * n * n * 500 / 1e9, mem_mb + n * n * 20e-6
    if is_held or found.is_clonal:  # each fold's factor is made by bands, and read for each batch
        band_mb = n * min(n, BAND_ROWS) * 8e-6
        seconds += (1 + sexed) * n * n * (m / 25 + folds * n / 60) / 1e9
        mem_mb += 4 * band_mb + (3 * threads + 2) * min(band_mb, MOST_BATCH_CELLS * 6e-6)
        thread_mb += band_mb / 2 + n * EXACT_BATCH_ROWS * 40e-6
        cell_ns += n / 50
    fit = replace(sizes.one("fit_mixed_model", seconds, mem_mb), work=JobShare(0, 1, [name]))
    return [fit, *sizes.shared("test_variants", sizes.passing(cell_ns), thread_mb, views, [name])]


def _n_covariates(dataset: Dataset, settings: TraitSettings) -> int:
    """With the intercept, and each category."""
    columns = {column_key(name): dataset.samples[name] for name in dataset.samples.column_names}
    count = 1
    for name in (*settings.covariates, *settings.categorical):
        column = columns.get(column_key(name), pa.array([0]))
        is_coded = name in settings.categorical or column.type == pa.string()
        count += min(pc.count_distinct(column).as_py(), 200) if is_coded else 1
    return count


def _test_jobs(sizes: _Sizes, names: list[str], trait: Trait, k: int) -> list[Job]:
    n = len(trait.values)
    pairs = 0 if trait.test == "linear" else k * (k + 1) // 2
    seconds = sizes.passing(_TEST_NS[trait.test] * (1 + pairs / 300 + len(names) / 10))
    thread_mb = (
        100 + 10 * len(names) + n * 2e-3 + n * 3 * (pairs + k) * 8e-6 / sizes.context.job_threads
    )
    return sizes.shared("test_variants", seconds, thread_mb, len(sizes.dataset.views), names)


def _result_jobs(sizes: _Sizes, settings: VariantSettings, is_exact: bool) -> Iterable[Job]:
    m, threads = sizes.dataset.n_variants, sizes.context.job_threads
    # Clumping holds two bits a call of the hits along a contig: about a hundredth of all variants.
    yield sizes.one("report_trait", sizes.passing(1), sizes.dataset.n_samples * m * 5e-9)
    cells = sizes.dataset.n_samples * m
    gene_mb = 4e-6 * min(cells, genes.MAX_GENE_CELLS) + 60e-6 * min(cells, genes.BATCH_CELLS)
    gene_ns = 30 + is_exact * sizes.dataset.n_samples / 10  # each gene reads the whole factor
    yield sizes.one("test_genes", sizes.passing(gene_ns), threads * gene_mb)
    reads_genotypes = any(mentioned(text, ["genotypes"]) for text in settings.queries.values())
    yield sizes.one("run_query", sizes.passing(50 * reads_genotypes), 2 * MEMORY_MB * (m > 1e5))
    yield sizes.one(
        "export_variants", sizes.passing(20 * len(sizes.dataset.keys)) + m * 1e-5, 50 * threads
    )
    yield sizes.one("report_cohort", m * 1e-6 * (1 + len(settings.association)))


def record_cohort(
    context: Context, task: Task, annotated: Path, analysed: Path, summary: Path, outcome: Path
) -> None:
    imported, final = (
        load_dataset(path, Workspace(outcome.parent)) for path in (annotated, analysed)
    )
    samples = imported.samples.drop_columns(findings_of(analysed).annotation_names)
    kept, results = set(final.sample_names), context.settings.results
    with context.catalog.transaction() as connection:
        records.record_run(
            connection,
            pipeline=TASK,
            name=TASK,
            results=results,
            key=task.key,
            settings=_settings(context).model_dump(mode="json"),
            summary={
                "samples": imported.n_samples,
                "variants": imported.n_variants,
                "samples_kept": final.n_samples,
                "variants_kept": final.n_variants,
            },
            samples=(
                (name := row.pop("sample"), row | {"kept": name in kept})
                for row in samples.to_pylist()
            ),
        )
    Outcome(load(summary, list[str]), results / TASK / "report.html", stored=[]).save(outcome)


def _settings(context: Context) -> VariantSettings:
    assert context.settings.variants is not None
    return context.settings.variants
