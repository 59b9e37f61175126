#pragma once

// All that a Diagnoser holds.

#include "analysis/conclusion.hpp"
#include "analysis/profile/profile_report.hpp"
#include "diagnosis/diagnoser.hpp"
#include "diagnosis/gpu_state_track.hpp"

namespace gpusleuth::diagnosis {

// A host's GPUs, by name, as doctor's rules see them.
struct HostHealth {
  analysis::ByGpuName<GpuStateTrack> gpus;
  std::map<std::string, double> last_listed;  // by a whole GPU's name: the Unix time at which the host last listed it
  double listed_at = kUnknown;                // the time of the latest list

  template <class Archive>
  void serialize(Archive& archive) {
    archive(gpus, last_listed, listed_at);
  }
};

// What the points have shown. This is the part of the state that is saved.
struct ReadingHistory {
  analysis::Hosts tracks;
  double first = kUnknown;  // Unix times of the first and the last point
  double last = kUnknown;
  std::map<std::string, HostHealth> health;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(tracks, first, last);
    if (archive.version >= 2) {
      archive(health);
    }
  }
};

// Caches the lookup of the latest point's host. A host's points mostly come together, and a fleet has many hosts.
struct LatestHost {
  analysis::Hosts::value_type* track = nullptr;
  HostHealth* health = nullptr;  // null until one of its GPUs has needed it
};

// The rules on a job's logs and traces use RE2, whose archive cannot go into the Flink job's shared library. The stream
// gives a Diagnoser no facts, so the linker leaves them out of it as long as only the calls that take facts name them.
struct JobRules {
  void (*judge_failures)(Report& report) = nullptr;
  decltype(&analysis::report_profiles) judge_profiles = nullptr;
};

struct State {
  analysis::Settings settings;
  std::vector<doctor::IgnoreRule> ignored;
  ReadingHistory history;
  LatestHost latest_host;  // points into `history`, so it is reset when that is replaced

  // By host.
  std::map<std::string, Facts> facts;
  AgentReports agent_reports;
  std::map<std::string, std::vector<Finding>> limit_findings;
  std::map<std::string, std::vector<Finding>> job_findings;
  std::map<std::string, SharedList<Profile>> recorded_profiles;  // no list is empty

  std::shared_ptr<const doctor::RdmaNetwork> network;
  JobRules job_rules;  // set if there are facts or profiles
  std::vector<Input> inputs;
  double clock_steps = 0;  // the sum of Diagnoser::note_clock_step(), in seconds

  [[nodiscard]] bool is_watched() const { return settings.horizon.has_value(); }

  // On its own node the agent has each reading as a fact too, with the circumstances that may excuse it.
  [[nodiscard]] bool has_live_facts(const std::string& host) const { return is_watched() && facts.contains(host); }
};

// These two are Diagnoser::save() and Diagnoser::load().
std::string save(const ReadingHistory& history);
Result<ReadingHistory> load(std::string_view saved);

// Makes the report. `facts` are those of the state, moved or copied, since the report keeps them.
Analysis conclude(const State& state, std::vector<Facts> facts);

}  // namespace gpusleuth::diagnosis
