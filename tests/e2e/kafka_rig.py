"""A broker for the tests, with a Kafka client and a protobuf implementation that are not the product's."""

import functools
import logging
import subprocess
import time

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition
from google.protobuf import descriptor_pb2, message_factory

from certificates import Authority
from harness import TOP
from kafka_broker import Broker

PASSWORD = "s3cret-word"
PATIENCE = 300


@functools.cache
def frame_class():
    command = ["protoc", "--descriptor_set_out=/dev/stdout", "frame.proto"]
    compiled = subprocess.run(command, cwd=TOP / "src/fleet", stdout=subprocess.PIPE, check=True).stdout
    return message_factory.GetMessages(descriptor_pb2.FileDescriptorSet.FromString(compiled).file)["gpusleuth.Frame"]


def decode(value):
    return frame_class().FromString(value)


class Kafka(Broker):
    """Its secure listener knows one user."""

    def __init__(self, folder):
        self.authority = Authority(folder)
        certificate, key = self.authority.issue("broker", "IP:127.0.0.1")
        (folder / "broker.pem").write_text(key.read_text() + certificate.read_text())
        self.login = "org.apache.kafka.common.security.plain.PlainLoginModule required"
        secure = {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": folder / "broker.pem",
            "sasl.enabled.mechanisms": "PLAIN",
            "plain.sasl.jaas.config": f'{self.login} user_gpusleuth="{PASSWORD}";',
        }
        super().__init__(folder, secure)

    def librdkafka_file(self):
        return self.client_file(
            "librdkafka",
            f"ssl.ca.location={self.authority.certificate}",
            "sasl.username=gpusleuth",
            f"sasl.password={PASSWORD}",
        )

    def java_file(self):
        return self.client_file(
            "java",
            "ssl.truststore.type=PEM",
            f"ssl.truststore.location={self.authority.certificate}",
            f'sasl.jaas.config={self.login} username="gpusleuth" password="{PASSWORD}";',
        )

    def client_file(self, name, *lines):
        path = self.folder / f"{name}.properties"
        path.write_text("\n".join(["# A comment", "security.protocol=SASL_SSL", "sasl.mechanism=PLAIN", *lines, ""]))
        return path

    def client_settings(self):
        return {"bootstrap.servers": self.address, "logger": logging.getLogger("kafka")}

    def write(self, topic, records):
        """Takes (partition, key, value), and keeps their order in each partition."""
        errors = []
        settings = {"enable.idempotence": True, "on_delivery": lambda error, _: error and errors.append(error)}
        producer = Producer(self.client_settings() | settings)
        for partition, key, value in records:
            producer.produce(topic, value, key, partition)
        assert producer.flush(PATIENCE) == 0
        assert not errors

    def read(self, topic, isolation="read_committed"):
        """All that the topic holds now."""
        settings = {"group.id": "tests", "enable.auto.commit": False, "enable.partition.eof": True}
        consumer = Consumer(self.client_settings() | settings | {"isolation.level": isolation, "fetch.wait.max.ms": 10})
        try:
            unread = set(consumer.list_topics(topic, PATIENCE).topics[topic].partitions)
            assert unread, f"there is no topic {topic}"
            consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in unread])
            messages = []
            deadline = time.monotonic() + PATIENCE
            while unread:
                assert time.monotonic() < deadline, f"{topic} has no end"
                for message in consumer.consume(1000, 0.02):
                    if not message.error():
                        messages.append(message)
                    elif message.error().code() == KafkaError._PARTITION_EOF:
                        unread.discard(message.partition())
            return messages
        finally:
            consumer.close()
