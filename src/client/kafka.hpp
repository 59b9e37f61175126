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
  std::string brokers;
  std::string topic;
  std::vector<std::pair<std::string, std::string>> properties;  // librdkafka's; the later counts
};

// Safe from any thread.
class KafkaProducer {
 public:
  // It does not wait for a broker.
  static Result<std::unique_ptr<KafkaProducer>> open(const KafkaSettings& settings);
  virtual ~KafkaProducer() = default;

  // If the buffer is full, the record is dropped unless `may_wait`.
  virtual void send(std::string_view key, std::string_view value, bool may_wait) = 0;
  virtual void flush(Duration patience) = 0;

  struct Counts {
    double delivered = 0;
    double dropped = 0;
    double waiting = 0;
  };
  [[nodiscard]] virtual Counts counts() const = 0;
};

// Reads all partitions of a topic. It joins no group and commits nothing, so any number can read side by side.
class KafkaReader {
 public:
  // Starts with the records that were written from that Unix time on.
  static Result<std::unique_ptr<KafkaReader>> open(const KafkaSettings& settings, double since);
  virtual ~KafkaReader() = default;

  using Sink = std::function<void(size_t partition, std::string_view value)>;

  // Gives a record, if one comes within the time. Returns whether anything came, a partition's end included.
  virtual Result<bool> read(Duration patience, const Sink& sink) = 0;

  // For each partition, whether it has nothing more for now.
  [[nodiscard]] virtual const std::vector<bool>& at_end() const = 0;
};

}  // namespace gpusleuth
