#pragma once

#include "base/files.hpp"
#include "model/readings/metric.hpp"
#include "sources/host/ethtool.hpp"

namespace gpusleuth {

// Has the contract of read_ethtool_statistics(), for which tests pass a stand-in.
using StatisticsReader = std::function<Status(const std::string& interface, const StatisticSink& sink)>;

// The pauses of each active RoCE port, from the statistics of its network interface. An error with the code ENOENT
// says that the host has no such port.
Status read_roce_pauses_with(const StatisticsReader& read_statistics, const Folder& root, Samples& samples);

inline Status read_roce_pauses(const Folder& root, Samples& samples) {
  return read_roce_pauses_with(read_ethtool_statistics, root, samples);
}

}  // namespace gpusleuth
