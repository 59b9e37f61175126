#pragma once

#include <span>
#include <string_view>

namespace gpusleuth {

struct FuzzTarget {
  std::string_view name;
  std::string_view seeds;  // a file or a folder of tests/fixtures

  // Returns whether the bytes were understood. Throws std::logic_error where a result is not sound.
  bool (*run)(std::string_view bytes);
};

std::span<const FuzzTarget> fuzz_targets();

}  // namespace gpusleuth
