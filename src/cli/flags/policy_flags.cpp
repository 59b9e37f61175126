#include "cli/flags/policy_flags.hpp"

namespace gpusleuth {
namespace {

Result<unsigned> parse_whole_percent(std::string_view text) {
  if (text.ends_with('%')) {
    text.remove_suffix(1);
  }
  return whole_number(1, 100)(text);
}

}  // namespace

void read_limits(OptionReader& reader, acting::PolicySettings& policy) {
  reader.read("max-out", policy.most_percent, parse_whole_percent);
  reader.read("max-faults", policy.most_faults, whole_number(1, 20));
  reader.read("fault-window", policy.fault_window, parse_seconds);
}

}  // namespace gpusleuth
