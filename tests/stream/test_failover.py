import os
import signal
import subprocess

import pytest

from genomill.config.stream import StreamSettings
from genomill.errors import GenomillError
from genomill.stream.agents.gc import gc_content
from genomill.stream.kafka.brokers import Brokers, connect
from genomill.stream.kafka.topics import config_values
from genomill.stream.kafka.writer import Writer
from genomill.stream.repository.access import open_repository
from genomill.stream.running import drain_and_check
from tests.stream.support import SCRIPT, answers, contents, enqueue, kafka, load, on_disk, options

QUICK_FAILOVER = "broker.heartbeat.interval.ms=500\nbroker.session.timeout.ms=5000"


@pytest.mark.xdist_group("kafka")  # so that four brokers do not work at once
def test_results_are_the_same_when_one_broker_of_three_dies(tmp_path, genomes, monkeypatch):
    with kafka(tmp_path / "kafka", QUICK_FAILOVER, KAFKA_BROKERS="3") as exported:
        settings = StreamSettings(brokers=exported["KAFKA_BOOTSTRAP"], topic="t", partitions=3)
        load(settings, *genomes[:3])
        drain_and_check(settings, "gc")
        before = answers(settings, "gc")
        with connect(settings) as brokers:
            partitions = brokers.admin.list_topics("t", 30).topics["t"].partitions
        assert [len(partition.replicas) for partition in partitions.values()] == [3, 3, 3]
        send, killed, bystander = Writer.send, [], Brokers(settings)

        def fatal_send(self, topic, partition, key, *rest):
            send(self, topic, partition, key, *rest)
            if key.endswith(b"/1") and not killed:  # its leader, in the middle of a genome
                self.flush()
                leader = partitions[partition].leader
                # Brokers name any one of themselves as the controller.
                while bystander.admin.list_topics("t", 30).controller_id != leader:
                    pass
                killed.append(tmp_path / "kafka" / str(leader) / "pid")
                os.kill(int(killed[0].read_text()), signal.SIGKILL)

        monkeypatch.setattr(Writer, "send", fatal_send)
        load(settings, *genomes)
        assert contents(settings) == on_disk(genomes)
        assert config_values(bystander, ["t"], "cleanup.policy") == {"t": "compact"}
        assert drain_and_check(settings, "gc") == 3
        after = answers(settings, "gc")
        assert before.items() <= after.items()
        with open_repository(settings) as repository:
            assert repository.brokers.count() == 2
            assert repository.topic(".results.new").replication == 3
            for genome in repository.genomes(repository.entries()):
                assert after[genome.name]["gc_percent"] == gc_content(genome)["gc_percent"]

        def last_send(self, *arguments):
            subprocess.run([SCRIPT, "stop", tmp_path / "kafka"], check=True)
            send(self, *arguments)

        genomes[0].write_text(">new\nACGT\n")
        enqueue(settings, genomes[0])
        monkeypatch.setattr(Writer, "send", last_send)
        with pytest.raises(GenomillError, match="cannot connect"):
            drain_and_check(settings.model_copy(update={"timeout_seconds": 3}), "load")


@pytest.mark.xdist_group("kafka")
def test_a_lone_broker_that_wants_three_copies_of_the_offsets_is_reported(project, genomes):
    with kafka(project.folder / "kafka", "offsets.topic.replication.factor=3") as exported:
        settings = StreamSettings(brokers=exported["KAFKA_BOOTSTRAP"], topic="t", partitions=1)
        enqueue(settings, genomes[0])
        command = ["stream", "agent", "load", "--timeout-seconds", "5", *options(settings)]
        output = project.genomill(*command, status=1, timeout=90)
    assert "offsets.topic.replication.factor" in output
