package gpusleuth.flink;

import java.io.Serializable;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.lineage.DefaultKafkaDatasetFacet;
import org.apache.flink.connector.kafka.lineage.DefaultKafkaDatasetIdentifier;
import org.apache.flink.connector.kafka.lineage.KafkaDatasetFacet;
import org.apache.flink.connector.kafka.lineage.KafkaDatasetFacetProvider;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.sink.TransactionNamingStrategy;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.kafka.clients.consumer.OffsetResetStrategy;
import org.apache.kafka.clients.producer.ProducerRecord;

/** The job's source and sinks. */
final class Topics {
  private static final Map<String, String> PRODUCER_DEFAULTS = Map.of(
      // The connector asks for an hour, which is more than a broker allows by default.
      "transaction.timeout.ms", "900000",
      // A large job's record is many megabytes of JSON, and the broker's limit is on what is compressed.
      "compression.type", "zstd",
      "max.request.size", "33554432");

  interface Encoder<T> extends Serializable {
    ProducerRecord<byte[], byte[]> toKafka(T element, String topic);
  }

  private Topics() {}

  @SuppressWarnings("deprecation") // the connector takes no other type than OffsetResetStrategy
  static KafkaSource<Arrival> source(Flags flags) {
    return KafkaSource.<Arrival>builder()
        .setProperties(properties(Map.of("group.id", "flink-" + flags.findingsTopic()), flags))
        .setTopics(flags.framesTopic())
        .setStartingOffsets(OffsetsInitializer.committedOffsets(OffsetResetStrategy.EARLIEST))
        .setDeserializer(new FrameReader())
        .build();
  }

  static <T> KafkaSink<T> sink(Flags flags, String topic, String role, Encoder<T> encoder) {
    return KafkaSink.<T>builder()
        .setKafkaProducerConfig(properties(PRODUCER_DEFAULTS, flags))
        .setRecordSerializer(new Writer<>(topic, encoder))
        .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
        // Jobs with the same prefix fence each other. Each has its own topic of findings.
        .setTransactionalIdPrefix("flink-" + flags.findingsTopic() + "-" + role)
        // Otherwise the broker remembers a new name for every checkpoint, for a week.
        .setTransactionNamingStrategy(TransactionNamingStrategy.POOLING)
        .build();
  }

  private static Properties properties(Map<String, String> defaults, Flags flags) {
    Properties all = new Properties();
    all.putAll(defaults);
    all.putAll(flags.kafka());
    return all;
  }

  /** The connector's own would stamp records with event time, and readers seek by the time of writing. */
  private record Writer<T>(String topic, Encoder<T> encoder)
      implements KafkaRecordSerializationSchema<T>, KafkaDatasetFacetProvider {
    @Override
    public ProducerRecord<byte[], byte[]> serialize(T element, KafkaSinkContext context, Long eventTime) {
      return encoder.toKafka(element, topic);
    }

    @Override
    public Optional<KafkaDatasetFacet> getKafkaDatasetFacet() {
      return Optional.of(new DefaultKafkaDatasetFacet(DefaultKafkaDatasetIdentifier.ofTopics(List.of(topic))));
    }
  }
}
