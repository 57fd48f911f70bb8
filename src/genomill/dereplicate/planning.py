"""The rules that prepare a run and plan its rounds."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from genomill.ani.aligner import Source
from genomill.ani.pair_jobs import WANTED, alignment_jobs
from genomill.compute.arrays import Array
from genomill.config.dereplicate import RunSettings
from genomill.dereplicate import ranking
from genomill.dereplicate.greedy import Measurer, Pairing
from genomill.dereplicate.indexes import index_for, products_of_run
from genomill.dereplicate.large_packs import BlockMeasurer
from genomill.dereplicate.matrix import MatrixEngine, matrix_blocks, suits_a_matrix, whole_matrix
from genomill.dereplicate.packing import Packing, packing_of
from genomill.dereplicate.packs import IndexFile, PackResults, PackWork, engine_for, joined
from genomill.dereplicate.result import Candidates, Dereplication
from genomill.dereplicate.rounds import Progress, Rounds
from genomill.dereplicate.selection import select
from genomill.errors import GenomillError, counted, some_of
from genomill.genomes.checks.results import with_checks
from genomill.genomes.collection import load_collection
from genomill.genomes.products import MarkerProteins
from genomill.steps.context import Context
from genomill.steps.files import load, save
from genomill.steps.plans import Job, done_files, write_plan
from genomill.steps.progress import say
from genomill.steps.tasks import Task

PROGRESS_FILE = "progress.json"  # beside each round's plan
_INDEX_FILE_BYTES_A_GENOME = 600  # while a job loads it
_RULES = {
    "cluster": "cluster_pack",
    "match": "match_pack",
    "measure": "measure_members",
    "nearest": "match_pack",
}


def rank_genomes(
    context: Context,
    task: Task,
    run: str,
    collection: Path,
    earlier: list[Path],
    candidates: Path,
    indexes: Path,
    packing: Path,
) -> None:
    """Choose the run's genomes and put them in order. `earlier` is the result of `from_run`."""
    settings, store = _settings(context, run), context.settings.store
    prepared = context.settings.genomes
    assert prepared is not None
    found = load_collection(collection, store, products_of_run(settings))
    unlisted = set(settings.needed_checks) - set(prepared.checks)
    found = with_checks(found, unlisted, prepared.ssu_identity)
    chosen = None
    for result in earlier:
        chosen = set(load(result, Dereplication).representatives.names)
    selection = select(found, settings, task.inputs.lists, chosen)
    excluded = sorted(found.excluded + selection.left_out)
    if not selection.genomes:
        reasons = some_of([f"{row.genome} ({row.reason})" for row in excluded], 3)
        raise GenomillError(f"{run}: no genome is left to dereplicate. Excluded: {reasons}")
    ranked, scores = ranking.rank_genomes(
        selection.genomes, settings.ranking, selection.priority, found.not_numbers
    )
    shutil.rmtree(candidates.with_name("rounds"), ignore_errors=True)
    blobs = found.blobs[index_for(settings)].of(ranked.checksums)
    save(indexes, IndexFile.of(ranked, blobs))
    save(packing, packing_of(ranked, blobs, found, settings))
    markers = list(found.blobs[MarkerProteins()].of(ranked.checksums)) if settings.tree else []
    arrays = [found.stored(store, products_of_run(settings))]
    save(candidates, Candidates(ranked, scores, excluded, selection.warnings, markers, arrays))
    say(f"{run}: clustering {counted(len(ranked), 'genome')}")


def plan_round(
    context: Context,
    task: Task,
    run: str,
    indexes: Path,
    packing: Path,
    previous: list[Path],
    plan: Path,
    threads: int,
) -> None:
    """Take in the jobs of the previous plan, and plan the next. A plan without jobs is the last.

    After the first, a stage that is too short to be worth a job is done here.
    """
    settings, store = _settings(context, run), context.settings.store
    genomes, layout = load(indexes, IndexFile), load(packing, Packing)
    measurer = Measurer(engine_for(settings, store), genomes, threads)
    blocks, size = BlockMeasurer(measurer, settings.pack_size), len(genomes)
    rounds = Rounds(
        settings,
        size,
        partial(layout.order, genomes),
        layout.taxa,
        lambda news: say(f"{run}: {news}"),
        layout.references,
        lambda threshold: blocks.most_genomes(threshold, layout.mean_index_bytes),
    )
    own_alignments = context.least_job_seconds if context.job_slots > 1 else None
    work = PackWork(task.key, settings, store, indexes, "first", 0, [], own_alignments)
    planner = _Planner(rounds, genomes, blocks, work, context)
    progress = (
        load(previous[0].with_name(PROGRESS_FILE), Progress)
        if previous
        else rounds.start(measurer.engine.largest_threshold)
    )
    if not suits_a_matrix(settings, size):
        jobs = planner.next_jobs(progress, previous)
    elif not previous:
        jobs = planner.jobs("measure_block", work, matrix_blocks(size, settings.pack_size))
    else:
        parts = (part for done in done_files(previous[0]) for part in np.load(done).values())
        _finish_here(rounds, progress, whole_matrix(size, settings.pack_size, parts))
        jobs = []
    save(plan.with_name(PROGRESS_FILE), progress)
    write_plan(plan, jobs)


def _finish_here(rounds: Rounds, progress: Progress, matrix: Array) -> None:
    """Go through all the stages in this process."""
    measurer = Measurer(MatrixEngine(matrix), np.ndarray.tolist)
    while progress.stage != "done":
        choice, threshold = rounds.choice(progress), progress.clustering.threshold
        packs = [measurer.join(one, choice, threshold) for one in rounds.pairings(progress)]
        rounds.advance(progress, packs)


@dataclass(frozen=True)
class _Planner:
    rounds: Rounds
    genomes: IndexFile
    blocks: BlockMeasurer
    work: PackWork  # what all of the run's jobs have in common
    context: Context

    def next_jobs(self, progress: Progress, previous: Sequence[Path]) -> list[Job]:
        """After jobs that only aligned pairs, the stage that postponed those comes again."""
        files = [done for plan in previous for done in done_files(plan, *_RULES.values())]
        if files and (jobs := self._take_in(progress, [load(done, PackResults) for done in files])):
            return jobs
        while progress.stage != "done":
            pairings, threshold = self.rounds.pairings(progress), progress.clustering.threshold
            choice = self.rounds.choice(progress)
            work = replace(self.work, choice=choice, threshold=threshold, pairings=pairings)
            work = replace(work, sifts=self.rounds.sifts(progress))
            jobs = self.jobs(_RULES[progress.stage], work, pairings)
            if jobs and not (previous and self.context.is_short(jobs)):
                return jobs
            here = joined(work, self.genomes, self.blocks.measurer.threads)
            if jobs := self._take_in(progress, [here]):
                return jobs
        return []

    def jobs(self, rule: str, work: PackWork, pairings: list[Pairing]) -> list[Job]:
        """As many as pay."""
        costs = [self.blocks.cost(pairing) for pairing in pairings]
        listing_mb = len(self.genomes) * _INDEX_FILE_BYTES_A_GENOME >> 20
        seconds, memory = [cost[0] for cost in costs], [cost[1] + listing_mb for cost in costs]
        parts = [slice(batch.start, batch.stop) for batch in self.context.batches(seconds)]
        threads = self.context.job_threads
        return [
            Job(rule, replace(work, pairings=pairings[p]), sum(seconds[p]), max(memory[p]), threads)
            for p in parts
        ]

    def _take_in(self, progress: Progress, results: Sequence[PackResults]) -> list[Job]:
        """Go on to the next stage, or else return the jobs that align what this one postponed."""
        if not (postponed := [pair for result in results for pair in result.postponed]):
            if self.rounds.sifts(progress):
                near = [rank for result in results for rank in result.near_references]
                progress.clustering.near_references = np.unique(np.array(near, int))
            self.rounds.advance(progress, [pack for result in results for pack in result.packs])
            return []
        self.rounds.tell(f"aligning {counted(len(postponed), 'pair')}")
        places: dict[Source, int] = {}
        pairs = [
            (places.setdefault(a, len(places)), places.setdefault(b, len(places)), least)
            for a, b, least in postponed
        ]
        return alignment_jobs(
            "align_postponed_pairs", list(places), np.array(pairs, WANTED), self.context
        )


def _settings(context: Context, run: str) -> RunSettings:
    return (context.settings.dereplicate or {})[run]
