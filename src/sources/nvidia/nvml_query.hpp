#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "sources/gpu/backend.hpp"
#include "sources/nvidia/nvml.hpp"

namespace gpusleuth {

struct NvmlField {
  Field field;
  unsigned id;
  unsigned scope = 0;
};

// A run of questions about one GPU. An answer is absent on any error, and the errors that speak of the whole GPU
// are remembered.
class NvmlQuery {
 public:
  NvmlQuery(const nvml::Api& library, nvml::Device gpu) : api(library), device(gpu) {}

  bool succeeded(nvml::Return code);

  // For a call whose last parameter receives the answer.
  template <class Value = unsigned, class Call, class... Arguments>
  std::optional<double> number(const Call& call, Arguments... arguments) {
    Value value{};
    if (!succeeded(call(device, arguments..., &value))) {
      return std::nullopt;
    }
    return static_cast<double>(value);
  }

  template <class Call, class... Arguments>
  std::string text(const Call& call, Arguments... arguments) {
    std::array<char, 96> buffer{};
    const nvml::Return code = call(arguments..., buffer.data(), static_cast<unsigned>(buffer.size()));
    if (succeeded(code)) {
      return from_c_array(buffer);
    }
    return std::string();
  }

  // In one call. A field that stands several times, as for each link, is summed.
  void read_fields(std::span<const NvmlField> fields, Readings& readings);

  // For a value that is no DCGM field.
  std::optional<double> field_value(unsigned id);

  // `handle` is the GPU's own, or a MIG device's.
  void read_memory(nvml::Device handle, Readings& readings);

  [[nodiscard]] bool lost() const { return last_fault_ == nvml::kGpuIsLost || last_fault_ == nvml::kGpuNotFound; }

  // The gravest error so far that was more than "unsupported".
  [[nodiscard]] std::optional<GpuFault> fault() const;

  // Whether an answer may be missing because the GPU or its driver failed, so that asking again may bring it.
  [[nodiscard]] bool has_failed() const { return last_fault_ != nvml::kSuccess; }

  const nvml::Api& api;
  const nvml::Device device;

 private:
  nvml::Return last_fault_ = nvml::kSuccess;
  nvml::Return last_refusal_ = nvml::kSuccess;  // we may not ask, which says nothing of the GPU
};

}  // namespace gpusleuth
