#pragma once

#include <span>
#include <string_view>

#include "model/facts/facts.hpp"

// The items of nvidia-smi -q, which its text and its XML name differently.
namespace gpusleuth::paste {

// One item, and where its value goes.
struct SmiKey {
  enum class Use : uint8_t {
    set,            // the value is that of `field`
    sum,            // several items add up to the field
    flag,           // one of several that can each make it 1
    clock_event,    // it sets `bit` of Field::clock_events
    detail,         // the value is that of `detail`
    fabric_health,  // one of several items, of which the worst counts
    special,        // it has code of its own
  };

  std::string_view headings;  // the nearest heading above it, with alternatives between bars; empty for any
  std::string_view keys;      // with alternatives between bars
  std::string_view xml;       // paths under <gpu>, separated by blanks
  Use use = Use::special;
  Field field{};
  GpuDetail detail{};
  unsigned bit = 0;
};

std::span<const SmiKey> smi_keys();

// Finds an item of the text by the nearest heading above it. Returns null for an item that no rule needs.
const SmiKey* find_smi_key(std::string_view heading, std::string_view key);

// Stores an item's value, in `gpu` or, if it is about the host, in `facts`. A driver's error in place of the value
// marks the GPU as in trouble.
void apply_smi_value(const SmiKey& key, std::string_view value, const Evidence& from, GpuFacts& gpu, Facts& facts);

// Adds the GPUs in the order in which nvidia-smi listed them. That order gives their indexes only if the list is
// complete, which `attached`, the value of "Attached GPUs", shows.
void add_smi_gpus(std::vector<GpuFacts> gpus, std::optional<double> attached, Facts& facts);

}  // namespace gpusleuth::paste
