package gpusleuth.flink;

import java.io.IOException;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.client.program.ProgramParametrizationException;

/** The job's command line. Errors repeat no value that may be a secret. */
record Flags(Map<String, String> kafka, String framesTopic, String findingsTopic, String rejectedTopic,
    Duration maxDelay, Duration idleTimeout) {
  static final String USAGE = """
      Usage: flink run gpusleuth-flink.jar --kafka BROKERS [FLAG...]
        --kafka BROKERS           HOST:PORT, or several with commas
        --kafka-config FILE       properties for Kafka's Java clients, such as those of TLS and SASL
        --kafka-option KEY=VALUE  one such property; it may be repeated, and overrides the file
        --frames-topic NAME       default: gpusleuth.frames
        --findings-topic NAME     default: gpusleuth.findings
        --rejected-topic NAME     default: gpusleuth.rejected
        --max-delay TIME          how far a frame may be behind others of its partition; default: 15s
        --idle-timeout TIME       how long to wait for a silent partition; default: 1m
      """;

  private static final Map<String, String> DEFAULTS = Map.of(
      "--kafka", "",
      "--kafka-config", "",
      "--frames-topic", "gpusleuth.frames",
      "--findings-topic", "gpusleuth.findings",
      "--rejected-topic", "gpusleuth.rejected",
      "--max-delay", "15s",
      "--idle-timeout", "1m");
  private static final Pattern TIME = Pattern.compile("(\\d{1,9})(ms|s|m|h)");
  private static final Map<String, Long> UNIT_MS = Map.of("ms", 1L, "s", 1000L, "m", 60_000L, "h", 3_600_000L);

  static Flags parse(String[] words) {
    Map<String, String> given = new HashMap<>(DEFAULTS);
    Map<String, String> options = new HashMap<>();
    int next = 0;
    while (next < words.length) {
      String[] parts = words[next++].split("=", 2);
      String flag = parts[0];
      boolean isOption = "--kafka-option".equals(flag);
      if (!flag.startsWith("-")) {
        throw usageError("argument " + next + " is not a flag");
      }
      if (!isOption && !DEFAULTS.containsKey(flag)) {
        throw usageError("there is no flag " + flag);
      }
      if (parts.length == 1 && (next == words.length || words[next].startsWith("--"))) {
        throw usageError(flag + " needs a value");
      }
      String value;
      if (parts.length == 2) {
        value = parts[1];
      } else {
        value = words[next++];
      }
      if (isOption) {
        addOption(value, options);
      } else {
        given.put(flag, value);
      }
    }
    return checked(given, options);
  }

  private static Flags checked(Map<String, String> given, Map<String, String> options) {
    Map<String, String> kafka = readFile(given.get("--kafka-config"));
    kafka.putAll(options);
    if (given.get("--kafka").isEmpty()) {
      throw usageError("--kafka is required");
    }
    kafka.put("bootstrap.servers", given.get("--kafka"));
    Flags flags = new Flags(kafka, topic(given, "--frames-topic"), topic(given, "--findings-topic"),
        topic(given, "--rejected-topic"), time(given, "--max-delay"), time(given, "--idle-timeout"));
    if (Set.copyOf(List.of(flags.framesTopic, flags.findingsTopic, flags.rejectedTopic)).size() < 3) {
      throw usageError("the three topics must differ");
    }
    if (flags.idleTimeout.isZero()) {
      throw usageError("--idle-timeout must be more than 0");
    }
    return flags;
  }

  private static void addOption(String option, Map<String, String> options) {
    int equals = option.indexOf('=');
    if (equals < 1) {
      throw usageError("--kafka-option takes KEY=VALUE");
    }
    options.put(option.substring(0, equals), option.substring(equals + 1));
  }

  private static Map<String, String> readFile(String path) {
    Map<String, String> found = new HashMap<>();
    if (path.isEmpty()) {
      return found;
    }
    Properties properties = new Properties();
    try (Reader reader = Files.newBufferedReader(Path.of(path))) {
      properties.load(reader);
    } catch (IOException | IllegalArgumentException error) {
      throw usageError("--kafka-config: cannot read " + path + " (" + error.getClass().getSimpleName() + ")");
    }
    properties.stringPropertyNames().forEach(key -> found.put(key, properties.getProperty(key)));
    return found;
  }

  private static String topic(Map<String, String> given, String flag) {
    String name = given.get(flag);
    if (!name.matches("[A-Za-z0-9._-]{1,249}")) {
      throw usageError(flag + ": '" + name + "' is not a topic's name, which has only letters, digits, "
          + "'.', '_' and '-'");
    }
    return name;
  }

  private static Duration time(Map<String, String> given, String flag) {
    Matcher match = TIME.matcher(given.get(flag));
    if (!match.matches()) {
      throw usageError(flag + " takes a time such as 500ms, 15s or 2m, not '" + given.get(flag) + "'");
    }
    return Duration.ofMillis(Long.parseLong(match.group(1)) * UNIT_MS.get(match.group(2)));
  }

  /** Of this type alone, `flink run` prints the message without a stack trace. */
  private static ProgramParametrizationException usageError(String message) {
    return new ProgramParametrizationException("error: " + message + "\n" + USAGE);
  }
}
