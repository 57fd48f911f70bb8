"""A trait's results in GWAS-SSF, the format of the GWAS Catalog."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from genomill.compute.threads import thread_map
from genomill.io.atomic import atomic_path
from genomill.io.bgzf import deflate_blocks
from genomill.io.compressed import BGZF_END
from genomill.variants.output.tables import BATCH_ROWS, tsv_lines
from genomill.variants.storage.dataset import Dataset
from genomill.variants.storage.ordering import ordered_tables
from genomill.variants.storage.views import column_of

_NUMBERS = {"x": "23", "xy": "23", "y": "24", "m": "25", "mt": "25"}
_COLUMNS = {
    "chromosome": "contig",
    "base_pair_location": "position",
    "effect_allele": "alt",
    "other_allele": "ref",
    "beta": "beta",
    "standard_error": "standard_error",
    "effect_allele_frequency": "alt_frequency",
    "p_value": "p_value",
    "rsid": "id",
    "n": "n",
    "info": "imputation_r2",
}


def write_sumstats(path: Path, tested: Dataset) -> None:
    """The variants that have a p-value. If any is too small to write, all are given as -log10."""
    tested = tested.variants_where(lambda view: view.table(["p_value"])[0].is_valid().to_numpy())
    columns = {new: old for new, old in _COLUMNS.items() if old in tested.variant_schema.names}
    if (column_of(tested.views, "p_value") < 1e-300).any():
        logarithm = "neg_log_10_p_value", "neg_log10_p"
        columns = dict(
            logarithm if old == "p_value" else (new, old) for new, old in columns.items()
        )
    others, contigs = tested.chromosomes.non_autosomes, pa.array(tested.contigs, pa.string())
    numbers = [
        _NUMBERS.get(others.get(name, ""), name.removeprefix("chr")) for name in tested.contigs
    ]
    chromosomes = pa.array(numbers, pa.string())

    def block(table: pa.Table) -> bytes:
        cells = {old: table[old] for old in columns.values()}
        coded = table["contig"].combine_chunks()
        renamed = chromosomes.take(pc.index_in(coded.dictionary, contigs))
        cells["contig"] = pa.DictionaryArray.from_arrays(coded.indices, renamed)
        cells["id"] = pc.struct_field(pc.extract_regex(cells["id"], r"^(?P<id>rs\d+)$"), 0)
        if "imputation_r2" in cells:
            cells["imputation_r2"] = pc.min_element_wise(
                cells["imputation_r2"], 1.0, skip_nulls=False
            )
        return deflate_blocks(tsv_lines(pa.table(cells), b"#NA"))

    tables = ordered_tables(tested.views, tested.contigs, list(columns.values()), BATCH_ROWS)
    with atomic_path(path) as temporary, open(temporary, "wb") as file:
        file.write(deflate_blocks(("\t".join(columns) + "\n").encode()))
        file.writelines(thread_map(block, tables, tested.workspace.threads))
        file.write(BGZF_END)
