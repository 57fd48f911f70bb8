"""From the files that call the same reads differently to basecalls that are reported apart."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, NoReturn

from genomill.errors import GenomillError, counted, some_of
from genomill.nanopore.formats import RunFormat
from genomill.nanopore.index.index_set import IndexSet
from genomill.nanopore.index.libraries import basecall_names
from genomill.nanopore.index.read_index import ReadIndex
from genomill.nanopore.naming import UNKNOWN
from genomill.nanopore.rows import MOST_LABELS

_WITH_OWN_CALLS = RunFormat.BAM, RunFormat.FASTQ, RunFormat.SUMMARY


class _Origin(NamedTuple):
    rank: int  # of a file
    model: int
    run: int

    @classmethod
    def unpacked(cls, code: int) -> "_Origin":
        return cls(code >> 32, code >> 16 & 0xFFFF, code & 0xFFFF)


def tell_apart(together: IndexSet, rivals: Mapping[int, tuple[int, int]]) -> IndexSet | None:
    """The indexes with their basecalls, or None if nothing tells any apart.

    Two files are told apart by their paths, and two basecalls within one file by their models.
    """
    pairs = [
        (_Origin.unpacked(one), _Origin.unpacked(other))
        for one, others in sorted(rivals.items())
        for other in others
        if one >> 16 != other >> 16
    ]
    if not pairs:
        return None
    paths = _paths_by_rank(together)
    places = {rank: place for place, rank in enumerate(paths)}
    files = [
        (places[one.rank], places[other.rank]) for one, other in pairs if one.rank != other.rank
    ]
    of_file = dict(zip(paths, basecall_names(list(paths.values()), files), strict=True))
    of_model = {}
    for one, other in pairs:
        if one.rank == other.rank:
            model = together.names["model"][one.model].rpartition("_")[2].replace("@", "_")
            of_model[one.rank, one.model] = "_".join(
                filter(None, [of_file[one.rank], model or UNKNOWN])
            )
    if len(set(of_model.values())) < len({model for _, model in of_model}):  # as 260bps and 400bps
        of_model = {key: f"{name}_{key[1]}" for key, name in of_model.items()}
    numbers = {
        name: n for n, name in enumerate(sorted({"", *of_file.values(), *of_model.values()}))
    }
    called = sorted({(of_model.get(one[:2], of_file[one.rank]), one.run) for one, _ in pairs})
    runs, uses, renamed = list(together.names["run"]), Counter(run for _, run in called), []
    facts, barcodes = dict(together.facts), dict(together.barcodes)
    for basecall, code in called:
        if basecall and uses[code] > 1:
            name = f"{runs[code] or UNKNOWN}_{basecall}"
            facts[name], barcodes[name] = facts.get(runs[code], {}), barcodes[runs[code]]
            renamed.append((numbers[basecall], code, len(runs)))
            runs.append(name)
    if len(runs) > MOST_LABELS["run"] + 1:
        raise GenomillError(f"the basecalls make more than {MOST_LABELS['run']:,} runs, the limit")
    return replace(
        together,
        names=together.names | {"run": runs},
        facts=facts,
        barcodes=barcodes,
        basecall_of_file={rank: numbers[name] for rank, name in of_file.items() if name},
        basecall_of_model=[(*key, numbers[name]) for key, name in of_model.items()],
        renamed_runs=renamed,
    )


def refuse_ambiguous(together: IndexSet, differing: Mapping[int, int]) -> NoReturn:
    """`differing` is what remains once paths and models have told apart all that they can."""
    paths = _paths_by_rank(together)
    raise GenomillError(
        f"{some_of([paths[rank] for rank in sorted(differing)])}: two records call or align the "
        f"same read differently ({counted(sum(differing.values()), 'such read')}), and no basecall "
        "model tells them apart. Give each basecall in a file of its own, or set "
        "`keep_first: true` (--keep-first) to count the first record of each read."
    )


def _paths_by_rank(together: IndexSet) -> dict[int, str]:
    return {
        rank: file.path
        for batch in together.batches
        if batch.source in _WITH_OWN_CALLS
        for rank, file in zip(batch.ranks.tolist(), ReadIndex.read(batch.path).files, strict=True)
        if rank >= 0
    }
