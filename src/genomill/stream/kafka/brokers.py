"""Reach the brokers: make clients, bound every wait, and turn Kafka's errors into messages."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from genomill.compute.threads import check_interrupted
from genomill.config.stream import StreamSettings
from genomill.errors import GenomillError, SettingsError
from genomill.stream.kafka.properties import read_properties, without_secrets

Client = TypeVar("Client")
Answer = TypeVar("Answer")
Config = Mapping[str, Any]

CONNECT_SECONDS = 5
# Asking again cannot help with these.
_FINAL = ("AUTHORIZATION_FAILED", "INVALID_", "POLICY_VIOLATION", "TOO_LARGE", "UNSUPPORTED_")
_TUNING = {
    "client.id": "genomill",
    "log_level": 0,
    "socket.nagle.disable": True,
    "reconnect.backoff.ms": 20,  # half of this also delays a client's first request
    "reconnect.backoff.max.ms": 1000,
}
_CONSUMER = {"enable.auto.commit": False, "auto.offset.reset": "earliest"}
# A site's file of properties often serves its own programs too. These would break our groups and
# transactions, or are other names of what we fix, so they are passed over.
_NOT_FOR_US = {
    "group.protocol", "group.remote.assignor", "group.instance.id", "transactional.id",
    "enable.idempotence", "request.required.acks", "max.in.flight.requests.per.connection",
    "max.in.flight", "retries", "message.send.max.retries", "delivery.timeout.ms",
    "message.timeout.ms",
}  # fmt: skip


class BrokerError(GenomillError):
    """Trouble with Kafka, as opposed to trouble with one genome."""


class Brokers:
    """A Kafka cluster that has answered. `connect` makes one."""

    def __init__(self, settings: StreamSettings) -> None:
        self.settings, self.patience = settings, settings.timeout_seconds
        file = settings.client_properties
        self._properties = read_properties(file) if file else {}
        older = self._properties.get("metadata.broker.list", "localhost:9092")  # its other name
        default = self._properties.get("bootstrap.servers", older)
        self.address = ",".join(settings.brokers) or default
        self._complaints: list[KafkaError] = []
        self.admin = self._client(AdminClient, {}, {})

    def consumer(self, tuning: Config, fixed: Config) -> "closing[Consumer]":
        """The user's properties override `tuning`, but not `fixed`, on which results depend."""
        return closing(self._client(Consumer, tuning, {**_CONSUMER, **fixed}))

    def producer(self, tuning: Config, fixed: Config) -> Producer:
        return self._client(Producer, tuning, {"acks": "all", **fixed})

    def count(self) -> int:
        """The number of live brokers. Fails within seconds if none answers."""
        deadline = time.monotonic() + min(CONNECT_SECONDS, self.patience)
        self._complaints.clear()
        while True:
            try:
                return len(self.admin.describe_cluster(request_timeout=1).result().nodes)
            except KafkaException as exception:
                self.admin.poll(0)
                refused = any(e.code() == KafkaError._AUTHENTICATION for e in self._complaints)
                if refused or time.monotonic() > deadline:
                    raise self._unreachable(exception.args[0]) from None
                self._look_for_a_live_controller(exception)

    def ask(self, request: Callable[[float], Answer]) -> Answer:
        """Repeat request(timeout) while a topic is being made or a partition changes leader."""
        deadline = time.monotonic() + self.patience
        while True:
            check_interrupted()
            try:
                return request(min(CONNECT_SECONDS, self.patience))
            except KafkaException as exception:
                if is_final(exception) or time.monotonic() > deadline:
                    raise self.explain(exception) from None
                self._look_for_a_live_controller(exception)
                time.sleep(0.02)

    def error(self, problem: str) -> BrokerError:
        return BrokerError(without_secrets(f"Kafka at {self.address}: {problem}", self._properties))

    def explain(self, exception: KafkaException) -> BrokerError:
        return self.error(_describe(exception.args[0]))

    def _look_for_a_live_controller(self, failure: KafkaException) -> None:
        """The client keeps waiting for the one that it last heard of, even if that has died."""
        if failure.args[0].code() == KafkaError._TIMED_OUT:
            with suppress(KafkaException):
                self.admin.list_topics(timeout=1)

    def _unreachable(self, last: KafkaError) -> BrokerError:
        causes = [e for e in self._complaints if e.code() != KafkaError._ALL_BROKERS_DOWN]
        return self.error(
            f"cannot connect: {_describe(causes[-1] if causes else last)}\n"
            "Check that a broker runs there. If it needs TLS or SASL, check `client_properties`."
        )

    def _complain(self, error: KafkaError) -> None:
        self._complaints[:] = [*self._complaints[-9:], error]

    def _client(self, kind: Callable[[Any], Client], tuning: Config, fixed: Config) -> Client:
        users = {key: value for key, value in self._properties.items() if key not in _NOT_FOR_US}
        config = {**_TUNING, **tuning, **users, **fixed}
        try:
            return kind(config | {"bootstrap.servers": self.address, "error_cb": self._complain})
        except KafkaException as exception:
            problem = without_secrets(exception.args[0].str(), self._properties)
            raise SettingsError(f"{self.settings.client_properties}: {problem}") from None


@contextmanager
def connect(settings: StreamSettings) -> Iterator[Brokers]:
    """Kafka's exceptions in the block become messages, with secrets taken out."""
    brokers = Brokers(settings)
    brokers.count()
    try:
        yield brokers
    except KafkaException as exception:
        raise brokers.explain(exception) from None


def is_final(exception: KafkaException) -> bool:
    return any(mark in exception.args[0].name() for mark in _FINAL) and not is_fenced(exception)


def is_fenced(exception: KafkaException) -> bool:
    """Whether another loader has taken this one's partition, or its transaction timed out."""
    name = exception.args[0].name()
    return name in ("_FENCED", "INVALID_PRODUCER_EPOCH", "INVALID_TXN_STATE")


def _describe(error: KafkaError) -> str:
    return error.str() or error.name()
