package gpusleuth.flink;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.util.OutputTag;
import org.apache.kafka.clients.producer.ProducerRecord;

/** Input that was not analysed, and why. A malformed record may lack its key or value. */
public record Rejected(byte[] key, byte[] value, String reason, String detail) {
  static final OutputTag<Rejected> OUTPUT = new OutputTag<>("rejected", TypeInformation.of(Rejected.class));

  // A record that the broker refuses for its size would stop the job for good.
  private static final int MAX_BYTES = 256 * 1024;

  static Rejected late(Analyser.Level level, Keyed input) {
    String detail = switch (level) {
      case HOST -> "the frame came after its period was judged";
      case JOB -> "a host's share of this job came after the job's period was judged";
    };
    return new Rejected(input.key().getBytes(UTF_8), input.value(), "late", detail);
  }

  ProducerRecord<byte[], byte[]> toKafka(String topic) {
    ProducerRecord<byte[], byte[]> made = new ProducerRecord<>(topic, cut(key), cut(value));
    made.headers().add("reason", reason.getBytes(UTF_8)).add("detail", cut(detail.getBytes(UTF_8)));
    return made;
  }

  private static byte[] cut(byte[] bytes) {
    if (bytes == null || bytes.length <= MAX_BYTES) {
      return bytes;
    }
    return Arrays.copyOf(bytes, MAX_BYTES);
  }
}
