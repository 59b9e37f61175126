#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "sources/gpu/backend.hpp"
#include "sources/nvidia/nvml.hpp"

namespace gpusleuth {

// Says which value of nvmlDeviceGetFieldValues gives one of our fields.
struct NvmlField {
  Field field;
  unsigned id;
  unsigned scope = 0;  // the number of a link, or kAllLinks, for the values that have one
};

// A series of NVML calls about one GPU, for one thread. An answer is absent on any error, and the errors that concern
// the whole GPU are remembered. The Api must outlive it.
class NvmlQuery {
 public:
  NvmlQuery(const nvml::Api& library, nvml::Device gpu) : api(library), device(gpu) {}

  // Returns whether the code is a success, and remembers it if it is a fault or a refusal.
  bool succeeded(nvml::Return code);

  // Makes a call whose first parameter is the GPU and whose last receives the answer.
  template <class Value = unsigned, class Call, class... Arguments>
  std::optional<double> number(const Call& call, Arguments... arguments) {
    Value value{};
    if (!succeeded(call(device, arguments..., &value))) {
      return std::nullopt;
    }
    return static_cast<double>(value);
  }

  // Makes a call whose last two parameters are a buffer and its size. Returns an empty text on any error.
  template <class Call, class... Arguments>
  std::string text(const Call& call, Arguments... arguments) {
    std::array<char, 96> buffer{};
    const nvml::Return code = call(arguments..., buffer.data(), static_cast<unsigned>(buffer.size()));
    if (succeeded(code)) {
      return from_c_array(buffer);
    }
    return std::string();
  }

  // Reads the fields in one call. A field that is listed several times, as for each link, is summed.
  void read_fields(std::span<const NvmlField> fields, Readings& readings);

  // Reads one value by its NVML id.
  std::optional<double> field_value(unsigned id);

  // Reads the total, used and free memory. `handle` is the GPU's own, or a MIG device's.
  void read_memory(nvml::Device handle, Readings& readings);

  // Whether a call has said that the GPU is off the bus.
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
