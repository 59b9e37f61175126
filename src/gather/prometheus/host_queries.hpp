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

// For the signals of hosts and disks, from whichever series of node_exporter and of our agent are among the `names`.
// `matchers` is empty or ends with a comma.
std::vector<HostQuery> host_queries(const std::set<std::string>& names, const std::string& matchers, double step);

}  // namespace gpusleuth::gather
