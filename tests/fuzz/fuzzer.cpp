// libFuzzer's entry points. FUZZ_TARGET chooses the target; without it, each is listed with its seeds.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <iostream>

#include "targets.hpp"

namespace {

const gpusleuth::FuzzTarget* chosen = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* name = std::getenv("FUZZ_TARGET");
  const auto targets = gpusleuth::fuzz_targets();
  const auto found = std::ranges::find(targets, name == nullptr ? "" : name, &gpusleuth::FuzzTarget::name);
  if (found == targets.end()) {
    for (const gpusleuth::FuzzTarget& target : targets) {
      std::cout << target.name << " " << target.seeds << "\n";
    }
    std::exit(name == nullptr ? 0 : 3);
  }
  chosen = &*found;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen->run({reinterpret_cast<const char*>(data), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)
