#pragma once

// The inputs of `fleet`.

#include <memory>

#include "client/http_client.hpp"
#include "client/kafka.hpp"
#include "fleet/observations.hpp"
#include "gather/prometheus/prometheus_range.hpp"

namespace gpusleuth::gather {

class Gatherer {
 public:
  virtual ~Gatherer() = default;

  // Brings the observations up to date. For a fleet that is watched it is called again and again.
  virtual Status look() = 0;
};

struct AgentSettings {
  std::vector<Url> agents;
  HttpSettings http;
  fleet::ChosenLabels labels;
  Duration first_look = 5s;
  bool reads_bills = false;
};

std::unique_ptr<Gatherer> from_agents(AgentSettings settings, fleet::Observations& seen);
std::unique_ptr<Gatherer> from_prometheus(PrometheusSettings settings, fleet::Observations& seen);

struct FileSettings {
  std::vector<std::string> paths;
  std::optional<double> since;
  std::optional<double> until;
};

std::unique_ptr<Gatherer> from_files(FileSettings settings, fleet::Observations& seen);

struct StreamSettings {
  KafkaSettings kafka;
  double since = 0;
  bool of_frames = false;                             // they are analysed here, in place of Flink
  bool goes_on = false;                               // else the last periods are closed at the topic's end
  std::function<void(std::string_view)> on_record{};  // in place of the observations
};

std::unique_ptr<Gatherer> from_kafka(StreamSettings settings, fleet::Observations& seen);

}  // namespace gpusleuth::gather
