from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from genomill.errors import GenomillError, counted

if TYPE_CHECKING:
    from genomill.store.freeing import Verdict

_store = click.option(
    "--store",
    "given",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The store.  [default: that of config.yaml, or ./store]",
)


@click.group("store", short_help="List, check and free what the store holds.")
def command() -> None:
    """Look after the store: the folder of indexes and counts that later runs reuse."""


@command.command("list")
@_store
def list_(given: Path | None) -> None:
    """What the store holds, what can be freed, and who needs the rest."""
    from genomill.store.freeing import verdicts
    from genomill.store.usage import all_usages

    store = _located(given)
    usages = all_usages(store).values()
    _show(list(verdicts(store, usages)), "can be freed")
    users: dict[Path, list[str]] = {}
    for usage in usages:
        if not usage.has_lapsed(store):
            notes = ["unfinished"] * (usage.unfinished_since is not None)
            notes += ["project not found"] * (not usage.is_in_sight(store))
            task = f"{usage.task} ({', '.join(notes)})" if notes else usage.task
            users.setdefault((store / usage.results).resolve(), []).append(task)
    click.echo("\nNeeded by:" if users else "\nNo run needs it.")
    for results, tasks in sorted(users.items()):
        click.echo(f"  {results}: {', '.join(sorted(tasks))}")


@command.command()
@_store
@click.option("-n", "--dry-run", is_flag=True, help="Only name the files that would go or shrink.")
def free(given: Path | None, dry_run: bool) -> None:
    """Remove what no run needs. Downloads, and files that genomill did not make, stay."""
    from genomill.steps.progress import say
    from genomill.store.freeing import carry_out, verdicts, without_runs
    from genomill.store.usage import all_usages

    store = _located(given)
    if dry_run:
        found = list(verdicts(store, all_usages(store).values()))
        for verdict in found:
            if verdict.unneeded_bytes:
                click.echo(f"{'shrink' if verdict.kept else 'remove'} {store / verdict.item.name}")
        return _show(found, "would be freed")
    with without_runs(store, say):
        found = list(verdicts(store, all_usages(store).values()))
        carry_out(store, found)
    return _show(found, "freed")


@command.command()
@_store
@click.argument("results", type=click.Path(path_type=Path))
def forget(given: Path | None, results: Path) -> None:
    """Forget a deleted project, so that `free` removes its part.

    RESULTS is where its results folder was.
    """
    from genomill.store.usage import all_usages

    store = _located(given)
    usages = all_usages(store).items()
    files = [
        file for file, usage in usages if (store / usage.results).resolve() == results.resolve()
    ]
    if not files:
        raise GenomillError(f"{results}: the store keeps nothing for it; see `genomill store list`")
    for file in files:
        file.unlink()
    click.echo(f"Forgot {counted(len(files), 'task')}. `genomill store free` frees their data.")


@command.command()
@_store
def check(given: Path | None) -> None:
    """Verify every stored file, and set damaged ones aside."""
    from genomill.workflow.store_check import set_aside_damaged_files

    if damaged := set_aside_damaged_files(_located(given)):
        head = f"{counted(len(damaged), 'damaged file')} set aside; runs rebuild what they need:"
        raise GenomillError("\n  ".join([head, *damaged]))
    click.echo("No damage found.")


def _located(given: Path | None) -> Path:
    from genomill.config.loading import load_settings
    from genomill.store import MARKER
    from genomill.store.files import open_store
    from genomill.workflow import CONFIG_FILE

    store = given or load_settings([CONFIG_FILE] * CONFIG_FILE.exists()).store
    if not (store / MARKER).exists():
        raise GenomillError(f"{store}: no store here; name one with --store")
    open_store(store)
    return store


def _show(found: "list[Verdict]", outcome: str) -> None:
    from genomill.store import methods
    from genomill.store.inventory import FileKind

    held, unneeded = Counter[str](), Counter[str]()
    for verdict in found:
        parts = Path(verdict.item.name).parent.parts
        is_ours = verdict.item.kind is not FileKind.FOREIGN
        row = "/".join(parts[:2]) if is_ours else f"{parts[0]} (never freed)"
        for name in (row, "in all"):
            held[name] += verdict.item.size
            unneeded[name] += verdict.unneeded_bytes
    click.echo(f"{'MB held':>12} {'MB ' + outcome:>18}")
    for name in [*sorted(held.keys() - {"in all"}), "in all"]:
        is_outdated = any(method.has_outdated(name) for method in methods.ALL.values())
        label = f"{name} (of another version)" if is_outdated else name
        click.echo(f"{held[name] / 1e6:12,.2f} {unneeded[name] / 1e6:18,.2f}  {label}")
