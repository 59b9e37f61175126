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

// Dollars since the agent started.
struct GpuSpending {
  Cost::Price price;
  double working = 0;
  double wasted = 0;
  double free = 0;
  double held_share = 0;       // of the GPU, now
  double lost_share = 0;       // of that
  double covered_seconds = 0;  // the time that the dollars are for
};

struct JobSpending {
  double working = 0;
  double wasted = 0;
  double seen = 0;  // when it last held a GPU
};

// One episode of a finding, for the time axis and the history.
struct Mark {
  Finding finding;  // as it was last seen in that episode, without its list of episodes
  Episode episode;
};

// Where the readings come from.
struct Origin {
  enum class Kind : uint8_t { live, replay, simulated };
  static constexpr std::array<std::string_view, 3> kKindNames{"live", "replay", "simulated"};

  Kind kind = Kind::live;
  std::string host;
  std::string file;  // of a replay, without its folder
  double speed = 1;
  double end = kUnknown;  // of a replay
  bool dated = true;

  [[nodiscard]] std::string_view kind_name() const { return kKindNames.at(static_cast<size_t>(kind)); }
};

struct NodeView {
  struct Process {
    GpuProcess usage;
    ProcessName names;
  };
  struct Card {
    Entity entity;
    Values values;
    std::string state;  // "up", "unknown", or why it is down
    std::vector<Process> processes;
    std::optional<GpuSpending> spending;  // none for an instance
    std::vector<std::string> jobs;
  };

  Origin origin;
  double started = 0;
  double time = 0;
  std::vector<Card> gpus;
  Values host;  // with its busiest disk's
  std::vector<SourceStatus> sources;
  std::shared_ptr<const Analysis> analysis;  // doctor's findings and the analyser's; null while nothing can be judged
  std::vector<Mark> marks;
  bool ended = false;  // a replay
  std::map<std::string, JobSpending> jobs;
};

}  // namespace gpusleuth
