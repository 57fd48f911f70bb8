from pathlib import Path

import click

from genomill.cli._headings import WithHeadings
from genomill.cli._oneread import EVENT_TABLES, check_output, one_read, put_table


@click.command("signal", cls=WithHeadings, short_help="Plot one nanopore read's signal in pA.")
@one_read
@click.option("--events", type=EVENT_TABLES, help="Draw these events' means, not the samples.")
@click.option(
    "-o",
    "--output",
    type=Path,
    metavar="FILE",
    help="A plot (.html), or the values (.tsv, or - to print them).  [default: READ_ID.html]",
)
def command(
    read_id: str,
    paths: tuple[str, ...],
    first: float | None,
    last: float | None,
    events: str | None,
    output: Path | None,
) -> None:
    """Plot the current of the read READ_ID, found in PATHS: FAST5 and POD5 files, or folders.

    A file without raw signal gives the means of its events.
    """
    from genomill.nanopore.naming import folder_of
    from genomill.nanopore.signal.squiggle import squiggle_of, write_plot
    from genomill.nanopore.signal.traces import find_trace

    check_output(output, ".html", ".tsv")
    trace = find_trace(read_id, paths, want="events" if events else "signal")
    squiggle = squiggle_of(trace, events, first, last)
    output = output or Path(f"{folder_of(trace.read_id)}.html")
    if output.suffix.lower() == ".html":
        click.echo(f"Plot: {write_plot(output, trace, squiggle)}", err=True)
    else:
        rows = zip(squiggle.seconds.tolist(), squiggle.picoamperes.tolist(), strict=True)
        put_table(output, ("seconds", "picoamperes"), rows)
