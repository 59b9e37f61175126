package gpusleuth.flink;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** The C++ analyser. flink_calls.hpp says what the calls mean, and analyser_jni.cpp packs their results. */
final class Analyser {
  static final Duration PERIOD = Duration.ofSeconds(30);

  enum Level { HOST, JOB }

  record FrameHead(String host, long timeMs) {}

  record StepResult(byte[] state, List<Keyed> records, List<Keyed> parts, long wakeMs, boolean late) {}

  /** The analyser cannot read the bytes that it was given. */
  static final class BadInputException extends Exception {
    private static final long serialVersionUID = 1;

    BadInputException(String message) {
      super(message, null, false, false);
    }
  }

  Analyser() {
    NativeLibrary.load();
  }

  FrameHead check(byte[] frame) throws BadInputException {
    ByteBuffer reply = accepted(checkFrame(frame));
    return new FrameHead(text(reply), reply.getLong());
  }

  StepResult advance(Level level, String key, byte[] state, byte[][] input, long endMs) throws BadInputException {
    byte[] name = key.getBytes(UTF_8);
    ByteBuffer reply = accepted(switch (level) {
      case HOST -> advanceHost(name, state, input, endMs);
      case JOB -> advanceJob(name, state, input, endMs);
    });
    return new StepResult(bytes(reply), list(reply), list(reply), reply.getLong(), reply.getLong() != 0);
  }

  private static ByteBuffer accepted(byte[] packed) throws BadInputException {
    ByteBuffer reply = ByteBuffer.wrap(packed);
    if (reply.getLong() == 0) {
      throw new BadInputException(text(reply));
    }
    return reply;
  }

  private static byte[] bytes(ByteBuffer reply) {
    byte[] bytes = new byte[(int) reply.getLong()];
    reply.get(bytes);
    return bytes;
  }

  private static String text(ByteBuffer reply) {
    return new String(bytes(reply), UTF_8);
  }

  private static List<Keyed> list(ByteBuffer reply) {
    List<Keyed> list = new ArrayList<>();
    for (long left = reply.getLong(); left > 0; left--) {
      list.add(new Keyed(text(reply), bytes(reply)));
    }
    return list;
  }

  private static native byte[] checkFrame(byte[] frame);

  private static native byte[] advanceHost(byte[] host, byte[] state, byte[][] frames, long endMs);

  private static native byte[] advanceJob(byte[] job, byte[] state, byte[][] parts, long endMs);
}
