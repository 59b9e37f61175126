#pragma once

#include <string_view>

#include "model/findings/finding.hpp"

namespace gpusleuth {

// What a range of Xid codes means. An Xid is an error that NVIDIA's driver writes to the kernel log.
struct XidInfo {
  unsigned first;  // the lowest code of the range
  unsigned last;   // the highest, inclusive
  // hardware, driver, application, informational or unknown. Our judgement: NVIDIA's catalogue assigns none.
  std::string_view category;
  std::string_view name;
  Remedy remedy;  // the catalogue's immediate action, where it gives one
};

// A code that is not in the table gives an entry of the category "unknown".
const XidInfo& describe_xid(unsigned code);

constexpr bool is_nvlink5_xid(unsigned code) { return code >= 144 && code <= 150; }

// Whether this Xid can be either harmless or fatal, so that only its line in the kernel log can tell which.
constexpr bool needs_log_line(unsigned code) { return is_nvlink5_xid(code) || code == 154; }

// Sets the severity, remedy and action of a gpu.xid finding. Set the finding's `code` first.
void advise_on_xid(Finding& finding, Remedy remedy);

}  // namespace gpusleuth
