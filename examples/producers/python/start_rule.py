"""Starts a rule through Kafka and prints its outcome, with confluent-kafka and fastavro."""

import io
import sys
import time
from contextlib import closing
from typing import cast

import fastavro
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition
from fastavro.schema import fingerprint, load_schema, to_parsing_canonical_form

PATIENCE_SECONDS = 60


class Codec:
    """Avro's single-object encoding: C3 01, the schema's fingerprint, the record."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.schema = load_schema(path)
        self.header = bytes.fromhex("c301" + fingerprint(to_parsing_canonical_form(self.schema), "CRC-64-AVRO"))

    def encode(self, record: dict[str, object]) -> bytes:
        body = io.BytesIO()
        fastavro.schemaless_writer(body, self.schema, record)
        return self.header + body.getvalue()

    def decode(self, value: bytes) -> dict[str, object]:
        body = io.BytesIO(value)
        if body.read(len(self.header)) != self.header:
            raise ValueError(f"a record was written with another schema than {self.path}")
        return cast(dict[str, object], fastavro.schemaless_reader(body, self.schema))


def follow_from_end(consumer: Consumer, topic: str) -> None:
    """Fixes the offsets now. OFFSET_END is looked up later, and could pass over a quick outcome."""
    metadata = consumer.list_topics(topic, PATIENCE_SECONDS).topics[topic]
    if metadata.error:
        raise KafkaException(metadata.error)
    ends = []
    for partition in metadata.partitions:
        _, end = consumer.get_watermark_offsets(TopicPartition(topic, partition), PATIENCE_SECONDS)
        ends.append(TopicPartition(topic, partition, end))
    consumer.assign(ends)


def send(brokers: str, topic: str, key: bytes, value: bytes) -> None:
    def check_delivery(error: KafkaError | None, _: Message) -> None:
        if error:
            raise KafkaException(error)

    # Java's partitioner picks the rule's own shard. With librdkafka's default, an engine has to forward the trigger.
    producer = Producer({"bootstrap.servers": brokers, "partitioner": "murmur2_random"})
    producer.produce(topic, key=key, value=value, on_delivery=check_delivery)
    producer.flush()


def await_outcome(consumer: Consumer, codec: Codec, key: bytes, event_id: str) -> dict[str, object]:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (seconds_left := deadline - time.monotonic()) > 0 and (message := consumer.poll(seconds_left)) is not None:
        if error := message.error():
            raise KafkaException(error)
        if message.key() == key:
            outcome = codec.decode(message.value() or b"")
            if outcome["event_id"] == event_id:
                return outcome
    raise TimeoutError(f"no outcome for {event_id} within {PATIENCE_SECONDS} s")


def main() -> None:
    if len(sys.argv) != 7:
        sys.exit("arguments: BROKERS NAMESPACE TENANT RULE EVENT_ID PAYLOAD")
    brokers, namespace, tenant, rule, event_id, payload = sys.argv[1:]
    triggers, outcomes = Codec("schemas/trigger.avsc"), Codec("schemas/outcome.avsc")
    key = f"{tenant}/{rule}".encode()
    trigger = triggers.encode({"tenant": tenant, "rule": rule, "id": event_id, "payload": payload})

    # The client asks for a group id, but joins no group when its partitions are assigned by hand.
    settings = {"bootstrap.servers": brokers, "group.id": "start-rule", "enable.auto.commit": "false"}
    with closing(Consumer(settings)) as consumer:
        follow_from_end(consumer, f"{namespace}.outcomes")
        send(brokers, f"{namespace}.triggers", key, trigger)
        outcome = await_outcome(consumer, outcomes, key, event_id)
    print(outcome["state"], outcome["output"])


if __name__ == "__main__":
    main()
