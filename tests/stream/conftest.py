import uuid

import pytest

from genomill.config.stream import StreamSettings
from tests.in_process import write_families
from tests.stream.support import PASSWORD, kafka


@pytest.fixture(scope="package")
def broker(tmp_path_factory):
    with kafka(tmp_path_factory.mktemp("kafka"), KAFKA_PASSWORD=PASSWORD) as exported:
        yield exported


@pytest.fixture
def settings(broker):
    """A new repository."""
    topic = f"test-{uuid.uuid4().hex[:8]}"
    return StreamSettings(brokers=broker["KAFKA_BOOTSTRAP"], topic=topic, partitions=3)


@pytest.fixture
def hasty(settings, tmp_path):
    """The same, for members that their group gives up two seconds after their death."""
    file = tmp_path / "hasty.properties"
    file.write_text("session.timeout.ms=2000\n")
    return settings.model_copy(update={"client_properties": file})


@pytest.fixture
def genomes(tmp_path):
    """Six, in two families."""
    return write_families(tmp_path / "genomes", [3, 3], length=250_000, most_contigs=3)
