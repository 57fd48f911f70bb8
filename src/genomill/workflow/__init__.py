"""The glue between the pipelines and Snakemake."""

from pathlib import Path

CONFIG_FILE = Path("config.yaml")
WORK = Path(".genomill")


def workflow_folder() -> Path:
    """Where the Snakefile is: inside an installed package, or at the top of a checkout."""
    packaged = Path(__file__).parent / "files"
    return packaged if packaged.is_dir() else Path(__file__).parents[3]
