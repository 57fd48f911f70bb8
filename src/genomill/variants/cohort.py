"""For notebooks: the pipeline's own steps, one call each, with data frames as results."""

import json
import os
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, Self

import pandas as pd
import pyarrow as pa

from genomill.config.loading import validate_settings
from genomill.config.variants import KinshipSettings, VariantSettings
from genomill.errors import GenomillError, some_of
from genomill.variants.analysis import ancestry, is_mixed, keep_unrelated, with_samples_of
from genomill.variants.names import COHORT_FILE, TASK
from genomill.variants.output.export import export_vcf
from genomill.variants.query import annotations, filters
from genomill.variants.readers.importing import import_files
from genomill.variants.readers.intervals import read_intervals
from genomill.variants.readers.joining import join_files
from genomill.variants.readers.listing import cohort_files
from genomill.variants.statistics import association, qc
from genomill.variants.statistics.association import TraitTest
from genomill.variants.statistics.genes import run_gene_tests
from genomill.variants.statistics.kinship import kinship, refuse_too_many_pairs
from genomill.variants.statistics.mixed import fit_mixed
from genomill.variants.statistics.pruning import prune
from genomill.variants.statistics.relatives import PairScreen, Relatives, choose_screen
from genomill.variants.statistics.traits import build_model, read_trait
from genomill.variants.storage.chromosomes import find_chromosomes
from genomill.variants.storage.dataset import Dataset
from genomill.variants.storage.imported_files import StoredFile
from genomill.variants.storage.ordering import genome_order, table_reader
from genomill.variants.storage.snapshots import load_dataset
from genomill.variants.storage.views import Layer
from genomill.variants.storage.workspace import Workspace

File = str | os.PathLike[str]


@dataclass(frozen=True)
class Pca:
    """The principal components that `Cohort.pca` has found."""

    scores: pd.DataFrame  # `sample`, PC1, ...; pass it to `annotate_samples`
    variance: pd.DataFrame | None  # each component's eigenvalue and share of the variance
    notes: list[str]  # which variants and samples were used
    loadings: pd.DataFrame | None  # as in pca_loadings.tsv


class Cohort:
    """Samples by variants, on disk. A method that changes something returns a new cohort."""

    def __init__(self, dataset: Dataset, unfiltered: Dataset | None = None) -> None:
        self._dataset = dataset
        self._unfiltered = unfiltered  # before any variant filter, which could hide relatives

    @classmethod
    def from_vcf(
        cls,
        paths: File | Sequence[File],
        store: File = "store",
        threads: int | None = None,
        **options: Any,
    ) -> Self:
        """Import files, folders or globs of any format, unless the store has their content.

        `options` are `dosages`, `include_failed`, `non_autosomes`, `plink_numbers` and `build`.
        """
        workspace = _workspace(threads)
        listed = [paths] if isinstance(paths, str | os.PathLike) else paths
        files = cohort_files([os.fspath(path) for path in listed], [Path(store)])
        if not files:
            raise GenomillError("name at least one file of genotypes")
        stored = import_files(files, Path(store).expanduser().absolute(), workspace.threads)
        dataset = join_files(stored, _checked(**options), workspace)
        return cls(annotations.with_listed_sexes(dataset, stored))

    @classmethod
    def open(
        cls, results: File = "results", threads: int | None = None, whole: bool = False
    ) -> Self:
        """The cohort of a run of the pipeline as it was analysed, with its QC, annotations and PCs.

        With `whole`, or for results of version 0.2.0, it is the cohort as it was imported.
        """
        folder = Path(results, TASK).expanduser()
        if not (folder / COHORT_FILE).exists():
            raise GenomillError(f"{results}: holds no results of `genomill variants`")
        pointer, workspace = json.loads((folder / COHORT_FILE).read_bytes()), _workspace(threads)
        if "analysed" in pointer and not whole:
            if not (folder / pointer["analysed"]).exists():
                raise GenomillError(
                    f"{results}: its work files are gone; run again, or set whole=True"
                )
            analysed = folder / pointer["analysed"]
            stages = analysed, analysed.with_name("measured.json")
            return cls(*(load_dataset(stage, workspace) for stage in stages))
        stored = [StoredFile((folder / place).resolve()) for place in pointer["stored"]]
        return cls(join_files({str(file.folder): file for file in stored}, _checked(), workspace))

    def __repr__(self) -> str:
        return f"<Cohort of {self._dataset}>"

    @property
    def n_samples(self) -> int:
        """How many samples the filters so far have left."""
        return self._dataset.n_samples

    @property
    def n_variants(self) -> int:
        """How many variants the filters so far have left."""
        return self._dataset.n_variants

    def samples(self) -> pd.DataFrame:
        """A row for each sample, with its QC and annotations so far."""
        return self._dataset.samples.to_pandas()

    def variants(self, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """A row for each variant, in the order of the genome. `query` can parse INFO fields."""
        known = self._dataset.variant_schema.names
        columns = [columns] if isinstance(columns, str) else columns
        if unknown := [name for name in columns or () if name not in known]:
            raise GenomillError(f"the variants have no column {some_of(unknown)}")
        return _variant_frame(self._dataset, known if columns is None else columns)

    def query(self, sql: str, **tables: File | pd.DataFrame) -> pd.DataFrame:
        """Run a SELECT statement over `samples`, `variants`, `genotypes` and these tables."""
        _checked(tables=dict.fromkeys(tables, "."))
        own = {name: cache(partial(_own_table, table)) for name, table in tables.items()}
        dataset = replace(self._dataset, tables=own)
        return filters.query(dataset, sql).to_pandas()

    def sample_qc(self) -> Self:
        """Add Hail's sample QC columns, over the variants and genotypes that are left."""
        tallies = qc.measure(self._dataset, self._qc_layer(), by_sex=False)
        table = qc.sample_table(tallies, self.n_variants)
        return self._with(self._dataset.with_sample_columns(table))

    def variant_qc(self) -> Self:
        """Add Hail's variant QC columns, over the samples and genotypes that are left."""
        qc.measure(self._with_sex, layer := self._qc_layer(), by_sex=True)
        return self._with(self._dataset.with_layer(layer))

    def annotate_samples(self, table: File | pd.DataFrame) -> Self:
        """Add the columns of a table in which a column, or a named index, is the sample."""
        rows = _read(table, set(self._dataset.header.samples))
        return self._annotated(*annotations.annotate_samples(self._dataset, rows))

    def annotate_variants(self, table: File | pd.DataFrame) -> Self:
        """Add the columns of a table with contig and position (and ref and alt), or with id."""
        return self._annotated(*annotations.annotate_variants(self._dataset, _read(table, None)))

    def filter_samples(self, condition: str) -> Self:
        """Keep the samples for which a SQL condition is true."""
        return self._with(filters.filter_samples(self._dataset, condition))

    def filter_variants(self, condition: str) -> Self:
        """Keep the variants for which a SQL condition is true."""
        return type(self)(filters.filter_variants(self._dataset, condition), self._widest)

    def filter_genotypes(self, condition: str) -> Self:
        """Keep the genotypes for which a SQL condition is true. The others count as missing."""
        calls = filters.filter_genotypes(
            self._dataset, condition, self._dataset.workspace.new_path()
        )
        return self._with(filters.with_filtered_calls(self._dataset, calls))

    def ld_prune(self, r2: float = 0.2, window: int = 500_000) -> Self:
        """Keep variants so that no two within `window` bases have a squared correlation over r2."""
        _checked(pca={"prune_r2": r2, "prune_window": window})
        return type(self)(prune(self._dataset, r2, window), self._widest)

    def unrelated(self) -> Self:
        """Keep a largest set of samples in which no two are related to the second degree."""
        return self._with(keep_unrelated(self._dataset, self._relatives))

    def pca(
        self, components: int = 10, non_autosomes: Sequence[str] | None = None, **options: Any
    ) -> Pca:
        """Principal components of the Hardy-Weinberg-normalised autosomal genotypes.

        `options` are those of `pca` in config.yaml, such as `project_onto`.
        """
        settings = _checked(pca={"components": components, **options}).pca
        found = ancestry(self._with_non_autosomes(non_autosomes), settings, self._relatives)
        names = found.scores.column_names
        scores = self._dataset.with_sample_columns(found.scores).samples.select(["sample", *names])
        variance = None if found.variance is None else found.variance.to_pandas()
        loadings = found.loadings and _variant_frame(found.loadings, _added(found.loadings))
        return Pca(scores.to_pandas(), variance, found.notes, loadings)

    def kinship(
        self,
        min_kinship: float = KinshipSettings().min_kinship,
        non_autosomes: Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """The pairs of samples whose KING kinship is at least `min_kinship`."""
        chosen = self._with_non_autosomes(non_autosomes).autosomal().usable()
        refuse_too_many_pairs(chosen, min_kinship)
        return kinship(chosen, min_kinship).to_pandas()

    def association(
        self, trait: str, covariates: Sequence[str] = (), **options: Any
    ) -> pd.DataFrame:
        """Test each variant against a sample column. `options` are as in config.yaml.

        The frame's `attrs` hold `lambda`, and `model`, which says what was taken as case.
        """
        test = self._trait_test(trait, covariates, options)
        association.run_tests(self._with_sex, [test])
        tested = self._dataset.with_layer(test.layer)
        frame = _variant_frame(tested, _added(tested))
        frame.attrs["lambda"] = association.inflation_of(tested.views)
        frame.attrs["model"] = test.description
        return frame

    def gene_tests(
        self, genes: File, trait: str, covariates: Sequence[str] = (), **options: Any
    ) -> pd.DataFrame:
        """A burden test and SKAT for each interval of a BED, GFF or GTF file."""
        intervals, test = (
            read_intervals(Path(genes).expanduser()),
            self._trait_test(trait, covariates, options),
        )
        return run_gene_tests(self._with_sex, test, intervals).to_pandas()

    def export_vcf(self, path: File) -> Path:
        """Write what is left as a new blocked-gzip VCF, such as filtered.vcf.gz."""
        target = Path(path).expanduser()
        if target.exists() or target.suffix not in (".gz", ".bgz"):
            raise GenomillError(f"{path}: name a file that does not exist yet and ends in .gz")
        return export_vcf(self._dataset, target)

    def _trait_test(
        self, name: str, covariates: Sequence[str], options: dict[str, Any]
    ) -> TraitTest:
        given = {"trait": {"covariates": covariates, **options}}
        settings, dataset = _checked(association=given).association["trait"], self._with_sex
        trait = read_trait(dataset, name, settings)
        model, mixed = build_model(dataset, name, trait, settings), None
        if settings.test in ("auto", "mixed") and is_mixed(
            dataset, trait, settings, self._relatives
        ):
            markers = replace(dataset, views=self._screen.source.views)
            mixed = fit_mixed(markers, model, self._relatives, dataset.workspace.new_path())
        schema = association.result_schema(model.is_binary, "DS" in dataset.keys)
        return TraitTest(model, mixed, dataset.new_layer(schema))

    def _with(self, dataset: Dataset) -> Self:
        return type(self)(dataset, self._unfiltered)

    @property
    def _widest(self) -> Dataset:
        return self._unfiltered or self._dataset

    def _qc_layer(self) -> Layer:
        return self._dataset.new_layer(qc.variant_schema("DS" in self._dataset.keys))

    @cached_property
    def _with_sex(self) -> Dataset:
        dataset = self._dataset
        if not dataset.chromosomes.sex_linked or "imputed_sex" in dataset.samples.column_names:
            return dataset
        return dataset.with_sample_columns(
            self.sample_qc()._dataset.samples.select(["imputed_sex"])
        )

    @cached_property
    def _screen(self) -> PairScreen:
        def measured(dataset: Dataset) -> Dataset:
            has_qc = any("p_value_hwe" in layer.schema.names for layer in dataset.layers)
            return dataset if has_qc else Cohort(dataset).variant_qc()._dataset

        def unfiltered() -> Dataset:
            return measured(with_samples_of(self._dataset, self._widest))

        return choose_screen(measured(self._dataset), unfiltered if self._unfiltered else None)

    @cached_property
    def _relatives(self) -> Relatives:
        return self._screen.relatives()

    def _with_non_autosomes(self, names: Sequence[str] | None) -> Dataset:
        dataset = self._dataset
        if names is None:
            return dataset
        options = _checked(non_autosomes=names)
        chromosomes = find_chromosomes(dataset.header, dataset.contigs, dataset.views, options)
        return replace(dataset, chromosomes=chromosomes)

    def _annotated(self, dataset: Dataset, match: annotations.AnnotationMatch) -> Self:
        for note in match.notes:
            warnings.warn(note, stacklevel=3)
        annotated = self._with(dataset)
        if "_relatives" in vars(self):  # the genotypes are the same
            annotated._screen, annotated._relatives = self._screen, self._relatives
        return annotated


def _workspace(threads: int | None) -> Workspace:
    """Its files go when the last cohort that uses it does."""
    cores = threads or len(os.sched_getaffinity(0))
    workspace = Workspace(Path(tempfile.mkdtemp(prefix="genomill-cohort-")), cores)
    weakref.finalize(workspace, shutil.rmtree, workspace.scratch, ignore_errors=True)
    return workspace


def _checked(**arguments: Any) -> VariantSettings:
    settings = validate_settings({TASK: {"paths": ["."], **arguments}}, "the arguments").variants
    assert settings is not None
    return settings


def _variant_frame(dataset: Dataset, names: Sequence[str]) -> pd.DataFrame:
    table = dataset.variant_schema.empty_table()
    if dataset.views:
        table = table_reader(dataset.views, names)(genome_order(dataset.views, dataset.contigs))
    return table.select(names).to_pandas()


def _added(dataset: Dataset) -> list[str]:
    """The site, and the columns of the last step."""
    return [*association.SITE, *dataset.layers[-1].schema.names]


def _read(table: File | pd.DataFrame, samples: set[str] | None) -> annotations.Annotations:
    if not isinstance(table, pd.DataFrame):
        return annotations.read_annotations(Path(table).expanduser(), samples)
    return annotations.from_arrow(_as_arrow(table), "the data frame", samples)


def _own_table(table: File | pd.DataFrame) -> pa.Table:
    if isinstance(table, pd.DataFrame):
        return _as_arrow(table)
    return annotations.read_own_table(Path(table).expanduser())


def _as_arrow(table: pd.DataFrame) -> pa.Table:
    frame = table.reset_index() if any(table.index.names) else table
    try:
        return pa.Table.from_pandas(frame.rename(columns=str), preserve_index=False)
    except (ValueError, pa.ArrowException) as error:  # a column of mixed types, or a name twice
        raise GenomillError(f"the data frame: {error.args[-1]}") from None
