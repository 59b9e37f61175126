#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/facts/evidence.hpp"

namespace gpusleuth {

// A hardware error counter. Only a reset clears it, so its growth says more than its total.
struct ErrorCount {
  enum class Kind : uint8_t {
    pcie_replay,
    aer_corrected,
    aer_uncorrected,
    link_corrected,  // an NVLink or xGMI error that the link corrected by itself
    link_recovery,   // the link had to retrain, or lost data
    port_corrected,  // an RDMA port's error that lost no data
    port_flap,       // an RDMA port went down or retrained
  };
  static constexpr std::array<std::string_view, 7> kKindNames{"pcie_replay",    "aer_corrected", "aer_uncorrected",
                                                              "link_corrected", "link_recovery", "port_corrected",
                                                              "port_flap"};

  Kind kind{};
  std::string name;
  double total = 0;
  Evidence from;
  std::optional<double> growth;     // since an earlier reading
  std::optional<double> seconds;    // since that reading
  std::optional<double> last_grew;  // Unix seconds
};

// Adds a counter to the list, or replaces the one of the same name. In that case, any rise of the total is added to
// `growth`. New names are dropped once the list has 1,024.
inline void merge_count(std::vector<ErrorCount>& counts, ErrorCount count) {
  constexpr size_t kMostCounters = 1024;
  const auto known = std::ranges::find(counts, count.name, &ErrorCount::name);
  if (known != counts.end()) {
    if (count.total > known->total) {
      count.growth = known->growth.value_or(0) + count.total - known->total;
    }
    *known = std::move(count);
  } else if (counts.size() < kMostCounters) {
    counts.push_back(std::move(count));
  }
}

}  // namespace gpusleuth
