"""The catalogue on a real MariaDB and a real MySQL, beside SQLite."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from pydantic import SecretStr

from genomill.catalog import exports, records
from genomill.catalog.database import FORMAT_VERSION, Catalog
from genomill.catalog.models import metadata
from genomill.errors import GenomillError, SettingsError
from genomill.io.discovery import InputFile
from tests.catalog.support import die_while_opening
from tests.cluster.support import (
    MANY_JOBS,
    SERVICES,
    Running,
    files_holding,
    jobs_run,
    local_tables,
    new_database,
    small_project,
    two_pipelines,
)

# One test stops MariaDB, so all that use it take turns.
pytestmark = pytest.mark.xdist_group("mariadb")
NAMES = ["a", "A", "a ", "007", "Ünï 🧬", "x'; DROP TABLE runs; --", "%s\\"]


def recorded_and_exported(url):
    metrics = {"zeta": 0.1 + 0.2, "a": 2**53 + 1, "tiny": 5e-324, "whole": 1.0, "none": None}
    metrics |= {"n50": 2**40, "gc_percent": 1 / 3, "completeness": float("inf")}
    files = {InputFile(f"/{name}", 2**40, 2**62): f"{row:032}" for row, name in enumerate(NAMES)}
    with Catalog(SecretStr(url)).transaction() as connection:
        for _ in range(2):
            records.remember_checksums(connection, "genome", files)
            texts = {"name": NAMES, "path": [file.path for file in files], "checksum": NAMES}
            columns = {name: np.array([value] * 7, float) for name, value in metrics.items()}
            sheet = [{"long": name * 70_000, "b": name} for name in NAMES]
            records.record_genomes(connection, texts, columns, sheet)
        records.record_run(
            connection,
            pipeline="dereplicate",
            name="Main",
            results=Path("/results"),
            key="k",
            settings=metrics,
            summary={"nan": float("nan")},
            samples=[(name, metrics | {"nan": float("nan")}) for name in NAMES],
            memberships=[
                records.Membership(rank, name, "0" * 32, "a", 1 / 3 / rank if rank else None)
                for rank, name in enumerate(NAMES)
            ],
        )
        assert records.known_checksums(connection, "genome", files) == files
        tables = (exports.genomes, exports.metrics, exports.clusters, exports.samples)
        runs = [row[:3] + row[4:] for row in exports.runs(connection)[1]]  # but the time
        return repr([runs, *(table(connection) for table in tables)])


@pytest.mark.parametrize("server", ["mariadb", "mysql"])
def test_a_server_gives_back_what_sqlite_does(server, tmp_path):
    expected = recorded_and_exported(f"sqlite:///{tmp_path}/c.sqlite")
    assert "0.30000000000000004" in expected
    assert recorded_and_exported(new_database(server)) == expected


def test_metrics_are_columns_for_plain_sql(url):
    def record(names, n50, completeness, sheet):
        texts = {"name": names, "path": [f"/{name}" for name in names], "checksum": names}
        metrics = {"n50": np.array(n50), "completeness": np.array(completeness)}
        metrics["checkm_score"] = metrics["completeness"] / 2
        records.record_genomes(connection, texts | {"phylum": names.upper()}, metrics, sheet)

    def names(query):
        return sorted(connection.scalars(sa.text(query)))

    with Catalog(SecretStr(url)).transaction() as connection:
        lone = {"name": ["a"], "path": ["/a"], "checksum": ["c"], "genus": ["G"]}
        records.record_genomes(connection, lone, {}, [{"depth": "99", "site": "gut"}])
        sheet = [{}, {"depth": "12.5"}, {"depth": "9"}]
        record("abc", [200_000, 90_000, 300_000], [95.5, 99, 9], sheet)
        assert names("SELECT name FROM genomes WHERE genus IS NOT NULL") == []
        assert names("SELECT name FROM genomes WHERE n50 > 100000 AND completeness > 90") == ["a"]
        assert names("SELECT name FROM genomes WHERE phylum = 'B'") == ["b"]
        joined = "SELECT g.name FROM genomes g JOIN genome_values v ON v.genome_key = g.key WHERE"
        assert names(f"{joined} v.name = 'depth' AND v.number > 10") == ["b"]
        assert names(f"{joined} v.name = 'checkm_score' AND v.number > 40") == ["a", "b"]


@pytest.mark.parametrize("server", ["mariadb", "mysql"])
def test_a_server_gets_many_rows_in_a_statement(server):
    def inserts():
        return int(connection.exec_driver_sql("SHOW SESSION STATUS LIKE 'Com_insert'").one()[1])

    files = {InputFile(f"/{row}", 1, 1): "c" for row in range(1000)}
    with Catalog(SecretStr(new_database(server))).transaction() as connection:
        before = inserts()
        records.remember_checksums(connection, "genome", files)
        assert 0 < inserts() - before < 10


def test_projects_that_start_and_record_together(url):
    # Processes, since Alembic keeps its state in a module.
    program = """
import random, sys
import alembic.command, numpy as np
from genomill.catalog import database, records
from genomill.io.discovery import InputFile
catalog, files = database.Catalog(), [InputFile(f"/{row}", 1, 1) for row in range(2000)]
print(flush=True)
sys.stdin.read()
for _ in range(3):
    with catalog.transaction() as connection:
        records.known_checksums(connection, "genome", files)
        some = dict.fromkeys(random.sample(files, 1500), "c")
        records.remember_checksums(connection, "genome", some)
    with catalog.transaction() as connection:
        texts = dict.fromkeys(["name", "path", "checksum"], [file.path for file in some])
        records.record_genomes(connection, texts, {"depth": np.ones(1500)}, [{"a": "b"}] * 1500)
"""
    environment, pipe = os.environ | {"GENOMILL_DATABASE": url}, subprocess.PIPE
    projects = [
        subprocess.Popen([sys.executable, "-c", program], env=environment, stdin=pipe, stdout=pipe)
        for _ in range(3)
    ]
    for project in projects:
        project.stdout.readline()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(subprocess.Popen.communicate, projects))
    assert [project.returncode for project in projects] == [0, 0, 0]


@pytest.mark.parametrize("last", [r"CREATE TABLE samples\b", "INSERT INTO alembic_version"])
def test_a_first_run_that_died_among_its_tables(last, url):
    die_while_opening(url, last)
    with Catalog(SecretStr(url)).transaction() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '99'"))
    with (
        pytest.raises(GenomillError, match=f"version 99.*version {FORMAT_VERSION}"),
        Catalog(SecretStr(url)).transaction(),
    ):
        pass


@pytest.mark.parametrize(
    "text",
    [
        "mysql://me:hush@Quiet7@127.0.0.1/name",
        "mysql://me:hush@Quiet7/x@127.0.0.1/name",
        "mysql://me:hush@x/y?Quiet7@127.0.0.1/name",
        "mysql://me:Quiet7/name",
        "mysql://me:Quiet7@127.0.0.1",
        "mysql+absent://me:Quiet7@127.0.0.1/name",
        "postgresql://me:Quiet7@127.0.0.1/name",
        "me:Quiet7@127.0.0.1/name",
        "sqlite://",
    ],
)
def test_a_mistaken_url_is_explained_without_quoting_it(text):
    with pytest.raises(SettingsError) as refusal, Catalog(SecretStr(text)).transaction():
        pass
    assert str(refusal.value).startswith("database: ")
    assert "Quiet7" not in str(refusal.value)


def test_a_password_outside_the_url(tmp_path, monkeypatch):
    url = new_database("mariadb").replace(":hush%40Quiet7", "")
    (tmp_path / "my.cnf").write_text("[client]\npassword=hush@Quiet7\n")
    from_file = Catalog(SecretStr(f"{url}?read_default_file={tmp_path}/my.cnf"))
    # The services' URLs hold the password too, and later tests need them back.
    for name, value in {**os.environ, "MYSQL_PWD": "hush@Quiet7"}.items():
        if "Quiet7" in value:
            monkeypatch.setenv(name, value)
    from_variable = Catalog(SecretStr(url))
    from_variable.take_secrets_from_environment()
    assert "MYSQL_PWD" not in os.environ
    for catalog in (from_file, from_variable):
        with catalog.transaction() as connection:
            assert records.recorded_genomes(connection) == []


def test_a_wrong_password_ends_the_run_before_any_work(tmp_path):
    project = small_project(tmp_path)
    project.environment["GENOMILL_DATABASE"] = new_database("mariadb").replace("Quiet7", "Wrong7")
    output = project.fails("run")
    assert output.startswith("Error: the catalogue mysql://127.0.0.1")
    assert "Access denied" in output
    assert "Wrong7" not in output
    assert files_holding(tmp_path, "Wrong7") == []


def test_two_projects_share_a_store_and_a_catalogue_at_once(tmp_path):
    shared = {"store": str(tmp_path / "store"), "database": new_database("mariadb")}
    one = two_pipelines(tmp_path / "one", **shared, jobs=MANY_JOBS)
    two = two_pipelines(tmp_path / "two", **shared)
    with Running(one) as first, Running(two) as second:
        assert "Quiet7" not in first.finish() + second.finish()
    assert one.tables() == two.tables() == local_tables(two_pipelines)
    assert len(one.table("dereplicate/main/rounds.tsv")) >= 3
    assert jobs_run(one)["sweep_partition"] >= 2
    assert one.genomill("catalog", "runs").count("\tdereplicate\t") == 2
    assert {Path(file).name for file in files_holding(tmp_path, "Quiet7")} == {"config.yaml"}


def test_the_server_goes_away_in_mid_run(tmp_path):
    def server(action):
        script = [SERVICES / "mariadb.sh", action, os.environ["MARIADB_STATE"]]
        subprocess.run(script, check=True, capture_output=True)

    patient, failing = (
        small_project(tmp_path / name, database=new_database("mariadb")) for name in ("a", "b")
    )
    try:
        with Running(patient) as waits:
            waits.wait_for("Reading")
            with waits.paused(), Running(failing) as fails:
                fails.wait_for("Reading")
                with fails.paused():
                    server("stop")
                output = fails.finish(status=1)
            waits.wait_for("Waiting for the catalogue")
            server("start")
            waits.finish()
    finally:
        server("start")
    assert "Error: the catalogue mysql://127.0.0.1" in output
    assert "Rule: record_genomes. Log: " in output
    assert "Quiet7" not in output
    assert files_holding(failing.folder / "logs", "Quiet7") == []
    failing.genomill("run")
    assert failing.tables() == patient.tables() == local_tables()
