"""Installations that fetch every dependency. They take minutes, so pytest runs them only by name:

.venv/bin/pytest tests/docs/installing.py
"""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.docs.reader import Reader
from tests.stream.support import kafka
from tests.support import ROOT, Project, need
from tests.test_installation import clean_copy, source_of

PLAIN_PATH = "/usr/bin:/bin:/usr/sbin"  # without this checkout's environment


class OrdinaryUser(Project):
    """If the tests run as root, its commands run as `nobody`. Its folder is its home."""

    def __init__(self, folder):
        super().__init__(folder)
        self.environment |= {"HOME": str(folder), "XDG_CACHE_HOME": f"{folder}/.cache"}
        self.environment["PATH"], self._prefix = PLAIN_PATH, []
        if os.getuid() == 0:
            shutil.chown(folder, "nobody")
            self._prefix = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]

    def call(self, *command, **options):
        return super().call(*self._prefix, *command, **options)


@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_every_pipeline_as_an_ordinary_user(kind, tmp_path):
    with tempfile.TemporaryDirectory() as home:
        user = OrdinaryUser(Path(home))
        source = source_of(kind, clean_copy(user.folder / "checkout"))
        user.call("git", "config", "--global", "safe.directory", "*")  # it is not this user's
        user.call("python3", "-m", "venv", "env")
        requirement = f"genomill[all] @ {source if kind == 'git' else source.as_uri()}"
        user.call("env/bin/pip", "install", "--no-cache-dir", requirement)
        assert "Traceback" not in user.call("env/bin/genomill", "demo")
        for pipeline in ("dereplicate", "ani", "metagenomes", "nanopore", "variants"):
            assert list(user.folder.glob(f"demo/results/{pipeline}/**/report.html"))
        with kafka(tmp_path / "kafka") as broker:
            options = "--agent", "gc", "--brokers", broker["KAFKA_BOOTSTRAP"]
            user.call("env/bin/genomill", "stream", "load", "demo/genomes", *options)
        assert len(user.table("stream/gc.tsv")) == 40


@pytest.mark.parametrize("page", ["README.md", "docs/clusters.md"])
def test_a_page_with_its_installation(page, tmp_path, inputs, mirror):
    image = need(os.environ.get("GENOMILL_IMAGE"), "the container: .ci/setup/cluster.sh")
    conda, apptainer = os.environ["GENOMILL_CONDA"], Path(os.environ["GENOMILL_APPTAINER"])
    reader = Reader(tmp_path, inputs, mirror, clean_copy(tmp_path / "clone"), slow=True)
    reader.environment |= {
        "PATH": f"{PLAIN_PATH}:{conda}/condabin:{apptainer.parent}",
        "CONDA_ENVS_PATH": str(tmp_path / "conda"),
    }
    if page == "README.md":  # never into the system's Python, whatever the page says
        reader.environment["PIP_REQUIRE_VIRTUALENV"] = "1"
    reader.addresses |= {
        "~/conda-envs": f"{conda}/for-snakemake",
        "~/": f"{tmp_path}/",
        "genomill.sif": image,
        "/data": str(inputs),
        "apptainer run": "apptainer run --userns --unsquash",  # a machine may keep FUSE to root
    }
    reader.follow(ROOT / page)
