#include "formats/system/amd_sysfs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "formats/system/key_values.hpp"

namespace gpusleuth {

DpmClocks parse_dpm_clocks(std::string_view text) {
  DpmClocks clocks;
  for (const std::string_view line : split_lines(text)) {
    const auto megahertz = parse_number<double>(cut(cut(line, ":").second, "M").first);
    if (megahertz) {
      clocks.highest = std::max(clocks.highest.value_or(0), *megahertz);
      if (contains(line, "*")) {
        clocks.current = megahertz;
      }
    }
  }
  return clocks;
}

BadPages parse_bad_pages(std::string_view text) {
  BadPages pages;
  for (const std::string_view line : split_lines(text)) {
    const std::string_view flag = trim(split(line, ':').back());
    if (flag == "R") {
      ++pages.retired;
    }
    if (flag == "P") {
      ++pages.pending;
    }
    if (flag == "F") {
      ++pages.failed;
    }
  }
  return pages;
}

std::optional<KfdNode> parse_kfd_node(std::string_view text) {
  const auto wide = [&](std::string_view key) {
    return parse_number<uint64_t>(find_value(text, key).value_or("")).value_or(0);
  };
  const auto narrow = [&](std::string_view key) { return static_cast<uint32_t>(wide(key)); };
  if (wide("simd_count") == 0) {
    return std::nullopt;
  }
  const uint32_t location = narrow("location_id");
  KfdNode node{{narrow("domain"), (location >> 8U) & 0xFFU, (location >> 3U) & 0x1FU, location & 7U}};
  if (const uint32_t target = narrow("gfx_target_version"); target != 0) {
    node.architecture = fmt::format("gfx{}{:x}{:x}", target / 10000, target / 100 % 100, target % 100);
  }
  node.device_id = narrow("device_id");
  node.unique_id = wide("unique_id");
  node.hive_id = wide("hive_id");
  node.render_minor = narrow("drm_render_minor");
  return node;
}

std::string amd_uuid(uint64_t unique_id, unsigned device_id) {
  return fmt::format("{:02x}ff{:04x}-0000-1000-80{:02x}-{:012x}", unique_id >> 56U, device_id,
                     (unique_id >> 48U) & 0xFFU, unique_id & 0xFFFFFFFFFFFFU);
}

}  // namespace gpusleuth
