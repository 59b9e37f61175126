#pragma once

#include <unordered_map>

#include "fleet/stream/streams.hpp"

namespace gpusleuth::fleet {

// What the Flink job does, in this process. Each host's frames must come in order, as they do in a Kafka partition,
// so none has to be kept.
class StreamEngine {
 public:
  explicit StreamEngine(RecordSink sink) : sink_(std::move(sink)) {}

  // Gives the frame's time. It fails for one that is malformed or late.
  Result<int64_t> observe(std::string_view bytes, int64_t now_ms);

  // No frame from before this time is still to come.
  void advance(int64_t until_ms);

  [[nodiscard]] size_t saved_size() const;

 private:
  void close(HostStream& host);

  RecordSink sink_;
  WireFrame frame_;
  int64_t done_ms_ = 0;
  std::unordered_map<std::string, HostStream> hosts_;
  std::map<int64_t, std::map<std::string, std::vector<Share>>> shares_;  // by their period's end, and their team
  std::map<std::string, JobStream> jobs_;
};

}  // namespace gpusleuth::fleet
