#pragma once

#include <algorithm>
#include <map>
#include <string>

namespace gpusleuth::analysis {

// The order of std::string, without a call to memcmp, which for a name like "3" takes longer than the comparison.
struct ShortNameOrder {
  bool operator()(const std::string& one, const std::string& other) const {
    const auto as_byte = [](char c) { return static_cast<unsigned char>(c); };
    return std::ranges::lexicographical_compare(one, other, {}, as_byte, as_byte);
  }
};

// A map keyed by a GPU's name, which every sample looks up.
template <class Track>
using ByGpuName = std::map<std::string, Track, ShortNameOrder>;

}  // namespace gpusleuth::analysis
