#pragma once

#include <set>
#include <string>
#include <vector>

#include "model/readings/series.hpp"

namespace gpusleuth::gather {

struct HostQuery {
  Signal signal;
  std::string promql;
};

// Returns the queries for the signals of hosts and disks that can be made from `names`, the metrics of node_exporter
// and of our agent that the server has. `matchers` is empty or ends with a comma. `step` is in seconds.
std::vector<HostQuery> host_queries(const std::set<std::string>& names, const std::string& matchers, double step);

}  // namespace gpusleuth::gather
