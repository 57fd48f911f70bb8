import click

from genomill.errors import GenomillError


@click.command("init")
def command() -> None:
    """Write a commented config.yaml into this folder."""
    from genomill.io.atomic import write_atomically
    from genomill.workflow import CONFIG_FILE, workflow_folder

    if CONFIG_FILE.exists():
        raise GenomillError(f"{CONFIG_FILE} exists already; edit it, or move it away first")
    write_atomically(CONFIG_FILE, (workflow_folder() / CONFIG_FILE).read_bytes())
    click.echo(f"Wrote {CONFIG_FILE}. Edit it, then start with `genomill run`.")
