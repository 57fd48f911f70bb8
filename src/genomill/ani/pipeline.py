"""The `ani` task: all pairs of the collection, into results/ani."""

from functools import partial

from genomill.config.ani import AniSettings
from genomill.errors import SettingsError, counted
from genomill.genomes import pipeline as genomes
from genomill.genomes.collection import Collection
from genomill.io.tsv import write_tsv
from genomill.steps.context import Context
from genomill.steps.jobs import Steps
from genomill.steps.tasks import Outcome, Task

TASK = "ani"


def tasks(context: Context) -> list[Task]:
    settings = context.settings.ani
    assert settings is not None
    steps = partial(_steps, settings, context)
    return [Task(TASK, steps, settings.model_dump(mode="json"), needs=[genomes.TASK])]


def _steps(
    settings: AniSettings, context: Context, _key: str, collection: Collection
) -> Steps[Outcome]:
    from genomill.ani.all_pairs import align_all_pairs, ani_matrix
    from genomill.ani.report import write_report
    from genomill.ani.result import COLUMNS, as_row

    names = [genome.name for genome in collection.genomes]
    if len(names) > settings.max_genomes:
        raise SettingsError(
            f"ani: {len(names):,} genomes are more than `max_genomes` ({settings.max_genomes:,}); "
            "dereplicate them first, or raise it in config.yaml"
        )
    if len(names) < 2:
        listed = context.settings.results / genomes.TASK / "excluded.tsv"
        why = f"; {listed} says why the others were excluded" if collection.excluded else ""
        raise SettingsError(f"ani: needs two genomes, and has {len(names)}{why}")
    pairs = yield from align_all_pairs(collection.genomes, context)
    matrix, folder = ani_matrix(pairs, len(names)), context.settings.results / TASK
    rows = (as_row(names[a], names[b], pair) for (a, b), pair in pairs.items() if a != b)
    report = write_report(folder / "report.html", names, matrix)
    files = [
        report,
        write_tsv(folder / "pairs.tsv", COLUMNS, rows),
        write_tsv(
            folder / "matrix.tsv",
            ["genome", *names],
            ([name, *row.tolist()] for name, row in zip(names, matrix, strict=True)),
        ),
    ]
    related = sum(pair.ani is not None for (a, b), pair in pairs.items() if a != b)
    total = counted(len(pairs) - len(names), "pair")
    return Outcome(files, [f"{total} aligned; {related:,} close enough for an ANI."], report)
