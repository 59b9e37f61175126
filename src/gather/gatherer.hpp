#pragma once

// The inputs of `fleet`.

#include <memory>

#include "client/http_client.hpp"
#include "client/kafka.hpp"
#include "fleet/fleet_state.hpp"
#include "gather/prometheus/prometheus_range.hpp"

namespace gpusleuth::gather {

// Reads one kind of input into the FleetState that it was made with, which must outlive it. It is not thread-safe.
class Gatherer {
 public:
  virtual ~Gatherer() = default;

  // Brings the FleetState up to date, and blocks while it reads. For a watched fleet it is called again and again, also
  // after an error. It fails if the input as a whole cannot be read; one unreachable node is not an error.
  virtual Status refresh() = 0;
};

struct AgentSettings {
  std::vector<Url> agents;
  HttpSettings http;
  fleet::ChosenLabels labels;
  Duration first_duration = 5s;  // how long the first refresh watches the agents; later ones scrape each once
  bool reads_bills = false;      // it also fetches the bill that each agent keeps
};

std::unique_ptr<Gatherer> from_agents(AgentSettings settings, fleet::FleetState& fleet_state);
std::unique_ptr<Gatherer> from_prometheus(PrometheusSettings settings, fleet::FleetState& fleet_state);

struct FileSettings {
  std::vector<std::string> paths;
  std::optional<double> since;  // Unix seconds; readings outside these two are skipped
  std::optional<double> until;
};

std::unique_ptr<Gatherer> from_files(FileSettings settings, fleet::FleetState& fleet_state);

struct KafkaInputSettings {
  KafkaSettings kafka;
  double since = 0;            // Unix seconds
  bool reads_frames = false;   // the topic holds the agents' frames, which are analysed here instead of in Flink
  bool keeps_running = false;  // if not, the last periods are closed at the topic's end
  std::function<void(std::string_view)> on_record{};  // if set, it gets each record, and the FleetState gets none
};

std::unique_ptr<Gatherer> from_kafka(KafkaInputSettings settings, fleet::FleetState& fleet_state);

}  // namespace gpusleuth::gather
