"""Call the rules' functions in the test's own process, in the order that Snakemake would."""

import itertools
from dataclasses import replace

from pydantic import SecretStr

from genomill.ani.pair_jobs import align_pairs
from genomill.catalog.database import Catalog
from genomill.config.loading import validate_settings
from genomill.dereplicate import packs, planning
from genomill.dereplicate.indexes import products_for
from genomill.dereplicate.recording import write_clusters
from genomill.dereplicate.result import Dereplication
from genomill.genomes.batch import prepare_genomes
from genomill.genomes.collection import load_collection
from genomill.genomes.proteomes import read_proteomes
from genomill.genomes.simulate import simulate_families, write_genome
from genomill.genomes.steps import list_genomes, record_genomes
from genomill.steps.context import Context
from genomill.steps.files import load
from genomill.steps.plans import done_files
from genomill.store.files import open_store
from genomill.workflow.stamps import list_tasks

_JOBS = {"measure_block": packs.measure_blocks, "align_postponed_pairs": align_pairs}


def context_in(folder, **sections):
    values = {"store": folder / "store", "results": folder / "results", **sections}
    catalog = Catalog(SecretStr(f"sqlite:///{folder}/catalog.sqlite"))
    return Context(validate_settings(values, "test"), catalog, cores=2)


def prepared(folder, paths, run=None, **genomes):
    """The collection and its context. Checks are off unless asked for."""
    section = {"paths": list(map(str, paths)), "checks": [], **genomes}
    context = context_in(folder, genomes=section, dereplicate={"main": run or {}})
    settings, task = context.settings, list_tasks(context)["genomes"]
    work, results = settings.work / "genomes", settings.results / "genomes"
    open_store(settings.store)
    list_genomes(context, task, [], plan := work / "plan.json")
    for done in done_files(plan, "prepare_genomes"):
        prepare_genomes(done, 2)
    for done in done_files(plan, "read_proteomes"):
        read_proteomes(done)
    outputs = results / "metrics.tsv", results / "excluded.tsv"
    outputs += work / "outputs/suspects.json", work / "outputs/plan.json", work / "outcome.json"
    record_genomes(context, task, [], plan, collection := work / "collection.json", *outputs)
    return load_collection(collection, settings.store, products_for(settings)), context


def dereplicated(folder, paths, genomes=None, threads=2, **run):
    context = replace(prepared(folder, paths, run, **(genomes or {}))[1], cores=threads)
    task, work = list_tasks(context)["dereplicate/main"], context.settings.work / "dereplicate/main"
    candidates, *layout = (work / name for name in ("candidates", "indexes", "packing"))
    collection = context.settings.work / "genomes/collection.json"
    planning.rank_genomes(context, task, "main", collection, [], candidates, *layout)
    previous = []
    for number in itertools.count():
        plan = work / f"rounds/{number}/plan.json"
        planning.plan_round(context, task, "main", *layout, previous, plan, threads)
        previous = [plan]
        for done in (jobs := done_files(plan)):
            _JOBS.get(done.parent.name, packs.join_packs)(done, threads)
        if not jobs:
            break
    result, table = work / "result.json", context.settings.results / "dereplicate/main/clusters.tsv"
    write_clusters(context, task, "main", candidates, previous, result, work / "plan.json", table)
    return load(result, Dereplication)


def representatives_by_genome(result):
    return {row.genome: row.representative for row in result.memberships()}


def write_families(folder, sizes, length=120_000, seed=0, **options):
    families = simulate_families(sizes, length, seed, **{"most_contigs": 5, **options})
    return [write_genome(folder / f"{name}.fna", contigs) for name, contigs in families]
