import click


@click.command(
    "run",
    short_help="Run the pipelines that ./config.yaml turns on.",
    context_settings={"ignore_unknown_options": True},
)
@click.argument("options", nargs=-1, type=click.UNPROCESSED, metavar="[SNAKEMAKE_OPTIONS]...")
@click.option("-v", "--verbose", is_flag=True, help="Show Snakemake's own messages.")
def command(options: tuple[str, ...], verbose: bool) -> None:
    """Run the pipelines in ./config.yaml. It takes all of Snakemake's options, such as:

    \b
      --cores N           on this machine (by default, all cores)
      --profile slurm     on a cluster; or sge
      --configfile FILE   instead of config.yaml
      --dry-run           only say what would run
    """
    from genomill.workflow.launch import launch

    launch(options, brief=not verbose)
