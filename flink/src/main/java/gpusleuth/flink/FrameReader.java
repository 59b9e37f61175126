package gpusleuth.flink;

import java.time.Duration;
import java.time.Instant;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** Checks each record inside the source, because only there can a watermark be kept for each partition. */
final class FrameReader implements KafkaRecordDeserializationSchema<Arrival> {
  private static final long serialVersionUID = 1;
  // Such a frame would lie in Flink's state until its time came.
  private static final Duration MAX_AHEAD = Duration.ofMinutes(5);

  private transient Analyser analyser;

  @Override
  public void open(DeserializationSchema.InitializationContext context) {
    analyser = new Analyser();
  }

  @Override
  public void deserialize(ConsumerRecord<byte[], byte[]> input, Collector<Arrival> out) {
    out.collect(read(input));
  }

  @Override
  public TypeInformation<Arrival> getProducedType() {
    return TypeInformation.of(Arrival.class);
  }

  private Arrival read(ConsumerRecord<byte[], byte[]> input) {
    if (input.value() == null) {
      return reject(input, "malformed", "it has no value");
    }
    Analyser.FrameHead head;
    try {
      head = analyser.check(input.value());
    } catch (Analyser.BadInputException error) {
      return reject(input, "malformed", error.getMessage());
    }
    long now = System.currentTimeMillis();
    if (head.timeMs() > now + MAX_AHEAD.toMillis()) {
      return reject(input, "future", "its time is " + Instant.ofEpochMilli(head.timeMs()));
    }
    // In a backlog our own clock is no limit, but the broker's is, where the topic has LogAppendTime.
    long written = now;
    if (input.timestamp() > 0) {
      written = Math.min(input.timestamp(), now);
    }
    return new Arrival(new Keyed(head.host(), input.value()), head.timeMs(), Math.min(head.timeMs(), written), null);
  }

  private static Arrival reject(ConsumerRecord<byte[], byte[]> input, String reason, String why) {
    String detail = "partition " + input.partition() + ", offset " + input.offset() + ": " + why;
    return new Arrival(null, 0, 0, new Rejected(input.key(), input.value(), reason, detail));
  }
}
