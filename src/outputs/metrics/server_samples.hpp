#pragma once

#include "model/jobs/server_log.hpp"
#include "model/readings/metric.hpp"

namespace gpusleuth {

// Adds the gauges of a live inference server, except those whose value is unknown.
void add_server_samples(const ServerLog& server, Samples& samples);

// Adds nothing for an unknown value.
void add_known_sample(Samples& samples, Metric metric, double value, std::vector<std::string> labels);

}  // namespace gpusleuth
