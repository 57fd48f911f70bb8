from pathlib import Path
from typing import Any

import click

from genomill.cli._headings import WithHeadings
from genomill.errors import GenomillError, SettingsError

_SITE_KEYS = ("store", "jobs", "cluster", "stream")


@click.command("serve", cls=WithHeadings, short_help="Start and follow runs in a web browser.")
@click.argument("folders", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--runs",
    type=click.Path(file_okay=False, path_type=Path),
    default="runs",
    show_default=True,
    help="Where runs and their results are kept.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="The port to listen on.  [default: any free port]",
)
@click.option("--url", default="", metavar="URL", help="The form's address behind a proxy.")
@click.option(
    "-c",
    "--cores",
    type=click.IntRange(1),
    metavar="N",
    help="Cores for each local run.  [default: all]",
)
@click.option(
    "--profile",
    "profiles",
    multiple=True,
    metavar="NAME",
    help="Offer a cluster: sge, slurm or your own.",
)
@click.option(
    "--configfile",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help=f"Settings for every run: {', '.join(_SITE_KEYS)}.",
)
def command(
    folders: tuple[Path, ...],
    runs: Path,
    port: int,
    url: str,
    cores: int | None,
    profiles: tuple[str, ...],
    configfile: Path | None,
) -> None:
    """Print the address of a web form that runs any pipeline on the files in FOLDERS.

    By default that is the working folder. Runs go on when the server is stopped.
    """
    import secrets
    from urllib.parse import urlsplit

    from genomill.extras import require_extra

    require_extra("web", "flask", "waitress")

    from waitress.server import create_server

    from genomill.web.app import MOST_REQUEST_BYTES, Service, create_app

    if url and not url.startswith(("http://", "https://")):
        raise click.UsageError("--url must begin with https:// or http://")
    _check_runs_folder(runs)
    token, prefix = secrets.token_hex(24), urlsplit(url).path.rstrip("/")
    site = _site_settings(configfile) if configfile else {}
    service = Service(
        folders or [Path()], runs, token, url, [*map(_profile, profiles)], cores, site
    )
    app = create_app(service)
    try:
        server: Any = create_server(
            app,
            host="127.0.0.1",
            port=port,
            url_prefix=prefix,
            max_request_body_size=MOST_REQUEST_BYTES,
        )
    except OSError as error:
        raise GenomillError(f"port {port}: {error.strerror}; choose another with --port") from None
    port = server.effective_port
    click.echo(f"{url.rstrip('/') or f'http://127.0.0.1:{port}'}/?token={token}")
    tunnel = f"From another computer, first run: ssh -L {port}:127.0.0.1:{port} THIS_MACHINE"
    click.echo(f"Open this address in a browser. {'' if url else tunnel}", err=True)
    click.echo("Ctrl-C stops the server, but not its runs.", err=True)
    server.run()


def _check_runs_folder(runs: Path) -> None:
    """Searches for inputs pass over that folder, so it must hold none."""
    from genomill.io.layouts import RUNS_MARKER

    if runs.exists() and any(runs.iterdir()) and not (runs / RUNS_MARKER).exists():
        raise SettingsError(f"{runs}: holds other files; name a new folder with --runs")


def _profile(name: str) -> str:
    """As a run in another folder finds it."""
    from genomill.workflow import workflow_folder

    if any(Path(name).glob("config*.yaml")) or any(Path(name).glob("profile*.yaml")):
        return str(Path(name).resolve())
    if not (workflow_folder() / "profiles" / name / "config.yaml").exists():
        raise SettingsError(f"--profile {name}: use sge, slurm, or a folder with your own profile")
    return name


def _site_settings(file: Path) -> dict[str, Any]:
    """Their paths start at the working folder, which is not that of a run."""
    from genomill.config.documents import read_yaml
    from genomill.config.loading import validate_settings

    site = read_yaml(file)
    if others := site.keys() - set(_SITE_KEYS):
        raise SettingsError(f"{file}: may only set {', '.join(_SITE_KEYS)}; remove `{min(others)}`")
    settings = validate_settings(site, str(file))
    if "store" in site:
        site["store"] = str(settings.store.resolve())
    if "container" in settings.cluster.model_fields_set:
        site["cluster"]["container"] = str(Path(settings.cluster.container).expanduser().resolve())
    if settings.stream and settings.stream.client_properties:
        site["stream"]["client_properties"] = str(settings.stream.client_properties.resolve())
    return site
