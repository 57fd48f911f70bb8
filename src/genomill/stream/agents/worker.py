"""What the loader and the other agents have in common: instructions in, one result a genome out."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from genomill.errors import GenomillError, counted
from genomill.stream.kafka.topics import MAX_MESSAGE_BYTES, Topic
from genomill.stream.kafka.writer import Writer
from genomill.stream.repository.access import RESULTS, Repository
from genomill.stream.repository.messages import AgentResult


class Order(NamedTuple):
    """An instruction that has no good result yet."""

    name: str
    instruction: bytes
    previous: AgentResult | None


class AgentProgress(NamedTuple):
    """Which instructions have results. Each field is by genome, in the order of the names."""

    done: dict[str, AgentResult]
    failed: dict[str, AgentResult]
    waiting: list[str]
    obsolete: list[str]  # results that have no instruction any more
    version: str  # of the agent, which the results are held to

    @property
    def settled(self) -> bool:
        return not (self.waiting or self.obsolete)

    def raise_failures(self, agent: str) -> None:
        if self.failed:
            lines = [f"  {name}: {result.answer}" for name, result in self.failed.items()]
            head = f"{agent} failed on {counted(len(lines), 'genome')}; the other results are kept:"
            raise GenomillError("\n".join([head, *lines[:20]]))


class Worker(ABC):
    """An agent, attached to a repository."""

    def __init__(
        self, repository: Repository, name: str, instructions: Topic, program: str
    ) -> None:
        """`program` changes whenever the agent's code would give other results."""
        self.repository, self.name, self.instructions = repository, name, instructions
        self.program = program
        self.group = f"{repository.name}.{name}"
        self.results = repository.results(repository.topic(RESULTS + name))

    def version(self) -> str:
        """Of the results that `work` gives from now on. Those of another are redone."""
        return self.program

    @abstractmethod
    def basis(self, name: str, instruction: bytes) -> str:
        """What of an instruction decides its result."""

    @abstractmethod
    def work(self, partition: int, orders: Iterator[Order], version: str) -> None:
        """Carry out all the orders, and return once their results are stored."""

    @abstractmethod
    def rest(self) -> None:
        """Let go of partitions and clients: there is nothing to do, or the last work failed."""

    def send_result(self, writer: Writer, partition: int, name: str, result: AgentResult) -> None:
        """One that the topic would refuse is stored as a failure of this genome alone."""
        topic = self.results.topic
        if len(result.value) > writer.most_bytes:
            problem = (
                f"its result of {len(result.value):,} bytes is more than the topic {topic.name} "
                f"allows; set its max.message.bytes to {MAX_MESSAGE_BYTES}"
            )
            result = AgentResult.of_failure(result.basis, result.version, problem)
        writer.send(topic, partition, name.encode(), result.value, result.headers())

    def progress(self) -> AgentProgress:
        version = self.version()
        instructions = self.repository.view(self.instructions, lambda _, value, __: value)
        bases = {name: self.basis(name, value) for name, value in instructions.everything().items()}
        return compare(bases, self.results.everything(), version)


def compare(bases: dict[str, str], results: dict[str, AgentResult], version: str) -> AgentProgress:
    progress = AgentProgress({}, {}, [], [name for name in results if name not in bases], version)
    for name, basis in bases.items():
        if (result := results.get(name)) and (result.basis, result.version) == (basis, version):
            (progress.failed if result.failed else progress.done)[name] = result
        else:
            progress.waiting.append(name)
    return progress
