#pragma once

// Kafka through librdkafka, which is loaded at run time.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace gpusleuth {

struct KafkaSettings {
  std::string brokers;  // HOST:PORT, or several with commas
  std::string topic;
  std::vector<std::pair<std::string, std::string>> properties;  // librdkafka's; the last of a name wins
};

// Writes records to one topic in the background. Any thread may call it.
class KafkaProducer {
 public:
  // Does not wait for a broker. It fails if librdkafka is missing or refuses a property.
  static Result<std::unique_ptr<KafkaProducer>> open(const KafkaSettings& settings);
  virtual ~KafkaProducer() = default;

  // Queues a copy of the record. If the buffer is full, it blocks if it `may_wait`, and otherwise drops the record.
  virtual void send(std::string_view key, std::string_view value, bool may_wait) = 0;
  // Waits until all queued records are delivered, or the timeout has passed.
  virtual void flush(Duration timeout) = 0;

  // Numbers of records since open().
  struct Counts {
    double delivered = 0;
    double dropped = 0;
    double waiting = 0;
  };
  [[nodiscard]] virtual Counts counts() const = 0;
};

// Reads all partitions of a topic. It joins no group and commits nothing, so any number of readers can run side by
// side. It is not thread-safe.
class KafkaReader {
 public:
  // Starts at the records that were written from the Unix time `since` on. It fails if librdkafka is missing, no broker
  // answers within 10 s, or the topic does not exist.
  static Result<std::unique_ptr<KafkaReader>> open(const KafkaSettings& settings, double since);
  virtual ~KafkaReader() = default;

  using Sink = std::function<void(size_t partition, std::string_view value)>;

  // Passes at most one record to `sink`; the value is valid only during that call. Returns whether a record or the end
  // of a partition arrived within the timeout.
  virtual Result<bool> read(Duration timeout, const Sink& sink) = 0;

  // For each partition, whether it has nothing more for now.
  [[nodiscard]] virtual const std::vector<bool>& at_end() const = 0;
};

}  // namespace gpusleuth
