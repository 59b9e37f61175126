#include "model/readings/dcgm_signal.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "model/readings/counter.hpp"

namespace gpusleuth {
namespace {

std::optional<DcgmSignal> search_field_names(std::string_view name) {
  const auto counter = counter_named(name);
  if (!counter || !std::holds_alternative<Field>(counter->source)) {
    return std::nullopt;
  }
  const Field field = std::get<Field>(counter->source);
  const double factor = counter->divisor / counter->multiplier;
  // These two are in KiB/s.
  if (field == Field::pcie_tx_throughput) {
    return DcgmSignal{Signal::pcie_tx_bytes, factor * 1024, true};
  }
  if (field == Field::pcie_rx_throughput) {
    return DcgmSignal{Signal::pcie_rx_bytes, factor * 1024, true};
  }
  const auto* known = std::ranges::find(kSignals, field, &SignalInfo::field);
  if (known == kSignals.end()) {
    return std::nullopt;
  }
  return DcgmSignal{known->signal, factor};
}

}  // namespace

std::optional<DcgmSignal> find_dcgm_signal(std::string_view name) {
  constexpr size_t kMostKept = 4096;
  if (lower_case(name.substr(0, 5)) != "dcgm_") {
    return std::nullopt;
  }
  // A fleet's scrapes ask for the same few names a million times.
  static thread_local std::map<std::string, std::optional<DcgmSignal>, std::less<>> known;
  if (const auto found = known.find(name); found != known.end()) {
    return found->second;
  }
  if (known.size() < kMostKept) {
    return known.emplace(name, search_field_names(name)).first->second;
  }
  return search_field_names(name);
}

}  // namespace gpusleuth
