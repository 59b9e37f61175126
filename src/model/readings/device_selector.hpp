#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "model/hardware/gpu.hpp"

namespace gpusleuth {

// dcgm-exporter's --devices: which GPUs and instances a scrape shows.
class DeviceSelector {
 public:
  // Reads "f", "g[:0,2-4]", "i[:list]", two of those joined by "+", "all", or a bare list of GPUs. Fails for anything
  // else. A default-constructed selector is the same as "f".
  static Result<DeviceSelector> parse(std::string_view text);

  // Whether the scrape has series for the GPU as a whole, or for this instance of it.
  [[nodiscard]] bool shows_whole(const Gpu& gpu) const;
  [[nodiscard]] bool shows(const Gpu& gpu, const GpuInstance& instance) const;

  // Whether anything of the GPU is wanted, its state and events included.
  [[nodiscard]] bool concerns(const Gpu& gpu) const;

  // Fails if a listed GPU or instance is not among these.
  [[nodiscard]] Status check(const std::vector<Gpu>& gpus) const;

 private:
  // Absent selects none, and empty selects all.
  using Ids = std::optional<std::vector<unsigned>>;

  static bool holds(const Ids& ids, std::optional<unsigned> id);

  bool flexible_ = true;  // a GPU's instances where it has some, else the GPU itself
  Ids gpus_{std::in_place};
  Ids instances_;
};

}  // namespace gpusleuth
