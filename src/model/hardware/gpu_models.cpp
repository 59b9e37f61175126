#include "model/hardware/gpu_models.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace gpusleuth {
namespace {

// The first match counts. docs/doctor-rules.md gives the sources of the figures.
// clang-format off
constexpr auto kModels = std::to_array<GpuModel>({
    {.names = "GeForce|TITAN|Radeon", .consumer = true},
    {.names = "GH200|GB10", .c2c = true},
    {.names = "GB200|GB300", .on_board = true, .pair_of_eight = 770, .pair_of_four = 770, .switched = true, .c2c = true},
    {.names = "H100 PCIe|H100 NVL|H200 NVL|H800 PCIe|H800 NVL", .host_copy = 52},
    // names                                                  on_board  host  of 8  of 4  busbw  switched
    {"B200|B300",                                             true,     52,   770,  770,  682,   true},
    {"H100 80GB HBM3|H100 SXM|H200|H20",                      true,     52,   370,  125,  366,   true},
    {"H800",                                                  true,     52,   170,  0,    160,   true},
    {"A100 SXM",                                              true,     26,   270,  93,   230,   true},
    {"A800 SXM",                                              true,     26,   170,  0,    155,   true},
    {"V100 SXM",                                              true,     10,   23,   23,   125,   false},
    {"MI300X|MI325X",                                         true,     52,   48,   48,   313,   false},
    {"MI350X|MI355X",                                         true,     52,   48,   48,   367,   false},
    {.names = "SXM", .on_board = true},
    {.names = "A100|A800", .host_copy = 26},
    {.names = "V100|Tesla T4", .host_copy = 10},
});
// clang-format on

constexpr GpuModel kUnknownModel;

// In lower case, with a blank for each kind of separator.
constexpr char folded(char c) {
  if (c == '-' || c == '_') {
    return ' ';
  }
  if (c >= 'A' && c <= 'Z') {
    return static_cast<char>(c - 'A' + 'a');
  }
  return c;
}

constexpr bool is_letter(char c) { return folded(c) >= 'a' && folded(c) <= 'z'; }

bool starts_with_model(std::string_view text, std::string_view model) {
  const bool is_prefix = model.ends_with('*');
  if (is_prefix) {
    model.remove_suffix(1);
  }
  if (model.empty() || !std::ranges::equal(text.substr(0, model.size()), model, {}, folded, folded)) {
    return false;
  }
  if (is_prefix || text.size() == model.size()) {
    return true;
  }
  const char next = text[model.size()];
  if (is_digit(model.back())) {
    return !is_digit(next);
  }
  return !is_letter(next);
}

}  // namespace

bool is_model(std::string_view name, std::string_view models) {
  while (!models.empty()) {
    const auto [model, others] = cut(models, "|");
    for (size_t at = 0; at < name.size(); ++at) {
      const bool starts_word = at == 0 || !(is_letter(name[at - 1]) || is_digit(name[at - 1]));
      if (starts_word && starts_with_model(name.substr(at), model)) {
        return true;
      }
    }
    models = others;
  }
  return false;
}

const GpuModel& describe_model(std::string_view name) {
  // The analyser asks for each window, and a fleet has few models.
  static thread_local std::string last_name;
  static thread_local const GpuModel* last = &kUnknownModel;
  if (name != last_name) {
    const auto* found = std::ranges::find_if(kModels, [&](const GpuModel& m) { return is_model(name, m.names); });
    last = found;
    if (found == kModels.end()) {
      last = &kUnknownModel;
    }
    last_name = name;
  }
  return *last;
}

bool is_amd_model(std::string_view name) { return is_model(name, "AMD|Instinct|Radeon"); }

}  // namespace gpusleuth
