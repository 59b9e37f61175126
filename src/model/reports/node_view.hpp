#pragma once

// What the page and top show of a node at one moment.

#include "model/readings/frame.hpp"
#include "model/reports/analysis.hpp"

namespace gpusleuth {

struct ProcessName {
  std::string name;
  std::string user;
  std::string job;
};

// What a GPU has cost since the agent started, in dollars.
struct GpuSpending {
  Cost::Price price;
  double working = 0;
  double wasted = 0;
  double free = 0;
  double held_share = 0;       // the part of the GPU that jobs hold now, from 0 to 1
  double lost_share = 0;       // the part of that which they waste
  double covered_seconds = 0;  // the time that the dollars are for
};

// What a job has cost on this node, in dollars.
struct JobSpending {
  double working = 0;
  double wasted = 0;
  double seen = 0;  // Unix time at which it last held a GPU
};

// One episode of a finding, for the time axis and the history.
struct EpisodeRecord {
  Finding finding;  // as it was last seen in that episode, without its list of episodes
  Episode episode;
};

// Where the readings come from.
struct Origin {
  enum class Kind : uint8_t { live, replay, simulated };
  static constexpr std::array<std::string_view, 3> kKindNames{"live", "replay", "simulated"};

  Kind kind = Kind::live;
  std::string host;
  std::string file;       // of a replay, without its folder
  double speed = 1;       // of a replay, as a multiple of real time
  double end = kUnknown;  // of a replay
  bool dated = true;      // the times are real dates

  [[nodiscard]] std::string_view kind_name() const { return kKindNames.at(static_cast<size_t>(kind)); }
};

// A snapshot of a node for display. It owns all that it holds.
struct NodeView {
  struct Process {
    GpuProcess usage;
    ProcessName names;
  };
  // A GPU or a MIG instance.
  struct Card {
    Entity entity;
    Values values;
    std::string state;  // "up", "unknown", or why it is down
    std::vector<Process> processes;
    std::optional<GpuSpending> spending;  // none for an instance
    std::vector<std::string> jobs;
  };

  Origin origin;
  double started = 0;  // Unix seconds, like `time`
  double time = 0;
  std::vector<Card> gpus;
  Values host;  // with its busiest disk's
  std::vector<SourceStatus> sources;
  std::shared_ptr<const Analysis> analysis;  // doctor's findings and the analyser's; null while nothing can be judged
  std::vector<EpisodeRecord> marks;
  bool ended = false;                       // a replay has reached its end
  std::map<std::string, JobSpending> jobs;  // by workload
};

}  // namespace gpusleuth
