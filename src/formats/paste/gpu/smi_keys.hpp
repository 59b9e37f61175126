#pragma once

#include <span>
#include <string_view>

#include "model/facts/facts.hpp"

// The items of nvidia-smi -q, which its text and its XML name differently.
namespace gpusleuth::paste {

struct SmiKey {
  enum class Use : uint8_t {
    set,
    sum,   // several items add up to the field
    flag,  // one of several that can each make it 1
    clock_event,
    detail,
    fabric_health,  // one of several items, of which the worst counts
    special,
  };

  std::string_view headings;  // the nearest heading above it, with alternatives between bars; empty for any
  std::string_view keys;      // with alternatives between bars
  std::string_view xml;       // paths under <gpu>, separated by blanks
  Use use = Use::special;
  Field field{};
  Detail detail{};
  unsigned bit = 0;
};

std::span<const SmiKey> smi_keys();

// Null for an item that no rule needs.
const SmiKey* find_smi_key(std::string_view heading, std::string_view key);

void apply_smi_value(const SmiKey& key, std::string_view value, const Evidence& from, GpuFacts& gpu, Facts& facts);

// The order is that of the indexes only where all are there.
void add_smi_gpus(std::vector<GpuFacts> gpus, std::optional<double> attached, Facts& facts);

}  // namespace gpusleuth::paste
