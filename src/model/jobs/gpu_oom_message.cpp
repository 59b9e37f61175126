#include "model/jobs/gpu_oom_message.hpp"

#include <cmath>

#include "base/strings/pattern.hpp"
#include "base/text.hpp"

namespace gpusleuth {
namespace {

// Finds a size such as "512.00 MiB" in the message, and returns it in GiB. `pattern` is a regular expression in which @
// stands for the size.
std::optional<double> find_gibibytes(std::string_view message, std::string_view pattern) {
  const auto [before, after] = cut(pattern, "@");
  const Match match = Pattern(fmt::format(R"({}(\d[\d.]*) ?(?:([KMGT])iB|bytes){})", before, after)).find(message);
  const std::optional<double> size = match.number(1);
  if (!size) {
    return std::nullopt;
  }
  size_t power = 0;
  if (!match[2].empty()) {
    power = std::string_view(" KMGT").find(match[2]);
  }
  return *size * std::pow(1024.0, static_cast<double>(power) - 3);
}

}  // namespace

// Some releases spell it "capacty".
bool gives_gpu_capacity(std::string_view message) { return contains(message, "total capac"); }

GpuOomMessage parse_gpu_oom_message(std::string_view message) {
  GpuOomMessage figures{.wanted = find_gibibytes(message, "(?:[Tt]ried|trying) to allocate @"),
                        .is_hip = contains(message, "HIP out of")};
  if (!gives_gpu_capacity(message)) {
    return figures;
  }
  const bool is_old_wording = contains(message, "already allocated");
  if (is_old_wording) {
    figures.total = find_gibibytes(message, "@ total capacity");
  } else {
    figures.total = find_gibibytes(message, R"(total capac\w+ of @)");
  }
  figures.free = find_gibibytes(message, "@ (?:is )?free");
  figures.own = find_gibibytes(message, "this process has @");
  figures.allocated = find_gibibytes(message, "@ (?:is allocated by|already allocated)");
  figures.cached = find_gibibytes(message, "@ (?:is reserved by PyTorch but|cached)");
  if (const auto reserved = find_gibibytes(message, "@ reserved in total"); reserved && figures.allocated) {
    figures.cached = *reserved - *figures.allocated;
  }
  return figures;
}

}  // namespace gpusleuth
