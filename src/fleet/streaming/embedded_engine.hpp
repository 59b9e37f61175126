#pragma once

#include <unordered_map>

#include "fleet/streaming/monitors.hpp"

namespace gpusleuth::fleet {

// Does the work of the Flink job inside this process, and sends the same records to a sink. Each host's frames must
// arrive in order, as they do in a Kafka partition, so none has to be buffered. It is not thread-safe.
class EmbeddedEngine {
 public:
  explicit EmbeddedEngine(RecordSink sink) : sink_(std::move(sink)) {}

  // Adds one encoded frame and returns its time. It fails if the frame is malformed, belongs to a period that has been
  // closed, or is more than 5 minutes ahead of `now_ms`. Times are Unix milliseconds.
  Result<int64_t> observe(std::string_view bytes, int64_t now_ms);

  // Closes all periods that end by `until_ms`. The caller promises that no earlier frame is still to come.
  void advance(int64_t until_ms);

  // How many bytes Flink would store for the present state.
  [[nodiscard]] size_t saved_size() const;

 private:
  void close(HostMonitor& host);

  RecordSink sink_;
  WireFrame frame_;
  int64_t done_ms_ = 0;
  std::unordered_map<std::string, HostMonitor> hosts_;
  std::map<int64_t, std::map<std::string, std::vector<JobPart>>> parts_;  // by period end and job step
  std::map<std::string, JobMonitor> jobs_;
};

}  // namespace gpusleuth::fleet
