"""Start Snakemake on the packaged Snakefile, in this process."""

import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stderr
from io import StringIO
from typing import TYPE_CHECKING, NoReturn

from genomill.workflow import workflow_folder

if TYPE_CHECKING:
    from genomill.config.settings import Settings


def launch(
    options: Sequence[str], settings: "Settings | None" = None, brief: bool = True
) -> NoReturn:
    """Run `settings`, or ./config.yaml, with these Snakemake options, and exit."""
    from snakemake import cli
    from snakemake.logging import logger

    from genomill.workflow.failures import Failures
    from genomill.workflow.session import Request, Session, release_all

    arguments = ["--snakefile", str(workflow_folder() / "Snakefile"), *_with_profiles(options)]
    with redirect_stderr(StringIO()) as notes:  # "Using profile ..."
        try:
            parser, parsed = cli.parse_args(arguments)
        except SystemExit:
            print(notes.getvalue().rstrip().rpartition("\n")[2], file=sys.__stderr__)
            raise
    if parsed.cores is None and parsed.jobs is None:
        parsed.cores = cli.available_cpu_count()
    Session.request = request = Request(settings, Failures(brief))
    if brief:
        logger.addFilter(request.failures)
    try:
        success = cli.args_to_api(parsed, parser)
    finally:
        release_all()
    sys.stdout.flush()
    # Snakemake leaves a timer that would hold the process for another second.
    os._exit(0 if success else request.failures.exit_status)


def _with_profiles(options: Sequence[str]) -> list[str]:
    """Let a packaged profile's bare name stand for it, unless the user has a folder so named."""
    words = [word for option in options for word in _split_profile(option)]
    for place in range(1, len(words)):
        packaged = workflow_folder() / "profiles" / words[place]
        if (
            words[place - 1] == "--profile"
            and not os.path.isdir(words[place])
            and packaged.is_dir()
        ):
            words[place] = str(packaged)
    return words


def _split_profile(option: str) -> list[str]:
    return option.split("=", 1) if option.startswith("--profile=") else [option]
