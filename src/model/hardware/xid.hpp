#pragma once

#include <string_view>

#include "model/findings/finding.hpp"

namespace gpusleuth {

struct XidInfo {
  unsigned first;
  unsigned last;
  // hardware, driver, application, informational or unknown. Our judgement: NVIDIA's catalogue assigns none.
  std::string_view category;
  std::string_view name;
  Remedy remedy;  // the catalogue's immediate action, where it gives one
};

const XidInfo& describe_xid(unsigned code);

constexpr bool is_nvlink5_xid(unsigned code) { return code >= 144 && code <= 150; }

// Whether the code alone leaves open if the Xid is harmless or fatal, which its line in the kernel log says.
constexpr bool needs_its_line(unsigned code) { return is_nvlink5_xid(code) || code == 154; }

// Sets the severity and the action of a finding that has its code.
void advise_on_xid(Finding& finding, Remedy remedy);

}  // namespace gpusleuth
