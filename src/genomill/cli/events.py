from pathlib import Path

import click

from genomill.cli._headings import WithHeadings
from genomill.cli._oneread import EVENT_TABLES, check_output, one_read, put_table


@click.command("events", cls=WithHeadings, short_help="Write one nanopore read's event table.")
@one_read
@click.option(
    "--type",
    "table",
    type=EVENT_TABLES,
    help="Which events.  [default: the first that the read has]",
)
@click.option(
    "-o", "--output", type=Path, metavar="FILE.tsv", help="Write to this file, instead of printing."
)
def command(
    read_id: str,
    paths: tuple[str, ...],
    first: float | None,
    last: float | None,
    table: str | None,
    output: Path | None,
) -> None:
    """Write the events of the read READ_ID, found in PATHS: FAST5 files, folders and globs.

    `start` and `length` are in seconds; the other columns are as the file has them.
    """
    from genomill.nanopore.signal.traces import event_table, find_trace, within

    check_output(output, ".tsv", ".txt")
    events = event_table(find_trace(read_id, paths, want="events"), table)
    chosen = within(events["start"], first, last)
    columns = (values[chosen].tolist() for values in events.values())
    put_table(output, list(events), zip(*columns, strict=True))
