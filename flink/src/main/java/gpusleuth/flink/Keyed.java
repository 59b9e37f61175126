package gpusleuth.flink;

import static java.nio.charset.StandardCharsets.UTF_8;

import org.apache.kafka.clients.producer.ProducerRecord;

/** A host's frame, a job's part or a record of findings. Savepoints hold this class by its name and fields. */
public record Keyed(String key, byte[] value) {
  ProducerRecord<byte[], byte[]> toKafka(String topic) {
    return new ProducerRecord<>(topic, key.getBytes(UTF_8), value);
  }
}
