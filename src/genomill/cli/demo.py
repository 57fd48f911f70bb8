from pathlib import Path

import click

from genomill.errors import GenomillError

_FIRST_LINE = "# Written by `genomill demo`, which replaces it.\n"


@click.command("demo", short_help="Run every pipeline on generated example data.")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="demo")
def command(folder: Path) -> None:
    """Generate example data, and run every pipeline but the Kafka repository on it.

    The data and the results go into FOLDER, by default demo. Open its results/index.html.
    """
    import os
    from importlib import import_module
    from importlib.util import find_spec

    import yaml

    from genomill.config.settings import PIPELINES
    from genomill.io.atomic import write_atomically
    from genomill.workflow import CONFIG_FILE
    from genomill.workflow.launch import launch

    config = folder / CONFIG_FILE
    is_demo = config.exists() and config.read_bytes().startswith(_FIRST_LINE.encode())
    if folder.exists() and any(folder.iterdir()) and not is_demo:
        raise GenomillError(f"{folder}: holds other files; name a new folder")
    write_atomically(config, _FIRST_LINE)
    sections = {
        pipeline: import_module(f"genomill.{pipeline}.example").write_example(folder)
        for pipeline in PIPELINES
        if find_spec(f"genomill.{pipeline}.example")
    }
    write_atomically(config, _FIRST_LINE + yaml.safe_dump(sections, sort_keys=False))
    click.echo(f"Running {config}; the paths below start in {folder}/", err=True)
    os.chdir(folder)
    launch([])
