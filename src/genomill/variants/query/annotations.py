"""Users' tables about samples and variants, typed and joined to a dataset."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genomill.errors import GenomillError, counted, some_of
from genomill.io.tables import UserTable, column_key, is_missing, read_table, read_text
from genomill.variants.query.sql import StreamedTable, database
from genomill.variants.readers.listing import companions
from genomill.variants.storage.dataset import Dataset, nullable
from genomill.variants.storage.site_table import SCHEMA
from genomill.variants.storage.views import ROW

TRUTHS = {"true": True, "false": False, "yes": True, "no": False}
_CODE = re.compile(r"0\d+")  # 007 is a name, not a number
_NUMERAL = re.compile(r"[+-]?[.,]?\d[\d.,]*([eE][+-]?\d+)?")
_FLOAT_POSITION = re.compile(r"\d+\.0|\d(\.\d+)?e\+\d\d")  # pandas' 100000.0 and R's 1e+05
_GROUPED_POSITION = re.compile(r"\d{1,3}([.,'\s])\d{3}(\1\d{3})*")
_SAMPLE_KEYS = ("sample", "samples", "sampleid", "sample_id", "sample_name", "iid", "id")
_FAM_COLUMNS = ["FID", "IID", "PAT", "MAT", "SEX"]
_LISTS_OF_SAMPLES, _OXFORD_COLUMNS = (".fam", ".psam", ".sample"), {"ID_1": "FID", "ID_2": "IID"}
_SEX_CODES = {"1": "1", "M": "1", "MALE": "1", "2": "2", "F": "2", "FEMALE": "2"}
_VARIANT_KEYS = {
    "contig": ("contig", "chrom", "chr", "chromosome"),
    "position": ("position", "pos", "bp"),
    "ref": ("ref",),
    "alt": ("alt",),
    "id": ("id", "rsid", "snp"),
}


@dataclass(frozen=True)
class Annotations:
    """Keys as text, and typed columns."""

    source: str
    keys: pa.Table  # `sample`, or some of _VARIANT_KEYS
    columns: pa.Table
    doubts: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class AnnotationMatch:
    """How a table met the cohort."""

    source: str
    noun: str
    unmatched_rows: list[str]
    n_without_row: int
    without_row: list[str]  # samples only

    @property
    def notes(self) -> list[str]:
        notes = []
        if rows := self.unmatched_rows:
            notes.append(f"{counted(len(rows), 'row')} for no {self.noun} here: {some_of(rows)}")
        if self.without_row:
            notes.append(
                f"no row for {counted(self.n_without_row, 'sample')}: {some_of(self.without_row)}"
            )
        return [f"{self.source}: {note}" for note in notes]


def _sample_key(
    header: Sequence[str], texts: Callable[[int], list[str]], samples: Set[str], source: str
) -> tuple[list[int], list[str]]:
    """The columns that name the sample, and those names.

    It is the first column, or the second in PLINK's tables and after pandas' or R's row numbers,
    unless another has more than twice as many of the cohort's samples.
    """
    names = list(map(column_key, header))
    first, second, *_ = [*names, "", ""]
    is_numbered = first in ("", "unnamed:_0") and all(map(str.isdigit, texts(0)))
    place = int((is_numbered and second in _SAMPLE_KEYS) or (first, second) == ("fid", "iid"))
    usual = [place], texts(place)
    if 2 * (known := len(samples & set(usual[1]))) >= min(len(samples), len(usual[1])):
        return usual
    keys = [([place], texts(place)) for place in range(len(names))]
    if "fid" in names and "iid" in names:
        family, own = names.index("fid"), names.index("iid")
        keys.append(([own], list(map("_".join, zip(texts(family), texts(own), strict=True)))))
    scores = [(len(samples & set(key)), names[places[0]] in _SAMPLE_KEYS) for places, key in keys]
    best = [key for key, score in zip(keys, scores, strict=True) if score == max(scores)]
    if max(scores)[0] <= 2 * known:
        return usual
    if any(key != best[0][1] for _, key in best):
        both = some_of([header[places[0]] for places, _ in best])
        raise GenomillError(f"{source}: the columns {both} all name samples; put the key first")
    return best[0]


def _variant_key(header: Sequence[str], source: str) -> dict[str, int]:
    names = [column_key(name) for name in header]
    places = {
        key: next(names.index(name) for name in spellings if name in names)
        for key, spellings in _VARIANT_KEYS.items()
        if set(spellings) & set(names)
    }
    if places.keys() >= {"contig", "position"} or "id" in places:
        return places
    raise GenomillError(
        f"{source}: needs the columns contig and position (and best also ref and alt), or id; "
        f"it has {some_of(header, 10)}"
    )


def read_annotations(path: Path, samples: Set[str] | None) -> Annotations:
    """A table about these samples, or else about variants."""
    table = _read_table(path)
    if len(table.header) < 2:
        raise GenomillError(f"{path}: found one column only; separate them with tabs or commas")
    if samples is None:
        found = _variant_key(table.header, str(path))
        places, texts = list(found.values()), {key: table.texts(at) for key, at in found.items()}
    else:
        places, names = _sample_key(table.header, table.texts, samples, str(path))
        texts = {"sample": names}
    if "position" in texts:
        texts["position"] = list(map(_plain_position, texts["position"]))
    keys = pa.table({key: pa.array(cells, pa.string()) for key, cells in texts.items()})
    return Annotations(str(path), keys, *_typed_columns(table, places))


def read_own_table(path: Path) -> pa.Table:
    """Any table, with its columns typed as annotations are."""
    return _typed_columns(_read_table(path), [])[0]


def _read_table(path: Path) -> UserTable:
    """The lists of samples of PLINK and BGEN may lack a header, and have marks for 'not known'."""
    if (suffix := path.suffix.lower()) not in _LISTS_OF_SAMPLES:
        return read_table(path)
    lines = [(n, line) for n, line in enumerate(read_text(path).splitlines(), 1) if line.strip()]
    lines = [(number, line) for number, line in lines if not line.lstrip().startswith("##")]
    first = _split(lines[0][1], 0) if lines else [""]
    if suffix == ".sample":  # whose second line has the columns' types
        header, lines = [_OXFORD_COLUMNS.get(name.upper(), name) for name in first], lines[2:]
    elif first[0].startswith("#") or first[0].upper() in ("FID", "IID"):
        header, lines = [name.lstrip("#") for name in first], lines[1:]
    else:  # GEMMA's .fam has several traits
        header = [*_FAM_COLUMNS, *(f"PHENO{n}" for n in range(1, len(first) - 4))]
    rows = [_split(line, len(header)) for _, line in lines]
    for (number, _), cells in zip(lines, rows, strict=True):
        if len(cells) != len(header):
            raise GenomillError(f"{path}, line {number}: {len(cells)} cells, not {len(header)}")
    table = UserTable(path, header, rows, [number for number, _ in lines])
    for place, name in enumerate(map(str.upper, header)):
        is_coded = suffix != ".sample" and set(table.texts(place)) <= {"-9", "0", "1", "2", "NA"}
        unknown = ("-9", "NONE", *["0"] * (is_coded or name in ("PAT", "MAT", "SEX")))
        for row in rows if name not in ("FID", "IID") else ():
            row[place] = "NA" if row[place] in unknown else row[place]
    return table


def _split(line: str, width: int) -> list[str]:
    """At tabs if that gives `width` cells, which may then be empty or hold blanks."""
    cells = line.split("\t")
    return [cell.strip(' "') for cell in (cells if len(cells) == width else line.split())]


def with_listed_sexes(dataset: Dataset, paths: Iterable[str]) -> Dataset:
    """Add SEX from the lists of samples beside these files, if it matters and no column has it."""
    if not dataset.chromosomes.sex_linked or "sex" in map(column_key, dataset.samples.column_names):
        return dataset
    names = dataset.samples["sample"]
    sexes = pa.nulls(len(names), pa.string())
    listings = [Path(name) for path in paths for name in companions(path)[-1:]]
    # Each chromosome's file usually has the same list.
    for listing in {one.read_bytes(): one for one in listings}.values():
        table = _read_table(listing)
        if (place := table.find("sex")) is not None:
            keys = _sample_key(table.header, table.texts, set(dataset.sample_names), str(listing))[
                1
            ]
            codes = [_SEX_CODES.get(text.upper()) for text in table.texts(place)]
            own = pa.array(codes, pa.string()).take(pc.index_in(names, pa.array(keys, pa.string())))
            sexes = pc.coalesce(sexes, own)
    if sexes.null_count == len(names):
        return dataset
    return dataset.with_sample_columns(pa.table({"SEX": sexes.cast(pa.int64())}))


def _typed_columns(table: UserTable, left_out: Sequence[int]) -> tuple[pa.Table, dict[str, str]]:
    columns, doubts = {}, {}
    for place, name in enumerate(table.header):
        if place not in left_out and name:
            columns[name], doubt = _typed(table, place)
            if doubt:
                doubts[name] = doubt
    return pa.table(columns), doubts


def _plain_position(text: str) -> str:
    if grouped := _GROUPED_POSITION.fullmatch(text):
        return text.replace(grouped[1], "")
    return f"{float(text):.15g}" if _FLOAT_POSITION.fullmatch(text) else text


def from_arrow(table: pa.Table, source: str, samples: Set[str] | None) -> Annotations:
    names = table.column_names
    if repeated := [name for name, n in Counter(map(column_key, names)).items() if n > 1]:
        raise GenomillError(f"{source}: more than one column is named {some_of(repeated)}")
    if samples is None:
        found = _variant_key(names, source)
        places = list(found.values())
        keys = pa.table({key: table[place].cast(pa.string()) for key, place in found.items()})
    else:
        places, given = _sample_key(
            names, lambda place: list(map(str, table[place].to_pylist())), samples, source
        )
        keys = pa.table({"sample": pa.array(given, pa.string())})
    columns = {
        name: column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
        for place, (name, column) in enumerate(zip(names, table.columns, strict=True))
        if place not in places
    }
    return Annotations(source, keys, pa.table(columns))


def annotate_samples(
    dataset: Dataset, annotations: Annotations, reserved: Collection[str] = ()
) -> tuple[Dataset, AnnotationMatch]:
    """Columns replace those of the same names, unless these are `reserved`."""
    if "fid" in map(column_key, reserved):  # each of PLINK's tables repeats it
        others = [name for name in annotations.columns.column_names if column_key(name) != "fid"]
        annotations = replace(annotations, columns=annotations.columns.select(others))
    _check_names(annotations, ["sample", *reserved])
    given, names = annotations.keys["sample"].combine_chunks(), dataset.samples["sample"]
    _check_repeats(annotations, given, pc.is_in(given, names.combine_chunks()))
    places = pc.index_in(names, given)
    unmatched = given.filter(
        pc.invert(pc.is_in(given, pa.array(dataset.header.samples, given.type)))
    )
    without_row = names.filter(places.is_null()).to_pylist()
    if len(without_row) == len(names):
        raise GenomillError(
            f"{annotations.source}: none of its samples ({some_of(given.to_pylist(), 3)}) is in "
            f"the cohort ({some_of(without_row, 3)}); no column names them"
        )
    match = AnnotationMatch(
        annotations.source, "sample", unmatched.to_pylist(), len(without_row), without_row
    )
    if annotations.columns.num_columns:
        dataset = dataset.with_sample_columns(annotations.columns.take(places))
    return _with_doubts(dataset, annotations), match


def annotate_variants(
    dataset: Dataset, annotations: Annotations, reserved: Collection[str] = ()
) -> tuple[Dataset, AnnotationMatch]:
    """Match by locus, else by id, and by alleles too if the table has them. chr1 matches 1."""
    _check_names(annotations, [*SCHEMA.names, *reserved])
    has = annotations.keys.column_names
    by_locus = "contig" in has and "position" in has
    unused = ("id",) if by_locus else ("contig", "position")
    names = sorted((name for name in has if name not in unused), key=SCHEMA.names.index)
    given = _variant_keys(annotations.keys.select(names))

    def our_keys() -> Iterator[pa.Table]:
        return (_keyed(table, names) for table in dataset.variant_tables(names))

    with database(dataset.workspace.new_path()) as sql:
        sql.register("theirs", pa.table({"key": given, "place": np.arange(len(given))}))
        sql.register(
            "ours", StreamedTable(pa.schema({"key": pa.string(), ROW: pa.int64()}), our_keys)
        )
        pairs = sql.select(f"SELECT {ROW}, place FROM ours JOIN theirs USING (key)", "annotations")
    matched = np.zeros(len(given), bool)
    matched[pairs["place"].to_numpy()] = True
    _check_repeats(annotations, given, pa.array(matched))
    if not len(pairs):
        raise GenomillError(
            f"{annotations.source}: none of its variants ({some_of(given.to_pylist(), 3)}) "
            f"is in the cohort, by {', '.join(names)}"
        )
    places = np.full(dataset.n_variants, -1)
    places[np.searchsorted(dataset.rows, pairs[ROW].to_numpy())] = pairs["place"].to_numpy()
    if annotations.columns.num_columns:
        dataset = dataset.with_variant_columns(
            annotations.columns, pa.array(places, mask=places < 0)
        )
    unmatched = given.filter(~matched).to_pylist()
    match = AnnotationMatch(annotations.source, "variant", unmatched, int((places < 0).sum()), [])
    return _with_doubts(dataset, annotations), match


def _keyed(table: pa.Table, names: list[str]) -> pa.Table:
    if "id" in names:  # a variant may have several
        ids = pc.split_pattern(table["id"].combine_chunks(), ";")
        table = table.drop_columns("id").take(pc.list_parent_indices(ids))
        table = table.append_column("id", ids.flatten())
    return pa.table({"key": _variant_keys(table.select(names)), ROW: table[ROW]})


def _variant_keys(table: pa.Table) -> pa.Array:
    columns = {name: table[name].cast(pa.string()).fill_null("") for name in table.column_names}
    if "contig" in columns:
        columns["contig"] = pc.replace_substring_regex(columns["contig"], "(?i)^chr", "")
    for name in {"ref", "alt"} & columns.keys():
        columns[name] = pc.utf8_upper(columns[name])
    return pc.binary_join_element_wise(*columns.values(), ":").combine_chunks()


def _with_doubts(dataset: Dataset, annotations: Annotations) -> Dataset:
    older = {
        n: why for n, why in dataset.doubts.items() if n not in annotations.columns.schema.names
    }
    return replace(dataset, doubts=older | dict(annotations.doubts))


def _check_names(annotations: Annotations, reserved: Collection[str]) -> None:
    taken = {name.casefold() for name in (*reserved, ROW)}
    if clashing := [name for name in annotations.columns.column_names if name.casefold() in taken]:
        raise GenomillError(
            f"{annotations.source}: there is already a column {some_of(clashing)}, from the "
            "cohort, its QC or another table; rename it"
        )


def _check_repeats(annotations: Annotations, keys: pa.Array, in_use: pa.Array) -> None:
    """A row may be repeated, but not contradicted."""
    used = np.flatnonzero(in_use.to_numpy(zero_copy_only=False))
    firsts = pc.index_in(keys.take(used), keys).to_numpy()
    for row, first in zip(used[used != firsts], firsts[used != firsts], strict=True):
        if not annotations.columns[row : row + 1].equals(annotations.columns[first : first + 1]):
            raise GenomillError(f"{annotations.source}: {keys[row]} has two rows that differ")


def _typed(table: UserTable, place: int) -> tuple[pa.Array, str]:
    """A column as truth values, numbers or text, and why not as numbers if that is a surprise."""
    texts = table.texts(place)
    values = [text for text in texts if not is_missing(text)]
    if values and all(text.casefold() in TRUTHS for text in set(values)):
        return pa.array([TRUTHS.get(text.casefold()) for text in texts]), ""
    doubt = ""
    if not any(map(_CODE.fullmatch, values)):
        try:
            numbers = np.array(table.numbers(place), float)
        except GenomillError as error:
            numerals = sum(bool(_NUMERAL.fullmatch(text)) for text in values)
            doubt = str(error) if 2 * numerals >= len(values) else ""
        else:
            known = numbers[~np.isnan(numbers)]
            whole = np.all((np.abs(known) < 2**53) & (known == np.floor(known)))
            return nullable(numbers).cast(pa.int64() if whole else pa.float64()), ""
    # Among words, "none" is an answer.
    words = [None if is_missing(t) and t.casefold() != "none" else t for t in texts]
    return pa.array(words, pa.string()), doubt
